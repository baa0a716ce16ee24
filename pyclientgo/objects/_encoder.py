"""Turning Python values into the JSON that is sent. All bodies, patches and edits pass here."""

import dataclasses
import enum
from collections import deque
from collections.abc import Mapping
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, Literal

import msgspec
from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

from pyclientgo.objects import _json, _scalars
from pyclientgo.objects._dataclasses import unset_defaults, with_removals
from pyclientgo.objects._defaults import computed_from_defaults, was_given
from pyclientgo.objects._duration import Duration
from pyclientgo.objects._fields import ModelField, Path, dotted, fields_of
from pyclientgo.objects._log import reporter
from pyclientgo.objects._model import is_official
from pyclientgo.objects._model_values import (
    SECRETS,
    as_list,
    dumped_with_nulls,
    field_values,
    other_members,
    unwrapped,
)
from pyclientgo.objects._origins import TracedDict, origin_of
from pyclientgo.objects._quantity import Quantity
from pyclientgo.objects._resource import Resource

ABSENT: Any = object()
"""A marker for a key that is left out of the JSON. None would mean a null."""

LISTS = (list, tuple, set, frozenset, deque)


class Encoder:
    """Encodes one body.

    `resource` is the body's kind, which says which fields are text and which are binary. `subject`
    names the body in warnings.

    For a whole body, a model's default values are written, and its fields that are None are left
    out. For a `patch`, only the fields that were set are written, and a field that was set to None
    becomes a null, which makes the server remove it.
    """

    def __init__(
        self,
        resource: Resource[Any] | None = None,
        subject: str = "a body",
        patch: Literal["merge", "strategic"] | None = None,
    ) -> None:
        self._resource = resource
        self._subject = subject
        self._patch = patch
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
            if inner is value:
                return self._model(value, path)
            wire = self.encode(inner, path)
            if isinstance(wire, dict) and self._is_merged(path) and not hasattr(value, "root"):
                # The model's serializer may have dropped the fields that are None.
                return self._removals(value, path) | wire
            return wire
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
        origin, fields = origin_of(model), fields_of(type(model))
        given = origin.given if origin and isinstance(origin.given, dict) else {}
        wire = origin.unknown_fields if origin and model.__pydantic_extra__ is None else {}
        is_merged = self._is_merged(path)
        for name, value in field_values(model).items():
            field = fields[name]
            if is_merged and not (field.is_tag or self._was_given(model, field, path)):
                continue
            if field.nested and name not in model.model_fields_set:
                continue
            key = field.key_in(given)
            wire[key] = self._field(field, value, path)
            if is_merged and not field.plain and isinstance(wire[key], dict):
                # pydantic has serialised this value, and has left out its members that are None.
                whole = dumped_with_nulls(model, name)
                wire[key] = with_removals(
                    wire[key], whole, vars(model)[name], (*path, field), self._warn_of_defaults
                )
        if is_merged:
            wire |= self._removals(model, path)
        others = self._others_in_patch(model, path) if is_merged else other_members(model)
        for field in self._nulled(model):
            wire[field.key_in(given)] = self._field(field, None, path)
        return wire | self._mapping(others, path)

    def _others_in_patch(self, model: BaseModel, path: Path) -> dict[str, Any]:
        skipped = computed_from_defaults(model)
        others = other_members(model, skipped)
        for name, info in type(model).__pydantic_computed_fields__.items():
            key = info.alias or name
            if name in skipped:
                self._warn((*path, key), "is not sent: it is computed from a field that is not set")
            else:
                others.setdefault(key, None)  # its value is None, so remove the stored one
        return others

    def _was_given(self, model: BaseModel, field: ModelField, path: Path) -> bool:
        if (given := was_given(model, field)) is None:
            self._warn(
                (*path, field),
                "is not sent: its default cannot be made a second time, so an edit in place "
                "cannot be told from it. To send the field, assign it",
            )
        return bool(given)

    def _warn_of_defaults(self, value: Any, path: Path) -> None:
        if names := unset_defaults(value):
            self._warn(
                path,
                f"is a dataclass, so this patch cannot tell whether you set {', '.join(names)} or "
                "left the default: use a Model or a dict",
            )

    def _warn(self, path: Path, problem: str) -> None:
        where = dotted(path)
        reporter.report((self._resource, where, problem), f"{self._subject}: {where} {problem}")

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

    def _removals(self, model: BaseModel, path: Path) -> dict[str, None]:
        """The nulls for a patch: for fields that were set, but are None or omit themselves."""
        cls, values, names = type(model), field_values(model), model.model_fields_set
        fields = [f for name, f in fields_of(cls).items() if name in names and not f.info.exclude]
        cleared = [field for field in fields if field.name not in values]
        if not is_official(cls):  # remove old spellings too, or the field would be read from one
            return {
                key: None for f in cleared for key in f.spellings if key == f.key or key != f.name
            }
        if cleared and len(names) == len(fields_of(cls)) > 1:
            reporter.report(
                (self._subject, cls),
                f"{self._subject}: every field of a {cls.__name__} in this patch is set, as by "
                "from_dict, so those that are None are left alone. To remove one, use a dict",
            )
            return {}
        return {field.key: None for field in cleared}

    def _is_merged(self, path: Path) -> bool:
        """Whether the server merges the value at `path` into the stored one, or else replaces it.

        A merge patch replaces a list as a whole, so nothing inside a list is merged.
        """
        return self._patch == "strategic" or (self._patch == "merge" and not _in_list(path))

    def _null(self, path: Path) -> Any:
        """Encode None: as a null, or as `ABSENT` in a map that cannot hold nulls."""
        is_item = bool(path) and isinstance(path[-1], int)
        if path and isinstance(path[-1], ModelField):
            self.nulls.append(path)
        elif is_item or not self._is_merged(path):
            if not _scalars.container_refuses_null(self._resource, path):
                return None
            if is_item:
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
        if self._is_merged(path):
            self._warn_of_defaults(value, path)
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
        members = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return (origin.unknown_fields if origin else {}) | members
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


def _in_list(path: Path) -> bool:
    return int in map(type, path)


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
