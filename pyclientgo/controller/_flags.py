"""The command line of an operator."""

import argparse
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from pyclientgo.controller._server import Address
from pyclientgo.controller._shard_record import MAX_SHARDS
from pyclientgo.objects import Quantity
from pyclientgo.objects._internal import is_dns_label

_LEVELS = ("debug", "info", "warning", "error")


class CommandLine(NamedTuple):
    flags: argparse.Namespace  # the flags for running the operator, including the program's own
    manifests: argparse.Namespace | None  # the flags of the `manifests` command, if it was given
    passed_on: list[str]  # the arguments behind `flags`; they become the Deployment's args


def parse(name: str, own: argparse.ArgumentParser | None, args: Sequence[str]) -> CommandLine:
    """Parse `args`. Exits with status 2 if they are wrong, and with 0 after --help."""
    try:
        return _parse(_run_parser(name, own), list(args))
    except argparse.ArgumentError as error:
        raise ValueError(f"run_operator has that flag too, so rename yours: {error}") from None


def _parse(parser: argparse.ArgumentParser, args: list[str]) -> CommandLine:
    if args[:1] != ["manifests"]:
        _add_cluster_flags(parser)
        parser.epilog = "`%(prog)s manifests --help` tells how to print what a cluster needs."
        flags, unknown = parser.parse_known_args(args)
        if unknown:
            hint = " (`manifests` must come first)" if "manifests" in unknown else ""
            parser.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
        _refuse_what_needs_an_election(parser, flags)
        if _is_given(parser, flags, "lease_duration") and not has_election(flags):
            parser.error("--lease-duration needs an election: add --leader-elect or --lease")
        return CommandLine(flags, None, args)

    parser.prog += " manifests"
    parser.description = "Prints what a cluster needs. The Deployment gets the flags of a run."
    command = argparse.ArgumentParser(parser.prog, add_help=False, allow_abbrev=False)
    for each in (parser, command):
        each.allow_abbrev = False  # an abbreviation could pass for a flag of the other parser
        _add_cluster_flags(each)  # these two describe this machine, so they are not passed on
        _add_manifests_flags(each)
    flags = parser.parse_args(args[1:])
    command.set_defaults(**vars(flags))  # these include the program's own defaults
    manifests, passed_on = command.parse_known_args(args[1:])
    _refuse_what_needs_an_election(parser, flags)
    if manifests.image and flags.leader_elect is False:  # a rolling update runs two replicas
        parser.error("manifests --image needs an election, but --leader-elect is false")
    if bool(manifests.image) == manifests.local:
        parser.error("give either --image or --local")
    if manifests.image and flags.cert_dir is not None and not flags.cert_dir.startswith("/"):
        parser.error(f"--cert-dir must be an absolute path in the Pod, not {flags.cert_dir!r}")
    return CommandLine(flags, manifests, passed_on)


def has_election(flags: argparse.Namespace) -> bool:
    if flags.leader_elect is not None:
        return bool(flags.leader_elect)
    return flags.lease is not None or flags.shards is not None


def _refuse_what_needs_an_election(
    parser: argparse.ArgumentParser, flags: argparse.Namespace
) -> None:
    for name in ("lease", "lease_duration", "shards") if flags.leader_elect is False else ():
        if _is_given(parser, flags, name):
            flag = name.replace("_", "-")
            parser.error(f"--{flag} needs an election, but --leader-elect is false")


def _is_given(parser: argparse.ArgumentParser, flags: argparse.Namespace, name: str) -> bool:
    """Whether the command line changed the flag from its default, which the program may set."""
    return bool(getattr(flags, name) != parser.get_default(name))


def label(text: str) -> str:
    if not is_dns_label(text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a name of up to 63 lower-case letters, digits and inner hyphens"
        )
    return text


def _run_parser(name: str, own: argparse.ArgumentParser | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser()
    if own is not None:  # copy it, so that the caller's parser is not changed
        parser = argparse.ArgumentParser(
            own.prog,
            description=own.description,
            formatter_class=own.formatter_class,
            parents=[own],
            allow_abbrev=own.allow_abbrev,
            add_help=not own.add_help,
        )
    add = parser.add_argument_group("running").add_argument
    add(
        "-n",
        "--namespace",
        "--namespaces",
        dest="namespaces",
        action="extend",
        type=lambda text: [label(name.strip()) for name in text.split(",")],
        metavar="NAME[,NAME]",
        help="watch only these; repeatable",
    )
    lease, duration = parser.get_default("lease"), parser.get_default("lease_duration")
    by_default = parser.get_default("leader_elect")
    if by_default is None:
        by_default = lease is not None
    add(
        "--leader-elect",
        type=_boolean,
        nargs="?",
        const=True,
        metavar="BOOL",
        help=f"elect a leader, on the Lease {(lease or name).replace('%', '%%')} "
        f"(default: {str(by_default).lower()})",
    )
    add("--lease", metavar="[NAMESPACE/]NAME", help="elect a leader, on this Lease")
    add(
        "--shards",
        type=_shards,
        metavar="COUNT",
        help="spread the keys over the replicas, in this many shards; implies --leader-elect",
    )
    add(
        "--lease-duration",
        type=_seconds,
        metavar="SECONDS",
        help=f"how long a lost leader is waited for (default: {duration or 15})",
    )
    add("--probes", type=_address, metavar="HOST:PORT", help="serve /healthz and /readyz")
    add("--metrics", type=_address, metavar="HOST:PORT", help="serve /metrics")
    add(
        "--webhooks",
        type=_address,
        metavar="HOST:PORT",
        help="serve the validators, mutators and converters",
    )
    add("--webhook-url", metavar="URL", help="where the API server finds them, if not by a Service")
    add("--cert-dir", metavar="FOLDER", help="their tls.crt and tls.key (default: make our own)")
    add("--log-level", type=str.lower, choices=_LEVELS, help="default: info")
    add("--log-format", type=str.lower, choices=("text", "json"), help="default: text")
    return parser


def _add_cluster_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("finding the cluster").add_argument
    add("--kubeconfig", metavar="PATH", help="default: KUBECONFIG, ~/.kube/config or in-cluster")
    add("--context", metavar="NAME", help="default: the kubeconfig's current one")


def _add_manifests_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("manifests").add_argument
    add("--image", type=_image, help="an image whose ENTRYPOINT is this program")
    add("--local", action="store_true", help="only what a run outside the cluster needs")
    add("--install-namespace", type=label, metavar="NAME", help="an existing namespace to run in")
    add("--instance", type=label, metavar="NAME", help="one of several Deployments")
    add("--replicas", type=_replicas, metavar="COUNT", help="default: %(default)s")
    add("--memory", type=_memory, help="for each replica (default: %(default)s)")
    parser.set_defaults(
        replicas=parser.get_default("replicas") or 2, memory=parser.get_default("memory") or "256Mi"
    )


def _address(text: str) -> str:
    try:
        Address.parse("it", text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def _boolean(text: str) -> bool:
    """Accepts the spellings of Go's flags, as Kubernetes' own components do."""
    if text.lower() not in ("true", "t", "1", "false", "f", "0"):
        raise argparse.ArgumentTypeError(f"expected true or false, not {text!r}")
    return text.lower() in ("true", "t", "1")


def _image(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not an image such as my-operator:1.0")
    return text


def _replicas(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,8}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def _shards(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,8}", text) or int(text) > MAX_SHARDS:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {MAX_SHARDS}")
    return int(text)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", text) or not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")
    return float(text)


def _memory(text: str) -> str:
    try:
        if Quantity(text) >= Quantity("1Mi"):  # "256" and "256m" are likely mistakes
            return text
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not an amount of memory such as 512Mi")
