"""The two kinds of schedule, and the times that they name. All results are in UTC."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import MAXYEAR, UTC, date, datetime, time, timedelta, tzinfo

from examples.cronjob.zones import instants

SECOND = timedelta(seconds=1)
MINUTE = timedelta(minutes=1)
SEARCH_YEARS = 5  # Kubernetes searches this far ahead before it decides that a date never comes.


@dataclass(frozen=True, slots=True)
class Every:
    """An `@every` schedule: a fixed interval, counted from the time that the caller passes."""

    interval: timedelta

    def next(self, after: datetime) -> datetime | None:
        """Return the time one interval after `after`, in whole seconds."""
        try:
            return after.astimezone(UTC).replace(microsecond=0) + self.interval
        except OverflowError:
            return None

    def latest(self, after: datetime, until: datetime) -> datetime | None:
        """Return the last time up to `until` that is one or more whole intervals after `after`."""
        start = after.astimezone(UTC).replace(microsecond=0)
        steps = (until - start) // self.interval
        return start + steps * self.interval if steps > 0 else None


@dataclass(frozen=True, slots=True)
class Calendar:
    """A five-field schedule. Each field is a sorted tuple, matched against local time in `zone`."""

    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...]
    months: tuple[int, ...]
    weekdays: tuple[int, ...]  # 0 is Sunday
    either_day: bool  # a date needs to be in only one of `days` and `weekdays`
    zone: tzinfo

    def next(self, after: datetime) -> datetime | None:
        """Return the first matching minute after `after`, or None if five years have none.

        When the clocks go forward, a skipped time never matches. When they go back, a repeated time
        matches twice.
        """
        try:
            return min(self._candidates(after.astimezone(UTC)), default=None)
        except OverflowError:  # beyond the range of datetime
            return None

    def latest(self, after: datetime, until: datetime) -> datetime | None:
        """Return the last match that is after `after` and not after `until`, or None."""
        found = self.next(after)
        if found is None or found > until:
            return None
        until = until.astimezone(UTC)
        while until - found >= MINUTE:  # a binary search between `found` and `until`
            middle = found + (until - found) / 2
            later = self.next(middle)
            if later is not None and later <= until:
                found = later
            else:
                until = middle
        return found

    def matches(self, wall: datetime) -> bool:
        """Whether the fields match this local time. Its zone and seconds are ignored."""
        return (
            wall.minute in self.minutes
            and wall.hour in self.hours
            and wall.month in self.months
            and self._day_matches(wall)
        )

    def _candidates(self, after: datetime) -> Iterator[datetime]:
        """Yield a few matches later than `after`, in no order. The earliest match is among them."""
        local = after.astimezone(self.zone)
        # If the clocks are about to go back, some local times that have passed will occur again.
        setback = local.replace(fold=1).astimezone(UTC) - after
        start = local.replace(tzinfo=None) - setback + MINUTE
        last_year = min((after + SECOND).astimezone(self.zone).year + SEARCH_YEARS, MAXYEAR)
        for wall in self._readings(start, last_year):
            times = instants(wall, self.zone)
            yield from (time for time in times if time > after)
            if times and times[0] > after:
                return  # any later local time first occurs after this one

    def _readings(self, start: datetime, last_year: int) -> Iterator[datetime]:
        """Yield the matching local times in order, starting at the minute of `start`."""
        if not self.minutes or not self.hours:
            return
        for day in self._dates(start.date(), last_year):
            first_hour, first_minute = (start.hour, start.minute) if day == start.date() else (0, 0)
            for hour in _starting_at(self.hours, first_hour):
                for minute in _starting_at(self.minutes, first_minute if hour == first_hour else 0):
                    yield datetime.combine(day, time(hour, minute))

    def _dates(self, start: date, last_year: int) -> Iterator[date]:
        by_weekday = self.either_day and self.weekdays
        numbers = tuple(range(1, 32)) if by_weekday else self.days
        for year in range(start.year, last_year + 1):
            for month in _starting_at(self.months, start.month if year == start.year else 1):
                first = start.day if (year, month) == (start.year, start.month) else 1
                for number in _starting_at(numbers, first):
                    try:
                        day = date(year, month, number)
                    except ValueError:  # the month has no such day
                        break
                    if self._day_matches(day):
                        yield day

    def _day_matches(self, day: date) -> bool:
        by_number, by_weekday = day.day in self.days, day.isoweekday() % 7 in self.weekdays
        return (by_number or by_weekday) if self.either_day else (by_number and by_weekday)


Schedule = Calendar | Every


def _starting_at(values: tuple[int, ...], lowest: int) -> tuple[int, ...]:
    return values[bisect_left(values, lowest) :]
