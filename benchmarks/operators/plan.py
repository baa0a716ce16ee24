"""What one run measures, and at what size."""

from dataclasses import dataclass

from benchmarks.operators.roster import SUBJECTS

FULL_SIZE = 2000  # the number of Deployments for which the targets are set
GROWTH = 10
MEASURES = ("start", "work", "scale")


@dataclass(frozen=True)
class Plan:
    subjects: tuple[str, ...] = tuple(SUBJECTS)
    measures: tuple[str, ...] = MEASURES
    parents: int = FULL_SIZE
    repeats: int = 3
    slow_repeats: int = 1
    scale_parents: int = 1000  # the scale measure uses this many, and then ten times as many
    scale_repeats: int = 1


QUICK = Plan(parents=100, repeats=1, scale_parents=10)
