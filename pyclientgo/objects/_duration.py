"""Lengths of time in Go's format, such as `1h30m` and `1.5s`."""

import re
from datetime import datetime, timedelta
from fractions import Fraction
from functools import total_ordering
from typing import Annotated, Any, Literal, final, overload

from pydantic import GetCoreSchemaHandler, PlainSerializer, PlainValidator
from pydantic_core import SchemaSerializer, core_schema

from pyclientgo.objects._numbers import Number, exact, quoted, reciprocal

_SECOND = 10**9
_UNITS = {
    "h": 3600 * _SECOND,
    "m": 60 * _SECOND,
    "s": _SECOND,
    "ms": 10**6,
    "\N{MICRO SIGN}s": 10**3,  # the spelling that Go prints
    "\N{GREEK SMALL LETTER MU}s": 10**3,
    "us": 10**3,
    "ns": 1,
}
_TERM = re.compile(r"(?=\.?[0-9])0*+([0-9]*+)\.?([0-9]*+)([^0-9.]*+)")
_LIMIT = 2**63
_EXAMPLES = "a duration such as '90s', '1h30m' or '1.5ms'"
_TOO_LONG = "a duration cannot be longer than about 292 years"


@final
@total_ordering
class Duration:
    """A length of time as Go and Kubernetes write it: `Duration("1h30m")`.

    You can also build one from a `timedelta` or a number of seconds. It holds a whole number of
    nanoseconds, up to about 292 years. Durations compare, add and subtract as `timedelta` objects
    do, and you can mix the two types. `str` returns Go's spelling, here `1h30m0s`. You can use
    `Duration` as the type of a field in your own model.
    """

    __slots__ = ("_nanos",)
    _nanos: int

    # Pydantic serialises a bound such as `Field(ge=Duration("1s"))` without using the field's
    # schema, so the class needs a serializer of its own.
    __pydantic_serializer__ = SchemaSerializer(
        core_schema.any_schema(serialization=core_schema.to_string_ser_schema())
    )

    def __init__(self, value: "str | timedelta | Number | Duration" = 0) -> None:
        if isinstance(value, str):
            nanos = _parse(value)
        elif isinstance(value, Duration | timedelta):
            nanos = _nanos_of(value)
        elif isinstance(value, Number) and not isinstance(value, bool):
            nanos = round(exact(value) * _SECOND)
        else:
            raise TypeError(
                "a duration is text such as '1h30m', a timedelta or a number of seconds, "
                f"not {type(value).__name__}"
            )
        if not -_LIMIT <= nanos < _LIMIT:
            raise ValueError(_TOO_LONG)
        self._nanos = nanos

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: GetCoreSchemaHandler) -> Any:
        as_text = PlainSerializer(str, when_used="json")
        parse = PlainValidator(_from_field, json_schema_input_type=str)
        return handler.generate_schema(Annotated[Any, parse, as_text])

    @property
    def nanoseconds(self) -> int:
        """The exact length in nanoseconds."""
        return self._nanos

    def total_seconds(self) -> float:
        """The length in seconds, which is the unit that `Requeue` and every timeout take."""
        return self._nanos / _SECOND

    def to_timedelta(self) -> timedelta:
        """The length as a `timedelta`, rounded to the nearest microsecond."""
        return timedelta(microseconds=round(Fraction(self._nanos, 1000)))

    def __add__(self, other: "Duration | timedelta") -> "Duration":
        if not isinstance(other, Duration | timedelta):
            return NotImplemented
        return _from_nanos(self._nanos + _nanos_of(other))

    @overload
    def __radd__(self, other: datetime) -> datetime: ...

    @overload
    def __radd__(self, other: timedelta | Literal[0]) -> "Duration": ...

    def __radd__(self, other: datetime | timedelta | Literal[0]) -> "datetime | Duration":
        if isinstance(other, datetime):
            return other + self.to_timedelta()
        return self if other == 0 else self.__add__(other)  # `sum` starts from 0

    def __sub__(self, other: "Duration | timedelta") -> "Duration":
        if not isinstance(other, Duration | timedelta):
            return NotImplemented
        return _from_nanos(self._nanos - _nanos_of(other))

    @overload
    def __rsub__(self, other: datetime) -> datetime: ...

    @overload
    def __rsub__(self, other: timedelta) -> "Duration": ...

    def __rsub__(self, other: datetime | timedelta) -> "datetime | Duration":
        return other + -self if isinstance(other, datetime | timedelta) else NotImplemented

    def __neg__(self) -> "Duration":
        return _from_nanos(-self._nanos)

    def __mul__(self, factor: Number) -> "Duration":
        if not isinstance(factor, Number):
            return NotImplemented
        return _from_nanos(self._nanos * exact(factor))

    __rmul__ = __mul__

    @overload
    def __truediv__(self, divisor: "Duration | timedelta") -> float: ...

    @overload
    def __truediv__(self, divisor: Number) -> "Duration": ...

    def __truediv__(self, divisor: "Duration | timedelta | Number") -> "float | Duration":
        if isinstance(divisor, Duration | timedelta):
            return self._nanos / _nanos_of(divisor)
        return self * reciprocal(divisor) if isinstance(divisor, Number) else NotImplemented

    def __rtruediv__(self, dividend: timedelta) -> float:
        if not isinstance(dividend, timedelta):
            return NotImplemented
        return _nanos_of(dividend) / self._nanos

    def __bool__(self) -> bool:
        return self._nanos != 0

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Duration | timedelta):
            return NotImplemented
        return self._nanos == _nanos_of(other)

    def __lt__(self, other: "Duration | timedelta") -> bool:
        if not isinstance(other, Duration | timedelta):
            return NotImplemented
        return self._nanos < _nanos_of(other)

    def __hash__(self) -> int:
        return hash(self.to_timedelta())  # it must hash like a `timedelta` that it equals

    def __reduce__(self) -> tuple[Any, ...]:
        return Duration, (str(self),)

    def __str__(self) -> str:
        sign, nanos = "-" * (self._nanos < 0), abs(self._nanos)
        if 0 < nanos < _SECOND:
            unit = next(unit for unit, size in _UNITS.items() if size <= nanos)
            return sign + _in_unit(nanos, unit)
        minutes, nanos = divmod(nanos, _UNITS["m"])
        hours, minutes = divmod(minutes, 60)
        leading = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
        return sign + leading + _in_unit(nanos, "s")

    def __repr__(self) -> str:
        return f"Duration({str(self)!r})"


def _nanos_of(value: Duration | timedelta) -> int:
    if isinstance(value, Duration):
        return value.nanoseconds
    return value // timedelta(microseconds=1) * 1000


def _from_nanos(nanos: int | Fraction) -> Duration:
    return Duration(Fraction(nanos, _SECOND))


def _from_field(value: object) -> Duration:
    """Parse a field's value. Like Kubernetes, refuse a bare number: Go would read nanoseconds."""
    if not isinstance(value, str | timedelta | Duration):
        raise ValueError(f"a value of type {type(value).__name__} is not {_EXAMPLES}")
    return Duration(value)


def _parse(text: str) -> int:
    position = int(text.startswith(("+", "-")))
    if text[position:] == "0":
        return 0
    total = 0
    while (term := _TERM.match(text, position)) and term[3] in _UNITS:
        whole, fraction, unit = term.groups()
        # Twenty digits already exceed the limit, and `int` is slow on thousands of digits.
        total += int(whole[:20] or 0) * _UNITS[unit] + _part_of_unit(fraction, _UNITS[unit])
        if (position := term.end()) == len(text):
            return -total if text.startswith("-") else total
    raise ValueError(f"{quoted(text)} is not {_EXAMPLES}; the units are h, m, s, ms, us and ns")


def _part_of_unit(digits: str, unit: int) -> int:
    """The nanoseconds that the digits after the decimal point stand for.

    We compute this as Go does: keep as many digits as fit into 63 bits, and then use floating
    point. Exact arithmetic would sometimes differ from Go by a nanosecond.
    """
    digits = digits[:32]  # later digits are worth less than a nanosecond, even in hours
    while int(digits or 0) > _LIMIT:
        digits = digits[:-1]
    return int(int(digits or 0) * (unit / 10.0 ** len(digits)))


def _in_unit(nanos: int, unit: str) -> str:
    whole, rest = divmod(nanos, _UNITS[unit])
    decimals = f"{rest * _SECOND // _UNITS[unit]:09}".rstrip("0")
    return f"{whole}.{decimals}{unit}" if decimals else f"{whole}{unit}"
