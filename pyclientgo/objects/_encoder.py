"""Turning Python values into the JSON that is sent. All bodies, patches and edits pass here."""

import dataclasses
import enum
from collections.abc import Mapping
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any

import msgspec
from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

from pyclientgo.objects import _json, _scalars
from pyclientgo.objects._dataclasses import members_of
from pyclientgo.objects._duration import Duration
from pyclientgo.objects._fields import ModelField, Path, dotted, fields_of
from pyclientgo.objects._json import LISTS
from pyclientgo.objects._model import is_official
from pyclientgo.objects._model_values import (
    SECRETS,
    as_list,
    field_values,
    other_members,
    unwrapped,
)
from pyclientgo.objects._origins import TracedDict, origin_of
from pyclientgo.objects._quantity import Quantity
from pyclientgo.objects._resource import Resource

ABSENT: Any = object()
"""A marker for a key that is left out of the JSON. None would mean a null."""


class Encoder:
    """Encodes one whole body.

    `resource` is the body's kind, which says which fields are text and which are binary. `subject`
    names the body in warnings.

    A model's default values are written, and its fields that are None are left out. `PatchEncoder`
    and `Editor` are subclasses that write only a part of a body.
    """

    def __init__(self, resource: Resource[Any] | None = None, subject: str = "a body") -> None:
        self._resource = resource
        self._subject = subject
        model = resource and resource.model
        self._is_read_back = model is not None and not is_official(model)
        self.nulls: list[Path] = []
        """The paths of fields that were set to None although they have another default.

        The server must store these nulls. If it drops one, the model reads the default again.
        """

    def encode(self, value: Any, path: Path = ()) -> Any:
        """Return `value` in JSON types. Raises `ValueError` or `TypeError`, naming the field."""
        kind = type(value)
        if kind is str:
            return value if value.isascii() else _scalars.check_text(value, path)
        if kind is bool:
            return value
        if kind is int or kind is float:
            return _scalars.check_number(value, path)
        if kind is dict:
            return (not path and _json.plain_copy(value)) or self._mapping(value, path)
        if value is None:
            return self._null(path)
        if kind is list:
            return [self.encode(item, (*path, at)) for at, item in enumerate(value)]
        if isinstance(value, BaseModel):
            inner = unwrapped(value)
            return self._model(value, path) if inner is value else self._wrapper(value, inner, path)
        if isinstance(value, LISTS):
            return self.encode(as_list(value), path)
        return self._other(value, path)

    def _mapping(self, mapping: Mapping[Any, Any], path: Path) -> dict[str, Any]:
        wire = {}
        for key, value in self._keyed(mapping, path).items():
            if type(value) is str and value.isascii():  # a fast path: most values are ASCII text
                wire[key] = value
            elif (member := self.encode(value, (*path, key))) is not ABSENT:
                wire[key] = member
        return wire

    def _keyed(self, mapping: Mapping[Any, Any], path: Path) -> Mapping[str, Any]:
        """Return the mapping with its keys converted to `str`."""
        for given in mapping:
            if type(given) is not str or not given.isascii():
                break
        else:
            return mapping
        keyed: dict[str, Any] = {}
        for given, value in mapping.items():
            key = given if isinstance(given, bytes | None) else self.encode(given, (*path, "a key"))
            if type(key) not in (str, int, float):
                raise TypeError(f"{dotted(path)} has a key of type {type(given).__name__}: use str")
            if str(key) in keyed:
                raise ValueError(f"{dotted(path)} has the key {str(key)!r} twice")
            keyed[str(key)] = value
        return keyed

    def _model(self, model: BaseModel, path: Path) -> dict[str, Any]:
        origin = origin_of(model)
        given = origin.given if origin and isinstance(origin.given, dict) else {}
        wire = self._fields(model, field_values(model), given, path)
        for field in self._nulled(model):
            wire[field.key_in(given)] = self._field(field, None, path)
        if origin and model.__pydantic_extra__ is None:
            wire = origin.unknown_fields | wire
        return wire | self._mapping(self._other_members(model, path), path)

    def _wrapper(self, model: BaseModel, inner: Any, path: Path) -> Any:
        """Encode a model that stands for `inner`: its root, or the output of its serializer."""
        return self.encode(inner, path)

    def _fields(
        self, model: BaseModel, values: dict[str, Any], given: dict[str, Any], path: Path
    ) -> dict[str, Any]:
        """Encode the `values` of a model's fields. `given` is the JSON that it was decoded from."""
        fields, wire = fields_of(type(model)), {}
        for name, value in values.items():
            field = fields[name]
            if not field.nested or name in model.model_fields_set:
                wire[field.key_in(given)] = self._field(field, value, path)
        return wire

    def _other_members(self, model: BaseModel, path: Path) -> dict[str, Any]:
        return other_members(model)

    def _field(self, field: ModelField, value: Any, path: Path) -> Any:
        if field.nested:
            raise ValueError(
                f"{dotted((*path, field.name))} is read through an AliasPath, and cannot be "
                "written: declare the model that holds it"
            )
        return self.encode(value, (*path, field))

    def _nulled(self, model: BaseModel) -> list[ModelField]:
        """The fields that are None and need an explicit null, since they have another default."""
        if not self._is_read_back or is_official(type(model)):
            return []
        values, fields = vars(model), fields_of(type(model)).values()
        return [
            f
            for f in fields
            if f.has_default and values.get(f.name, 0) is None and not f.info.exclude
        ]

    def _null(self, path: Path) -> Any:
        """Encode None: as a null, or as `ABSENT` in a map that cannot hold nulls."""
        if path and isinstance(path[-1], ModelField):
            self.nulls.append(path)
        elif _scalars.container_refuses_null(self._resource, path):
            if path and isinstance(path[-1], int):
                raise ValueError(f"{dotted(path)} is None, which this list cannot hold")
            return ABSENT
        return None

    def _other(self, value: Any, path: Path) -> Any:
        if isinstance(value, TracedDict):
            return value.origin.unknown_fields | self._mapping(value, path)
        if isinstance(value, Mapping):
            return self._mapping(value, path)
        if isinstance(value, datetime):
            return _scalars.encode_time(value, path)
        if isinstance(value, bytes | bytearray | memoryview):
            return _scalars.encode_bytes(bytes(value), path, self._resource, self._subject)
        return self.encode(_simplified(value, path), path)


def _simplified(value: Any, path: Path) -> Any:
    """Convert a value of a less common type, such as an enum, to a type that is closer to JSON."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, SECRETS):
        return value.get_secret_value()
    if isinstance(value, Quantity | Duration):
        return str(value)
    if isinstance(value, msgspec.Struct):
        return msgspec.to_builtins(value, builtin_types=(bytes, datetime), enc_hook=to_wire)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        origin = origin_of(value)
        return {**(origin.unknown_fields if origin else {}), **members_of(value)}
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    try:
        # An iterator is refused, because it would be empty if the body were encoded again.
        if not hasattr(value, "__next__"):
            return to_jsonable_python(value)
    except PydanticSerializationError:
        pass
    raise TypeError(
        f"{dotted(path)} is of type {type(value).__name__}, which cannot be sent as JSON"
    )


class bounded_depth(AbstractContextManager[None]):
    """A context manager that turns an encoder's `RecursionError` into a clear `ValueError`."""

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        if kind is RecursionError:
            raise ValueError("the body is nested too deeply, or holds itself") from None


def to_wire(value: object, resource: Resource[Any] | None = None) -> Any:
    """Return `value` in JSON types.

    The result shares any unknown fields with `value`, so do not edit its nested dicts and lists.
    """
    with bounded_depth():
        return Encoder(resource).encode(value)
