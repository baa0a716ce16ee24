"""Reading the fields of a dataclass.

Unlike a model, a dataclass does not record which fields were set. A field that equals its default
may have been set to that value, or left out.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from pyclientgo.objects._fields import letters_of
from pyclientgo.objects._origins import origin_of


def members_of(value: Any) -> Mapping[Any, Any]:
    """The values in a dataclass, by field name, or in a mapping. Empty for anything else."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value if isinstance(value, Mapping) else {}


def names_by_key(members: Mapping[Any, Any], keys: Iterable[str]) -> dict[str, Any]:
    """For each of the JSON `keys` that pydantic has written for `members`, the member's name.

    A key that resembles no name is an alias. pydantic keeps the members' order, so such keys are
    paired in order with the names that are left.
    """
    by_letters = {letters_of(str(name)): name for name in members}
    names = {key: key if key in members else by_letters.get(letters_of(key)) for key in keys}
    matched = set(names.values())
    aliases = [key for key, name in names.items() if name is None]
    left = [name for name in members if name not in matched]
    return names | dict(zip(aliases, left, strict=True)) if len(aliases) == len(left) else names


def unset_defaults(value: Any) -> list[str]:
    """The fields of a dataclass that equal their defaults, and so may not have been set.

    The list is empty for any other value. It also leaves out the fields of a decoded dataclass
    that came from the server.
    """
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return []
    origin = origin_of(value)
    stored = {letters_of(key) for key in origin.given} if origin else set()
    return [
        field.name
        for field in dataclasses.fields(value)
        if letters_of(field.name) not in stored and getattr(value, field.name) == _default(field)
    ]


def _default(field: dataclasses.Field[Any]) -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return field.default
