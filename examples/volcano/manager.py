"""The process that runs the controllers: `python examples/volcano`."""

import logging
import sys
import threading
from argparse import Namespace
from collections.abc import Sequence

from examples.volcano.flags import operator_settings, parse_flags, volcano_parser
from examples.volcano.framework import COMPONENT, Options, Registry, require_crds
from examples.volcano.garbage_collector import GarbageCollector
from examples.volcano.jobflow.controller import JobFlowController
from examples.volcano.jobtemplate import JobTemplateController
from examples.volcano.podgroup.controller import PodGroupController
from examples.volcano.quota import QuotaEnforcer
from pyclientgo import Client, Manager, run_operator
from pyclientgo.clock import Clock
from pyclientgo.controller import LeaderElector
from pyclientgo.errors import Error, UnknownKind

log = logging.getLogger(__name__)


def builtin_controllers() -> Registry:
    return Registry(
        [
            PodGroupController(),
            JobTemplateController(),
            JobFlowController(),
            GarbageCollector(),
            QuotaEnforcer(),
        ]
    )


def setup(manager: Manager, flags: Namespace) -> None:
    """Initialise the enabled controllers in name order. Log and skip any that raises."""
    options = Options(
        client=manager.client,
        informers=manager.informers,
        recorder=manager.recorder,
        clock=manager.clock,
        managed_by=manager,
        scheduler_names=flags.scheduler_name,
        worker_num=flags.worker_threads,
        worker_threads_for_podgroup=flags.worker_threads_for_podgroup,
        worker_threads_for_gc=flags.worker_threads_for_gc,
        max_requeue_num=flags.max_requeue_num,
        inherit_owner_annotations=flags.inherit_owner_annotations,
        workload_support=flags.workload_support,
        flags=flags,
    )
    names = []
    for controller in flags.controllers:
        try:
            controller.initialize(options)
        except Exception as error:
            is_bug = not isinstance(error, Error)  # the library's errors need no traceback
            log.error("%s is left out: %s", controller.name, error, exc_info=is_bug)
        else:
            manager.add(controller.run)
            names.append(controller.name)
    if not names:
        raise Error("there is no controller to run")

    def announce(stop: threading.Event) -> None:
        log.info("running %s", ", ".join(names))
        try:
            require_crds(manager.client, *(informer.resource for informer in manager.informers))
        except UnknownKind as error:
            log.warning("waiting for %s", error)

    manager.add(announce)


def main(registry: Registry, argv: Sequence[str] | None = None) -> int:
    """Run until SIGTERM or SIGINT, or print the manifests. Returns the exit status."""
    argv = sys.argv[1:] if argv is None else argv
    flags = parse_flags(registry, argv, partial=True)
    if not flags.controllers:
        log.error("--controllers turns nothing on; for all but one, write --controllers='*,-name'")
        return 2
    parser = volcano_parser(registry)
    parser.set_defaults(**operator_settings(flags))
    try:
        run_operator(
            lambda manager, _: setup(manager, flags),
            name=COMPONENT,
            parser=parser,
            args=argv,
            qps=flags.kube_api_qps,
            burst=flags.kube_api_burst,
            renew_deadline=flags.leader_elect_renew_deadline,
            retry_period=flags.leader_elect_retry_period,
        )
    except SystemExit as exit:
        return int(exit.code or 0)
    return 0


def connect(flags: Namespace) -> Client:
    """Make the client to pass to `build_manager`."""
    return Client.from_environment(
        kubeconfig=flags.kubeconfig,
        qps=flags.kube_api_qps,
        burst=flags.kube_api_burst,
        user_agent=COMPONENT,
    )


def build_manager(client: Client, flags: Namespace, clock: Clock | None = None) -> Manager:
    """Make a manager that the caller runs, in place of `main`. `clock` times retries and TTLs."""
    settings, elector = operator_settings(flags), None
    if flags.leader_elect:
        elector = LeaderElector(
            client,
            settings["lease"],
            lease_duration=flags.leader_elect_lease_duration,
            renew_deadline=flags.leader_elect_renew_deadline,
            retry_period=flags.leader_elect_retry_period,
        )
    manager = Manager(
        client,
        name=COMPONENT,
        leader_election=elector,
        probes=settings["probes"],
        metrics=settings["metrics"],
        clock=clock,
    )
    setup(manager, flags)
    return manager
