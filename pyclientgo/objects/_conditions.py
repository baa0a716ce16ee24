"""Reading and editing the entries of `status.conditions`, which may be dicts or models."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from pyclientgo.objects import _access
from pyclientgo.objects._encoder import to_wire
from pyclientgo.objects._fields import fields_of
from pyclientgo.objects._scalars import encode_time


@dataclass(frozen=True, slots=True)
class Condition:
    """One of an object's conditions. `status` is "True", "False" or "Unknown"."""

    type: str
    status: str
    reason: str = ""
    message: str = ""
    observed_generation: int = 0
    last_transition_time: datetime | None = None

    @property
    def is_true(self) -> bool:
        return self.status == "True"


def find(status: Any, type: str) -> dict[str, Any] | None:
    """The condition of that type in a status, or None. Both are in wire form."""
    items = status.get("conditions") if isinstance(status, dict) else None
    entries = (item for item in items if isinstance(item, dict)) if isinstance(items, list) else ()
    return next((entry for entry in entries if entry.get("type") == type), None)


def parse(wire: dict[str, Any]) -> Condition:
    moment = wire.get("lastTransitionTime")
    return Condition(
        wire["type"],
        str(wire.get("status", "Unknown")),
        wire.get("reason") or "",
        wire.get("message") or "",
        wire.get("observedGeneration") or 0,
        datetime.fromisoformat(moment) if moment else None,
    )


def with_members(body: dict[str, Any], members: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return `body`, which is in wire form, with some keys of its conditions replaced.

    `members` maps a condition's type to the keys and values to set in that condition.
    """
    if not any(find(body.get("status"), type) for type in members):
        return body
    items = [item | members.get(item.get("type"), {}) for item in body["status"]["conditions"]]
    return body | {"status": body["status"] | {"conditions": items}}


def wanted(
    type: str, status: bool | str | None, reason: str, message: str, generation: int
) -> dict[str, Any]:
    """The wire form of the condition that `set_condition` was asked for, without its timestamp."""
    text = "Unknown" if status is None else str(status)
    if text not in ("True", "False", "Unknown"):
        raise ValueError(f"a condition's status is True, False or None, not {status!r}")
    wire = {"type": type, "status": text, "reason": reason, "message": message}
    return to_wire(wire) | ({"observedGeneration": generation} if generation else {})  # type: ignore[no-any-return]


def timestamp(now: datetime | None) -> dict[str, str]:
    moment = datetime.now(UTC) if now is None else now
    if moment.tzinfo is not None:
        moment = moment.astimezone(UTC)
    return {"lastTransitionTime": encode_time(moment.replace(microsecond=0), ("now",))}


def type_of(item: Any) -> Any:
    return _read(item, "type")


def update(item: Any, wire: dict[str, Any], stamp: dict[str, str]) -> bool:
    """Edit a condition in place so that it matches `wire`, and return whether that changed it.

    `stamp` holds the new `lastTransitionTime`. It is applied only if the status changes, or if the
    condition has no such time yet.
    """
    if _read(item, "status") != wire["status"] or not _read(item, "lastTransitionTime"):
        wire = wire | stamp
    changes = {
        name: value
        for key, value in wire.items()
        if (name := _name(item, key)) and (_read(item, key) or "") != value
    }
    for name, value in changes.items():
        _access.write(item, name, value)
    return bool(changes)


def undeclared(item: Any, wire: dict[str, Any]) -> dict[str, Any]:
    """The members of `wire` for which the item's model has no field."""
    return {key: value for key, value in wire.items() if _name(item, key) is None}


def _name(item: Any, key: str) -> str | None:
    """The name under which `item` holds a wire key, or None if its model has no such field."""
    if isinstance(item, dict):
        return key
    fields = fields_of(type(item)).values() if isinstance(item, BaseModel) else ()
    return next((field.name for field in fields if key in field.spellings), None)


def _read(item: Any, key: str) -> Any:
    name = _name(item, key)
    value = None if name is None else _access.read(item, name)
    return value if isinstance(value, datetime) else to_wire(value)
