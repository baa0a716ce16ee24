"""The CRD schemas of scalar types, such as `str`, `datetime` and `Quantity`.

pydantic can produce a JSON Schema for most types. This module converts that into the narrower
dialect of OpenAPI that the API server accepts.
"""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    PydanticUserError,
    TypeAdapter,
    WrapValidator,
)
from pydantic.json_schema import GenerateJsonSchema

from pyclientgo.manifests._patterns import to_re2
from pyclientgo.manifests._structural import PRESERVE, Inexpressible, Schema
from pyclientgo.manifests._unions import int_or_string, union
from pyclientgo.objects import Duration, Quantity

_NUMBER = r"([0-9]+(\.[0-9]*)?|\.[0-9]+)"
QUANTITY = rf"^[+-]?{_NUMBER}([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$"
_DECIMAL = rf"^[+-]?{_NUMBER}([eE][+-]?[0-9]+)?$"
_DURATION = rf"^[+-]?(0|({_NUMBER}(ns|us|µs|μs|ms|s|m|h))+)$"
_AMOUNT = r"[0-9]+(\.[0-9]+)?"
_CLOCK = rf"T({_AMOUNT}[HMS])+"
# The server either lacks these formats or gives them another meaning, so we use patterns.
_FORMAT_PATTERNS = {
    "duration": rf"^[+-]?P(({_AMOUNT}[YMWD])+({_CLOCK})?|{_CLOCK})$",
    "time": r"^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]+)?)?(Z|[+-][0-9]{2}:[0-9]{2})?$",
    "base64": r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$",
}
_FORMATS = {
    **{name: name for name in ("date", "date-time", "email", "hostname", "ipv4", "ipv6")},
    **{name: name for name in ("uri", "uuid", "uuid3", "uuid4", "uuid5", "byte")},
    **dict.fromkeys(("ipv4network", "ipv6network", "ipvanynetwork"), "cidr"),
    **dict.fromkeys(("uuid1", "uuid6", "uuid7", "uuid8"), "uuid"),
    "multi-host-uri": "uri",
}
_KEPT = ("description", "minLength", "maxLength", "minItems", "maxItems", "required")
_VALIDATORS = (AfterValidator, BeforeValidator, WrapValidator)
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


class _KeepsCompiledPatterns(GenerateJsonSchema):
    """Keeps a compiled pattern as it is, since its text alone would lose its flags and engine."""

    def str_schema(self, schema: Any) -> Any:
        found = super().str_schema(schema)
        if (pattern := schema.get("pattern")) is not None:
            found["pattern"] = pattern
        return found


def scalar_schema(annotation: Any, metadata: Sequence[Any], config: ConfigDict) -> Schema:
    """The schema of a scalar type. `config` belongs to the model that declares the field."""
    if annotation is Quantity:
        return int_or_string() | {"pattern": QUANTITY}
    if annotation is Duration:
        return {"type": "string", "pattern": _DURATION}
    python_re = config.get("regex_engine") == "python-re"
    # pydantic leaves a bound out of the JSON schema if a validator comes before it.
    metadata = [each for each in metadata if not isinstance(each, _VALIDATORS)]
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(
            Annotated[annotation, None, *metadata],
            config=ConfigDict(regex_engine="python-re" if python_re else "rust-regex"),
        )
        described = _KeepsCompiledPatterns().generate_inner(adapter.core_schema)
    except PydanticUserError:
        raise Inexpressible(
            f"pydantic has no JSON schema for {annotation!r}: give it one with WithJsonSchema"
        ) from None
    if annotation is str:
        limits = {
            "minLength": config.get("str_min_length"),
            "maxLength": config.get("str_max_length"),
        }
        described = {key: limit for key, limit in limits.items() if limit is not None} | described
    if annotation is Decimal and "anyOf" in described:
        return int_or_string() | _bounds(described["anyOf"][0], True) | {"pattern": _DECIMAL}
    return from_json_schema(described, python_re)


def enum_schema(values: Sequence[Any]) -> Schema:
    """The schema of an enum or a `Literal`, given its values as JSON."""
    if others := [value for value in values if type(value) not in _TYPES]:
        raise Inexpressible(f"it has the choice {others[0]!r}, which is no text, number or bool")
    if not values:
        raise Inexpressible("it has no value to choose from")
    kinds = dict.fromkeys(map(type, values))
    return union([{"type": _TYPES[k], "enum": [v for v in values if type(v) is k]} for k in kinds])


def from_json_schema(described: Schema, python_re: bool = False) -> Schema:
    """Convert a JSON Schema to a CRD's schema, dropping the keywords that a CRD cannot have."""
    if "$ref" in described or "prefixItems" in described:
        raise Inexpressible("its JSON schema refers to others, or is a named tuple: use a model")
    kind = described.get("type")
    choices = described.get("anyOf") or described.get("oneOf")
    choices = [described | {"type": each} for each in kind] if isinstance(kind, list) else choices
    if choices:
        members = [
            from_json_schema(each, python_re) for each in choices if each.get("type") != "null"
        ]
        schema = union(members) | ({"nullable": True} if len(members) < len(choices) else {})
    elif "enum" in described or "const" in described:
        schema = enum_schema(described.get("enum") or [described["const"]])
    else:
        schema = {"type": kind} if kind else {PRESERVE: True}
    schema |= {k: v for k, v in described.items() if k in _KEPT or k.startswith("x-kubernetes-")}
    schema |= _bounds(described, kind == "integer") | _text(described, python_re)
    # pydantic's length limits count the decoded bytes, but the server would count characters.
    if described.get("format") in ("base64", "base64url"):
        schema = {k: v for k, v in schema.items() if k not in ("minLength", "maxLength")}
    if kind == "array":
        schema["items"] = from_json_schema(described.get("items", {}), python_re)
    elif kind == "object" and "properties" in described:
        fields = described["properties"].items()
        schema["properties"] = {key: from_json_schema(field, python_re) for key, field in fields}
    elif kind == "object" and isinstance(values := described.get("additionalProperties"), dict):
        schema["additionalProperties"] = from_json_schema(values, python_re)
    elif kind == "object":
        schema[PRESERVE] = True
    return schema


def _text(described: Schema, python_re: bool) -> Schema:
    schema: Schema = {}
    if (name := described.get("format")) in _FORMATS:
        schema["format"] = _FORMATS[name]
    if (pattern := described.get("pattern")) is not None:
        schema["pattern"] = to_re2(re.compile(pattern) if python_re else pattern)
    elif name in _FORMAT_PATTERNS:
        schema["pattern"] = _FORMAT_PATTERNS[name]
    return schema


def _bounds(described: Schema, whole: bool) -> Schema:
    """Convert the numeric bounds and `multipleOf`. `whole` says that the field is an integer.

    OpenAPI 3.0 marks a bound as exclusive with a separate flag, and the server requires whole
    numbers as the bounds of an integer.

    When the server checks a whole number, it truncates the bound or factor first: for the value 1,
    a minimum of 1.5 counts as 1. So we leave out a factor that has a fraction. For such a bound, we
    add a second check wherever the truncation would give the wrong answer.
    """
    schema: Schema = {}
    if (factor := described.get("multipleOf")) and factor == int(factor):
        schema["multipleOf"] = abs(int(factor))
    for key, sign in (("minimum", 1), ("maximum", -1)):
        flag = f"exclusive{key.capitalize()}"
        given = [(described.get(key), False), (described.get(flag), True)]
        found = [(sign * b, is_open) for b, is_open in given if isinstance(b, int | float)]
        least, is_open = max(found, default=(math.inf, False))
        if not abs(float(least)) < (2**63 if whole else math.inf):
            continue  # there is no bound, or every value that the server can hold meets it
        if whole:
            least, is_open = math.ceil(least), is_open and least == int(least)
        elif least != int(least) and least > 0 and not is_open:
            schema.setdefault("allOf", []).append({key: sign * int(least), flag: True})
        elif least != int(least) and least < 0 and is_open:
            schema.setdefault("allOf", []).append({"not": {"enum": [sign * least]}})
            is_open = False
        schema |= {key: sign * least} | ({flag: True} if is_open else {})
    return schema
