"""Shapes: schemas reduced to the parts that decide what is stored and how values are merged."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, TypeAlias

import msgspec
from msgspec.structs import replace

Json: TypeAlias = dict[str, Any]

OBJECT_META = "meta.v1.ObjectMeta"
INTEGER_BITS = {"int32": 32, "int32-or-string": 32, "integer": 64, "integer-or-string": 64}
QUANTITIES = ("quantity", "milliquantity")  # the second is rounded up to thousandths
SCALARS = ("boolean", "bytes", "microtime", "number", "string", "time", *INTEGER_BITS, *QUANTITIES)


class Shape(msgspec.Struct, frozen=True, omit_defaults=True):
    """The schema of one value. A nested shape may be given as a string, which `named` looks up."""

    type: str = "any"  # or "object", "array", or one of `SCALARS`
    fields: "dict[str, Shape | str]" = {}
    defaults: Json = {}  # a default of None means that an empty field is written as null
    items: "Shape | str | None" = None  # an array's items, or an object's undeclared fields
    merge: str = ""  # for server-side apply: "atomic", "granular", "set" or "map"
    keys: tuple[str, ...] = ()  # the fields that identify an item of a "map" list
    patch: str = ""  # for strategic patches: "merge" or "replace"
    patch_key: str = ""
    omit_empty: bool = False  # "", 0, false, [] and {} are not stored
    nullable: bool = False

    @property
    def item(self) -> "Shape":
        return resolve(self.items or ANY)

    def field(self, name: str) -> "Shape":
        return resolve(self.fields.get(name) or self.items or ANY)

    def allows(self, name: str) -> bool:
        return self.type == "any" or self.items is not None or name in self.fields

    def is_granular(self, value: object) -> bool:
        """Whether the children of `value` can have different owners."""
        if isinstance(value, dict):
            return self.merge != "atomic"
        return isinstance(value, list) and self.merge in ("set", "map")


ANY = Shape(nullable=True)


class BuiltinKind(msgspec.Struct, frozen=True, omit_defaults=True):
    shape: str
    plural: str
    namespaced: bool
    # None means that every verb is allowed
    verbs: tuple[str, ...] | None = None
    subresources: tuple[str, ...] = ()


class Table(msgspec.Struct, frozen=True):
    """The content of `builtin.json`. `python -m tests.fake.table` derives it from a real server."""

    version: str
    kinds: dict[str, BuiltinKind]  # by "apiVersion kind"
    shapes: dict[str, Shape]


@cache
def table() -> Table:
    return msgspec.json.decode(files(__package__).joinpath("builtin.json").read_bytes(), type=Table)


def resolve(shape: Shape | str) -> Shape:
    return named(shape) if isinstance(shape, str) else shape


@cache
def named(name: str) -> Shape:
    """Return the shape for a scalar type's name, or for a name in the table.

    `[]X` is a list of X, `{}X` is a map of X, and `X?` is an X that is omitted when it is empty.
    """
    if name.startswith(("[]", "{}")):
        return Shape("array" if name[0] == "[" else "object", items=name[2:], omit_empty=True)
    if name.endswith("?"):
        return replace(named(name[:-1]), omit_empty=True)
    return Shape(name) if name in (*SCALARS, "any") else table().shapes[name]


def of_custom_kind(schema: Mapping[str, Any]) -> Shape:
    """Return the shape for a CustomResourceDefinition's `openAPIV3Schema`."""
    return _of_schema({**schema, "x-kubernetes-embedded-resource": True})


def _of_schema(schema: Mapping[str, Any]) -> Shape:
    properties = schema.get("properties") or {}
    fields: dict[str, Shape | str] = {name: _of_schema(part) for name, part in properties.items()}
    if schema.get("x-kubernetes-embedded-resource"):
        fields |= {"apiVersion": "string", "kind": "string", "metadata": OBJECT_META}
    items = schema.get("items", schema.get("additionalProperties"))
    is_open = items is True or schema.get("x-kubernetes-preserve-unknown-fields")
    untyped = "integer-or-string" if schema.get("x-kubernetes-int-or-string") else "any"
    return Shape(
        type=schema.get("type") or untyped,
        fields=fields,
        defaults={name: part["default"] for name, part in properties.items() if "default" in part},
        items=_of_schema(items) if isinstance(items, Mapping) else ANY if is_open else None,
        merge=schema.get("x-kubernetes-list-type") or schema.get("x-kubernetes-map-type") or "",
        keys=tuple(schema.get("x-kubernetes-list-map-keys") or ()),
        nullable=bool(schema.get("nullable")),
    )
