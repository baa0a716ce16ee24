"""Telling the fields that a program has given from those that only hold their defaults."""

import copy
import dataclasses
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, RootModel, ValidationError

from pyclientgo.objects._fields import ModelField, Path, fields_of
from pyclientgo.objects._json import LISTS
from pyclientgo.objects._model_values import contents

_CONTAINERS = (BaseModel, dict, *LISTS)


def was_given(model: BaseModel, field: ModelField) -> bool | None:
    """Whether the field was set, or else its default was edited in place.

    An edit is found by comparing the value with a fresh default. The result is None if that cannot
    tell, as with `default_factory=lambda: [uuid4()]`, where even two fresh defaults differ.
    """
    if field.name in model.model_fields_set:
        return True
    if not _is_container(value := vars(model)[field.name]):
        return False
    if not list(_differences(value, _default(model, field), ())):
        return False
    try:
        fresh, another = (_validated(model, field, _default(model, field)) for _ in range(2))
    except ValidationError:
        return None
    if not (differences := set(_differences(value, fresh, ()))):
        return False
    if field.info.default_factory_takes_validated_data:
        return None  # the fields that the factory read may have changed since
    return None if differences <= set(_differences(fresh, another, ())) else True


def computed_from_defaults(model: BaseModel) -> list[str]:
    """The names of the model's computed fields that depend on a field which was not given."""
    if not (computed := type(model).__pydantic_computed_fields__):
        return []
    if (partial := _without_defaults(model)) is model:
        return []
    return [name for name in computed if not _computes_alike(model, partial, name)]


def _computes_alike(model: BaseModel, partial: BaseModel, name: str) -> bool:
    try:
        from_given, value = getattr(partial, name), getattr(model, name)
    except Exception:  # most often the AttributeError for a field that `partial` lacks
        return False
    # A value that differs on each call, such as the time, cannot be compared.
    return bool(from_given == value or value != getattr(model, name))


def _without_defaults(value: Any) -> Any:
    """A copy of `value` whose models lack the fields that were not given, or else `value` itself.

    Lists are left as they are, since a merge patch sends their items whole.
    """
    if type(value) is dict:
        members = {key: _without_defaults(member) for key, member in value.items()}
        return value if all(members[key] is value[key] for key in value) else members
    if not isinstance(value, BaseModel):
        return value
    fields = fields_of(type(value))
    given = {
        name: _without_defaults(member)
        for name, member in vars(value).items()
        if name in fields and (fields[name].is_tag or was_given(value, fields[name]))
    }
    if len(given) == len(fields) and all(given[name] is vars(value)[name] for name in given):
        return value
    partial = copy.copy(value)
    vars(partial).clear()
    vars(partial).update(given)
    if partial.__pydantic_private__:  # these may have been worked out from the defaults
        partial.__pydantic_private__.clear()
    return partial


def _default(model: BaseModel, field: ModelField) -> Any:
    return field.info.get_default(call_default_factory=True, validated_data=vars(model))


def _validated(model: BaseModel, field: ModelField, default: Any) -> Any:
    """What the field holds at first: its `default`, which `validate_default` may convert."""
    if not (field.info.validate_default or model.model_config.get("validate_default")):
        return default
    stand_in = copy.deepcopy(model)  # validators may edit the model
    model.__pydantic_validator__.validate_assignment(stand_in, field.name, default)
    return vars(stand_in)[field.name]


def _differences(value: Any, fresh: Any, path: Path) -> Iterator[Path]:
    """The places where `value`, which began as a default, differs from a `fresh` default."""
    if type(value) is not type(fresh) or (members := _members(value)) is None:
        if contents(value) != contents(fresh):
            yield path
    elif members.keys() != (fresh_members := _members(fresh) or {}).keys():
        yield path
    else:
        for step, member in members.items():
            yield from _differences(member, fresh_members[step], (*path, step))


def _members(value: Any) -> dict[Any, Any] | None:
    """The parts of a value that are compared one by one, or None if it is compared whole."""
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return value
    if not isinstance(value, BaseModel) or isinstance(value, RootModel):
        return None
    # A scalar that nobody set is no edit, even if its factory returns a new value each time.
    names = value.model_fields_set
    return (value.model_extra or {}) | {
        (name, name in names): member
        for name, member in vars(value).items()
        if name in type(value).model_fields and (name in names or _is_container(member))
    }


def _is_container(value: Any) -> bool:
    return isinstance(value, _CONTAINERS) or dataclasses.is_dataclass(value)
