"""Edits that would be sent without complaint, but would not do what was meant."""

from typing import Any

import msgspec
from pydantic import BaseModel

from pyclientgo.errors import DecodeError
from pyclientgo.objects._decoder import decode
from pyclientgo.objects._fields import Path, dotted, fields_of, rewrites_input
from pyclientgo.objects._members import contents
from pyclientgo.objects._origins import Origin, origin_of


def check_takes_effect(before: Any, after: Any, edited: Any, subject: str, path: Path) -> None:
    """A validator that rewrites its input may go on reading an edited field from another key."""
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
        return  # the next reader is told
    for field in fields:
        if contents(getattr(again, field.name)) == old.get(field.name):
            raise ValueError(
                f"{subject}: the edit to {dotted((*path, field))} would not be read back, since "
                f"a validator of {model.__name__} overrides it; use patch"
            )


def check_not_moved(origin: Origin, wire: dict[str, Any], subject: str, path: Path) -> None:
    """For a dict with no origin, which has taken the place of the value with `origin`."""
    for stored, value in origin.decoding.originals():
        other = origin_of(value)
        if other is None or other.known != origin.known or not isinstance(stored, dict):
            continue
        known = {key: member for key, member in stored.items() if key in other.known}
        if other.unknown_fields != origin.unknown_fields and contents(known) == contents(wire):
            raise ValueError(
                f"{subject}: {dotted(path)} may have been moved, but a TypedDict loses its "
                "unknown fields when it is assigned to a model; make it a Model"
            )
