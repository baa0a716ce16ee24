"""Findings about the schedule itself: times that it does not name, or that Kubernetes skips."""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta, tzinfo

from examples.cronjob.explain.case import Case, span
from examples.cronjob.explain.causes import Cause, Certainty, Finding
from examples.cronjob.schedule import MINUTE, Calendar, Every
from examples.cronjob.zones import instants

DAY = timedelta(days=1)
HOUR = timedelta(hours=1)


def not_scheduled(case: Case) -> Finding:
    """Explain why the time in question is not one of the CronJob's scheduled times."""
    if case.time <= case.created and case.time <= case.since:
        fact = f"The CronJob was created at {case.show(case.created)}; only later times count."
        return Finding(Cause.NOT_SCHEDULED, (fact,))
    facts = list(_mismatch(case))
    if case.time > case.now or case.cronjob.generation <= 1:
        return Finding(Cause.NOT_SCHEDULED, tuple(facts))
    facts.append("The spec has been edited, so the schedule may have been another one then.")
    return Finding(Cause.NOT_SCHEDULED, tuple(facts), Certainty.LIKELY)


def _mismatch(case: Case) -> Iterator[str]:
    schedule = case.schedule
    if isinstance(schedule, Every):
        yield f"Runs are {span(schedule.interval)} apart, counted from {case.show(case.since)}."
        return
    for side in (case.time - DAY, case.time + DAY):
        wall = (case.time + _offset(side, case.zone)).replace(tzinfo=None)
        if schedule.matches(wall) and not instants(wall, case.zone):
            yield f"A clock change in {case.zone} skips {wall:%Y-%m-%d %H:%M}. It is not made up."
            return
    local = case.time.astimezone(case.zone)
    yield f"{case.spec.schedule!r} does not match {local:%A %Y-%m-%d %H:%M} in {case.zone}."
    if schedule.matches(case.time.astimezone(UTC)):
        yield f"It would in UTC, but the schedule is read in {case.zone}."


def lost_to_clock_change(case: Case) -> Iterator[Finding]:
    """Kubernetes can skip the first run after a clock change at midnight, or by part of an hour."""
    if not isinstance(case.schedule, Calendar):
        return
    previous = case.schedule.latest(case.time - 5 * 366 * DAY, case.time - MINUTE)
    for change, before, after in _clock_changes(case.zone, previous or case.time - DAY, case.time):
        at_midnight = time(0) in ((change + before).time(), (change + after).time())
        if at_midnight or (after - before) % HOUR:
            manner = "at midnight" if at_midnight else f"by {span(after - before)}"
            fact = (
                f"The clocks of {case.zone} changed {manner} at {case.show(change)}. Kubernetes can"
                " overlook the first run after such a change, although the schedule names it."
            )
            yield Finding(Cause.NOT_SCHEDULED, (fact,), Certainty.POSSIBLE)
            return


def _clock_changes(
    zone: tzinfo, start: datetime, end: datetime
) -> Iterator[tuple[datetime, timedelta, timedelta]]:
    """Yield each change of UTC offset in the period: its time, and the old and new offsets."""
    while start < end:
        stop = min(start + 7 * DAY, end)
        before = _offset(start, zone)
        if _offset(stop, zone) != before:
            while _offset(start, zone) == before:
                start += MINUTE
            yield start, before, _offset(start, zone)
        start = stop


def _offset(moment: datetime, zone: tzinfo) -> timedelta:
    return moment.astimezone(zone).utcoffset() or timedelta(0)
