"""Decoding stored JSON into a `msgspec.Struct` that names a few of its fields."""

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
    """What is worked out once for each shape."""

    def __init__(self, shape: type) -> None:
        root = _describe(shape)
        parts = list(_parts(root, set()))
        self.name = shape.__name__
        self.sections = [field.encode_name for field in root.fields]
        """The object's own keys that it reads."""
        self._is_frozen = all(map(_is_frozen, parts))
        self._decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(shape, dec_hook=_own_type)
        self._needs_kind = bool(root.tag_field or {"apiVersion", "kind"} & {*self.sections})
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
        """Whether no reader could change it, so that all readers may be given the same."""
        try:
            return self._is_frozen and hash(value) is not None  # a default may belie its type
        except TypeError:
            return False

    def decode(self, record: Record) -> Any:
        """Raises `DecodeError`, which names the field at fault, and never quotes a Secret."""
        # The items of a list lack these two keys.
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
            if error.__cause__ is not None and record.is_secret:  # a hook may have quoted it
                problem = f"a check of its own raised {type(error.__cause__).__name__}"
        raise DecodeError(f"{record} does not fit {self.name}: {problem}")

    def _check_names(self, data: bytes, record: Record) -> None:
        """A Struct that lacks `rename="camel"` would give its defaults, whatever is stored."""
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


def _parts(described: inspect.Type, seen: set[int]) -> Iterator[inspect.Type]:
    """A type and all the types inside it. A Struct may hold its own kind."""
    if id(described) in seen:
        return
    seen.add(id(described))
    yield described
    inner = [field.type for field in getattr(described, "fields", ())]
    inner += [*getattr(described, "types", ()), *getattr(described, "item_types", ())]
    inner += [getattr(described, name, None) for name in ("type", "item_type", "value_type")]
    for part in inner:
        if isinstance(part, inspect.Type):
            yield from _parts(part, seen)


def _is_frozen(part: inspect.Type) -> bool:
    if isinstance(part, inspect.StructType):
        return bool((get_origin(part.cls) or part.cls).__struct_config__.frozen)
    return isinstance(part, _FROZEN_TYPES)


def _own_type(kind: type, value: Any) -> Any:
    if kind is Quantity or isinstance(value, str):  # a bare number does not say its unit of time
        with suppress(TypeError, ValueError):
            return kind(value)
    raise ValueError(f"Expected a {kind.__name__}")
