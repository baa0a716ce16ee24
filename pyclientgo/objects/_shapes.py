"""The implementation of `Object.read`.

A *shape* is a frozen `msgspec.Struct` class that declares a few of an object's fields. msgspec
decodes the stored JSON straight into it, and skips all other fields.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, get_origin

import msgspec
from msgspec import inspect

from pyclientgo.errors import DecodeError
from pyclientgo.objects._duration import Duration
from pyclientgo.objects._model import wire_name
from pyclientgo.objects._quantity import Quantity
from pyclientgo.objects._record import Record

_FROZEN_TYPES = (
    *(inspect.NoneType, inspect.BoolType, inspect.IntType, inspect.FloatType, inspect.StrType),
    *(inspect.BytesType, inspect.DecimalType, inspect.UUIDType, inspect.EnumType),
    *(inspect.DateTimeType, inspect.DateType, inspect.TimeType, inspect.TimeDeltaType),
    *(inspect.LiteralType, inspect.UnionType, inspect.Metadata, inspect.CustomType),
    *(inspect.TupleType, inspect.VarTupleType, inspect.NamedTupleType, inspect.FrozenSetType),
)
_QUOTED_VALUE = re.compile(
    r"^(Invalid (?:enum )?value|Object contains unknown field) .*?( - at `[^`]*`)?$"
)


class ShapeReader:
    """The decoder for one shape, and the facts about the shape that are worked out only once."""

    def __init__(self, shape: type) -> None:
        root = _describe(shape)
        parts = list(_all_types(root, set()))
        self.name = shape.__name__
        self.top_level_keys = [field.encode_name for field in root.fields]
        """The top-level keys of the object that the shape reads, such as `spec`."""
        self._is_frozen = all(map(_is_frozen, parts))
        self._decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(
            shape, dec_hook=_decode_custom_type
        )
        self._needs_kind = bool(root.tag_field or {"apiVersion", "kind"} & {*self.top_level_keys})
        self._in_snake_case = {
            field.name
            for part in parts
            for field in getattr(part, "fields", ())
            if field.name == field.encode_name != wire_name(field.name)
        }
        for part in parts:
            if isinstance(part, inspect.CustomType) and part.cls not in (Quantity, Duration):
                raise TypeError(
                    f"{self.name} has a field of type {part.cls.__name__}, which read() cannot "
                    "make: use a msgspec.Struct for it"
                )

    def can_share(self, value: object) -> bool:
        """Whether `value` is immutable at every level, so that all readers can safely share it."""
        try:
            # Hashing catches a mutable default in a field whose declared type is immutable.
            return self._is_frozen and hash(value) is not None
        except TypeError:
            return False

    def decode(self, record: Record) -> Any:
        """Decode a record, or raise a `DecodeError` that names the field but quotes no Secret."""
        # An object that came in a list has no `apiVersion` and `kind`. `stored` adds them.
        data = msgspec.json.encode(record.stored()) if self._needs_kind else record.json()
        if self._in_snake_case:
            self._check_names(bytes(data), record)
        try:
            return self._decoder.decode(data)
        except RecursionError:
            problem = "it is nested too deeply"
        except UnicodeDecodeError:
            problem = "it is not UTF-8"
        except msgspec.DecodeError as error:
            problem = _QUOTED_VALUE.sub(r"\1\2", str(error).replace("\n", " "))
            # The user's own check may have quoted the Secret in its error.
            if error.__cause__ is not None and record.is_secret:
                problem = f"a check of its own raised {type(error.__cause__).__name__}"
        raise DecodeError(f"{record} does not fit {self.name}: {problem}")

    def _check_names(self, data: bytes, record: Record) -> None:
        """Raise `TypeError` if the shape seems to have forgotten `rename="camel"`.

        A field such as `node_name` would otherwise get its default, whatever `nodeName` holds.
        """
        for name in self._in_snake_case:
            if f'"{wire_name(name)}":'.encode() in data and f'"{name}":'.encode() not in data:
                raise TypeError(
                    f"{self.name} reads {name!r}, but {record} spells it {wire_name(name)!r}: "
                    'use a Struct with rename="camel"'
                )


@lru_cache(maxsize=512)
def reader_of(shape: type) -> ShapeReader:
    return ShapeReader(shape)


def _describe(shape: type) -> inspect.StructType:
    root = inspect.type_info(shape) if isinstance(shape, type) else None
    if not isinstance(root, inspect.StructType) or not _is_frozen(root):
        raise TypeError(
            f"read takes a class such as `class Shape(msgspec.Struct, frozen=True)`, not {shape!r}"
        )
    return root


def _all_types(described: inspect.Type, seen: set[int]) -> Iterator[inspect.Type]:
    """Yield a type and all the types inside it, once each, since a Struct may be recursive."""
    if id(described) in seen:
        return
    seen.add(id(described))
    yield described
    inner = [field.type for field in getattr(described, "fields", ())]
    inner += [*getattr(described, "types", ()), *getattr(described, "item_types", ())]
    inner += [getattr(described, name, None) for name in ("type", "item_type", "value_type")]
    for part in inner:
        if isinstance(part, inspect.Type):
            yield from _all_types(part, seen)


def _is_frozen(part: inspect.Type) -> bool:
    if isinstance(part, inspect.StructType):
        return bool((get_origin(part.cls) or part.cls).__struct_config__.frozen)
    return isinstance(part, _FROZEN_TYPES)


def _decode_custom_type(kind: type, value: Any) -> Any:
    if kind is Quantity or isinstance(value, str):  # a `Duration` must be text, which has a unit
        with suppress(TypeError, ValueError):
            return kind(value)
    raise ValueError(f"Expected a {kind.__name__}")
