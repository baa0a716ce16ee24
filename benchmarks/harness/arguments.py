"""The flags and argument types that several benchmarks share."""

import argparse
import dataclasses
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

Plan = TypeVar("Plan", bound=Any)


def some_of(known: Collection[str]) -> Callable[[str], tuple[str, ...]]:
    def parse(text: str) -> tuple[str, ...]:
        names = text.split(",")
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(known)}")
        return tuple(name for name in known if name in names)

    return parse


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def new_file(text: str) -> Path:
    path = Path(text)
    if path.exists():
        raise argparse.ArgumentTypeError(
            f"{path} exists: name a new file, and give both to benchmarks.report"
        )
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path


def add_plan_arguments(parser: argparse.ArgumentParser, full: Any, quick: str, slow: str) -> None:
    """Add the flags of a benchmark that compares subjects. `full` is its default plan.

    `quick` describes the `--quick` run, and `slow` names the subjects that get fewer repeats.
    """
    add = parser.add_argument
    add("--quick", action="store_true", help=f"{quick} and one repeat: a smoke test")
    add("--subjects", type=some_of(full.subjects), help=f"some of: {', '.join(full.subjects)}")
    add("--measures", type=some_of(full.measures), help=f"some of: {', '.join(full.measures)}")
    add("--repeats", type=positive, help=f"default: {full.repeats}")
    add("--slow-repeats", type=positive, help=f"for {slow} (default: {full.slow_repeats})")
    add("--json", type=new_file, metavar="FILE", help="a new file, for every sample as it is taken")


def planned(defaults: Plan, options: argparse.Namespace) -> Plan:
    """Return a copy of the dataclass `defaults`, in which each given flag replaces its field."""
    given = {f.name: getattr(options, f.name, None) for f in dataclasses.fields(defaults)}
    return dataclasses.replace(defaults, **{k: v for k, v in given.items() if v is not None})
