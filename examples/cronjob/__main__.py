"""`python examples/cronjob` runs the controller. With the word `explain`, it explains a run."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

if not __package__:  # started as a script, so the `examples` package is not on sys.path
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from examples.cronjob.controller import COMPONENT, setup
from examples.cronjob.explain import command
from pyclientgo import run_operator

NAME = "pyclientgo-cronjob"  # the name of its Lease, and of the namespace that it is installed in
DESCRIPTION = "Runs a CronJob controller. To ask why a CronJob did not run, see `explain --help`."


def main(arguments: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else arguments
    if command.is_asked_for(words):
        return command.main(words)
    parser = argparse.ArgumentParser("python examples/cronjob", description=DESCRIPTION)
    parser.add_argument("--workers", type=_count, default=5, help="CronJobs at once (default: 5)")
    parser.set_defaults(lease=_default_lease(words))  # so it elects a leader unless told not to
    run_operator(
        lambda manager, flags: setup(manager, flags.workers),
        name=COMPONENT,
        parser=parser,
        install_namespace=NAME,
        args=words,
    )
    return 0


def _count(text: str) -> int:
    with suppress(ValueError):
        if (count := int(text)) > 0:
            return count
    raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")


def _default_lease(words: Sequence[str]) -> str:
    """Name the Lease after `--namespace`, so that each namespace can have its own controller."""
    parser = argparse.ArgumentParser("python examples/cronjob", add_help=False)
    parser.add_argument("-n", "--namespace", "--namespaces", action="append", default=[])
    given = ",".join(parser.parse_known_args(words)[0].namespace)
    namespaces = sorted({name.strip() for name in given.split(",")})
    return f"{NAME}-{'.'.join(namespaces)}" if given else NAME


if __name__ == "__main__":
    sys.exit(main())
