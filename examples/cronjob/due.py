"""Which scheduled time is due, and when to look again. Pure arithmetic on times.

`since` is always the last scheduled time that was started, or else the CronJob's creation.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from examples.cronjob.schedule import Every, Schedule

MANY = 100
SLACK = timedelta(milliseconds=100)  # so that a clock which is slewed a little is not woken early


class NeverDue(ValueError):
    """The schedule is well formed, but names a date that does not come."""


@dataclass(frozen=True, slots=True)
class Due:
    time: datetime | None  # the one time to start; earlier ones are never made up
    missed: int = 0  # an estimate of how many times have passed, once that is more than one

    @property
    def too_many(self) -> bool:
        return self.missed > MANY


def find_due(schedule: Schedule, since: datetime, now: datetime, deadline: int | None) -> Due:
    """The latest time after `since` that may still start, given `startingDeadlineSeconds`.

    Like Kubernetes, it takes the gap between the first two times for the schedule's rhythm, and
    searches only the last two such gaps. On an uneven schedule it can therefore miscount, and
    find nothing although a time was missed. Raises NeverDue.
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
        # Keep the beat. Counted from the cutoff, an interval longer than the deadline never ends.
        return schedule.latest(since, cutoff) or since
    return cutoff


def next_time(schedule: Schedule, since: datetime, now: datetime) -> datetime | None:
    """The first time after `now` at which a run will be due."""
    if isinstance(schedule, Every):
        return schedule.next(schedule.latest(since, now) or since)
    return schedule.next(max(since, now))


def seconds_until(time: datetime, now: datetime) -> float:
    """The delay for a timer that must not fire before `time`."""
    return max((time + SLACK - now).total_seconds(), 0)
