"""A quick proof that a decoded value has not been edited.

Most of an object is untouched when it is written back. Working out edits needs a second decoding
to compare with, while this only holds the value against its JSON. It says no whenever it is in
doubt, as for a field with a serializer, and the editor then takes a closer look.
"""

from datetime import datetime
from enum import Enum
from functools import lru_cache
from itertools import starmap
from typing import Any, NamedTuple

from pydantic import BaseModel

from pyclientgo.objects._fields import Field, fields_of, rewrites_input
from pyclientgo.objects._model import is_official
from pyclientgo.objects._origins import TracedNames, origin_of

_SCALARS = frozenset((str, int, bool, float, type(None)))


class _Layout(NamedTuple):
    keys: dict[str, str]  # by name in Python
    with_defaults: dict[str, Field]  # other than None
    with_serializers: list[str]
    is_official: bool


def is_untouched(model: BaseModel, stored: Any) -> bool:
    """Whether `model` is sure to say just what `stored` does. It has no origin, or that one."""
    given = _given(model, stored)
    return given is not None and _model_agrees(model, stored, given)


def untouched_containers(model: BaseModel, stored: dict[str, Any]) -> set[str]:
    """The keys of the lists and dicts in `model` that are as stored, whatever else has changed."""
    layout, given = _layout(type(model)), _given(model, stored)
    if layout is None or given is None:
        return set()
    return {
        key
        for name, value in model.__dict__.items()
        if type(value) in (list, dict)
        and (key := layout.keys.get(name, "")) in stored
        and name not in layout.with_serializers
        and _agrees(value, stored[key], given[key])
    }


def _given(model: BaseModel, stored: Any) -> Any:
    """The JSON that the model was made from. None if a validator or an edit has changed that."""
    if (origin := origin_of(model)) is None:
        return stored
    return origin.given if origin.given == stored else None


def is_same_value(before: Any, after: Any) -> bool:
    """For single values. `before` may be a time as it is stored."""
    if isinstance(after, datetime) and isinstance(before, str):
        try:
            return datetime.fromisoformat(before) == after
        except ValueError:
            return False
    return type(before) is type(after) and bool(before == after)


def _agrees(value: Any, stored: Any, given: Any) -> bool:
    """`given` equals `stored`, and is the very JSON that a model in this place was made from."""
    kind = type(value)
    if kind in _SCALARS:
        return kind is type(stored) and value == stored
    if kind is list:
        return (
            type(stored) is list
            and len(value) == len(stored)
            and all(map(_agrees, value, stored, given))
        )
    if kind is dict:
        if type(stored) is not dict or value.keys() != stored.keys():
            return False
        if {*map(type, value.values())} <= {str}:  # such as labels
            return bool(value == stored)
        return all(_agrees(member, stored[key], given[key]) for key, member in value.items())
    if isinstance(value, BaseModel):
        return _model_agrees(value, stored, given)
    return is_same_value(stored, value.value if isinstance(value, Enum) else value)


def _model_agrees(model: BaseModel, stored: Any, given: Any) -> bool:
    layout, values, names = _layout(type(model)), model.__dict__, model.__pydantic_fields_set__
    if layout is None or type(stored) is not dict or model.__pydantic_extra__ is not None:
        return False
    origin = names if type(names) is TracedNames else None
    if not layout.is_official if origin is None else origin.given is not given:
        return False
    keys, found, nested = layout.keys, 0, []
    if len(values) != len(keys):
        return False
    for name, value in values.items():
        if value is None:
            continue
        if (member := stored.get(key := keys.get(name))) is None:
            if name in names or not _is_default(value, layout.with_defaults.get(name)):
                return False
            if origin is not None and origin.decoding.may_edit and type(value) in (list, dict):
                return False  # a validator may have filled it, and the user emptied it again
            continue
        found += 1
        if type(value) not in _SCALARS:
            nested.append((value, member, given[key]))  # later, as an edit here is found sooner
        elif value != member or type(value) is not type(member):
            return False
    for name, field in layout.with_defaults.items():
        if values.get(name) is None and stored.get(field.key, field) is not None:
            return False  # None has been put in the place of the default
    for name in layout.with_serializers:
        if values.get(name) is not None:
            return False
    if found != len(stored):
        # The other keys must be nulls or unknown fields, and not fields that were set to None.
        known = stored.keys() if origin is None else stored.keys() & origin.known
        if found != len([key for key in known if stored[key] is not None]):
            return False
    return not nested or all(starmap(_agrees, nested))


def _is_default(value: Any, field: Field | None) -> bool:
    if field is None:
        return False
    kind, info = type(value), field.info
    if kind is list or kind is dict:
        return not value and (info.default_factory is kind or info.default == value)
    return (kind in _SCALARS or isinstance(value, Enum)) and value is info.default


@lru_cache(maxsize=2048)
def _layout(model: type[BaseModel]) -> _Layout | None:
    """None for a class that is not read and written field by field."""
    decorators, fields = model.__pydantic_decorators__, fields_of(model)
    if model.__pydantic_root_model__ or decorators.model_serializers or decorators.computed_fields:
        return None
    if rewrites_input(model):
        return None
    return _Layout(
        {name: field.key for name, field in fields.items()},
        {name: field for name, field in fields.items() if field.has_default},
        [name for name, field in fields.items() if not field.plain or field.nested],
        is_official(model),
    )
