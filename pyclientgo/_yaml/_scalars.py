"""Interpreting YAML scalars as kubectl does. Its rules come partly from YAML 1.1, partly from Go.

A `ValueError` from this module never quotes the scalar, which may be a secret.
"""

import base64
import math
import re
import struct
from contextlib import suppress
from decimal import Decimal
from typing import TypeAlias

Scalar: TypeAlias = str | int | float | bool | None

STANDARD_TAG = "tag:yaml.org,2002:"

_MEANINGS: list[tuple[Scalar, str]] = [
    (True, "y Y yes Yes YES true True TRUE on On ON"),
    (False, "n N no No NO false False FALSE off Off OFF"),
    (None, "~ null Null NULL"),
    (math.inf, ".inf .Inf .INF +.inf +.Inf +.INF"),
    (-math.inf, "-.inf -.Inf -.INF"),
    (math.nan, ".nan .NaN .NAN"),
]
_WORDS = {word: value for value, words in _MEANINGS for word in words.split()} | {"": None}
_INTEGERS = [
    (10, re.compile(r"([+-]?)([1-9][0-9]{0,19}|0)")),
    (8, re.compile(r"([+-]?)0[oO]?([0-7]++)")),
    (16, re.compile(r"([+-]?)0[xX]([0-9a-fA-F]++)")),
    (2, re.compile(r"([+-]?)0[bB]([01]++)")),
    (2, re.compile(r"0b([+-])([01]++)")),
]
_FLOAT = re.compile(r"[+-]?(?:\.[0-9]++|[0-9]++\.?[0-9]*+)(?:[eE][+-]?[0-9]++)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}(?:[Tt ]|\Z)")
_INT64 = range(-(2**63), 2**63)
_TAGGED_TYPES: dict[str, list[type]] = {
    "null": [type(None)],
    "bool": [bool],
    "int": [int],
    "float": [int, float],
}


def unquoted(text: str) -> Scalar:
    """The value of a scalar that has no quotes and no tag. Dates and times stay strings."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    for base, pattern in _INTEGERS:
        if match := pattern.fullmatch(digits):
            number = int(match[1] + match[2], base)
            if number in _INT64 or (not match[1] and number < 2**64):
                return number
    if _FLOAT.fullmatch(digits):
        # In a number that starts with a point, kubectl allows an underscore only between digits.
        # Python's `float` has the same rule, so it gets the original text.
        with suppress(ValueError):
            if math.isfinite(real := float(text if text[0] == "." else digits)):
                return real
    return text


def tagged(text: str, tag: str) -> Scalar:
    """The value of a scalar with a tag such as `!!int`. An unknown tag leaves it a string."""
    name = tag.removeprefix(STANDARD_TAG) if tag.startswith(STANDARD_TAG) else ""
    if name == "binary":
        with suppress(ValueError):
            return base64.b64decode(re.sub("[\r\n]", "", text), validate=True).decode()
        raise ValueError(
            "a !!binary value must be UTF-8 text in base64; for other bytes, drop the tag"
        )
    if name in _TAGGED_TYPES and type(value := unquoted(text)) in _TAGGED_TYPES[name]:
        return float(value) if name == "float" and isinstance(value, int) else value
    if name in _TAGGED_TYPES or (name == "timestamp" and not _DATE.match(text)):
        raise ValueError(f"the value does not fit its tag !!{name}")
    return text


def json_number(number: int | float) -> int | float:
    """Convert a number as kubectl does: 1.0 becomes 1, and an integer beyond 64 bits a float."""
    if isinstance(number, int) and number in _INT64:
        return number
    if not math.isfinite(number):
        raise ValueError("JSON has no infinity or NaN; if the value is text, put it in quotes")
    number = float(number)
    if number.is_integer() and (whole := int(Decimal(repr(number)))) in _INT64:
        return whole
    return number


def json_key(key: Scalar) -> str:
    """Convert a key to text. It was read like any other scalar, so the key `on` becomes "true"."""
    if isinstance(key, float):
        return _float_key(key)
    if key is None or (isinstance(key, int) and key not in _INT64):
        raise ValueError("a key cannot be null or an integer of over 63 bits; put it in quotes")
    return str(key).lower() if isinstance(key, bool) else str(key)


def _float_key(key: float) -> str:
    """Format a float key with the fewest digits that distinguish it from other 32-bit floats."""
    key = _single(key)
    if not math.isfinite(key):
        return str(key).replace("inf", ".inf").replace("nan", ".nan")
    spellings = (f"{key:.{decimals}e}" for decimals in range(9))
    shortest = next(text for text in spellings if _single(float(text)) == key)
    exponent = int(shortest.partition("e")[2])
    return f"{Decimal(shortest):f}" if -4 <= exponent < 6 else shortest


def _single(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)
