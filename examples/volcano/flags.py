"""The manager's command line. The flags have the same names as in vc-controller-manager."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from typing import Any

from examples.volcano.framework import COMPONENT, Options, Registry
from pyclientgo import Duration

# Each of these flags of `run_operator` sets the same thing as the Volcano flags beside it.
_SYNONYMS = {
    "--lease": {"--leader-elect-resource-namespace", "--leader-elect-resource-name"},
    "--lease-duration": {"--leader-elect-lease-duration"},
    "--probes": {"--enable-healthz", "--healthz-address"},
    "--metrics": {"--enable-metrics", "--listen-address"},
    "--log-level": {"-v", "--v"},
}


def parse_flags(
    registry: Registry, argv: Sequence[str] | None = None, *, partial: bool = False
) -> Namespace:
    """Parse `argv`, or exit with a usage message. `.controllers` holds the enabled controllers.

    With `partial`, unknown flags and `--help` are skipped, for `run_operator` to handle.
    """
    parents = [volcano_parser(registry)]
    parser = ArgumentParser(parents=parents, add_help=not partial, allow_abbrev=False)
    parser.add_argument("--kubeconfig", type=_path)
    parser.add_argument("--leader-elect", type=_boolean, nargs="?", const=True, default=True)
    flags = parser.parse_known_args(argv)[0] if partial else parser.parse_args(argv)
    flags.scheduler_name = flags.scheduler_name or list(Options.scheduler_names)
    if not flags.kube_api_qps > 0:
        parser.error("argument --kube-api-qps: expected a number above 0")
    try:
        flags.controllers = registry.select(flags.controllers or [])
    except ValueError as error:
        parser.error(f"argument --controllers: {error}")
    _refuse_synonyms(parser, flags, argv or [])
    return flags


def operator_settings(flags: Namespace) -> dict[str, Any]:
    """Translate Volcano's flags into those of `run_operator`."""
    return {
        "lease": f"{flags.leader_elect_resource_namespace}/{flags.leader_elect_resource_name}",
        "lease_duration": flags.leader_elect_lease_duration,
        "probes": flags.healthz_address if flags.enable_healthz else None,
        "metrics": flags.listen_address if flags.enable_metrics else None,
        "log_level": "debug" if flags.v >= 4 else None,
        # Volcano may run in this namespace too, so the manifests must not create or delete it.
        "install_namespace": flags.leader_elect_resource_namespace,
    }


def volcano_parser(registry: Registry) -> ArgumentParser:
    """Return a parser for the flags that `run_operator` does not have."""
    description = "Runs Volcano's controllers."
    parser = ArgumentParser(description=description, add_help=False, allow_abbrev=False)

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
        "--scheduler-name",
        type=_comma_list,
        action="extend",
        help="group its pods; a comma list, or repeated (default: volcano)",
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


def _refuse_synonyms(parser: ArgumentParser, flags: Namespace, argv: Sequence[str]) -> None:
    given = {re.sub(r"=.*|(?<=^-v).*", "", word) for word in argv}  # "-v4" is the flag "-v"
    for flag, synonyms in _SYNONYMS.items():
        if flag in given and (also := given & synonyms):
            parser.error(f"{flag} and {min(also)} set the same thing: give only one of them")
    # Unless the probes are already on, the generated Deployment gets --probes.
    if "--image" in given and given & _SYNONYMS["--probes"] and not flags.enable_healthz:
        parser.error("manifests --image needs probes for its Pods: give --enable-healthz")


def _path(text: str) -> str:
    """Refuse an empty path, so that an unset shell variable cannot select the default cluster."""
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
