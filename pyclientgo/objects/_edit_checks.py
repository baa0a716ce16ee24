"""Checks that refuse an edit if the server would accept it, but it would have the wrong effect."""

from typing import Any

import msgspec
from pydantic import BaseModel

from pyclientgo.errors import DecodeError
from pyclientgo.objects._decoder import decode
from pyclientgo.objects._fields import Path, dotted, fields_of, rewrites_input
from pyclientgo.objects._model_values import contents
from pyclientgo.objects._origins import Origin, origin_of


def check_takes_effect(before: Any, after: Any, edited: Any, subject: str, path: Path) -> None:
    """Raise `ValueError` if an edited field would be read back with its old value.

    This can happen if a model validator rewrites its input. Say that it fills `size` from an older
    key, `count`. An edit is then written to `size`, but the next read takes `count` again.
    """
    if not isinstance(before, BaseModel) or not rewrites_input(model := type(before)):
        return
    old = {name: contents(value) for name, value in vars(before).items()}
    fields = [
        field
        for name, field in fields_of(model).items()
        if name in getattr(after, "model_fields_set", ())
        and not field.info.exclude
        and contents(getattr(after, name, None)) != old.get(name)
    ]
    try:
        again = decode(model, msgspec.json.encode(edited), subject).value if fields else None
    except DecodeError:
        return  # whoever reads the object next gets this error
    for field in fields:
        if contents(getattr(again, field.name)) == old.get(field.name):
            raise ValueError(
                f"{subject}: the edit to {dotted((*path, field))} would not be read back, since "
                f"a validator of {model.__name__} overrides it; use patch"
            )


def check_not_moved(origin: Origin, wire: dict[str, Any], subject: str, path: Path) -> None:
    """Raise `ValueError` if `wire` may be another decoded `TypedDict` that was moved here.

    `wire` has no origin, and has replaced the value whose origin is `origin`. It would normally
    inherit that value's unknown fields. But pydantic copies a `TypedDict` into a plain dict when it
    is passed to a constructor, so a moved one has no origin either. We suspect a move if `wire`
    equals the known fields of another decoded value, and that value has different unknown fields.
    """
    for stored, value in origin.decoding.originals():
        other = origin_of(value)
        if other is None or other.known != origin.known or not isinstance(stored, dict):
            continue
        known = {key: member for key, member in stored.items() if key in other.known}
        if other.unknown_fields != origin.unknown_fields and contents(known) == contents(wire):
            raise ValueError(
                f"{subject}: {dotted(path)} may have been moved, but a TypedDict loses its "
                "unknown fields when it is passed to a model's constructor; make it a Model"
            )
