"""Parses `spec.schedule`. It accepts what the API server accepts, oddities included.

Python's cron libraries differ from Kubernetes on day fields, `?`, `@every` and clock changes. With
one of them, this controller would run some Jobs on the wrong days.
"""

import re
from datetime import UTC, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from examples.cronjob.schedule import Calendar, Every, Schedule
from examples.cronjob.zones import UnknownZone, load_zone
from pyclientgo import Duration


class ScheduleError(ValueError):
    """The text is not a schedule."""


class _Field(NamedTuple):
    title: str
    low: int
    high: int
    names: tuple[str, ...] = ()  # for low, low + 1, ...


class _Values(NamedTuple):
    values: tuple[int, ...]
    starred: bool


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of month", 1, 31),
    _Field("month", 1, 12, _MONTHS),
    _Field("day of week", 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)
_DESCRIPTORS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_INT64_MAX = 2**63 - 1

_WORD = re.compile(r"[\S\x1c-\x1f]+")  # Python counts \x1c to \x1f as white space, but Go does not
_NUMBER = re.compile(r"\+?0*([0-9]{1,19})")


def schedule_of(text: str, time_zone: str | None, default_zone: tzinfo) -> Schedule:
    """Parse `spec.schedule` and `spec.timeZone`. Raises `UnknownZone` or `ScheduleError`."""
    return parse(text, default_zone if time_zone is None else load_zone(time_zone))


def parse(text: str, zone: tzinfo = UTC) -> Schedule:
    """Parse `text` as a schedule in `zone`. A `TZ=` prefix in the text overrides `zone`.

    Raises `ScheduleError`, with a message that says what is wrong.
    """
    if text.startswith(("TZ=", "CRON_TZ=")):
        zone, text = _split_zone(text)
    if text.startswith("@every "):
        return Every(_interval(text.removeprefix("@every ")))
    if text.startswith("@") and text not in _DESCRIPTORS:
        raise ScheduleError(f"{text!r} is none of {', '.join(_DESCRIPTORS)} and @every DURATION")
    words = _WORD.findall(_DESCRIPTORS.get(text, text))
    if len(words) != len(_FIELDS):
        raise ScheduleError(f"a schedule has 5 fields, but {text!r} has {len(words)}")
    minutes, hours, days, months, weekdays = map(_values, words, _FIELDS)
    return Calendar(
        minutes.values,
        hours.values,
        days.values,
        months.values,
        weekdays.values,
        either_day=not days.starred and not weekdays.starred,
        zone=zone,
    )


def _split_zone(text: str) -> tuple[tzinfo, str]:
    prefix, space, rest = text.partition(" ")
    if not space:
        raise ScheduleError(f"a space and a schedule must follow {prefix!r}")
    try:
        return load_zone(prefix.partition("=")[2]), rest.strip()
    except UnknownZone as error:
        raise ScheduleError(str(error)) from error


@lru_cache(maxsize=1024)  # the same few fields, such as "*", occur in many schedules
def _values(word: str, field: _Field) -> _Values:
    items = [_item(item, field) for item in word.split(",") if item]
    values = {value for item in items for value in item.values}
    return _Values(tuple(sorted(values)), starred=any(item.starred for item in items))


def _item(item: str, field: _Field) -> _Values:
    span, slash, step_text = item.partition("/")
    start_text, dash, end_text = span.partition("-")
    step = _number(step_text) if slash else 1
    if not step:
        raise ScheduleError(f"{field.title} {item!r}: the step must be a positive number")
    star = start_text in ("*", "?")
    if star:
        start, end = field.low, field.high
    elif dash:
        start, end = _value(start_text, field), _value(end_text, field)
    else:
        start = _value(start_text, field)
        end = field.high if slash else start
    if start > end:
        raise ScheduleError(f"{field.title} {item!r}: a range cannot wrap around")
    return _Values(tuple(range(start, end + 1, step)), starred=star and step == 1)


def _value(text: str, field: _Field) -> int:
    if text.lower() in field.names:
        return field.low + field.names.index(text.lower())
    value = _number(text)
    if value is None or not field.low <= value <= field.high:
        names = f" or {field.names[0]} to {field.names[-1]}" if field.names else ""
        raise ScheduleError(f"{field.title} {text!r} is not {field.low} to {field.high}{names}")
    return value


def _number(text: str) -> int | None:
    match = _NUMBER.fullmatch(text)
    return int(match[1]) if match and int(match[1]) <= _INT64_MAX else None


def _interval(text: str) -> timedelta:
    """Parse a Go duration such as `1h30m`, rounded down to whole seconds but at least one."""
    try:
        duration = Duration(text)
    except ValueError as error:
        raise ScheduleError(str(error)) from error
    return timedelta(seconds=max(duration.nanoseconds // 10**9, 1))
