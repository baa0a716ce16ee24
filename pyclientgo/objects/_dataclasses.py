"""What a patch does with a dataclass or a `TypedDict`.

Unlike a model, a dataclass does not record which fields were set. A field that equals its default
may have been set to that value, or left out.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from pyclientgo.objects._fields import Path
from pyclientgo.objects._origins import origin_of


def unset_defaults(value: Any) -> list[str]:
    """The fields of a dataclass that equal their defaults, and so may not have been set.

    The list is empty for any other value. It also leaves out the fields of a decoded dataclass
    that came from the server.
    """
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return []
    origin = origin_of(value)
    stored = {_letters(key) for key in origin.given} if origin else set()
    return [
        field.name
        for field in dataclasses.fields(value)
        if _letters(field.name) not in stored and getattr(value, field.name) == _default(field)
    ]


def with_removals(
    wire: Any, whole: Any, value: Any, path: Path, visit: Callable[[Any, Path], None]
) -> Any:
    """Return `wire` with a null for each member of `value` that was set to None, at any depth.

    `wire` is the JSON for `value` without its members that are None, and `whole` is the JSON with
    them. `visit` is called with each dataclass or mapping, and its path.
    """
    if dataclasses.is_dataclass(value):
        members = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, Mapping):
        members = dict(value)
    else:
        return wire
    if not (isinstance(wire, dict) and isinstance(whole, dict)):
        return wire
    visit(value, path)
    names = {_letters(name): name for name in members}
    maybe_unset, wire = unset_defaults(value), dict(wire)
    for key, dumped in whole.items():
        name: str = key if key in members else names.get(_letters(key), str(key))
        if key in wire:
            wire[key] = with_removals(wire[key], dumped, members.get(name), (*path, key), visit)
        elif dumped is None and name not in maybe_unset:
            wire[key] = None
    return wire


def _default(field: dataclasses.Field[Any]) -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return field.default


def _letters(name: object) -> str:
    """A form of a name that is the same in Python and on the wire."""
    return str(name).lower().replace("_", "")
