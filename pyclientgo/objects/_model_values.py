"""Getting the values out of a model instance, ready for the encoder.

Most values are taken as they are. If the model has a custom serializer for a value, pydantic runs
it. Its output is then corrected where pydantic's JSON differs from what we send: see `_restored`.
"""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping
from datetime import datetime
from typing import Any

from pydantic import BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic_core import PydanticSerializationError, to_jsonable_python

from pyclientgo.objects._dataclasses import members_of
from pyclientgo.objects._fields import fields_of
from pyclientgo.objects._json import LISTS
from pyclientgo.objects._origins import origin_of, traced

SECRETS = (Secret, SecretStr, SecretBytes)

MASK = "**********"
"""What pydantic prints and dumps in place of a secret."""


def field_values(model: BaseModel) -> dict[str, Any]:
    """The model's values by their names in Python, without those that are None or excluded."""
    fields = fields_of(type(model))
    values = {}
    for name, value in vars(model).items():
        if (field := fields.get(name)) is None:
            if name in model.model_fields_set:  # `model_copy(update=...)` accepts any name
                raise ValueError(f"{type(model).__name__} has no field {name!r}: use Python's name")
        elif value is None or field.info.exclude:
            continue
        elif field.plain:
            values[name] = value
        else:
            for wire in _dump(model, name, include={name}, round_trip=True).values():
                values[name] = _restored(wire, value)
    return values


def other_members(model: BaseModel, skipped: Collection[str] = ()) -> dict[str, Any]:
    """The model's computed fields, and any that `extra="allow"` admitted, by their wire keys.

    Computed fields that are None, or whose names are in `skipped`, are left out.
    """
    members = dict(model.__pydantic_extra__ or ())
    if computed := type(model).__pydantic_computed_fields__:
        dumped = _dump(model, "its computed fields", include=set(computed).difference(skipped))
        members |= _restored_inside(dumped, model)
    return members


def dumped_with_nulls(model: BaseModel, name: str) -> Any:
    """pydantic's JSON for one field, with the members that are None."""
    dumped = _dump(model, name, include={name}, round_trip=True, exclude_none=False)
    return next(iter(dumped.values()), None)


def members_by_key(model: BaseModel) -> dict[str, Any]:
    """The results of `field_values` and `other_members` together, by their wire keys."""
    fields = fields_of(type(model))
    return {fields[name].key: v for name, v in field_values(model).items()} | other_members(model)


def unwrapped(value: Any) -> Any:
    """The value to encode in place of `value`.

    For a `RootModel` this is its root, and for a model with a `model_serializer` it is the
    serializer's output. Anything else is returned as it is.
    """
    if not isinstance(value, BaseModel):
        return value
    if type(value).__pydantic_decorators__.model_serializers:
        return _with_origin(_restored_inside(_dump(value, "its fields"), value), value)
    if not isinstance(value, RootModel):
        return value
    if fields_of(type(value))["root"].plain:
        return unwrapped(value.root)
    return unwrapped(_restored(_dump(value, "root", round_trip=True), value.root))


def contents(value: Any, with_unknown_fields: bool = False) -> Hashable:
    """A hashable form of `value`, for comparing values regardless of their classes.

    For example, `Route(host="a")` and `{"host": "a", "port": None}` have equal contents.
    """
    if type(value := unwrapped(value)) is bool:
        return bool, value  # otherwise True would equal 1
    origin = origin_of(value) if with_unknown_fields else None
    if isinstance(value, BaseModel):
        value = members_by_key(value)
    if isinstance(value, Mapping):
        members = {**origin.unknown_fields, **value} if origin else value
        return frozenset(
            (key, contents(v, with_unknown_fields)) for key, v in members.items() if v is not None
        )
    if isinstance(value, LISTS):
        return tuple(contents(item, with_unknown_fields) for item in as_list(value))
    return value if isinstance(value, Hashable) else repr(value)


def as_list(items: Iterable[Any]) -> list[Any]:
    """Convert to a list. A set is sorted, or each process would write it in a different order."""
    if not isinstance(items, (set, frozenset)):
        return list(items)
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)


def _dump(model: BaseModel, what: str, exclude_none: bool = True, **options: Any) -> Any:
    try:
        # Warnings are off because a dict in a list of models still makes valid JSON.
        return model.model_dump(
            mode="json", by_alias=True, exclude_none=exclude_none, warnings=False, **options
        )
    except (PydanticSerializationError, UnicodeError) as error:
        raise ValueError(f"{type(model).__name__} cannot serialize {what}: {error}") from None


def _restored(wire: Any, value: Any) -> Any:
    """Correct `wire`, which is pydantic's JSON for `value`, by putting some Python values back.

    These are the values that our encoder must handle itself. pydantic masks secrets with asterisks,
    accepts NaN and times without a zone, and drops unknown fields.
    """
    if isinstance(value, SECRETS) and wire in (MASK, ""):
        return value
    if isinstance(value, float) and not math.isfinite(value) and not isinstance(wire, str):
        return value
    if isinstance(value, datetime) and wire == to_jsonable_python(value):
        return value
    if isinstance(value, BaseModel) and wire == _dump(value, "its fields", round_trip=True):
        return value
    if wire == MASK and not isinstance(value, str):
        raise ValueError("a serializer wrote a secret as asterisks: call get_secret_value() in it")
    return _with_origin(_restored_inside(wire, value), value)


def _restored_inside(wire: Any, value: Any) -> Any:
    if isinstance(wire, list):
        items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else []
        restored = [_restored(*pair) for pair in zip(wire, _in_order_of(wire, items), strict=True)]
        return sorted(restored, key=repr) if isinstance(value, set | frozenset) else restored
    if not isinstance(wire, dict):
        return wire
    children = children_by_key(value, list(wire))
    return {key: _restored(inner, children.get(key)) for key, inner in wire.items()}


def _in_order_of(wire: list[Any], items: list[Any]) -> list[Any]:
    """For each entry of `wire`, the item that it was serialised from, or None if we cannot tell.

    Positions alone are not enough, because a serializer may have sorted or filtered the list.
    """
    left = {
        at: _dump(item, "its fields", round_trip=True)
        for at, item in enumerate(items)
        if isinstance(item, BaseModel)
    }
    places: list[int | None] = []
    for entry in wire:
        places.append(next((at for at, dumped in left.items() if dumped == entry), None))
        left.pop(places[-1], None)  # type: ignore[arg-type]
    if len(items) == len(wire) and all(place in (None, at) for at, place in enumerate(places)):
        places = [None if _is_another(items[at], wire[at]) else at for at in range(len(wire))]
    return [None if place is None else items[place] for place in places]


def _is_another(item: Any, wire: Any) -> bool:
    """Whether `item` and `wire` have different names, and so cannot be the same list item."""
    name = item.get("name") if isinstance(item, Mapping) else getattr(item, "name", None)
    return type(name) is str and isinstance(wire, dict) and wire.get("name", name) != name


def children_by_key(value: Any, keys: list[str]) -> dict[str, Any]:
    """The values directly inside `value`, by the keys that pydantic has written them under."""
    if isinstance(value, BaseModel):
        cls = type(value)
        aliases = {n: f.serialization_alias or n for n, f in cls.model_fields.items()}
        aliases |= {n: f.alias or n for n, f in cls.model_computed_fields.items()}
        return {key: getattr(value, name, None) for name, key in aliases.items() if key in keys}
    members = members_of(value)
    if all(key in members for key in keys):
        return dict(members)
    values = [inner for inner in members.values() if inner is not None or len(members) == len(keys)]
    return dict(zip(keys, values, strict=True)) if len(values) == len(keys) else {}


def _with_origin(wire: Any, value: Any) -> Any:
    origin = origin_of(value)
    return traced(wire, origin) if origin and isinstance(wire, dict) else wire
