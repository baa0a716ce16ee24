"""Treats an object as a set of fields, each named by a path in `managedFields` notation."""

import json
from collections.abc import Iterator, Set
from typing import Any, TypeAlias

import msgspec

from pyclientgo.testing._fake._shapes import Json, Shape

FieldPath: TypeAlias = tuple[str, ...]
"""The path to a field, as a sequence of steps.

A step is `f:name` for a field of an object, `k:{"name":"a"}` for an item of a list that has keys,
or `v:"a"` for an item of a set.
"""


def canonical(value: object) -> str:
    """Return JSON text for comparing values. Python's `==` would treat True and 1 as equal."""
    return msgspec.json.encode(value, order="sorted").decode()


def dig(value: Any, *names: str) -> Any:
    """Return the nested value at `names`, or None if it is missing."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def parts(value: Any, shape: Shape) -> list[tuple[str, Any, Shape]]:
    """Return the step, value and shape of each child of `value` that can have its own owner."""
    if not shape.is_granular(value):
        return []
    if isinstance(value, dict):
        return [(f"f:{name}", part, shape.field(name)) for name, part in value.items()]
    return [(_step(item, shape), item, shape.item) for item in value]


def _step(item: Any, shape: Shape) -> str:
    if shape.merge == "set":
        return f"v:{canonical(item)}"
    known = shape.item.defaults | (item if isinstance(item, dict) else {})
    return "k:" + canonical({key: known[key] for key in shape.keys if key in known})


def walk(
    value: Any, shape: Shape, path: FieldPath = ()
) -> Iterator[tuple[FieldPath, Any, Shape, bool]]:
    """Yield each field at any depth: its path, value, shape, and whether it is declared."""
    for step, part, part_shape in parts(value, shape):
        yield (*path, step), part, part_shape, is_declared(step, shape)
        yield from walk(part, part_shape, (*path, step))


def is_declared(step: str, shape: Shape) -> bool:
    return step.startswith("f:") and step[2:] in shape.fields


def applied(body: Json, shape: Shape) -> set[FieldPath]:
    """Return the fields that a manager comes to own by applying `body`.

    A declared field that only contains other fields, such as `spec`, is not one of them.
    """
    return {
        path
        for path, value, part, declared in walk(body, shape)
        if not (declared and part.is_granular(value)) or value == {}
    }


def changes(old: Json, new: Json, shape: Shape) -> tuple[set[FieldPath], set[FieldPath]]:
    """Return the fields that were added or modified, and the fields that were removed."""
    before, after = (
        {path: (value, part) for path, value, part, _ in walk(body, shape)} for body in (old, new)
    )
    changed = {
        path
        for path, (value, part) in after.items()
        if path not in before or _differs(before[path][0], value, part)
    }
    return changed, before.keys() - after.keys()


def _differs(old: Any, new: Any, shape: Shape) -> bool:
    """Whether the field itself changed. A change to a child with its own path does not count."""
    is_comparable = type(old) is type(new) or old is None or new is None
    if is_comparable and any(value and shape.is_granular(value) for value in (old, new)):
        return False
    return canonical(old) != canonical(new)


def to_tree(paths: Set[FieldPath]) -> Json:
    """Encode paths as `fieldsV1`. There, "." marks an owned field that also has owned children."""
    tree: Json = {}
    for path in sorted(paths):
        node = tree
        for depth, step in enumerate(path):
            if path[:depth] in paths:
                node["."] = {}
            node = node.setdefault(step, {})
    return tree


def from_tree(tree: Json, path: FieldPath = ()) -> set[FieldPath]:
    paths = {path} if path and (not tree or "." in tree) else set()
    for step in tree.keys() - {"."}:
        paths |= from_tree(tree[step], (*path, step))
    return paths


def describe(path: FieldPath) -> str:
    """Format a path as the server's messages do: `.spec.containers[name="a"].image`."""
    text = ""
    for step in path:
        if step.startswith("k:"):
            keys = json.loads(step[2:]).items()
            text += "[" + ",".join(f"{key}={canonical(value)}" for key, value in keys) + "]"
        else:
            text += f".{step[2:]}" if step.startswith("f:") else f"[={step[2:]}]"
    return text
