"""Helpers for `Quantity` and `Duration`: exact arithmetic, and quoting bad input in errors."""

from decimal import Decimal
from fractions import Fraction
from typing import TypeAlias

Number: TypeAlias = int | float | Fraction | Decimal

MAX_DIGITS = 5000
"""The longest number that we accept.

Converting between digits and an `int` takes quadratic time, and blocks all other threads.
"""

_QUOTED_CHARACTERS = 40


def exact(number: Number) -> Fraction:
    """The number as it is written, so that 0.1 is one tenth and not the nearest binary float."""
    if isinstance(number, float):
        number = Decimal(float.__repr__(number))
    if isinstance(number, Decimal):
        if not number.is_finite():
            raise ValueError(f"the number must be finite, but is {number}")
        _, digits, exponent = number.as_tuple()
        if max(len(digits), abs(int(exponent))) > MAX_DIGITS:
            raise ValueError(f"the number has more than {MAX_DIGITS} digits")
    return Fraction(number)


def reciprocal(number: Number) -> Fraction:
    if not (divisor := exact(number)):
        raise ZeroDivisionError("division by zero")
    return 1 / divisor


def quoted(text: str) -> str:
    """The `repr` of `text` for an error message, shortened if the text is long."""
    if len(text) <= _QUOTED_CHARACTERS:
        return repr(text)
    return f"{text[:_QUOTED_CHARACTERS]!r}... ({len(text)} characters)"
