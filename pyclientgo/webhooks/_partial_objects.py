"""The parts of objects that server-side apply converts, to see which fields a manager owns.

A part may lack required fields, without which a converter cannot read it. So it is converted
twice, with different placeholders in those fields, and only what the results agree on is kept.
No placeholder may stay, since the last part of an apply is what gets stored. A stored object
from before a field was required looks the same, and is treated the same.
"""

import math
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pyclientgo.objects._internal import same
from pyclientgo.webhooks._schema import ANY, member_schema

# Where these have a "#", each of the two variants has a digit of its own.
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
    """The two variants of an object's content. Empty if it lacks no required field."""
    schema = _schema_of(model) or schema
    required = {*schema.get("required", ()), "spec"} - {"apiVersion", "kind", "metadata"}
    variants = [completed(content, schema | {"required": required}, at) for at in (0, 1)]
    return [variant for variant in variants if variant != content]


@lru_cache(maxsize=64)
def _schema_of(model: Any) -> dict[str, Any] | None:
    """A model may require more than a CRD that was written by hand."""
    from pyclientgo.manifests._internal import schema_of

    try:
        return None if model is None else schema_of(model)
    except ValueError:
        return None


def completed(value: Any, schema: dict[str, Any], variant: int) -> Any:
    """`value`, with the first or the second placeholder for each required field that it lacks."""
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
    """The members that are the same in both, at any depth."""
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
    with suppress(re.error):  # the pattern is in Go's dialect
        texts = [text for text in texts if re.search(schema.get("pattern", ""), text)] or texts
    return texts[0]
