"""Works out which scheduled time is due, and when the next one comes. No I/O.

Throughout, `since` is the last scheduled time for which a Job was started. If there has been none,
it is the CronJob's creation time.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from examples.cronjob.schedule import Every, Schedule

MANY = 100
# Timers fire this much late, so that a small adjustment of the clock cannot make one fire early.
SLACK = timedelta(milliseconds=100)


class NeverDue(ValueError):
    """The schedule is well formed, but names a date that never comes, such as 31 February."""


@dataclass(frozen=True, slots=True)
class Due:
    time: datetime | None  # the time to start a Job for; earlier missed times never get one
    missed: int = 0  # if several times have passed, an estimate of how many

    @property
    def too_many(self) -> bool:
        return self.missed > MANY


def find_due(schedule: Schedule, since: datetime, now: datetime, deadline: int | None) -> Due:
    """Find the latest time after `since` that may still start, given `startingDeadlineSeconds`.

    Like Kubernetes, this assumes that all runs are as far apart as the first two, and searches only
    the last two such gaps. For an uneven schedule such as "0,1 9 * * *", it can therefore miscount,
    or find nothing although a time was missed. Raises `NeverDue`.
    """
    first = schedule.next(_window_start(schedule, since, now, deadline))
    if first is None:
        raise NeverDue("the schedule names no time in the next five years")
    if now < first:
        return Due(None)
    second = schedule.next(first)
    if second is None or now < second:
        return Due(first)
    gap = second - first
    missed = (now - first) // gap + 1
    return Due(schedule.latest(first + (missed - 2) * gap, now), missed)


def _window_start(
    schedule: Schedule, since: datetime, now: datetime, deadline: int | None
) -> datetime:
    if deadline is None or (now - since).total_seconds() <= deadline:
        return since
    cutoff = now - timedelta(seconds=deadline)
    if isinstance(schedule, Every):
        # Count from the last interval boundary. If it were counted from the cutoff, an interval
        # longer than the deadline would never elapse.
        return schedule.latest(since, cutoff) or since
    return cutoff


def next_time(schedule: Schedule, since: datetime, now: datetime) -> datetime | None:
    """Return the first time after `now` at which a run will be due."""
    if isinstance(schedule, Every):
        return schedule.next(schedule.latest(since, now) or since)
    return schedule.next(max(since, now))


def seconds_until(time: datetime, now: datetime) -> float:
    """Return the delay for a timer that must not fire before `time`."""
    return max((time + SLACK - now).total_seconds(), 0)
