"""Tracks who owns which field in `metadata.managedFields`, through updates and applies."""

from collections.abc import Set
from dataclasses import dataclass, replace
from typing import NamedTuple

from pyclientgo import errors
from pyclientgo.testing._fake import _fields, _merging, _refusals
from pyclientgo.testing._fake._fields import FieldPath
from pyclientgo.testing._fake._kinds import ServedKind
from pyclientgo.testing._fake._shapes import Json

_SYSTEM = "creationTimestamp generation managedFields name namespace resourceVersion selfLink uid"
_NEVER_OWNED = {("f:apiVersion",), ("f:kind",), ("f:metadata",)} | {
    ("f:metadata", f"f:{name}") for name in _SYSTEM.split()
}


class FieldManager(NamedTuple):
    """The identity of one entry in `managedFields`.

    A name that both applies and updates, or that writes to a subresource too, counts as several
    managers. They can conflict with each other.
    """

    name: str
    operation: str  # "Apply" or "Update"
    subresource: str = ""


@dataclass(frozen=True)
class OwnedFields:
    fields: Set[FieldPath]
    api_version: str
    time: str = ""


class Ownership:
    """The field managers of one object, and what each owns, for the duration of one write."""

    def __init__(self, kind: ServedKind, entries: list[Json] | None, now: str) -> None:
        self._kind = kind
        self._now = now
        self.by_manager = {
            FieldManager(
                e.get("manager", ""), e["operation"], e.get("subresource", "")
            ): OwnedFields(
                _fields.from_tree(e.get("fieldsV1", {})), e.get("apiVersion", ""), e.get("time", "")
            )
            for e in entries or ()
            if "operation" in e
        }

    def entries(self) -> list[Json]:
        """Return the value for `managedFields`."""
        entries = []
        for manager, owned in sorted(
            self.by_manager.items(), key=lambda item: (item[0].operation, item[1].time, item[0])
        ):
            entry = {
                "manager": manager.name,
                "operation": manager.operation,
                "apiVersion": owned.api_version,
                "time": owned.time,
                "fieldsType": "FieldsV1",
                "fieldsV1": _fields.to_tree(owned.fields),
                "subresource": manager.subresource,
            }
            if owned.fields:
                entries.append({name: value for name, value in entry.items() if value})
        return entries

    def update(self, manager: FieldManager, live: Json | None, new: Json) -> None:
        """Record a write that is not an apply. `manager` takes over every field that it changed."""
        if live is not None and not self.by_manager:
            return  # an object with no managedFields is not tracked until its first apply
        changed, removed = self._changes(manager, live or self._kind.blank(), new)
        self._take_away(changed | removed, except_for=None)
        if changed:
            had = self.by_manager[manager].fields if manager in self.by_manager else set()
            self.by_manager[manager] = OwnedFields(
                {*had, *changed}, self._kind.api_version, self._now
            )

    def apply(self, manager: FieldManager, live: Json | None, body: Json, force: bool) -> Json:
        """Apply `body` to `live`, and return the resulting object.

        Raises `Conflict` if that changes another manager's field, unless `force` is true.
        """
        kind = self._kind
        if live is not None and not self.by_manager:
            self.update(
                FieldManager("before-first-apply", "Update", manager.subresource), None, live
            )
        live = live or kind.blank()
        before = self.by_manager.get(manager, OwnedFields(set(), ""))
        claimed = self._ownable(manager, _fields.applied(body, kind.shape))
        self.by_manager[manager] = OwnedFields(claimed, kind.api_version, before.time)
        still_owned = _NEVER_OWNED.union(*(owned.fields for owned in self.by_manager.values()))
        merged = _merging.merge(live, body, kind.shape)
        new: Json = _merging.prune(merged, kind.shape, before.fields, still_owned)

        changed, removed = self._changes(manager, live, new)
        conflicts = sorted(
            (other, path)
            for other, owned in self.by_manager.items()
            for path in owned.fields & changed
            if other != manager
        )
        if kind.is_guessed:
            _refuse_to_guess({path for _, path in conflicts}, live, kind)
        if conflicts and not force:
            raise _conflict(conflicts)
        self._take_away(changed | removed, except_for=manager)
        if _fields.canonical(new) != _fields.canonical(live):
            self.by_manager[manager] = replace(self.by_manager[manager], time=self._now)
        return new

    def _changes(
        self, manager: FieldManager, old: Json, new: Json
    ) -> tuple[set[FieldPath], set[FieldPath]]:
        changed, removed = _fields.changes(old, new, self._kind.shape)
        return self._ownable(manager, changed), self._ownable(manager, removed)

    def _ownable(self, manager: FieldManager, paths: set[FieldPath]) -> set[FieldPath]:
        ignored = [
            tuple(f"f:{name}" for name in names)
            for names in self._kind.ignored(manager.subresource)
        ]
        return {p for p in paths - _NEVER_OWNED if not any(p[: len(i)] == i for i in ignored)}

    def _take_away(self, paths: set[FieldPath], except_for: FieldManager | None) -> None:
        for manager, owned in self.by_manager.items():
            if manager != except_for:
                self.by_manager[manager] = replace(owned, fields=owned.fields - paths)


def _refuse_to_guess(conflicting: set[FieldPath], live: Json, kind: ServedKind) -> None:
    """Raise if two managers write the same list of objects in a kind that has no CRD.

    Only the schema could tell whether their items are merged or conflict.
    """
    for path, value, _, _ in _fields.walk(live, kind.shape):
        if path in conflicting and isinstance(value, list) and any(type(i) is dict for i in value):
            what = f"merge the list {_fields.describe(path)} of a {kind.name} for two managers"
            raise _refusals.unsupported(what, "pass its CustomResourceDefinition as crds=")


def _conflict(conflicts: list[tuple[FieldManager, FieldPath]]) -> errors.Conflict:
    causes = [
        errors.Cause(
            "FieldManagerConflict", f'conflict with "{other.name}"', _fields.describe(path)
        )
        for other, path in conflicts
    ]
    count = "1 conflict" if len(causes) == 1 else f"{len(causes)} conflicts"
    message = f"Apply failed with {count}: " + "; ".join(f"{c.message}: {c.field}" for c in causes)
    return errors.Conflict(message, code=409, reason="Conflict", causes=causes)
