"""Planning the classes to generate for the schemas of a CRD. `_codegen` turns plans into source.

A generated model must be able to read everything that the server stores, and must not send values
that it was never given. So a field keeps only those checks that pydantic runs in the same way as
the server. Defaults are normally left for the server to apply.
"""

import json
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

from pyclientgo.manifests._identifiers import singular
from pyclientgo.manifests._served import typed_get
from pyclientgo.manifests._structural import INT_OR_STRING, PRESERVE, Schema

_SCALARS = {"string": str, "integer": int, "boolean": bool, "number": float}
_TEXT: Schema = {"type": "string"}
_METADATA_TYPES = {
    **dict.fromkeys(("name", "generateName", "namespace", "creationTimestamp"), "string"),
    **dict.fromkeys(("labels", "annotations"), "object"),
    "finalizers": "array",
}
# Syntax for which Rust's `regex`, which pydantic uses, may match fewer strings than RE2 does.
_DIVERGENT = re.compile(r"\\[DWSbBpP<>]|&&|--|~~|\[[^\]]*\[|\[\^.*\\[dws]", re.DOTALL)


@dataclass(frozen=True)
class TypePlan:
    """The type of a field, or of the items in a list or a map.

    `name` is a JSON type, or one of "any", "int-or-string", "time", "map", "class" and "metadata".
    `inner` is the class for "class", and the type of the items for "array" and "map".
    """

    name: str
    inner: "TypePlan | ClassPlan | None" = None
    choices: tuple[str | int, ...] = ()
    nullable: bool = False


@dataclass(frozen=True)
class FieldPlan:
    key: str
    type: TypePlan
    required: bool
    description: str
    checks: tuple[tuple[str, Any], ...] = ()
    default: str | None = None  # as JSON text; set only if the model declares the default


@dataclass(eq=False)
class ClassPlan:
    fields: tuple[FieldPlan, ...]
    is_open: bool
    description: str
    paths: list[tuple[str, ...]] = field(default_factory=list)  # the places that use this class


class Planner:
    """Plans the classes of one kind. Identical parts share one class, even across versions."""

    def __init__(self) -> None:
        self.classes: dict[object, ClassPlan] = {}

    def root(self, schema: Schema, version: str) -> ClassPlan:
        """Plan the top-level class of a version. `version` begins each nested class's path."""
        found = self._fields(schema, (version,), is_object=True)
        return ClassPlan(*found, typed_get(schema, "description", str, ""))

    def _fields(
        self, schema: Schema, path: tuple[str, ...], is_object: bool
    ) -> tuple[tuple[FieldPlan, ...], bool]:
        fields = typed_get(schema, "properties", dict, {})
        required = typed_get(schema, "required", list, [])
        planned = []
        if is_object:
            planned += [
                FieldPlan(key, TypePlan("string"), False, "") for key in ("apiVersion", "kind")
            ]
            planned.append(FieldPlan("metadata", TypePlan("metadata"), len(path) == 1, ""))
        # Pydantic treats an empty alias as no alias, so the key "" cannot have a field. The class
        # accepts it as an extra key instead.
        for key in sorted(fields.keys() - {each.key for each in planned} - {""}):
            try:
                planned.append(
                    self._field(typed_get(fields, key, dict), key in required, *path, key)
                )
            except ValueError as error:
                raise ValueError(f"in {key!r}, {error}") from None
        is_open = schema.get(PRESERVE) or schema.get("additionalProperties") or "" in fields
        return tuple(planned), bool(is_open)

    def _field(self, schema: Schema, required: bool, *path: str) -> FieldPlan:
        kind, default = self._type(schema, path), schema.get("default")
        description = typed_get(schema, "description", str, "").strip()
        shown = json.dumps(default, ensure_ascii=False, sort_keys=True, allow_nan=False)
        if default is not None:
            description = f"{description}\n\nThe server's default is {shown}.".strip()
        required = required and default is None and not kind.nullable and kind.name != "any"
        # A nullable field keeps its default in the model. A write sends None as a null only if the
        # field has another default, and without that null the server would apply its default.
        keeps = schema.get("nullable") is True and default is not None
        keeps = keeps and (not kind.choices or default in kind.choices)
        checks = () if kind.choices else tuple(_checks(schema, kind.name).items())
        return FieldPlan(path[-1], kind, required, description, checks, shown if keeps else None)

    def _type(self, schema: Schema, path: tuple[str, ...]) -> TypePlan:
        name, nullable = typed_get(schema, "type", str, ""), schema.get("nullable") is True
        if schema.get(INT_OR_STRING):
            return TypePlan("int-or-string", nullable=nullable)
        if name == "string" and schema.get("format") == "date-time":
            return TypePlan("time", nullable=nullable)
        if name in _SCALARS:
            values = typed_get(schema, "enum", list, []) if name in ("string", "integer") else []
            choices: list[Any] = [value for value in values if type(value) is _SCALARS[name]]
            return TypePlan(name, choices=tuple(dict.fromkeys(choices)), nullable=nullable)
        item_path = (*path[:-1], singular(path[-1]))
        if name == "array":
            items = self._type(typed_get(schema, "items", dict, {}), item_path)
            return TypePlan("array", items, nullable=nullable)
        if name not in ("object", ""):
            raise ValueError(f"the type {name!r} is not one of OpenAPI's")
        if not name:
            return TypePlan("any")
        if path[-1] == "metadata" and _is_metadata(schema):
            return TypePlan("metadata", nullable=nullable)
        is_object = schema.get("x-kubernetes-embedded-resource") is True
        if schema.get("properties") or is_object:
            found = self._fields(schema, path, is_object)
            shared = self.classes.setdefault(found, ClassPlan(*found, ""))
            shared.paths.append(path)
            return TypePlan("class", shared, nullable=nullable)
        values_schema = schema.get("additionalProperties")
        inner = self._type(values_schema if isinstance(values_schema, dict) else {}, item_path)
        return TypePlan("map", inner, nullable=nullable)


def _is_metadata(schema: Schema) -> bool:
    """Whether the schema is the subset of `ObjectMeta` that controller-gen emits for a template."""
    fields = typed_get(schema, "properties", dict, {})
    for key in fields:
        declared = typed_get(fields, key, dict)
        inner = declared.get("additionalProperties") or declared.get("items") or _TEXT
        is_text = isinstance(inner, dict) and inner.get("type") == "string"
        if declared.get("type") != _METADATA_TYPES.get(key, False) or not is_text:
            return False
    is_closed = not any(each.get(PRESERVE) for each in (schema, *fields.values()))
    return is_closed and "labels" in fields


def _checks(schema: Schema, name: str) -> Schema:
    """The checks from `schema` that the model can safely repeat, as JSON Schema keywords."""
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
    pattern = typed_get(schema, "pattern", str, "")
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
