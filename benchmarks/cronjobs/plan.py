"""The sizes of a run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    idle: int  # CronJobs that are not due during the run
    batch: int  # CronJobs of the steady scenario that are due together
    batches: int
    gap: int  # seconds between batches; a rate limit of 20 a second refills in 3 s
    backlog: int  # CronJobs that are due at the cold start
    rounds: int  # cold starts for each subject that has no rate limit
    patience: int  # seconds before a rate-limited subject's cold start is cut short


FULL = Plan(idle=5120, batch=20, batches=5, gap=3, backlog=1000, rounds=2, patience=15)
QUICK = Plan(idle=100, batch=5, batches=1, gap=3, backlog=30, rounds=1, patience=15)
