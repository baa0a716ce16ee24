"""The two kinds of schedule, and the times that they name. All results are in UTC."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import MAXYEAR, UTC, date, datetime, time, timedelta, tzinfo

from examples.cronjob.zones import instants

SECOND = timedelta(seconds=1)
MINUTE = timedelta(minutes=1)
SEARCH_YEARS = 5  # as far as Kubernetes looks before it decides that a date never comes


@dataclass(frozen=True, slots=True)
class Every:
    """`@every`: a fixed interval, counted from whichever time it is asked about."""

    interval: timedelta

    def next(self, after: datetime) -> datetime | None:
        """One interval after `after`, in whole seconds."""
        try:
            return after.astimezone(UTC).replace(microsecond=0) + self.interval
        except OverflowError:
            return None

    def latest(self, after: datetime, until: datetime) -> datetime | None:
        """The last time, not past `until`, that repeating `next` from `after` reaches."""
        start = after.astimezone(UTC).replace(microsecond=0)
        steps = (until - start) // self.interval
        return start + steps * self.interval if steps > 0 else None


@dataclass(frozen=True, slots=True)
class Calendar:
    """Five cron fields, as sorted values, on the wall clocks of one zone."""

    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...]
    months: tuple[int, ...]
    weekdays: tuple[int, ...]  # 0 is Sunday
    either_day: bool  # a date needs to be in only one of `days` and `weekdays`
    zone: tzinfo

    def next(self, after: datetime) -> datetime | None:
        """The first matching minute strictly after `after`; None if there is none in five years.

        A time that a clock change skips never matches. One that it repeats matches twice.
        """
        try:
            return min(self._candidates(after.astimezone(UTC)), default=None)
        except OverflowError:  # off either end of the calendar
            return None

    def latest(self, after: datetime, until: datetime) -> datetime | None:
        """The last match after `after` and not past `until`, however many lie between."""
        found = self.next(after)
        if found is None or found > until:
            return None
        until = until.astimezone(UTC)
        while until - found >= MINUTE:  # the answer is between the two: halve the distance
            middle = found + (until - found) / 2
            later = self.next(middle)
            if later is not None and later <= until:
                found = later
            else:
                until = middle
        return found

    def matches(self, wall: datetime) -> bool:
        """Whether the fields match this wall-clock reading. Its zone and seconds are ignored."""
        return (
            wall.minute in self.minutes
            and wall.hour in self.hours
            and wall.month in self.months
            and self._day_matches(wall)
        )

    def _candidates(self, after: datetime) -> Iterator[datetime]:
        """Some matches later than `after`, among them the first."""
        local = after.astimezone(self.zone)
        # If the clocks are about to go back, readings that have passed will come round again.
        setback = local.replace(fold=1).astimezone(UTC) - after
        start = local.replace(tzinfo=None) - setback + MINUTE
        last_year = min((after + SECOND).astimezone(self.zone).year + SEARCH_YEARS, MAXYEAR)
        for wall in self._readings(start, last_year):
            times = instants(wall, self.zone)
            yield from (time for time in times if time > after)
            if times and times[0] > after:
                return  # every later reading is first shown later still

    def _readings(self, start: datetime, last_year: int) -> Iterator[datetime]:
        """The matching wall-clock readings, in order, from the minute of `start` on."""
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
                    except ValueError:  # the month is shorter
                        break
                    if self._day_matches(day):
                        yield day

    def _day_matches(self, day: date) -> bool:
        by_number, by_weekday = day.day in self.days, day.isoweekday() % 7 in self.weekdays
        return (by_number or by_weekday) if self.either_day else (by_number and by_weekday)


Schedule = Calendar | Every


def _starting_at(values: tuple[int, ...], lowest: int) -> tuple[int, ...]:
    return values[bisect_left(values, lowest) :]
