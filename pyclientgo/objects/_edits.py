"""Applying the edits made to a model to the stored JSON, which may hold more than the model."""

from collections.abc import Callable, Iterable
from typing import Any

from pyclientgo.objects._dumps import Dump, Path

_IDENTIFYING_FIELDS = ("name", "type", "uid")


class Editor:
    """`origins` says where each model in a list stood when the edited body was decoded."""

    def __init__(self, origins: Iterable[tuple[object, Path]], subject: object) -> None:
        self._origins = {id(item): path for item, path in origins}
        self._subject = subject

    def apply(self, stored: Any, before: Dump, after: Dump, path: Path) -> Any:
        """`stored`, changed in the way that `before`, the model's view of it, became `after`.

        What only `stored` holds survives, unless the value around it was removed.
        """
        unchanged = same(before.wire, after.wire)
        if unchanged and after.value is None:
            return stored
        if isinstance(before.wire, dict) and isinstance(after.wire, dict):
            if isinstance(stored, dict):
                return self._dict(stored, before, after, path)
            unchanged = unchanged and not self._dict({}, before, after, path)
        lists = all(isinstance(value, list) for value in (stored, before.wire, after.wire))
        if lists and len(stored) == len(before.wire):
            return self._list(stored, before, after, path)
        return stored if unchanged else after.wire

    def _dict(
        self, stored: dict[str, Any], before: Dump, after: Dump, path: Path
    ) -> dict[str, Any]:
        result = {k: v for k, v in stored.items() if k in after.wire or k not in before.wire}
        for name, value in after.wire.items():
            if name in before.wire and (after.is_default(name) or not before.is_default(name)):
                value = self.apply(
                    stored.get(name), before.child(name), after.child(name), (*path, name)
                )
                if value is None and name not in stored:
                    continue
            result[name] = value  # an assignment counts even if it repeats the model's default
        return result

    def _list(self, stored: list[Any], before: Dump, after: Dump, path: Path) -> list[Any]:
        origins = self._pair(stored, before, after, path)
        return [
            self.apply(
                stored[origins[i]], before.child(origins[i]), after.child(i), (*path, origins[i])
            )
            if i in origins
            else item
            for i, item in enumerate(after.wire)
        ]

    def _pair(self, stored: list[Any], before: Dump, after: Dump, path: Path) -> dict[int, int]:
        """Where each item was: the very object, else an equal one, else one of the same name."""
        unpaired, origins = dict(enumerate(before.wire)), {}
        for position in range(len(after.wire)):
            *parent, origin = self._origins.get(id(after.child(position).value), ("",))
            if tuple(parent) == path and isinstance(origin, int) and origin in unpaired:
                origins[position] = origin
                del unpaired[origin]
        matchers: list[Callable[[Any, Any], bool]] = [same, _same_identity]
        for matches in matchers:
            waiting = {i: item for i, item in enumerate(after.wire) if i not in origins}
            for position, item in list(waiting.items()):
                found = [i for i, old in unpaired.items() if matches(old, item)]
                if not found:
                    continue
                # Several that look alike keep their order, if all of them are still there.
                if len(found) > 1 and len(found) > sum(matches(item, x) for x in waiting.values()):
                    self._refuse_if_distinct([_hidden(stored[i], unpaired[i]) for i in found], path)
                origins[position] = found[0]
                del unpaired[found[0]], waiting[position]
        return origins

    def _refuse_if_distinct(self, hidden: list[Any], path: Path) -> None:
        if any(fields != hidden[0] for fields in hidden):
            raise ValueError(
                f"{self._subject}: items of {'.'.join(map(str, path))} differ only in fields that "
                "the model lacks, so an edit could go to the wrong one; add those fields to the "
                "model, or use patch"
            )


def same(left: Any, right: Any) -> bool:
    """Equality of JSON values, in which `true` is not `1`."""
    if left != right:
        return False
    if isinstance(left, dict):
        return all(same(value, right[name]) for name, value in left.items())
    if isinstance(left, list):
        return all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool)


def _same_identity(old: Any, new: Any) -> bool:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return False
    field = next((name for name in _IDENTIFYING_FIELDS if name in old or name in new), None)
    return field is not None and old.get(field) == new.get(field)


def _hidden(stored: Any, seen: Any) -> Any:
    """What is in `stored` but not in the model's view of it; None if nothing."""
    if isinstance(stored, list) and isinstance(seen, list):
        stored, seen = dict(enumerate(stored)), dict(enumerate(seen))
    if not (isinstance(stored, dict) and isinstance(seen, dict)):
        return None
    members = {k: _hidden(v, seen[k]) if k in seen else v for k, v in stored.items()}
    return {name: value for name, value in members.items() if value is not None} or None
