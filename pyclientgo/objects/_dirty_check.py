"""A fast check that a decoded value has not been edited.

When an object is written back, most of it is unchanged. The editor could find that out, but it has
to decode the JSON a second time to have something to compare with. This check is cheaper, because
it compares the value directly with the stored JSON:

    stored                      value           is_unchanged
    {"size": 1, "zone": "a"}    Spec(size=1)    True: `zone` is an unknown field
    {"size": 1, "zone": "a"}    Spec(size=2)    False: it has been edited
    {"size": "1"}               Spec(size=1)    False, although pydantic only converted the text

So True is certain, while False means only "perhaps edited", and the editor then does its full
comparison. The answer is False whenever a direct comparison cannot tell, for example for a field
that has a serializer.

Two trees of JSON appear here, and they are equal. `stored` is the one that the caller passes.
`given` is the very dict or list that the value was decoded from. Comparing by identity with `given`
shows whether a nested model is still in its original place, or has been swapped with one that looks
the same and has other unknown fields.
"""

from datetime import datetime
from enum import Enum
from functools import lru_cache
from itertools import starmap
from typing import Any, NamedTuple

from pydantic import BaseModel

from pyclientgo.objects._fields import ModelField, fields_of, rewrites_input
from pyclientgo.objects._json import SCALAR_TYPES
from pyclientgo.objects._model import is_official
from pyclientgo.objects._origins import TracedNames, origin_of


class _Layout(NamedTuple):
    """The facts about a model class that the check needs, worked out once per class."""

    keys: dict[str, str]  # each field's key on the wire, by its name in Python
    with_defaults: dict[str, ModelField]  # the fields whose default is not None
    with_serializers: list[str]
    is_official: bool


def is_unchanged(model: BaseModel, stored: Any) -> bool:
    """Whether `model` certainly holds just what `stored` does, apart from unknown fields.

    The caller ensures that `model` was decoded from `stored`, or else has no origin.
    """
    given = _given(model, stored)
    return given is not None and _model_agrees(model, stored, given)


def unchanged_containers(model: BaseModel, stored: dict[str, Any]) -> set[str]:
    """The keys of the unchanged lists and dicts in `model`. Other fields may have changed."""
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
    """The JSON that the model was decoded from, or None if that no longer equals `stored`.

    A validator or an edit may have changed it. For a model with no origin, this is `stored`.
    """
    if (origin := origin_of(model)) is None:
        return stored
    return origin.given if origin.given == stored else None


def is_same_value(before: Any, after: Any) -> bool:
    """Whether two scalars are equal. For a `datetime`, `before` may be its stored text."""
    if isinstance(after, datetime) and isinstance(before, str):
        try:
            return datetime.fromisoformat(before) == after
        except ValueError:
            return False
    return type(before) is type(after) and bool(before == after)


def _agrees(value: Any, stored: Any, given: Any) -> bool:
    """Whether `value` matches `stored`, and each model in it came from its part of `given`."""
    kind = type(value)
    if kind in SCALAR_TYPES:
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
                # A validator may have filled the default, and the program emptied it again.
                return False
            continue
        found += 1
        if type(value) not in SCALAR_TYPES:
            # Nested values are checked last, since an edit to a scalar is quicker to find.
            nested.append((value, member, given[key]))
        elif value != member or type(value) is not type(member):
            return False
    for name, field in layout.with_defaults.items():
        if values.get(name) is None and stored.get(field.key, field) is not None:
            return False  # the program has replaced the default or stored value with None
    for name in layout.with_serializers:
        if values.get(name) is not None:
            return False
    if found != len(stored):
        # Some stored keys have no value in the model. That is fine for nulls and unknown fields.
        # Any other such key is a field that the program has set to None.
        known = stored.keys() if origin is None else stored.keys() & origin.known
        if found != len([key for key in known if stored[key] is not None]):
            return False
    return not nested or all(starmap(_agrees, nested))


def _is_default(value: Any, field: ModelField | None) -> bool:
    if field is None:
        return False
    kind, info = type(value), field.info
    if kind is list or kind is dict:
        return not value and (info.default_factory is kind or info.default == value)
    return (kind in SCALAR_TYPES or isinstance(value, Enum)) and value is info.default


@lru_cache(maxsize=2048)
def _layout(model: type[BaseModel]) -> _Layout | None:
    """Return None for a class that the check cannot handle, as it is not mapped field by field."""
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
