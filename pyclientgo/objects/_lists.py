"""Matching the items of an edited list with the items of the stored list.

The editor needs this to give each item the right unknown fields. There are two steps:

- `StoredList.of` matches the items as first decoded with the stored JSON. They usually line up, but
  a validator may have sorted, filtered or rewritten the list.
- `StoredList.pair` matches the items that the program holds now with those decoded items.

An item that has an origin is easy to match. Plain values have none, and neither do models that the
program or a validator has built. Those are matched by equal contents, or else by `name`, `type` or
`uid`. So a new `Port(name="http", port=81)` inherits the unknown fields of the port named "http"
that it replaces.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from pyclientgo.objects._encoder import ABSENT, to_wire
from pyclientgo.objects._fields import Path, dotted
from pyclientgo.objects._json import LISTS, same
from pyclientgo.objects._model_values import contents, members_by_key, unwrapped
from pyclientgo.objects._origins import origin_of

_IDENTIFYING_FIELDS = ("name", "type", "uid")


@dataclass
class StoredList:
    """A stored list, and the items that the model decoded from it before any edits."""

    stored: list[Any]
    items: list[Any]
    places: list[Any]  # each item's position in `stored`, or None if it has none
    # The positions of the stored items that the model leaves out, or None if we cannot tell.
    hidden: list[int] | None
    guessed: set[int] = field(default_factory=set)  # the items that were matched by order alone

    @staticmethod
    def of(stored: list[Any], items: list[Any]) -> "StoredList":
        by_id = {id(item): place for place, item in enumerate(stored) if isinstance(item, dict)}
        places = [by_id.get(id(_stored_form(item))) for item in items]
        unmatched = dict.fromkeys(sorted(set(range(len(stored))) - set(places)))
        by_value = _grouped({place: stored[place] for place in unmatched}, contents)
        for at, item in enumerate(items):
            if places[at] is None:
                seen = _plain(item)
                equal = (place for place in by_value.get(contents(seen), ()) if place in unmatched)
                similar = (
                    p for p in unmatched if isinstance(seen, dict) and _agree(stored[p], seen)
                )
                places[at] = next(equal, None)
                places[at] = next(similar, None) if places[at] is None else places[at]
                unmatched.pop(places[at], None)  # type: ignore[arg-type]
        unplaced = [at for at, place in enumerate(places) if place is None]
        if len(unplaced) == len(unmatched):  # assume that a validator rewrote them, in order
            for at, place in zip(unplaced, unmatched, strict=True):
                places[at] = place
            return StoredList(stored, items, places, [], set(unplaced))
        # A duplicate that the model dropped, as a set does, does not count as a hidden item.
        shown = {contents(stored[place]) for place in places if place is not None}
        hidden = [place for place in unmatched if contents(stored[place]) not in shown]
        return StoredList(stored, items, places, None if unplaced and hidden else hidden)

    def stored_at(self, at: int) -> Any:
        return ABSENT if self.places[at] is None else self.stored[self.places[at]]

    def pair(self, after: list[Any], subject: str, path: Path) -> dict[int, int]:
        """Map each position in `after` to the position in `items` that the item corresponds to.

        An item is matched by its origin, or else by its contents, or else by its `identity`. New
        items are not in the result. Raises `ValueError` if there is a choice of matches, and the
        choice would decide where unknown fields go.
        """
        known = {o.key: at for at, o in enumerate(map(origin_of, self.items)) if o}
        olds, news, pairs = dict(enumerate(self.items)), {}, {}
        for new, item in enumerate(after):
            if (origin := origin_of(item)) is None:
                news[new] = item
            elif (old := known.get(origin.key)) is not None:
                pairs[new] = old
                olds.pop(old, None)
        for key in (contents, identity) if news else ():
            sources = _grouped(olds, key)
            for label, group in _grouped(news, key).items():
                candidates = [] if label is None and key is identity else sources.get(label, [])
                if not self._is_unambiguous(candidates, len(group), key is contents):
                    raise _ambiguity_error(subject, path)
                for new, old in zip(group, candidates, strict=False):
                    pairs[new] = old
                    del olds[old], news[new]
        if news and any(map(self._may_lose_unknown_fields, olds)):
            raise _ambiguity_error(subject, path)
        return pairs

    def _is_unambiguous(self, candidates: list[int], new_count: int, equal: bool) -> bool:
        """Whether old items can safely be paired, in order, with `new_count` items that look alike.

        It is safe if the numbers are the same, or if `equal` says that the contents are equal and
        items have only been added. Otherwise it is safe only if every choice would hand on the same
        unknown fields.
        """
        if len(candidates) == new_count or (equal and new_count > len(candidates)):
            return True
        unknown = [self._unknown(old) for old in candidates]
        if new_count > len(candidates):
            unknown.append(None)  # one item must be new, and has no unknown fields
        return all(fields == unknown[0] for fields in unknown)

    def _may_lose_unknown_fields(self, at: int) -> bool:
        """Whether an old item that found no match has unknown fields, and may still be in the list.

        If it never had an origin, then any unmatched new item could be this one after an edit. The
        same goes for a `TypedDict`, which loses its origin when a model validates it again.
        """
        item = self.items[at]
        return (origin_of(item) is None or isinstance(item, Mapping)) and bool(self._unknown(at))

    def _unknown(self, at: int) -> Any:
        """The unknown fields that an item inherits if it is paired with `items[at]`."""
        item = self.items[at]
        return _unknown(self.stored_at(at), item, all_levels=origin_of(item) is not None)

    def final_positions(self, count: int) -> list[int]:
        """The positions that `count` items will have once the hidden items are put back."""
        hidden = set(self.hidden or ())
        return [at for at in range(count + len(hidden)) if at not in hidden][:count]

    def is_unchanged(self, edited: list[Any]) -> bool:
        if len(edited) != len(self.items):
            return False
        pairs = zip(edited, map(self.stored_at, range(len(edited))), strict=True)
        return all(new is old or same(new, old) for new, old in pairs)

    def with_hidden(self, edited: list[Any], subject: str, path: Path) -> list[Any]:
        """Put the stored items that the model leaves out back into `edited`, and return it."""
        if self.hidden is None:
            raise ValueError(
                f"{subject}: a validator both drops and changes items of {dotted(path)}, so an "
                "edit could lose the ones that it drops; use patch"
            )
        for place in self.hidden:
            edited.insert(place, self.stored[place])
        return edited


def identity(item: Any) -> Hashable:
    """What identifies a list item: its `name`, or else its `type` or `uid`. None if it has none."""
    members = _members(item) or {}
    names = (name for name in _IDENTIFYING_FIELDS if members.get(name) is not None)
    return next(((name, contents(members[name])) for name in names), None)


def _ambiguity_error(subject: str, path: Path) -> ValueError:
    return ValueError(
        f"{subject}: items of {dotted(path)} differ only in fields that the model lacks, so an "
        "edit could go to the wrong one; edit the items in place or with model_copy, add those "
        "fields to the model, or use patch"
    )


def _stored_form(item: Any) -> Any:
    origin = origin_of(item)
    return origin and origin.decoding.original(origin.number).stored


def _members(item: Any) -> Mapping[str, Any] | None:
    if isinstance(item, BaseModel):
        return members_by_key(item)
    return item if isinstance(item, Mapping) else None


def _plain(value: Any) -> Any:
    """The known fields of `value` as plain JSON. A part that cannot be encoded is left as it is."""
    value = unwrapped(value)
    if (members := _members(value)) is not None:
        return {key: _plain(member) for key, member in members.items()}
    if isinstance(value, LISTS):
        return [_plain(item) for item in value]
    with suppress(ValueError, TypeError):
        return value.decode() if isinstance(value, bytes) else to_wire(value)
    return value


def _grouped(items: dict[int, Any], key: Callable[[Any], Hashable]) -> dict[Hashable, list[int]]:
    groups = defaultdict(list)
    for position, item in items.items():
        groups[key(item)].append(position)
    return groups


def _agree(stored: Any, seen: dict[str, Any]) -> bool:
    """Whether `seen` could be the result of decoding `stored` into a model."""
    if not isinstance(stored, dict):
        return False
    shared = {name: stored[name] for name in seen.keys() & stored.keys()}
    if (label := identity(seen)) is not None:
        return identity(shared) == label
    return all(v == seen[name] for name, v in shared.items() if not isinstance(v, dict | list))


def _unknown(stored: Any, value: Any, all_levels: bool) -> Any:
    """The parts of `stored` that are missing from its decoded `value`, or None if there are none.

    Unless `all_levels` is true, values that have an origin are skipped, because their unknown
    fields move with them anyway.
    """
    value = unwrapped(value)
    if not all_levels and origin_of(value) is not None:
        return None
    seen: Mapping[Any, Any] | None = _members(value)
    if isinstance(stored, list) and isinstance(value, LISTS):
        stored, seen = dict(enumerate(stored)), dict(enumerate(value))
    if not isinstance(stored, dict) or seen is None:
        return None
    members = {k: _unknown(v, seen[k], all_levels) if k in seen else v for k, v in stored.items()}
    return {name: member for name, member in members.items() if member is not None} or None
