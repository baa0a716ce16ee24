"""An operator's `main`: its flags, its log, its exit status and its `manifests` command."""

import argparse
import concurrent.futures.thread
import logging
import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from typing import Any, NoReturn, TypedDict, Unpack, overload

from pyclientgo import _yaml
from pyclientgo._cancel import Cancel
from pyclientgo._checks import check_function
from pyclientgo._version import __version__
from pyclientgo.client import Client
from pyclientgo.client._internal import Request, client_on
from pyclientgo.controller import _flags, _manifests
from pyclientgo.controller._election import LeaderElector
from pyclientgo.controller._log_output import configure_logging
from pyclientgo.controller._manager import Manager
from pyclientgo.controller._server import Address
from pyclientgo.controller._signals import handling_signals
from pyclientgo.errors import ConfigError, Error
from pyclientgo.manifests._internal import INSTANCE_LABEL, NAME_LABEL
from pyclientgo.objects._internal import is_dns_label
from pyclientgo.webhooks import WebhookSettings

_log = logging.getLogger("pyclientgo.manager")


class _Options(TypedDict, total=False):
    sync_timeout: float | None
    shutdown_timeout: float | None
    consistent: bool
    qps: float | None
    burst: int | None
    renew_deadline: float
    retry_period: float


@overload
def run_operator(
    setup: Callable[[Manager], object],
    *,
    name: str,
    parser: None = None,
    install_namespace: str | None = None,
    args: Sequence[str] | None = None,
    **options: Unpack[_Options],
) -> None: ...


@overload
def run_operator(
    setup: Callable[[Manager, argparse.Namespace], object],
    *,
    name: str,
    parser: argparse.ArgumentParser,
    install_namespace: str | None = None,
    args: Sequence[str] | None = None,
    **options: Unpack[_Options],
) -> None: ...


def run_operator(
    setup: Callable[..., object],
    *,
    name: str,
    parser: argparse.ArgumentParser | None = None,
    install_namespace: str | None = None,
    args: Sequence[str] | None = None,
    **options: Unpack[_Options],
) -> None:
    """Make a `Manager` from the command line, pass it to `setup`, and run it until SIGTERM.

    `PROGRAM manifests --image IMAGE` instead prints what a cluster needs to run it. That command
    has no cluster to talk to. So `setup` must only declare things: make API calls in reconciles, or
    in functions given to `manager.add`.

    `parser` holds the program's own flags; with it, `setup` gets the parsed flags as well. It can
    also change the defaults of the built-in flags, as in `parser.set_defaults(leader_elect=True)`.

    `install_namespace` is the namespace that the manifests create, by default `NAME-system`. `args`
    replaces `sys.argv[1:]`. `sync_timeout`, `shutdown_timeout` and `consistent` go to the manager,
    `qps` and `burst` to the client, and `renew_deadline` and `retry_period` to the election.

    Unlike the rest of the library, this configures logging, and on a failure ends the process:
    with status 2 for a wrong command line, and with 1 for anything else.
    """
    check_function("setup", setup, takes=("manager",) if parser is None else ("manager", "flags"))
    # The names of a Service and a Secret begin with `name`, and must fit in 63 characters.
    if not (is_dns_label(name) and name[0].isalpha() and len(name) <= 50 and "--" not in name):
        raise ValueError(
            f"name must be like 'db-operator', with at most 50 characters, not {name!r}"
        )
    try:
        home = _flags.label(f"{name}-system" if install_namespace is None else install_namespace)
    except argparse.ArgumentTypeError as error:
        raise ValueError(f"install_namespace: {error}") from None
    for unknown in options.keys() - _Options.__annotations__.keys():
        raise TypeError(f"run_operator has no option {unknown}=")
    line = _flags.parse(name, parser, sys.argv[1:] if args is None else args)
    configure_logging(line.flags.log_level, line.flags.log_format)

    def configure(manager: Manager) -> None:
        setup(manager, *([] if parser is None else [line.flags]))
        manager._rights.check()

    program, threads = _Program(name, configure, line.flags, options), set(threading.enumerate())
    try:
        if line.manifests is None:
            program.run()
        else:
            program.print_manifests(line.manifests, line.passed_on, home)
    except Exception as error:
        _log.error("%s: %s", name, error, exc_info=None if isinstance(error, Error) else error)
        _exit_with_failure(threads)


@dataclass(frozen=True)
class _Program:
    name: str
    configure: Callable[[Manager], None]
    flags: argparse.Namespace
    options: _Options

    def run(self) -> None:
        flags = self.flags
        # The first process of a container ignores SIGTERM for as long as it has no handler.
        with handling_signals(lambda: sys.exit(0)):
            client = Client.from_environment(
                kubeconfig=flags.kubeconfig,
                context=flags.context,
                user_agent=f"{self.name}/pyclientgo-{__version__}",
                **self._given("qps", "burst"),
            )
        with client:
            with handling_signals(lambda: sys.exit(0)):
                manager = self._manager(client)
            webhooks = manager._webhooks
            webhooks.is_served = any((flags.webhooks, flags.webhook_url, flags.cert_dir))
            if webhooks.registry.has_handlers and not webhooks.is_served:
                _log.warning("this process serves no webhooks, as --webhooks was not given")
            manager.run()

    def print_manifests(self, command: argparse.Namespace, args: list[str], home: str) -> None:
        flags, name, labels = self.flags, self.name, {NAME_LABEL: self.name}
        if command.instance:
            name, labels[INSTANCE_LABEL] = f"{name}-{command.instance}", command.instance
        namespace = command.install_namespace or ("default" if command.local else home)
        # Even one replica needs an election, as a rolling update runs two for a while.
        defaults = {"lease": name, "probes": ":8081", "webhooks": ":9443"}
        added = {flag: value for flag, value in defaults.items() if getattr(flags, flag) is None}
        vars(flags).update(added)
        with client_on(_NoCluster(namespace)) as client:
            with redirect_stdout(sys.stderr):  # a stray print must not end up among the YAML
                manager = self._manager(client)
            if not manager._webhooks.registry.has_handlers:
                added.pop("webhooks", None)
            if command.local:
                documents = _manifests.for_local_run(manager)
            else:
                documents = _manifests.for_cluster(
                    manager,
                    command,
                    name=name,
                    labels=labels,
                    args=[*(f"--{flag}={value}" for flag, value in added.items()), *args],
                    with_namespace=namespace == home,
                )
        print("".join(f"---\n{_yaml.dump(document)}" for document in documents), end="", flush=True)

    def _manager(self, client: Client) -> Manager:
        flags = self.flags
        try:
            elector = self._elector(client)
            address = Address.parse("--webhooks", flags.webhooks or ":9443")
            webhooks = WebhookSettings(
                host=address.host, port=address.port, url=flags.webhook_url, cert_dir=flags.cert_dir
            )
            manager = Manager(
                client,
                name=self.name,
                namespaces=flags.namespaces,
                leader_election=elector,
                shards=flags.shards,
                probes=flags.probes,
                metrics=flags.metrics,
                webhooks=webhooks,
                **self._given("sync_timeout", "shutdown_timeout", "consistent"),
            )
        except (ValueError, ImportError) as error:  # the message is enough, without a traceback
            raise ConfigError(str(error)) from error
        if elector is not None:
            elector._recorder = manager.recorder
        self.configure(manager)
        return manager

    def _elector(self, client: Client) -> LeaderElector | None:
        if not _flags.has_election(self.flags):
            return None
        lease = self.flags.lease
        duration = 15.0 if self.flags.lease_duration is None else self.flags.lease_duration
        return LeaderElector(
            client,
            self.name if lease is None else lease,
            lease_duration=duration,
            renew_deadline=self.options.get("renew_deadline", duration * 10 / 15),
            retry_period=self.options.get("retry_period", duration * 2 / 15),
        )

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name in names}


@dataclass(frozen=True)
class _NoCluster:
    """The backend of the client that `setup` sees while manifests are generated."""

    namespace: str
    server: str = "(no cluster)"

    def open(self, request: Request, cancel: Cancel) -> NoReturn:
        raise ConfigError(
            f"manifests are made with no cluster, but setup asked for {request.method} "
            f"{request.path}: move that call into a reconcile, or a function for manager.add"
        )

    def clone(self, timeout: float | None) -> "_NoCluster":
        return self

    def close(self) -> None:
        pass


def _exit_with_failure(earlier: set[threading.Thread]) -> NoReturn:
    """Exit with status 1, without waiting for threads that are not among `earlier`.

    A normal exit would wait for a pool's threads, which may go on working after the Lease is lost.
    """
    pooled = getattr(concurrent.futures.thread, "_threads_queues", ())  # joined even if daemons
    if any(not each.daemon or each in pooled for each in set(threading.enumerate()) - earlier):
        logging.shutdown()
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(1)
    raise SystemExit(1)
