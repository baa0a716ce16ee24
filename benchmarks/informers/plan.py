"""What one run measures, and at what size."""

from dataclasses import dataclass

from benchmarks.informers.roster import MEASURES, SUBJECTS

FULL_SIZE = 10_000  # the number of Pods for which the targets are set


@dataclass(frozen=True)
class Plan:
    subjects: tuple[str, ...] = tuple(SUBJECTS)
    measures: tuple[str, ...] = MEASURES
    pods: int = FULL_SIZE
    repeats: int = 3
    slow_repeats: int = 1  # the repeats of the measures in a subject's `slow_in`
    updates: int = 1000
    delays: int = 300
    write_rate: float = 100
    burst_pods: int = 1000
    burst: int = 10_000  # updates for the rate measure; slow subjects get a fifth as many
    read_seconds: float = 0.2
    queue_keys: int = 10_000
    queue_rounds: int = 9


QUICK = Plan(
    pods=500,
    repeats=1,
    updates=100,
    delays=50,
    burst_pods=200,
    burst=2000,
    read_seconds=0.05,
    queue_rounds=3,
)
