"""The manager's command line, spelt as Volcano's vc-controller-manager spells it."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence

from examples.volcano.framework import COMPONENT, Options, Registry
from examples.volcano.translation import translate
from pyclientgo import Duration


def parse_flags(registry: Registry, argv: Sequence[str] | None = None) -> Namespace:
    """Parse `argv`, or exit with a usage message. `.controllers` holds the enabled controllers."""
    parser = _whole_parser(registry, add_help=True)
    return _complete(parser, registry, parser.parse_args(argv))


def for_run_operator(registry: Registry, argv: Sequence[str] | None) -> tuple[Namespace, list[str]]:
    """Volcano's flags among `argv`, and the command line as `run_operator` understands it."""
    argv = sys.argv[1:] if argv is None else argv
    parser = _whole_parser(registry, add_help=False)
    flags = _complete(parser, registry, parser.parse_known_args(argv)[0])
    rest = _election_parser().parse_known_args(argv)[1]
    try:
        return flags, translate(flags, rest)
    except ValueError as error:
        parser.error(str(error))


def volcano_parser(registry: Registry) -> ArgumentParser:
    """The flags that `run_operator` does not have."""
    parser = ArgumentParser(
        description="Runs Volcano's controllers. It elects a leader, unless --leader-elect=false.",
        add_help=False,
        allow_abbrev=False,
    )

    def option(name: str, type: Callable[[str], object], default: object, help: str) -> None:
        parser.add_argument(name, type=type, default=default, help=f"{help} (default: {default})")

    def switch(name: str, default: bool, help: str) -> None:
        help = f"{help} (default: {str(default).lower()})"
        parser.add_argument(
            name, type=_boolean, nargs="?", const=True, default=default, metavar="BOOL", help=help
        )

    option("--kube-api-qps", float, 50, "requests per second to the API server")
    option("--kube-api-burst", _positive, 100, "requests that may exceed that rate")

    names = ", ".join(controller.name for controller in registry)
    parser.add_argument(
        "--controllers",
        type=_comma_list,
        action="extend",
        help=f"a comma list of *, name, +name and -name, from {names} (default: *)",
    )
    parser.add_argument(
        "--scheduler-name", action="append", help="group its pods; repeatable (default: volcano)"
    )
    option("--worker-threads", _positive, Options.worker_num, "workers of quota-enforcer")
    option(
        "--worker-threads-for-podgroup",
        _positive,
        Options.worker_threads_for_podgroup,
        "workers of pg-controller",
    )
    option(
        "--worker-threads-for-gc",
        _positive,
        Options.worker_threads_for_gc,
        "workers of gc-controller",
    )
    option("--max-requeue-num", int, Options.max_requeue_num, "retries; negative for no limit")
    switch(
        "--inherit-owner-annotations",
        Options.inherit_owner_annotations,
        "read the annotations of a pod's owners for its PodGroup",
    )
    parser.add_argument(
        "--feature-gates",
        type=_workload_support,
        default=Options.workload_support,
        dest="workload_support",
        metavar="WorkLoadSupport=BOOL",
        help="keep PodGroups in step with ReplicaSets and StatefulSets (default: true)",
    )

    option("--leader-elect-resource-namespace", str, "volcano-system", "the Lease's namespace")
    option("--leader-elect-resource-name", str, COMPONENT, "the Lease's name")
    option("--leader-elect-lease-duration", _seconds, "15s", "silence before a takeover")
    option("--leader-elect-renew-deadline", _seconds, "10s", "failure before the leader gives up")
    option("--leader-elect-retry-period", _seconds, "2s", "pause between attempts")

    switch("--enable-healthz", False, "serve /healthz and /readyz")
    option("--healthz-address", str, ":11251", "where to serve them")
    switch("--enable-metrics", False, "serve /metrics")
    option("--listen-address", str, ":8081", "where to serve it")
    parser.add_argument("-v", "--v", type=int, default=0, help="4 or more turns on debug logging")

    for controller in registry:
        controller.add_flags(parser)
    return parser


def _election_parser() -> ArgumentParser:
    """`run_operator` has this flag too, but there it takes no value and is off by default."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--leader-elect", type=_boolean, nargs="?", const=True, default=True)
    return parser


def _whole_parser(registry: Registry, *, add_help: bool) -> ArgumentParser:
    parents = [volcano_parser(registry), _election_parser()]
    parser = ArgumentParser(parents=parents, add_help=add_help, allow_abbrev=False)
    parser.add_argument("--kubeconfig", type=_path)
    return parser


def _complete(parser: ArgumentParser, registry: Registry, flags: Namespace) -> Namespace:
    flags.scheduler_name = flags.scheduler_name or list(Options.scheduler_names)
    if not flags.kube_api_qps > 0:
        parser.error("argument --kube-api-qps: expected a number above 0")
    try:
        flags.controllers = registry.select(flags.controllers or [])
    except ValueError as error:
        parser.error(f"argument --controllers: {error}")
    return flags


def _path(text: str) -> str:
    """An unset shell variable must not turn the controllers loose on the default cluster."""
    if not text:
        raise ArgumentTypeError("it must not be empty")
    return text


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "t", "1", "false", "f", "0"):
        raise ArgumentTypeError(f"expected true or false, not {text!r}")
    return text.lower() in ("true", "t", "1")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def _seconds(text: str) -> float:
    try:
        return Duration(text).total_seconds()
    except ValueError:
        raise ArgumentTypeError(f"expected a duration such as 15s, not {text!r}") from None


def _comma_list(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",") if entry.strip()]


def _workload_support(text: str) -> bool:
    enabled = Options.workload_support
    for entry in _comma_list(text):
        gate, _, value = entry.partition("=")
        if gate != "WorkLoadSupport":
            raise ArgumentTypeError(f"the only feature gate is WorkLoadSupport, not {gate!r}")
        enabled = _boolean(value)
    return enabled
