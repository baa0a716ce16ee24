"""Converts partial objects, which lack some of their required fields.

To see which fields a manager owns, server-side apply asks us to convert just those fields of an
object. A converter cannot read such a partial object if a required field is missing. So the object
is converted twice, with different placeholders in the missing fields, and only the fields that are
equal in both results are kept.

No placeholder may remain in the result, because the last partial object of an apply is what gets
stored. An object that was stored before a field became required looks like a partial object too,
and is treated the same way.
"""

import math
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pyclientgo.objects._internal import same
from pyclientgo.webhooks._schema import ANY, member_schema

# Templates for placeholder strings. "#" becomes 1 in the first variant and 2 in the second.
_FORMATS = {
    "byte": "AAA#",
    "date": "2000-01-0#",
    "date-time": "2000-01-0#T00:00:00Z",
    "duration": "#s",
    "ipv4": "127.0.0.#",
    "ipv6": "::#",
    "uri": "https://example.com/#",
    "uuid": "00000000-0000-4000-8000-00000000000#",
}
_TEXTS = ("#", "a#", "A#", "#s", "#Gi", "a#.example.com", "a/a:#", "#.0.0", "v#.0.0", "/a#")


def completions(
    content: dict[str, Any], model: Any, schema: dict[str, Any]
) -> list[dict[str, Any]]:
    """Return two copies of an object's content, with different placeholders for what it lacks.

    The list is empty if no required field is missing.
    """
    schema = _schema_of(model) or schema
    required = {*schema.get("required", ()), "spec"} - {"apiVersion", "kind", "metadata"}
    variants = [completed(content, schema | {"required": required}, at) for at in (0, 1)]
    return [variant for variant in variants if variant != content]


@lru_cache(maxsize=64)
def _schema_of(model: Any) -> dict[str, Any] | None:
    """Return the model's schema, if it has one. It may require more than a hand-written CRD."""
    from pyclientgo.manifests._internal import schema_of

    try:
        return None if model is None else schema_of(model)
    except ValueError:
        return None


def completed(value: Any, schema: dict[str, Any], variant: int) -> Any:
    """Return `value` with a placeholder in each missing required field. `variant` is 0 or 1."""
    if isinstance(value, list):
        return [completed(item, schema.get("items", ANY), variant) for item in value]
    if not isinstance(value, dict) or schema is ANY:
        return value
    whole = {k: completed(v, member_schema(schema, k) or ANY, variant) for k, v in value.items()}
    for name in schema.get("required", ()):
        if whole.get(name) is None:
            whole[name] = _placeholder(member_schema(schema, name) or ANY, variant)
    return whole


def common_fields(left: dict[str, Any], right: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that are equal in both objects, at any depth."""
    result = {}
    for name, ours in left.items():
        theirs = right.get(name)
        if same(ours, theirs):
            result[name] = ours
        elif isinstance(ours, dict) and isinstance(theirs, dict):
            result[name] = common_fields(ours, theirs)
        elif (
            _is_list_of_dicts(ours) and _is_list_of_dicts(theirs) and len(ours) == len(theirs or ())
        ):
            result[name] = list(map(common_fields, ours, right[name]))
    return result


def _is_list_of_dicts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _placeholder(schema: dict[str, Any], variant: int) -> Any:
    if "default" in schema or schema.get("enum"):
        return schema["default"] if "default" in schema else schema["enum"][-variant]
    match schema.get("type", "integer" if schema.get("x-kubernetes-int-or-string") else "object"):
        case "object":
            return completed({}, schema, variant)
        case "array":
            count = min(schema.get("minItems", 0) or variant, 100)
            return [_placeholder(schema.get("items", ANY), variant)] * count
        case "boolean":
            return bool(variant)
        case "string":
            return _text(schema, variant)
    lowest = math.ceil(schema.get("minimum", -(2**63))) + schema.get("exclusiveMinimum", False)
    highest = math.floor(schema.get("maximum", 2**63)) - schema.get("exclusiveMaximum", False)
    return max(min(1, highest - 1), lowest) + variant * (highest > lowest)


def _text(schema: dict[str, Any], variant: int) -> str:
    known = _FORMATS.get(schema.get("format", ""))
    texts = [text.replace("#", "12"[variant]) for text in ([known] if known else _TEXTS)]
    texts = [text.ljust(schema.get("minLength", 0), text[-1]) for text in [*texts, "ab"[variant]]]
    with suppress(re.error):  # the pattern is written for Go, and Python may reject it
        texts = [text for text in texts if re.search(schema.get("pattern", ""), text)] or texts
    return texts[0]
