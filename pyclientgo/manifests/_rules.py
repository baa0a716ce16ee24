"""Adding the CEL rules that depend on where in the object a field is.

For example, an optional `Immutable` field needs a second rule on its parent, and inside a list a
rule may cost more than the server allows. So the schema is first built with the temporary keys
`IMMUTABLE` and `KEY_PATTERN`, and `finish` then turns those into rules.
"""

import json
import math
import re
from collections.abc import Iterator

from pyclientgo.manifests._structural import (
    IMMUTABLE,
    KEY_PATTERN,
    LIST_TYPE,
    RULES,
    Inexpressible,
    Schema,
    type_of,
)

_RESERVED = re.compile(
    "true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package"
    "|namespace|return|var|void|while"
)
_UNCHANGED = "self == oldSelf"
_COST_LIMIT = 10_000_000  # the server's limit for one rule, over all the values that it runs on
_REQUEST_SIZE = 3 * 1024 * 1024
_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}


def cel_name(key: str) -> str:
    """The spelling of a field's name in a CEL rule: `a-b` becomes `a__dash__b`."""
    if not re.fullmatch(r"[a-zA-Z_./-][a-zA-Z0-9_./-]*", key):
        raise Inexpressible(f"CEL has no way to name the field {key!r}")
    if _RESERVED.fullmatch(key):
        return f"__{key}__"
    return re.sub(r"__|[./-]", lambda found: _ESCAPES[found[0]], key)


def finish(root: Schema) -> None:
    """Replace the temporary keys in a complete schema with rules, in place."""
    _finish(root, [], [], count=1, comparable=True)


def immutable_paths(schema: Schema, *path: str) -> Iterator[tuple[str, ...]]:
    """Yield the paths of the outermost immutable fields in a schema that has been through `finish`.

    In a path, `*` stands for any item of a list or any value of a map.
    """
    if any(rule["rule"] == _UNCHANGED for rule in schema.get(RULES, ())):
        yield path
        return
    for key, field in schema.get("properties", {}).items():
        yield from immutable_paths(field, *path, key)
    if isinstance(inner := schema.get("items") or schema.get("additionalProperties"), dict):
        yield from immutable_paths(inner, *path, "*")


def _finish(
    schema: Schema,
    path: list[str],
    parents: list[tuple[Schema, str]],
    count: float,
    comparable: bool,
) -> None:
    """Finish one schema, and then the schemas inside it.

    `parents` holds the (schema, key) steps that lead here from the nearest list item or map value,
    or else from the root. `count` is the most values that one object can have at this place.
    `comparable` says whether the server can find a value's old version, which it cannot do inside a
    list that is not keyed.
    """
    # Inside a list or a map, a rule that loops over keys would exceed the server's cost limit, so
    # the pattern is not enforced there.
    if (pattern := schema.pop(KEY_PATTERN, None)) and count == 1:
        rule = f"self.all(key, key.matches({json.dumps(pattern, ensure_ascii=False)}))"
        _add(schema, rule, f"each key must match {json.dumps(pattern)}")
    if marker := schema.pop(IMMUTABLE, None):
        if _comparison_cost(schema, count) > _COST_LIMIT:
            raise Inexpressible(
                "the server would find it too costly to keep Immutable: give max_length to it, "
                "and to the lists and maps that it is in",
                *path,
            )
        _add(schema, _UNCHANGED, "is immutable")
        try:
            _keep_presence(parents, marker.once_set or path[0] == "status")
        except Inexpressible as error:
            raise Inexpressible(str(error), *path) from None
    if RULES in schema and type_of(schema) == "any":
        raise Inexpressible("the server runs no rule on a value of any type", *path)
    if not comparable and any("oldSelf" in rule["rule"] for rule in schema.get(RULES, ())):
        raise Inexpressible(
            "it is compared with its old value, which the server cannot find in a plain list: "
            "mark the list as Keyed",
            *path,
        )
    if schema.get("nullable") and "enum" in schema:
        # The server always refuses a null if the field has an `enum`. It does not check a null
        # against `allOf`, so we move the `enum` there.
        schema["allOf"] = [*schema.get("allOf", ()), {"enum": schema.pop("enum")}]
    for key, field in schema.get("properties", {}).items():
        _finish(field, [*path, key], [*parents, (schema, key)], count, comparable)
    if "additionalProperties" in schema:
        most = count * (schema.get("maxProperties") or math.inf)
        _finish(schema["additionalProperties"], path, [], most, comparable)
    if "items" in schema:
        most = count * (schema.get("maxItems") or math.inf)
        _finish(schema["items"], path, [], most, comparable and schema.get(LIST_TYPE) == "map")


def _comparison_cost(schema: Schema, count: float) -> float:
    """A lower bound on the cost that the server will estimate for the rule `self == oldSelf`.

    The server charges one unit per ten bytes or items, and assumes the largest possible value.
    """
    if type_of(schema) in ("string", "int-or-string") and not schema.keys() & {"enum", "format"}:
        size = 4 * schema["maxLength"] if "maxLength" in schema else _REQUEST_SIZE
    elif "items" in schema or "additionalProperties" in schema:
        size = schema.get("maxItems", schema.get("maxProperties", 1000))
    else:
        return 0
    return float(size / 10 * (_REQUEST_SIZE // 3 if count == math.inf else count))


def _keep_presence(parents: list[tuple[Schema, str]], once_set: bool) -> None:
    """Add a rule to a parent of an immutable field, so that the field cannot be removed or added.

    The field's own rule runs only if the field is present both before and after an update. Without
    this second rule, a user could change the field by removing it, or one of its parents, and then
    adding it again.
    """
    optional = [at for at, (parent, key) in enumerate(parents) if _may_be_absent(parent, key)]
    if not optional:
        return
    keys = [key for _, key in parents[optional[0] :]]
    names = [cel_name(key) for key in keys]
    steps = [".".join(names[: at - optional[0] + 1]) for at in optional]
    new, old = (" && ".join(f"has({s}.{step})" for step in steps) for s in ("self", "oldSelf"))
    rule = f"!({old}) || ({new})" if once_set else f"({new}) == ({old})"
    verbs = "removed" if once_set else "added or removed"
    _add(parents[optional[0]][0], rule, f"{'.'.join(keys)} is immutable, and cannot be {verbs}")


def _may_be_absent(parent: Schema, key: str) -> bool:
    field = parent["properties"][key]
    return field.get("nullable") or not (key in parent.get("required", ()) or "default" in field)


def _add(schema: Schema, rule: str, message: str) -> None:
    schema[RULES] = [*schema.get(RULES, ()), {"rule": rule, "message": message}]
