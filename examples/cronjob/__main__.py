"""`python -m examples.cronjob` runs the controller; with `explain`, it explains a run."""

import argparse
import json
import logging
import sys
from collections.abc import Sequence
from datetime import datetime, tzinfo

from examples.cronjob import explain
from examples.cronjob.controller import COMPONENT, CronJobController
from examples.cronjob.zones import UnknownZone, load_zone
from pyclientgo import Client, Manager
from pyclientgo.errors import Error, NotFound

LEASE = "pyclientgo-cronjob"


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    command = run_explain if options.command == "explain" else run_controller
    try:
        with _connect(options) as client:
            command(client, options)
    except (Error, ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def run_controller(client: Client, options: argparse.Namespace) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # Controllers of different namespaces must not wait for each other.
    lease = f"{LEASE}-{options.namespace}" if options.namespace else LEASE
    manager = Manager(
        client,
        name=COMPONENT,
        leader_election=f"{client.namespace}/{lease}" if options.leader_elect == "true" else None,
        probes=options.probes,
        metrics=options.metrics,
    )
    CronJobController(manager, namespace=options.namespace, workers=options.workers)
    manager.run()


def run_explain(client: Client, options: argparse.Namespace) -> None:
    namespace = None if options.all_namespaces else options.namespace or client.namespace
    where = f"namespace {namespace}" if namespace else "any namespace"
    evidence = explain.gather(client, namespace, controller_zone=options.controller_zone)
    if options.name is None:
        found = explain.survey(evidence, options.at)
    else:
        named = [cronjob for cronjob in evidence.cronjobs if cronjob.name == options.name]
        if not named:
            raise NotFound(f"there is no CronJob {options.name!r} in {where}")
        found = [explain.explain(evidence, cronjob, options.at) for cronjob in named]

    if options.output == "json":
        documents = [explain.as_json(each) for each in found]
        print(json.dumps(documents[0] if options.name and namespace else documents, indent=2))
    elif options.name:
        print("\n\n".join(map(explain.as_text, found)))
    else:
        if found:
            print(explain.as_table(found), end="\n\n")
        print(f"Overdue or at risk in {where}: {len(found)} of {len(evidence.cronjobs)} CronJobs.")
        for what, why in evidence.unreadable:
            print(f"Could not read {what}: {why}")


def _connect(options: argparse.Namespace) -> Client:
    if options.kubeconfig:
        return Client.from_kubeconfig(options.kubeconfig, context=options.context)
    return Client.from_environment(context=options.context)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m examples.cronjob", description="Runs a CronJob controller."
    )
    _add_cluster_options(parser, "the one namespace to look after (default: all)", None)
    parser.add_argument(
        "--leader-elect",
        choices=("true", "false"),
        nargs="?",
        const="true",
        default="true",
        help="work only while holding a Lease in the context's namespace (default: true)",
    )
    parser.add_argument(
        "--workers", type=int, default=5, help="CronJobs handled at once (default: 5)"
    )
    parser.add_argument("--metrics", metavar="HOST:PORT", help="serve /metrics")
    parser.add_argument("--probes", metavar="HOST:PORT", help="serve /healthz and /readyz")

    explainer = parser.add_subparsers(dest="command").add_parser(
        "explain",
        help="say whether a CronJob ran and, if not, why",
        description="Says whether a CronJob ran and, if not, why. Changes nothing.",
    )
    # SUPPRESS keeps a value that was given before the word `explain`.
    _add_cluster_options(explainer, "(default: the context's)", argparse.SUPPRESS)
    explainer.add_argument("name", nargs="?", help="without it, list those overdue or at risk")
    explainer.add_argument("-A", "--all-namespaces", action="store_true")
    explainer.add_argument(
        "--at",
        type=_time,
        metavar="TIME",
        help="the run to explain (default: the latest); with no offset, in the CronJob's zone",
    )
    explainer.add_argument(
        "--controller-zone",
        type=_zone,
        default="UTC",
        metavar="ZONE",
        help="the controller's own zone, for CronJobs that name none (default: %(default)s)",
    )
    explainer.add_argument("-o", "--output", choices=("text", "json"), default="text")
    return parser


def _add_cluster_options(
    parser: argparse.ArgumentParser, namespace_help: str, default: str | None
) -> None:
    parser.add_argument("--kubeconfig", type=_text, metavar="PATH", default=default)
    parser.add_argument("--context", type=_text, default=default)
    parser.add_argument("-n", "--namespace", type=_text, default=default, help=namespace_help)


def _text(text: str) -> str:
    """An unset shell variable must not select the default cluster, or every namespace."""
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


if __name__ == "__main__":
    sys.exit(main())
