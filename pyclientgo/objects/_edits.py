"""Applying the edits made to a model to the stored JSON, which may hold more than the model.

Three things are compared at each place: `stored`, the JSON; `before`, what that decodes to; and
`after`, the value now. Where `after` equals `before`, the result is `stored` itself, with its
unknown fields and its spelling. A value that has moved is compared with its own origin instead.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from pyclientgo.objects import _doubts, _lists
from pyclientgo.objects._encoder import ABSENT, LISTS, Encoder
from pyclientgo.objects._fields import Field, Path, dotted, fields_of
from pyclientgo.objects._json import same
from pyclientgo.objects._members import as_list, contents, field_values, other_members, unwrapped
from pyclientgo.objects._origins import origin_of
from pyclientgo.objects._untouched import is_same_value, is_untouched, untouched_containers

_SECTIONS = ("metadata", "spec", "status")
_RECORDS = (BaseModel, Mapping)
_SIMPLE = (str, int, bool, float, type(None))


class Editor(Encoder):
    def edit(self, stored: Any, before: Any, after: Any, path: Path = ()) -> Any:
        """`stored`, changed in the way that `before` became `after`. It shares parts with it.

        For a model that says exactly what its JSON does, `before` can be `stored` itself.
        """
        if type(after) in _SIMPLE:
            is_same = type(before) is type(after) and before == after
            return stored if is_same else self.encode(after, path)
        if after is before or (before is stored and type(after) is dict and same(stored, after)):
            return stored
        before, after = unwrapped(before), unwrapped(after)
        origin = origin_of(after)
        if origin is not None and not origin.is_same(origin_of(before)):
            return self.encode(after, path)
        if isinstance(after, BaseModel) and is_untouched(after, stored):
            return stored
        if isinstance(after, _RECORDS):
            if isinstance(stored, dict) and isinstance(before, _RECORDS):
                return self._edit_record(stored, before, after, path)
        elif isinstance(after, LISTS):
            if isinstance(stored, list) and isinstance(before, LISTS):
                return self._edit_list(stored, before, as_list(after), path)
        elif is_same_value(before, after):
            return stored
        else:
            return self.encode(after, path)
        # The stored form is another, or `before` is a default: it is all or nothing.
        return stored if self._says_the_same(before, after) else self.encode(after, path)

    def _model(self, model: BaseModel, path: Path) -> Any:
        if (origin := origin_of(model)) is None:
            return super()._model(model, path)
        stored, before = origin.decoding.original(origin.number)
        if type(before) is not type(model) or not isinstance(stored, dict):
            return super()._model(model, path)
        if is_untouched(model, stored):
            return stored
        return self._edit_members(stored, before, model, path)

    def _says_the_same(self, before: Any, after: Any) -> bool:
        if type(before) is not type(after) or not isinstance(after, BaseModel):
            old, new = (contents(value, with_unknown_fields=True) for value in (before, after))
            return old == new
        # A patch holds just what has been assigned or edited in place.
        patches = [Encoder(self._resource, self._subject, "merge") for _ in range(2)]
        old, new = patches[0].encode(before), patches[1].encode(after)
        return contents(old) == contents(new) and len(patches[0].nulls) == len(patches[1].nulls)

    def _edit_record(self, stored: dict[str, Any], before: Any, after: Any, path: Path) -> Any:
        if before is stored:
            return self._edit_members(stored, before, after, path)
        are_models = isinstance(before, BaseModel) and isinstance(after, BaseModel)
        if are_models and type(before) is not type(after) and not _is_section(path):
            return self.encode(after, path)  # another member of a union
        edited = self._edit_members(stored, before, after, path)
        if not isinstance(before, BaseModel):
            if edited is stored and contents(before) == contents(after):
                return stored
            return self._check_map(stored, before, after, edited, path)
        if _continues(before, after, path):
            return edited
        # Built anew: it has its defaults, and none of the unknown fields of what it replaced.
        whole = self._members(after, stored)
        return {
            key: edited[key] if key in edited else self._member(step, value, path)
            for key, (step, value) in whole.items()
        }

    def _check_map(
        self, stored: dict[str, Any], before: Any, after: Any, edited: Any, path: Path
    ) -> Any:
        """The result for a dict that has changed, given what `_edit_members` made of it."""
        if (origin := origin_of(before)) is not None:  # a dataclass or a `TypedDict`
            if origin_of(after) is None:
                _doubts.check_not_moved(origin, self._mapping(after, path), self._subject, path)
            return edited
        shown = self._keyed(before, path).keys()
        hidden, added = stored.keys() - shown, shown - stored.keys()
        if not (hidden and added):
            return edited
        if len(hidden) != len(added):
            raise ValueError(
                f"{self._subject}: a validator both drops and changes keys of {dotted(path)}, so "
                "an edit could lose the ones that it drops; use patch"
            )
        return self.encode(after, path)  # the model has respelt the keys

    def _edit_members(self, stored: dict[str, Any], before: Any, after: Any, path: Path) -> Any:
        olds, news = self._members(before, stored), self._members(after, stored, path)
        was_set, is_set = _set_fields(before), _set_fields(after)
        untouched = untouched_containers(after, stored) if isinstance(after, BaseModel) else ()
        changes = {}
        for key, (step, new) in news.items():
            if key in untouched:
                continue
            current, old = stored.get(key, ABSENT), olds[key][1] if key in olds else ABSENT
            if isinstance(step, Field) and step.name not in was_set and before is not stored:
                if step.name in is_set:
                    old = ABSENT  # an assignment counts even if it repeats the default
                elif old is not ABSENT and step.info.default_factory and _is_single(new):
                    continue  # a factory need not give the same value twice
            if old is ABSENT or (isinstance(step, Field) and step.nested and old != new):
                value = self._member(step, new, path)
            else:
                value = self.edit(current, old, new, (*path, step))
            if value is not current:
                changes[key] = value
        for key, (step, _) in olds.items():
            # To a model, a stored null is the same as an absent field.
            if key not in news and (stored.get(key) is not None or isinstance(after, Mapping)):
                spellings = step.spellings if isinstance(step, Field) else (key,)
                changes |= {
                    name: ABSENT for name in spellings if name in stored and name not in news
                }
        edited = stored
        if changes:
            edited = {key: v for key, v in (stored | changes).items() if v is not ABSENT}
        _doubts.check_takes_effect(before, after, edited, self._subject, path)
        return edited

    def _members(
        self, value: Any, stored: dict[str, Any], path: Path = ()
    ) -> dict[str, tuple[str | Field, Any]]:
        """By their keys in `stored`: the step that leads to each member, and its value."""
        if not isinstance(value, BaseModel):
            return {key: (key, member) for key, member in self._keyed(value, path).items()}
        fields = fields_of(type(value))
        pairs = [(fields[name], member) for name, member in field_values(value).items()]
        pairs += [(field, None) for field in self._nulled(value)]
        members: dict[str, tuple[str | Field, Any]] = {p[0].key_in(stored): p for p in pairs}
        for key, member in other_members(value).items():
            members[key] = key, member
        return members

    def _member(self, step: str | Field, value: Any, path: Path) -> Any:
        if isinstance(step, Field):
            return self._field(step, value, path)
        return self.encode(value, (*path, step))

    def _edit_list(self, stored: list[Any], before: Any, after: list[Any], path: Path) -> Any:
        if before is stored:  # nothing is hidden, so it does not matter which item was which
            pairs = dict(enumerate(range(min(len(stored), len(after)))))
            view = _lists.View(stored, stored, list(range(len(stored))), [])
        else:
            view = _lists.View.of(stored, [unwrapped(item) for item in as_list(before)])
            after = [unwrapped(item) for item in after]
            pairs = view.pair(after, self._subject, path)
        edited = []
        for new, at in enumerate(view.final_positions(len(after))):
            if (old := pairs.get(new)) is None:
                edited.append(self.encode(after[new], (*path, at)))
            else:
                edited.append(
                    self.edit(view.stored_at(old), view.items[old], after[new], (*path, at))
                )
        if view.is_unchanged(edited):
            return stored
        # A guess at which stored item is which does no harm while all of them stay, in order.
        kept = [old for _, old in sorted(pairs.items()) if old in view.guessed]
        doubtful = () if kept == sorted(view.guessed) else view.guessed
        for new, old in pairs.items():
            if edited[new] is ABSENT or (old in doubtful and _is_single(after[new])):
                edited[new] = self.encode(after[new], (*path, new))
        return view.with_hidden(edited, self._subject, path)


def _continues(before: BaseModel, after: Any, path: Path) -> bool:
    """Whether `after` stands for the same thing as `before`, and so keeps its unknown fields."""
    if origin_of(after) is not None or origin_of(before) is None or _is_section(path):
        return True
    name = _lists.identity(after)
    return (name is not None and name == _lists.identity(before)) or contents(before) == contents(
        after
    )


def _is_section(path: Path) -> bool:
    """An object has one spec, so a new one cannot be taken for another."""
    return len(path) == 1 and str(path[0]) in _SECTIONS


def _set_fields(value: Any) -> set[str]:
    return value.model_fields_set if isinstance(value, BaseModel) else set()


def _is_single(value: Any) -> bool:
    return not isinstance(value, (BaseModel, Mapping, *LISTS))
