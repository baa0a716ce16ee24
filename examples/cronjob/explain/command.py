"""The command line of `explain`."""

import argparse
import json
import sys
from collections.abc import Sequence
from datetime import datetime, tzinfo

from examples.cronjob.explain.evidence import gather
from examples.cronjob.explain.report import as_json, as_table, as_text
from examples.cronjob.explain.verdict import explain, survey
from examples.cronjob.zones import UnknownZone, load_zone
from pyclientgo import Client
from pyclientgo.errors import Error, NotFound


def is_asked_for(words: Sequence[str]) -> bool:
    """Whether `words` has the command `explain`. Flags may precede it, as in `-n a explain`.

    The value of a flag does not count: `-n explain` names a namespace.
    """
    _, rest = _cluster_parser().parse_known_args(words)
    return "explain" in rest and rest[0] != "manifests"


def main(words: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(words)
    try:
        client = Client.from_environment(kubeconfig=options.kubeconfig, context=options.context)
        with client:
            _run(client, options)
    except (Error, ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _run(client: Client, options: argparse.Namespace) -> None:
    namespace = None if options.all_namespaces else options.namespace or client.namespace
    where = f"namespace {namespace}" if namespace else "any namespace"
    evidence = gather(client, namespace, controller_zone=options.controller_zone)
    if options.name is None:
        found = survey(evidence, options.at)
    else:
        named = [cronjob for cronjob in evidence.cronjobs if cronjob.name == options.name]
        if not named:
            raise NotFound(f"there is no CronJob {options.name!r} in {where}")
        found = [explain(evidence, cronjob, options.at) for cronjob in named]

    if options.output == "json":
        documents = [as_json(each) for each in found]
        print(json.dumps(documents[0] if options.name and namespace else documents, indent=2))
        if not documents:  # each document has these notes, but an empty list would look healthy
            for what, why in evidence.unreadable:
                print(f"warning: could not read {what}: {why}", file=sys.stderr)
    elif options.name:
        print("\n\n".join(map(as_text, found)))
    else:
        if found:
            print(as_table(found), end="\n\n")
        print(f"Overdue or at risk in {where}: {len(found)} of {len(evidence.cronjobs)} CronJobs.")
        for what, why in evidence.unreadable:
            print(f"Could not read {what}: {why}")


def _cluster_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python examples/cronjob", add_help=False)
    parser.add_argument("--kubeconfig", type=_text, metavar="PATH")
    parser.add_argument("--context", type=_text)
    parser.add_argument("-n", "--namespace", type=_text, help="default: the context's")
    return parser


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python examples/cronjob explain",
        description="Says whether a CronJob ran and, if not, why. Changes nothing.",
        parents=[_cluster_parser()],
    )
    # The controller's flags are accepted and ignored.
    for flag in ("--leader-elect", "--workers", "--metrics", "--probes"):
        parser.add_argument(flag, nargs="?", help=argparse.SUPPRESS)
    parser.add_argument("command", choices=["explain"], help=argparse.SUPPRESS)
    parser.add_argument("name", nargs="?", help="without it, list those overdue or at risk")
    parser.add_argument("-A", "--all-namespaces", action="store_true")
    parser.add_argument(
        "--at",
        type=_time,
        metavar="TIME",
        help="the run to explain (default: the latest); with no offset, in the CronJob's zone",
    )
    parser.add_argument(
        "--controller-zone",
        type=_zone,
        default="UTC",
        metavar="ZONE",
        help="the controller's own zone, for CronJobs that name none (default: %(default)s)",
    )
    parser.add_argument("-o", "--output", choices=("text", "json"), default="text")
    return parser


def _text(text: str) -> str:
    """Refuse "", so that an unset shell variable cannot select the default cluster or namespace."""
    if not text:
        raise argparse.ArgumentTypeError("it must not be empty")
    return text


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        time = None
    if time is None or not 1970 <= time.year < 9000:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a time such as 2025-01-02T11:00 or 2025-01-02T11:00:00Z"
        )
    return time


def _zone(name: str) -> tzinfo:
    try:
        return load_zone(name)
    except UnknownZone as error:
        raise argparse.ArgumentTypeError(str(error)) from error
