"""Applying the edits that were made to a model to the stored JSON.

A model may declare only some of an object's fields. Simply encoding it for an update would delete
the other, *unknown*, fields. So the editor finds what the program has changed, and changes only
that in the stored JSON. It walks three trees side by side:

    stored   {"size": 1, "zone": "a"}    the JSON from the server; the model has no `zone`
    before   Spec(size=1)                what that JSON decodes to, without any edits
    after    Spec(size=2)                the value that the program holds now
    result   {"size": 2, "zone": "a"}

Wherever `after` equals `before`, the result is that part of `stored`. This keeps unknown fields,
and also the server's spelling: a stored "1000m" does not turn into "1".

A value may have been moved, for example to another position in a list. It is then compared with the
JSON that it was decoded from, and not with the JSON in its new place. `_origins` records where each
value came from, `_lists` matches up the items of lists, and `_dirty_check` lets the editor skip the
parts that have not changed.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from pyclientgo.objects import _edit_checks, _lists
from pyclientgo.objects._defaults import was_given
from pyclientgo.objects._dirty_check import is_same_value, is_unchanged, unchanged_containers
from pyclientgo.objects._encoder import ABSENT, Encoder
from pyclientgo.objects._fields import ModelField, Path, dotted, fields_of
from pyclientgo.objects._json import LISTS, SCALAR_TYPES, same
from pyclientgo.objects._model_values import (
    as_list,
    contents,
    field_values,
    other_members,
    unwrapped,
)
from pyclientgo.objects._origins import origin_of
from pyclientgo.objects._patch_encoder import PatchEncoder

_SECTIONS = ("metadata", "spec", "status")
_MODEL_OR_DICT = (BaseModel, Mapping)


class Editor(Encoder):
    """An encoder that starts from the stored JSON, and encodes only the changed values."""

    def edit(self, stored: Any, before: Any, after: Any, path: Path = ()) -> Any:
        """Return `stored`, changed in the same way as `before` was changed into `after`.

        `stored` itself is not modified, and the result shares its unchanged parts. If the value was
        decoded into exactly what the JSON holds, pass `stored` as `before` too.
        """
        if type(after) in SCALAR_TYPES:
            is_same = type(before) is type(after) and before == after
            return stored if is_same else self.encode(after, path)
        if after is before or (before is stored and type(after) is dict and same(stored, after)):
            return stored
        before, after = unwrapped(before), unwrapped(after)
        origin = origin_of(after)
        if origin is not None and not origin.is_same(origin_of(before)):
            return self.encode(after, path)
        if isinstance(after, BaseModel) and is_unchanged(after, stored):
            return stored
        if isinstance(after, _MODEL_OR_DICT):
            if isinstance(stored, dict) and isinstance(before, _MODEL_OR_DICT):
                return self._edit_model_or_dict(stored, before, after, path)
        elif isinstance(after, LISTS):
            if isinstance(stored, list) and isinstance(before, LISTS):
                return self._edit_list(stored, before, as_list(after), path)
        elif is_same_value(before, after):
            return stored
        else:
            return self.encode(after, path)
        # `after` is a container, but `stored` or `before` is not the same sort of container. For
        # example, a validator has parsed a string into a model, or the field is absent and `before`
        # is its default. There are no parts to compare, so the value is kept whole or replaced
        # whole.
        return stored if self._is_equivalent(before, after) else self.encode(after, path)

    def _model(self, model: BaseModel, path: Path) -> Any:
        """Encode a model. One that has an origin is compared with the JSON that it came from."""
        if (origin := origin_of(model)) is None:
            return super()._model(model, path)
        stored, before = origin.decoding.original(origin.number)
        if type(before) is not type(model) or not isinstance(stored, dict):
            return super()._model(model, path)
        if is_unchanged(model, stored):
            return stored
        return self._edit_members(stored, before, model, path)

    def _is_equivalent(self, before: Any, after: Any) -> bool:
        if type(before) is not type(after) or not isinstance(after, BaseModel):
            old, new = (contents(value, with_unknown_fields=True) for value in (before, after))
            return old == new
        # Encoded as a patch, a model gives only what has been assigned or edited in place.
        patches = [_Comparable(self._resource, self._subject, "merge") for _ in range(2)]
        old, new = patches[0].encode(before), patches[1].encode(after)
        return contents(old) == contents(new) and len(patches[0].nulls) == len(patches[1].nulls)

    def _edit_model_or_dict(
        self, stored: dict[str, Any], before: Any, after: Any, path: Path
    ) -> Any:
        if before is stored:
            return self._edit_members(stored, before, after, path)
        are_models = isinstance(before, BaseModel) and isinstance(after, BaseModel)
        if are_models and type(before) is not type(after) and not _is_section(path):
            # The field has a union type, and now holds another of its models.
            return self.encode(after, path)
        edited = self._edit_members(stored, before, after, path)
        if not isinstance(before, BaseModel):
            if edited is stored and contents(before) == contents(after):
                return stored
            return self._check_map(stored, before, after, edited, path)
        if _keeps_unknown_fields(before, after, path):
            return edited
        # The program has built a new value. It is written with its defaults, and it does not
        # inherit the unknown fields of the value that it replaces.
        whole = self._members(after, stored)
        return {
            key: edited[key] if key in edited else self._member(step, value, path)
            for key, (step, value) in whole.items()
        }

    def _check_map(
        self, stored: dict[str, Any], before: Any, after: Any, edited: Any, path: Path
    ) -> Any:
        """Return the JSON for a mapping that has changed. `edited` came from `_edit_members`.

        Raises `ValueError` if the edit could lose keys that the model does not show.
        """
        if (origin := origin_of(before)) is not None:  # a dataclass or a `TypedDict`
            if origin_of(after) is None:
                _edit_checks.check_not_moved(
                    origin, self._mapping(after, path), self._subject, path
                )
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
        # A validator has renamed the keys, for example to lower case.
        return self.encode(after, path)

    def _edit_members(self, stored: dict[str, Any], before: Any, after: Any, path: Path) -> Any:
        olds, news = self._members(before, stored), self._members(after, stored, path)
        was_set, is_set = _set_fields(before), _set_fields(after)
        unchanged = unchanged_containers(after, stored) if isinstance(after, BaseModel) else ()
        changes = {}
        for key, (step, new) in news.items():
            if key in unchanged:
                continue
            current, old = stored.get(key, ABSENT), olds[key][1] if key in olds else ABSENT
            if isinstance(step, ModelField) and step.name not in was_set and before is not stored:
                if step.name in is_set:
                    old = ABSENT  # an assignment is written even if the value is the default
                elif old is not ABSENT and step.info.default_factory and _is_scalar(new):
                    # A default factory may give a new value on each call, which is not an edit.
                    continue
            if old is ABSENT or (isinstance(step, ModelField) and step.nested and old != new):
                value = self._member(step, new, path)
            else:
                value = self.edit(current, old, new, (*path, step))
            if value is not current:
                changes[key] = value
        for key, (step, _) in olds.items():
            # A model reads a stored null as an absent field, so that null is not removed.
            if key not in news and (stored.get(key) is not None or isinstance(after, Mapping)):
                spellings = step.spellings if isinstance(step, ModelField) else (key,)
                changes |= {
                    name: ABSENT for name in spellings if name in stored and name not in news
                }
        edited = stored
        if changes:
            edited = {key: v for key, v in (stored | changes).items() if v is not ABSENT}
        _edit_checks.check_takes_effect(before, after, edited, self._subject, path)
        return edited

    def _members(
        self, value: Any, stored: dict[str, Any], path: Path = ()
    ) -> dict[str, tuple[str | ModelField, Any]]:
        """The members of a model or a mapping, by the keys that they have in `stored`.

        Each is a pair: the step that it adds to a `Path`, and its value.
        """
        if not isinstance(value, BaseModel):
            return {key: (key, member) for key, member in self._keyed(value, path).items()}
        fields = fields_of(type(value))
        pairs = [(fields[name], member) for name, member in field_values(value).items()]
        pairs += [(field, None) for field in self._nulled(value)]
        members: dict[str, tuple[str | ModelField, Any]] = {p[0].key_in(stored): p for p in pairs}
        for key, member in other_members(value).items():
            members[key] = key, member
        return members

    def _member(self, step: str | ModelField, value: Any, path: Path) -> Any:
        if isinstance(step, ModelField):
            return self._field(step, value, path)
        return self.encode(value, (*path, step))

    def _edit_list(self, stored: list[Any], before: Any, after: list[Any], path: Path) -> Any:
        if before is stored:  # there are no unknown fields, so items can be paired by position
            pairs = dict(enumerate(range(min(len(stored), len(after)))))
            old_list = _lists.StoredList(stored, stored, list(range(len(stored))), [])
        else:
            old_list = _lists.StoredList.of(stored, [unwrapped(item) for item in as_list(before)])
            after = [unwrapped(item) for item in after]
            pairs = old_list.pair(after, self._subject, path)
        edited = []
        for new, at in enumerate(old_list.final_positions(len(after))):
            if (old := pairs.get(new)) is None:
                edited.append(self.encode(after[new], (*path, at)))
            else:
                edited.append(
                    self.edit(old_list.stored_at(old), old_list.items[old], after[new], (*path, at))
                )
        if old_list.is_unchanged(edited):
            return stored
        # Some items were matched with stored ones by their order alone. That guess is harmless if
        # all of them are still there, in the same order. Otherwise we do not rely on it, and encode
        # those that are scalars from their values.
        kept = [old for _, old in sorted(pairs.items()) if old in old_list.guessed]
        uncertain = () if kept == sorted(old_list.guessed) else old_list.guessed
        for new, old in pairs.items():
            if edited[new] is ABSENT or (old in uncertain and _is_scalar(after[new])):
                edited[new] = self.encode(after[new], (*path, new))
        return old_list.with_hidden(edited, self._subject, path)


class _Comparable(PatchEncoder):
    """Encodes a patch that is only compared, and is never sent."""

    def _was_given(self, model: BaseModel, field: ModelField, path: Path) -> bool:
        return was_given(model, field) is not False  # when in doubt, an update keeps the edit

    def _warn(self, path: Path, problem: str) -> None:
        pass


def _keeps_unknown_fields(before: BaseModel, after: Any, path: Path) -> bool:
    """Whether `after` stands for the same thing as `before`, and so inherits its unknown fields.

    A newly built model does so if it is a whole section, if it has the same name, type or uid as
    `before`, or if it equals `before`.
    """
    if origin_of(after) is not None or origin_of(before) is None or _is_section(path):
        return True
    name = _lists.identity(after)
    return (name is not None and name == _lists.identity(before)) or contents(before) == contents(
        after
    )


def _is_section(path: Path) -> bool:
    """Whether `path` is `metadata`, `spec` or `status`.

    An object has only one spec, so a new spec can only be a replacement for the old one.
    """
    return len(path) == 1 and str(path[0]) in _SECTIONS


def _set_fields(value: Any) -> set[str]:
    return value.model_fields_set if isinstance(value, BaseModel) else set()


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, (BaseModel, Mapping, *LISTS))
