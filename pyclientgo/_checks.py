"""Checks that reject a bad setting where it is given, not where it is later used."""

import inspect
import math
import sys
from contextlib import suppress
from typing import Any

from pyclientgo.clock import Clock

_UNEVALUATED: dict[str, Any] = {}  # an annotation may name what only a type checker imports
if sys.version_info >= (3, 14):
    import annotationlib

    _UNEVALUATED["annotation_format"] = annotationlib.Format.FORWARDREF


def check_finite(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{name} must be an int or a float, not {type(value).__name__}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, but is {value}")
    return value


def check_seconds(name: str, value: object) -> float:
    seconds = check_finite(name, value)
    if seconds < 0:
        raise ValueError(f"{name} must not be negative, but is {seconds}")
    return seconds


def check_positive(name: str, value: object) -> float:
    number = check_finite(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be above zero, but is {number}")
    return number


def check_timeout(name: str, value: object) -> float | None:
    """Returns the seconds, or None for no limit. Infinity counts as no limit."""
    return None if value is None or value == math.inf else check_seconds(name, value)


def check_count(name: str, value: object, minimum: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if minimum is not None and value < minimum:
        raise ValueError(f"{name} must be at least {minimum}, but is {value}")
    return value


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return value


def check_name(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"name must be a str, not {type(value).__name__}")
    if not value:
        raise ValueError("name must not be empty")
    return value


def check_clock(value: object) -> Clock:
    """Returns the given clock, or the real one if `value` is None."""
    if value is None:
        return Clock()
    if not isinstance(value, Clock):
        raise TypeError(f"clock must be a Clock, not {type(value).__name__}")
    return value


def check_function(
    name: str,
    function: object,
    *,
    takes: tuple[str, ...] | None = None,
    allow_async: bool = False,
    instead: str = "use a plain def",
) -> None:
    """Raise `TypeError` unless `function` can be called with the arguments named in `takes`.

    An `async def` is refused too, unless `allow_async` is true. `instead` is the advice for that.
    """
    if not allow_async and (inspect.iscoroutinefunction(function) or inspect.iscoroutine(function)):
        raise TypeError(f"{name} runs on a thread and cannot be `async def`: {instead}")
    if not callable(function):
        raise TypeError(f"{name} must be a function, not {type(function).__name__}")
    if takes is not None:
        with suppress(ValueError):  # some built-in functions have no signature
            try:
                inspect.signature(function, follow_wrapped=False, **_UNEVALUATED).bind(*takes)
            except TypeError as error:
                raise TypeError(f"{name} is called with ({', '.join(takes)}): {error}") from None
