"""From the schemas of CRDs to the classes that describe them.

A model must read all that the server stores, and send nothing that it was not given. So a field
keeps only the checks that pydantic runs as the server does, and the server applies the defaults.
"""

import json
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

from pyclientgo.manifests._identifiers import singular
from pyclientgo.manifests._served import member
from pyclientgo.manifests._structural import INT_OR_STRING, PRESERVE, Schema

_SCALARS = {"string": str, "integer": int, "boolean": bool, "number": float}
_TEXT: Schema = {"type": "string"}
_METADATA_TYPES = {
    **dict.fromkeys(("name", "generateName", "namespace", "creationTimestamp"), "string"),
    **dict.fromkeys(("labels", "annotations"), "object"),
    "finalizers": "array",
}
# What Rust's `regex` may read more narrowly than RE2 does.
_DIVERGENT = re.compile(r"\\[DWSbBpP<>]|&&|--|~~|\[[^\]]*\[|\[\^.*\\[dws]", re.DOTALL)


@dataclass(frozen=True)
class Type:
    """`name` is a JSON type, or "any", "int-or-string", "time", "map", "class" or "metadata"."""

    name: str
    inner: "Type | Class | None" = None
    choices: tuple[str | int, ...] = ()
    nullable: bool = False


@dataclass(frozen=True)
class Member:
    key: str
    type: Type
    required: bool
    description: str
    checks: tuple[tuple[str, Any], ...] = ()
    default: str | None = None  # in JSON, if the model keeps it


@dataclass(eq=False)
class Class:
    members: tuple[Member, ...]
    is_open: bool
    description: str
    paths: list[tuple[str, ...]] = field(default_factory=list)  # where it is used


class Shapes:
    """The classes of one kind. Parts that are alike share a class, across its versions too."""

    def __init__(self) -> None:
        self.classes: dict[object, Class] = {}

    def root(self, schema: Schema, version: str) -> Class:
        """`version` starts the paths of the classes that are found."""
        found = self._members(schema, (version,), is_object=True)
        return Class(*found, member(schema, "description", str, ""))

    def _members(
        self, schema: Schema, path: tuple[str, ...], is_object: bool
    ) -> tuple[tuple[Member, ...], bool]:
        fields = member(schema, "properties", dict, {})
        required = member(schema, "required", list, [])
        members = []
        if is_object:
            members += [Member(key, Type("string"), False, "") for key in ("apiVersion", "kind")]
            members.append(Member("metadata", Type("metadata"), len(path) == 1, ""))
        # pydantic takes an empty alias for none, so such a key is held as an unknown one.
        for key in sorted(fields.keys() - {each.key for each in members} - {""}):
            try:
                members.append(self._member(member(fields, key, dict), key in required, *path, key))
            except ValueError as error:
                raise ValueError(f"in {key!r}, {error}") from None
        is_open = schema.get(PRESERVE) or schema.get("additionalProperties") or "" in fields
        return tuple(members), bool(is_open)

    def _member(self, schema: Schema, required: bool, *path: str) -> Member:
        kind, default = self._type(schema, path), schema.get("default")
        description = member(schema, "description", str, "").strip()
        shown = json.dumps(default, ensure_ascii=False, sort_keys=True, allow_nan=False)
        if default is not None:
            description = f"{description}\n\nThe server's default is {shown}.".strip()
        required = required and default is None and not kind.nullable and kind.name != "any"
        # Only for a field that has another default does a write send None as a null.
        keeps = schema.get("nullable") is True and default is not None
        keeps = keeps and (not kind.choices or default in kind.choices)
        checks = () if kind.choices else tuple(_checks(schema, kind.name).items())
        return Member(path[-1], kind, required, description, checks, shown if keeps else None)

    def _type(self, schema: Schema, path: tuple[str, ...]) -> Type:
        name, nullable = member(schema, "type", str, ""), schema.get("nullable") is True
        if schema.get(INT_OR_STRING):
            return Type("int-or-string", nullable=nullable)
        if name == "string" and schema.get("format") == "date-time":
            return Type("time", nullable=nullable)
        if name in _SCALARS:
            values = member(schema, "enum", list, []) if name in ("string", "integer") else []
            choices: list[Any] = [value for value in values if type(value) is _SCALARS[name]]
            return Type(name, choices=tuple(dict.fromkeys(choices)), nullable=nullable)
        item_path = (*path[:-1], singular(path[-1]))
        if name == "array":
            items = self._type(member(schema, "items", dict, {}), item_path)
            return Type("array", items, nullable=nullable)
        if name not in ("object", ""):
            raise ValueError(f"the type {name!r} is not one of OpenAPI's")
        if not name:
            return Type("any")
        if path[-1] == "metadata" and _is_metadata(schema):
            return Type("metadata", nullable=nullable)
        is_object = schema.get("x-kubernetes-embedded-resource") is True
        if schema.get("properties") or is_object:
            found = self._members(schema, path, is_object)
            shared = self.classes.setdefault(found, Class(*found, ""))
            shared.paths.append(path)
            return Type("class", shared, nullable=nullable)
        values_schema = schema.get("additionalProperties")
        inner = self._type(values_schema if isinstance(values_schema, dict) else {}, item_path)
        return Type("map", inner, nullable=nullable)


def _is_metadata(schema: Schema) -> bool:
    """Whether it is the part of `ObjectMeta` that controller-gen gives a template."""
    fields = member(schema, "properties", dict, {})
    for key in fields:
        declared = member(fields, key, dict)
        inner = declared.get("additionalProperties") or declared.get("items") or _TEXT
        is_text = isinstance(inner, dict) and inner.get("type") == "string"
        if declared.get("type") != _METADATA_TYPES.get(key, False) or not is_text:
            return False
    is_closed = not any(each.get(PRESERVE) for each in (schema, *fields.values()))
    return is_closed and "labels" in fields


def _checks(schema: Schema, name: str) -> Schema:
    """In the words of JSON Schema."""
    keys = {
        "string": ("minLength", "maxLength"),
        "array": ("minItems", "maxItems"),
        "integer": ("minimum", "maximum"),
        "number": ("minimum", "maximum"),
    }
    checks: Schema = {}
    for key in keys.get(name, ()):
        if type(bound := schema.get(key)) is int and abs(bound) < 2**53:
            flag = f"exclusive{key.capitalize()}"
            checks[flag if schema.get(flag) is True else key] = bound
    pattern = member(schema, "pattern", str, "")
    if name == "string" and pattern and _is_portable(pattern):
        checks["pattern"] = pattern
    return checks


@lru_cache(maxsize=256)
def _is_portable(pattern: str) -> bool:
    try:
        SchemaValidator(core_schema.str_schema(pattern=pattern))
    except (SchemaError, UnicodeError):
        return False
    return not _DIVERGENT.search(pattern)
