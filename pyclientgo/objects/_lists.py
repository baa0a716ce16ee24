"""Which item of an edited list is which stored item.

Most items say so themselves, through their origins. The rest are plain values, and models that
the program or a validator has built.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from pyclientgo.objects._encoder import ABSENT, LISTS, to_wire
from pyclientgo.objects._fields import Path, dotted
from pyclientgo.objects._json import same
from pyclientgo.objects._members import contents, members_by_key, unwrapped
from pyclientgo.objects._origins import origin_of

_IDENTIFYING_FIELDS = ("name", "type", "uid")


@dataclass
class View:
    """A stored list beside the model's view of it, which validators may sort, filter or respell."""

    stored: list[Any]
    items: list[Any]
    places: list[Any]  # of each item in `stored`; None if it is not there
    hidden: list[int] | None  # the places of what the model leaves out; None if that is unclear
    guessed: set[int] = field(default_factory=set)  # items that were placed by their order alone

    @staticmethod
    def of(stored: list[Any], items: list[Any]) -> "View":
        by_id = {id(item): place for place, item in enumerate(stored) if isinstance(item, dict)}
        places = [by_id.get(id(_stored_form(item))) for item in items]
        spare = dict.fromkeys(sorted(set(range(len(stored))) - set(places)))
        by_value = _grouped({place: stored[place] for place in spare}, contents)
        for at, item in enumerate(items):
            if places[at] is None:
                seen = _plain(item)
                equal = (place for place in by_value.get(contents(seen), ()) if place in spare)
                similar = (p for p in spare if isinstance(seen, dict) and _agree(stored[p], seen))
                places[at] = next(equal, None)
                places[at] = next(similar, None) if places[at] is None else places[at]
                spare.pop(places[at], None)  # type: ignore[arg-type]
        unplaced = [at for at, place in enumerate(places) if place is None]
        if len(unplaced) == len(spare):  # the model has respelt them
            for at, place in zip(unplaced, spare, strict=True):
                places[at] = place
            return View(stored, items, places, [], set(unplaced))
        # A repeat that a set has dropped is no item of its own.
        shown = {contents(stored[place]) for place in places if place is not None}
        hidden = [place for place in spare if contents(stored[place]) not in shown]
        return View(stored, items, places, None if unplaced and hidden else hidden)

    def stored_at(self, at: int) -> Any:
        return ABSENT if self.places[at] is None else self.stored[self.places[at]]

    def pair(self, after: list[Any], subject: str, path: Path) -> dict[int, int]:
        """Which of `items` each of `after` continues: its origin, its equal or its namesake."""
        origins = [origin_of(item) for item in self.items]
        known = {o.key: at for at, o in enumerate(origins) if o}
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
                if not self._is_clear(candidates, len(group), key is contents):
                    raise _unclear(subject, path)
                for new, old in zip(group, candidates, strict=False):
                    pairs[new] = old
                    del olds[old], news[new]
        # An old item with no origin may be any new one, edited. So may a `TypedDict`, which
        # loses its origin when a model validates it again.
        untraced = [old for old in olds if origins[old] is None or isinstance(olds[old], Mapping)]
        if news and any(map(self._unknown, untraced)):
            raise _unclear(subject, path)
        return pairs

    def _is_clear(self, candidates: list[int], takers: int, equal: bool) -> bool:
        """Items that look alike keep their order, if none has come or gone."""
        if len(candidates) == takers or (equal and takers > len(candidates)):
            return True
        unknown = [self._unknown(old) for old in candidates]
        if takers > len(candidates):
            unknown.append(None)  # one of the takers is new, and has none
        return all(fields == unknown[0] for fields in unknown)

    def _unknown(self, at: int) -> Any:
        """The unknown fields that go to whatever is paired with this item."""
        item = self.items[at]
        return _unknown(self.stored_at(at), item, all_levels=origin_of(item) is not None)

    def final_positions(self, count: int) -> list[int]:
        """Where `count` items end up, once the hidden ones are back in their places."""
        hidden = set(self.hidden or ())
        return [at for at in range(count + len(hidden)) if at not in hidden][:count]

    def is_unchanged(self, edited: list[Any]) -> bool:
        if len(edited) != len(self.items):
            return False
        pairs = zip(edited, map(self.stored_at, range(len(edited))), strict=True)
        return all(new is old or same(new, old) for new, old in pairs)

    def with_hidden(self, edited: list[Any], subject: str, path: Path) -> list[Any]:
        if self.hidden is None:
            raise ValueError(
                f"{subject}: a validator both drops and changes items of {dotted(path)}, so an "
                "edit could lose the ones that it drops; use patch"
            )
        for place in self.hidden:
            edited.insert(place, self.stored[place])
        return edited


def identity(item: Any) -> Hashable:
    """Its name, type or uid; None if it has none."""
    members = _members(item) or {}
    names = (name for name in _IDENTIFYING_FIELDS if members.get(name) is not None)
    return next(((name, contents(members[name])) for name in names), None)


def _unclear(subject: str, path: Path) -> ValueError:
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
    """What the model knows of a value, as JSON as far as it can be encoded."""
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
    """Whether `seen` could be the model's view of `stored`."""
    if not isinstance(stored, dict):
        return False
    shared = {name: stored[name] for name in seen.keys() & stored.keys()}
    if (label := identity(seen)) is not None:
        return identity(shared) == label
    return all(v == seen[name] for name, v in shared.items() if not isinstance(v, dict | list))


def _unknown(stored: Any, value: Any, all_levels: bool) -> Any:
    """What is in `stored` but not in the model's view of it; None if nothing.

    Unless `all_levels`, it leaves out the values that take their unknown fields along.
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
