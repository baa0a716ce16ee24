"""Telling the fields that a program has given from those that only hold their defaults."""

import dataclasses
from collections import deque
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, RootModel, ValidationError

from pyclientgo.objects._fields import ModelField
from pyclientgo.objects._model_values import contents

_CONTAINERS = (BaseModel, dict, list, tuple, set, frozenset, deque)


def was_given(model: BaseModel, field: ModelField) -> bool:
    """Whether the field was set, or else its default was edited in place."""
    if field.name in model.model_fields_set:
        return True
    if not _is_container(value := vars(model)[field.name]):
        return False
    fresh = field.info.get_default(call_default_factory=True, validated_data=vars(model))
    return _was_edited(value, fresh)


def _was_edited(value: Any, fresh: Any) -> bool:
    """Whether `value`, which began as a default, now differs from a `fresh` copy of the default."""
    if isinstance(value, BaseModel) and isinstance(fresh, dict):  # pydantic's `validate_default`
        with suppress(ValidationError):
            fresh = value.model_validate(fresh)
    if type(value) is not type(fresh):
        return contents(value) != contents(fresh)
    if isinstance(value, list | tuple):
        return len(value) != len(fresh) or any(map(_was_edited, value, fresh))
    if not isinstance(value, BaseModel) or isinstance(value, RootModel):
        return contents(value) != contents(fresh)
    names = value.model_fields_set
    if names != fresh.model_fields_set or value.model_extra != fresh.model_extra:
        return True
    # A scalar that nobody set is no edit, even if its factory returns a new value each time.
    return any(
        _was_edited(member, vars(fresh).get(name))
        for name, member in vars(value).items()
        if name in type(value).model_fields and (name in names or _is_container(member))
    )


def _is_container(value: Any) -> bool:
    return isinstance(value, _CONTAINERS) or dataclasses.is_dataclass(value)
