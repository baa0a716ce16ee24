"""Edits to labels, annotations, finalizers and conditions, which work with any model.

These implement `Object.set_label` and its relatives. Each returns whether it changed the body.

The program may hold the dict or the list, so it is edited in place. The exception is removing an
item from a list. That makes a new list, or a loop such as `for name in obj.metadata.finalizers:
obj.remove_finalizer(name)` would skip every second name.
"""

import copy
from typing import Any

from pyclientgo.objects import _access, _conditions
from pyclientgo.objects._body import Body, Replaced


def set_entry(body: Body, field: str, name: str, value: str | None) -> bool:
    """Set or remove a label or an annotation. `field` is "labels" or "annotations"."""
    for text in (name, "" if value is None else value):
        if not isinstance(text, str):
            raise TypeError(f"{field} are text, not {type(text).__name__}: use str(value)")
    entries = dict(_read(body, "metadata", field) or {})
    if entries.get(name) == value:
        return False
    entries[name] = value
    _write(body, "metadata", field, {key: v for key, v in entries.items() if v is not None})
    return True


def set_finalizer(body: Body, name: str, *, present: bool) -> bool:
    names = _read(body, "metadata", "finalizers") or []
    if (name in names) == present:
        return False
    wanted = [*names, name] if present else [other for other in names if other != name]
    _write(body, "metadata", "finalizers", wanted, in_place=present)
    return True


def set_condition(body: Body, wanted: dict[str, Any], stamp: dict[str, str]) -> bool:
    items = _read_conditions(body)
    types = [_conditions.type_of(item) for item in items]
    if wanted["type"] not in types:
        _write(body, "status", "conditions", [*items, wanted | stamp])
        return True
    at = types.index(wanted["type"])
    changed = _set_undeclared(body, items[at], wanted, stamp)
    old, items[at] = items[at], copy.copy(items[at])  # another body may share the old condition
    if not _conditions.update(items[at], wanted, stamp):
        return changed
    _write(body, "status", "conditions", items)
    status = body.lenient_section("status")
    body.replaced.append(Replaced(status, "status", "conditions", old, copy.copy(old)))
    return True


def remove_condition(body: Body, type: str) -> bool:
    items = _read_conditions(body)
    others = [item for item in items if _conditions.type_of(item) != type]
    if len(others) == len(items):
        return False
    body.condition_members.pop(type, None)
    _write(body, "status", "conditions", others, in_place=False)
    return True


def _set_undeclared(body: Body, item: Any, wanted: dict[str, Any], stamp: dict[str, str]) -> bool:
    """Update the stored keys of a condition for which its model has no field.

    Say that the model lacks `message`, but the stored condition has one. As an unknown field it
    would be kept, and the old message would stand beside the new status.
    """
    if not (members := _conditions.undeclared(item, wanted | stamp)):
        return False
    present = _conditions.find(body.status(), wanted["type"]) or {}
    if present.get("status") == wanted["status"]:
        members.pop("lastTransitionTime", None)
    changes = {key: value for key, value in members.items() if present.get(key, value) != value}
    body.condition_members.setdefault(wanted["type"], {}).update(changes)
    return bool(changes)


def _read_conditions(body: Body) -> list[Any]:
    items = _read(body, "status", "conditions")
    return list(items) if isinstance(items, list | tuple) else []


def _read(body: Body, section: str, field: str) -> Any:
    if (parent := body.lenient_section(section)) is None:
        return None
    _access.require(parent, field, f"{section}.{field}")
    return _access.read(parent, field)


def _write(body: Body, section: str, field: str, value: Any, *, in_place: bool = True) -> None:
    """Set `<section>.<field>`, creating the section if need be."""
    if (parent := body.lenient_section(section)) is None:
        body.assign(section, {field: value}, _access.write)
        _access.require(body.lenient_section(section), field, f"{section}.{field}")
        return
    held = _access.read(parent, field)
    (_access.refill if in_place else _access.write)(parent, field, value)
    if not value and body.record.field(section, field) is None:
        _access.unset(parent, field)  # so that adding an entry and removing it again is no change
    if held is not None and _access.read(parent, field) is not held:
        body.replaced.append(Replaced(parent, section, field, held, copy.copy(held)))
