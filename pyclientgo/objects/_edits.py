"""Applying the edits made to a model to the stored JSON, which may hold more than the model."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from pyclientgo.objects._dumps import Dump, Path

_IDENTIFYING_FIELDS = ("name", "type", "uid")


class Editor:
    """`origins` says where each item of a list stood when the edited body was decoded."""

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
            edits = self._dict({}, before, after, path)
            unchanged = not edits and before.wire.keys() == after.wire.keys()
        lists = all(isinstance(value, list) for value in (stored, before.wire, after.wire))
        if lists and len(stored) == len(before.wire) and any(map(_is_container, stored)):
            aligned = _aligned(stored, before.wire)
            edited = self._list(aligned, before, after, path)
            return stored if same(edited, aligned) else edited
        return stored if unchanged else after.wire

    def _dict(
        self, stored: dict[str, Any], before: Dump, after: Dump, path: Path
    ) -> dict[str, Any]:
        result = {k: v for k, v in stored.items() if k in after.wire or k not in before.wire}
        for name, value in after.wire.items():
            defaulted = before.is_default(name)
            if name not in before.wire or (defaulted and not after.is_default(name)):
                result[name] = value  # an assignment counts even if it repeats the default
            elif not defaulted or _is_container(value):  # a default factory need not repeat itself
                value = self.apply(
                    stored.get(name), before.child(name), after.child(name), (*path, name)
                )
                if value is not None or name in stored:
                    result[name] = value
        return result

    def _list(self, stored: list[Any], before: Dump, after: Dump, path: Path) -> list[Any]:
        edited = list(after.wire)
        for new, old in self._pairs(stored, before, after, path).items():
            edited[new] = self.apply(stored[old], before.child(old), after.child(new), (*path, old))
        return edited

    def _pairs(self, stored: list[Any], before: Dump, after: Dump, path: Path) -> dict[int, int]:
        """Where each item was: the very object, else an equal one, else one of the same name."""
        olds, news, pairs = dict(enumerate(before.wire)), dict(enumerate(after.wire)), {}
        for new in list(news):
            *parent, old = self._origins.get(id(after.child(new).value), ("",))
            if tuple(parent) == path and isinstance(old, int) and old in olds:
                pairs[new] = old
                del olds[old], news[new]
        for key in (_contents, _identity):
            sources = _grouped(olds, key)
            for label, group in _grouped(news, key).items():
                candidates = sources.get(label, []) if label else []
                # Items that look alike keep their order, if none has come or gone.
                if len(candidates) != len(group):
                    hidden = [_hidden(stored[old], olds[old]) for old in candidates]
                    if len(group) > len(candidates) and key is _identity:
                        hidden.append(None)  # one of the group is new, and hides nothing
                    if len(group) < len(candidates) or key is _identity:
                        self._refuse_if_distinct(hidden, path)
                for new, old in zip(group, candidates, strict=False):
                    pairs[new] = old
                    del olds[old], news[new]
        return pairs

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


def _is_container(value: Any) -> bool:
    return isinstance(value, dict | list)


def _contents(item: Any) -> bytes:
    return msgspec.json.encode(item, order="sorted")


def _identity(item: Any) -> bytes:
    """Empty for an item that has none."""
    fields = (name for name in _IDENTIFYING_FIELDS if isinstance(item, dict) and name in item)
    return next((_contents([name, item[name]]) for name in fields), b"")


def _grouped(items: dict[int, Any], key: Callable[[Any], bytes]) -> dict[bytes, list[int]]:
    groups = defaultdict(list)
    for position, item in items.items():
        groups[key(item)].append(position)
    return groups


def _aligned(stored: list[Any], seen: list[Any]) -> list[Any]:
    """`stored` in the order of the model's view of it, which a validator may have sorted."""
    places = [i for i, item in enumerate(seen) if not _agree(stored[i], item)]
    aligned, spare, left = list(stored), [stored[i] for i in places], []
    for place in places:
        match = next((i for i, item in enumerate(spare) if _agree(item, seen[place])), None)
        if match is None:
            left.append(place)  # the model has respelt one of its values
        else:
            aligned[place] = spare.pop(match)
    for place, item in zip(left, spare, strict=True):
        aligned[place] = item
    return aligned


def _agree(stored: Any, seen: Any) -> bool:
    if not (isinstance(stored, dict) and isinstance(seen, dict)):
        return bool(stored == seen)
    if label := _identity(seen):
        return _identity({name: stored[name] for name in seen.keys() & stored.keys()}) == label
    return all(
        stored[name] == seen[name]
        for name in seen.keys() & stored.keys()
        if not _is_container(seen[name])
    )


def _hidden(stored: Any, seen: Any) -> Any:
    """What is in `stored` but not in the model's view of it; None if nothing."""
    if isinstance(stored, list) and isinstance(seen, list):
        stored, seen = dict(enumerate(stored)), dict(enumerate(seen))
    if not (isinstance(stored, dict) and isinstance(seen, dict)):
        return None
    members = {k: _hidden(v, seen[k]) if k in seen else v for k, v in stored.items()}
    return {name: value for name, value in members.items() if value is not None} or None
