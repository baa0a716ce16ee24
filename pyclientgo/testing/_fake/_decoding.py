"""Decodes a body according to its `Shape`, as the API server would.

Decoding drops unknown fields and empty values, adds defaults, and normalises quantities, bytes and
times.
"""

import base64
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any

from pyclientgo.objects import Quantity
from pyclientgo.testing._fake._shapes import (
    INTEGER_BITS,
    OBJECT_META,
    QUANTITIES,
    Json,
    Shape,
    named,
)

_TYPES: dict[str, tuple[type, ...]] = {
    "array": (list,),
    "boolean": (bool,),
    "number": (int, float),
    "object": (dict,),
} | dict.fromkeys(QUANTITIES, (str, int, float))
_ZEROS = {"boolean": False, "bytes": "", "int32": 0, "integer": 0, "string": ""}
_ZEROS |= dict.fromkeys(QUANTITIES, "0")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(?:Z|[+-]\d\d:\d\d)")


@dataclass
class Decoded:
    """The decoded body, and the problems that were found in it."""

    body: Json = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)  # the paths of the fields that were dropped
    mistyped: list[str] = field(default_factory=list)  # the paths of values of the wrong type
    nulls: list[str] = field(default_factory=list)  # the paths of the nulls that were dropped
    # The remaining three are about integer fields. Whether the server accepts such a value depends
    # on the verb.
    floats: dict[str, float] = field(default_factory=dict)  # whole floats such as 2.0, by path
    # The paths of integers that are out of range.
    overflows: list[str] = field(default_factory=list)
    # The paths of fractions such as 2.5, and of invalid values in integer-or-string fields.
    unfit: list[str] = field(default_factory=list)


def decode(body: Json, shape: Shape) -> Decoded:
    """Decode `body`. The result is a deep copy."""
    result = Decoded()
    result.body = _value(body, shape, "", result)
    return result


def with_defaults(value: Any, shape: Shape) -> Any:
    """Return a stored value of a custom kind with missing defaults added, and no other change."""
    if isinstance(value, list) and shape.type == "array":
        return [with_defaults(item, shape.item) for item in value]
    if not isinstance(value, dict) or shape.type != "object" or shape is named(OBJECT_META):
        return value
    parts = value | {name: part for name, part in shape.defaults.items() if name not in value}
    return {name: with_defaults(part, shape.field(name)) for name, part in parts.items()}


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def _value(value: Any, shape: Shape, path: str, result: Decoded) -> Any:
    if value is None and shape.nullable:
        return None
    if shape.type in INTEGER_BITS:
        return _integer(value, shape.type, path.lstrip("."), result)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        value = int(value)
    try:
        if shape.type != "any" and type(value) not in _TYPES.get(shape.type, (str,)):
            raise ValueError
        if not isinstance(value, dict | list):
            return _normalise(value, shape.type)
    except ValueError:
        result.mistyped.append(path.lstrip("."))
        return None
    if isinstance(value, dict):
        return _object(value, shape, path, result)
    if shape.omit_empty:  # in a built-in kind's list, a null becomes the item's zero value
        value = [_ZEROS.get(shape.item.type, {}) if item is None else item for item in value]
    return [_value(item, shape.item, f"{path}[{i}]", result) for i, item in enumerate(value)]


def _integer(value: Any, kind: str, path: str, result: Decoded) -> Any:
    takes_text, limit = kind.endswith("-or-string"), 2 ** (INTEGER_BITS[kind] - 1)
    if takes_text and isinstance(value, str):
        return value
    if type(value) not in (int, float):
        (result.unfit if takes_text else result.mistyped).append(path)
    elif value != int(value):
        result.unfit.append(path)
    elif not -limit <= value < limit:
        (result.unfit if takes_text else result.overflows).append(path)
    else:
        if isinstance(value, float):
            result.floats[path] = value
        return int(value)
    return None


def _object(given: Json, shape: Shape, path: str, result: Decoded) -> Json:
    kept = {}
    for name in given | shape.defaults:
        if not shape.allows(name):
            result.unknown.append(f"{path}.{name}".lstrip("."))
            continue
        value, part = given.get(name), shape.field(name)
        is_null = value is None and not (part.nullable and name in given)
        if is_null or (part.omit_empty and value in ("", 0)):
            if not is_null:  # the value is not stored, but its type is still checked
                _value(value, part, f"{path}.{name}", result)
            # In a built-in kind's map of strings, a null becomes "".
            is_entry = shape.omit_empty and name not in shape.fields
            value = _ZEROS.get(part.type) if is_entry else shape.defaults.get(name)
            if value is None and name in given:
                result.nulls.append(f"{path}.{name}".lstrip("."))
        if value is not None or (part.nullable and name in given):
            value = _value(value, part, f"{path}.{name}", result)
            if value or not part.omit_empty:
                kept[name] = value
        if name not in kept and shape.defaults.get(name, ...) is None:
            kept[name] = None
    return kept


def _normalise(value: Any, type: str) -> Any:
    """Return a quantity, bytes or a time in canonical form. Raises `ValueError` if malformed."""
    if type == "quantity":
        return str(Quantity(value))
    if type == "milliquantity":
        given = Quantity(value)
        shortfall = Quantity(Fraction(given.milli_value, 1000)) - given
        return str(given + shortfall)  # a sum keeps the notation of its first term
    if type == "bytes":
        return base64.b64encode(
            base64.b64decode(re.sub("[\r\n]", "", value), validate=True)
        ).decode()
    if type in ("time", "microtime"):
        match = _TIME.fullmatch(value)
        if match is None or (type == "microtime" and len(match[1] or "") != len(".000000")):
            raise ValueError
        fraction = match[1] if type == "microtime" else ""
        return timestamp(datetime.fromisoformat(value)).replace("Z", f"{fraction}Z")
    return value
