"""`python examples/cronjob` runs the controller; with `explain`, it explains a run."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

if not __package__:  # run by its path, so Python does not know where `examples` is
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from examples.cronjob.controller import COMPONENT, setup
from examples.cronjob.explain import command
from pyclientgo import run_operator

NAME = "pyclientgo-cronjob"  # of its Lease, and of the namespace that it is installed in
DESCRIPTION = """Runs a CronJob controller.
`%(prog)s explain --help` tells how to ask why a CronJob did not run."""
ELECTION = f"""on unless given as --leader-elect=false; the Lease is {NAME}, followed by
-NAMESPACE if there is a --namespace (-n)"""


class _Help(argparse.HelpFormatter):
    """`run_operator` describes its own --leader-elect, which `_with_lease` replaces."""

    def add_argument(self, action: argparse.Action) -> None:
        if "--leader-elect" in action.option_strings:
            action.help = ELECTION
        super().add_argument(action)


def main(arguments: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else arguments
    if command.is_asked_for(words):
        return command.main(words)
    parser = argparse.ArgumentParser(
        "python examples/cronjob", description=DESCRIPTION, formatter_class=_Help
    )
    parser.add_argument("--workers", type=int, default=5, help="CronJobs at once (default: 5)")
    run_operator(
        lambda manager, flags: setup(manager, flags.workers),
        name=COMPONENT,
        parser=parser,
        install_namespace=NAME,
        args=_with_lease(words),
    )
    return 0


def _with_lease(words: Sequence[str]) -> list[str]:
    """Like kube-controller-manager, and unlike `run_operator`, it elects unless told not to."""
    parser = argparse.ArgumentParser("python examples/cronjob", add_help=False)
    add = parser.add_argument
    add("--leader-elect", choices=("true", "false"), nargs="?", const="true", default="true")
    add("--lease")
    add("--shards")
    add("-n", "--namespace", "--namespaces", action="append", default=[])
    flags, rest = parser.parse_known_args(words)
    if flags.leader_elect == "false":
        for what, elects in (
            ("--lease", flags.lease is not None),
            ("--shards", flags.shards is not None),
            # A rolling update runs two replicas for a while.
            ("manifests --image", rest[:1] == ["manifests"] and "--local" not in rest),
        ):
            if elects:
                parser.error(f"{what} needs an election, but --leader-elect is false")
    if flags.shards is not None:
        rest.append(f"--shards={flags.shards}")
    rest += [f"--namespace={names}" for names in flags.namespace]
    # Controllers of different namespaces must not wait for each other.
    scope = ".".join(sorted({n.strip() for names in flags.namespace for n in names.split(",")}))
    if flags.lease is None and flags.leader_elect == "true":
        flags.lease = f"{NAME}-{scope}" if scope else NAME
    return rest if flags.lease is None else [*rest, f"--lease={flags.lease}"]


if __name__ == "__main__":
    sys.exit(main())
