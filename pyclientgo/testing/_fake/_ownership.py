"""Who owns which field: `metadata.managedFields`, as updates and applies change it."""

from collections.abc import Set
from dataclasses import dataclass, replace
from typing import NamedTuple

from pyclientgo import errors
from pyclientgo.testing._fake import _fields, _merging, _refusals
from pyclientgo.testing._fake._fields import Path
from pyclientgo.testing._fake._kinds import Kind
from pyclientgo.testing._fake._shapes import Json

_SYSTEM = "creationTimestamp generation managedFields name namespace resourceVersion selfLink uid"
_NEVER_OWNED = {("f:apiVersion",), ("f:kind",), ("f:metadata",)} | {
    ("f:metadata", f"f:{name}") for name in _SYSTEM.split()
}


class Manager(NamedTuple):
    """One name is several managers, which can conflict, if it writes in several ways."""

    name: str
    operation: str  # "Apply" or "Update"
    subresource: str = ""


@dataclass(frozen=True)
class Share:
    fields: Set[Path]
    api_version: str
    time: str = ""


class Ownership:
    """The managers of one object, during one write."""

    def __init__(self, kind: Kind, entries: list[Json] | None, now: str) -> None:
        self._kind = kind
        self._now = now
        self.shares = {
            Manager(e.get("manager", ""), e["operation"], e.get("subresource", "")): Share(
                _fields.from_tree(e.get("fieldsV1", {})), e.get("apiVersion", ""), e.get("time", "")
            )
            for e in entries or ()
            if "operation" in e
        }

    def entries(self) -> list[Json]:
        """The value of `managedFields`."""
        entries = []
        for manager, share in sorted(
            self.shares.items(), key=lambda item: (item[0].operation, item[1].time, item[0])
        ):
            entry = {
                "manager": manager.name,
                "operation": manager.operation,
                "apiVersion": share.api_version,
                "time": share.time,
                "fieldsType": "FieldsV1",
                "fieldsV1": _fields.to_tree(share.fields),
                "subresource": manager.subresource,
            }
            if share.fields:
                entries.append({name: value for name, value in entry.items() if value})
        return entries

    def update(self, manager: Manager, live: Json | None, new: Json) -> None:
        """The manager takes whatever it has changed."""
        if live is not None and not self.shares:
            return  # an object that has no managers gets none until it is applied
        changed, removed = self._changes(manager, live or self._kind.blank(), new)
        self._take_away(changed | removed, sparing=None)
        if changed:
            had = self.shares[manager].fields if manager in self.shares else set()
            self.shares[manager] = Share({*had, *changed}, self._kind.api_version, self._now)

    def apply(self, manager: Manager, live: Json | None, body: Json, force: bool) -> Json:
        """The object that results. Raises `Conflict`."""
        kind = self._kind
        if live is not None and not self.shares:
            self.update(Manager("before-first-apply", "Update", manager.subresource), None, live)
        live = live or kind.blank()
        before = self.shares.get(manager, Share(set(), ""))
        claimed = self._ownable(manager, _fields.applied(body, kind.shape))
        self.shares[manager] = Share(claimed, kind.api_version, before.time)
        owned = _NEVER_OWNED.union(*(share.fields for share in self.shares.values()))
        merged = _merging.merge(live, body, kind.shape)
        new: Json = _merging.prune(merged, kind.shape, before.fields, owned)

        changed, removed = self._changes(manager, live, new)
        clashes = sorted(
            (other, path)
            for other, share in self.shares.items()
            for path in share.fields & changed
            if other != manager
        )
        if kind.is_guessed:
            _refuse_to_guess({path for _, path in clashes}, live, kind)
        if clashes and not force:
            raise _conflict(clashes)
        self._take_away(changed | removed, sparing=manager)
        if _fields.canonical(new) != _fields.canonical(live):
            self.shares[manager] = replace(self.shares[manager], time=self._now)
        return new

    def _changes(self, manager: Manager, old: Json, new: Json) -> tuple[set[Path], set[Path]]:
        changed, removed = _fields.changes(old, new, self._kind.shape)
        return self._ownable(manager, changed), self._ownable(manager, removed)

    def _ownable(self, manager: Manager, paths: set[Path]) -> set[Path]:
        ignored = [
            tuple(f"f:{name}" for name in names)
            for names in self._kind.ignored(manager.subresource)
        ]
        return {p for p in paths - _NEVER_OWNED if not any(p[: len(i)] == i for i in ignored)}

    def _take_away(self, paths: set[Path], sparing: Manager | None) -> None:
        for manager, share in self.shares.items():
            if manager != sparing:
                self.shares[manager] = replace(share, fields=share.fields - paths)


def _refuse_to_guess(contested: set[Path], live: Json, kind: Kind) -> None:
    """Only the schema can say whether two managers share a list of objects, or fight over it."""
    for path, value, _, _ in _fields.walk(live, kind.shape):
        if path in contested and isinstance(value, list) and any(type(i) is dict for i in value):
            what = f"merge the list {_fields.describe(path)} of a {kind.name} for two managers"
            raise _refusals.unsupported(what, "pass its CustomResourceDefinition as crds=")


def _conflict(clashes: list[tuple[Manager, Path]]) -> errors.Conflict:
    causes = [
        errors.Cause(
            "FieldManagerConflict", f'conflict with "{other.name}"', _fields.describe(path)
        )
        for other, path in clashes
    ]
    count = "1 conflict" if len(causes) == 1 else f"{len(causes)} conflicts"
    message = f"Apply failed with {count}: " + "; ".join(f"{c.message}: {c.field}" for c in causes)
    return errors.Conflict(message, code=409, reason="Conflict", causes=causes)
