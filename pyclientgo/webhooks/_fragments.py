"""The parts of objects that server-side apply has converted, only to see which fields they have.

A part may lack required fields, which a typed converter cannot read. Go's converters see zero
values there, and ours see placeholders. The API server takes the values from the whole object.
"""

import json
import math
import re
from contextlib import suppress
from typing import Any

from pyclientgo.webhooks._schema import ANY, member_schema

_FORMATS = {
    "byte": "",
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "duration": "1s",
    "ipv4": "127.0.0.1",
    "ipv6": "::1",
    "uri": "https://example.com",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_TEXTS = ("a", "1", "A", "1s", "1Gi", "a.example.com", "a/a:1", "1.0.0", "v1.0.0", "/a")


def is_fragment(body: dict[str, Any]) -> bool:
    """Whether it lacks a field that its own `managedFields` say was applied in this version."""
    return any(
        _lacks(body, entry.get("fieldsV1") or {})
        for entry in body["metadata"].get("managedFields") or ()
        if (entry.get("operation"), entry.get("apiVersion")) == ("Apply", body["apiVersion"])
    )


def _lacks(value: Any, fields: dict[str, Any]) -> bool:
    for step, inner in fields.items():
        how, _, name = step.partition(":")
        if how == "f":
            found = [value[name]] if isinstance(value, dict) and name in value else []
        elif how == "k":  # the item of a list that has these keys
            items = [item for item in value if isinstance(item, dict)] if value else []
            found = [item for item in items if json.loads(name).items() <= item.items()]
        else:
            continue
        if not found or _lacks(found[0], inner):
            return True
    return False


def completed(value: Any, schema: dict[str, Any]) -> Any:
    """`value`, with a placeholder for each required field that it lacks."""
    if isinstance(value, list):
        return [completed(item, schema.get("items", ANY)) for item in value]
    if not isinstance(value, dict) or schema is ANY:
        return value
    whole = {name: completed(v, member_schema(schema, name) or ANY) for name, v in value.items()}
    for name in schema.get("required", ()):
        if whole.get(name) is None:
            whole[name] = _placeholder(member_schema(schema, name) or ANY)
    return whole


def _placeholder(schema: dict[str, Any]) -> Any:
    if "default" in schema or schema.get("enum"):
        return schema["default"] if "default" in schema else schema["enum"][0]
    match schema.get("type", "integer" if schema.get("x-kubernetes-int-or-string") else "object"):
        case "object":
            return completed({}, schema)
        case "array":
            return [_placeholder(schema.get("items", ANY))] * min(schema.get("minItems", 0), 100)
        case "boolean":
            return False
        case "string":
            return _FORMATS.get(schema.get("format", ""), _text(schema))
    lowest = math.ceil(schema.get("minimum", 0)) + schema.get("exclusiveMinimum", False)
    return min(max(lowest, 1), math.floor(schema.get("maximum", 2**63)))


def _text(schema: dict[str, Any]) -> str:
    texts = [text.ljust(schema.get("minLength", 0), text[-1]) for text in _TEXTS]
    with suppress(re.error):  # the pattern is in Go's dialect
        texts = [text for text in texts if re.search(schema.get("pattern", ""), text)] or texts
    return texts[0]
