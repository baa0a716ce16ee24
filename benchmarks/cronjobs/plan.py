"""The sizes of a run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    idle: int  # CronJobs that are not due during the run
    each_minute: int  # CronJobs of the steady scenario
    minutes: int
    stagger: int  # seconds between the subjects' due times, so that they never compete
    backlog: int  # CronJobs that are due at the cold start
    rounds: int  # of the cold start, for subjects with no rate limit
    patience: float  # seconds after which a cold start is cut short


FULL = Plan(idle=5120, each_minute=20, minutes=5, stagger=15, backlog=1000, rounds=3, patience=135)
QUICK = Plan(idle=100, each_minute=5, minutes=1, stagger=2, backlog=30, rounds=1, patience=60)
