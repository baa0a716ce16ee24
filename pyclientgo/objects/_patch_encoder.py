"""Turning Python values into a merge patch or a strategic merge patch."""

from typing import Any, Literal

from pydantic import BaseModel, RootModel

from pyclientgo.objects._dataclasses import members_of, names_by_key, unset_defaults
from pyclientgo.objects._defaults import computed_from_defaults, was_given
from pyclientgo.objects._encoder import Encoder
from pyclientgo.objects._fields import ModelField, Path, dotted, fields_of
from pyclientgo.objects._log import reporter
from pyclientgo.objects._model import is_official
from pyclientgo.objects._model_values import (
    children_by_key,
    dumped_with_nulls,
    field_values,
    other_members,
)
from pyclientgo.objects._resource import Resource


class PatchEncoder(Encoder):
    """Encodes one patch.

    Where the server merges a value into the stored one, only the fields that were set are written.
    A field that was set to None becomes a null, which makes the server remove it. Where the server
    replaces the stored value, the new one is encoded as it would be in a whole body.
    """

    def __init__(
        self, resource: Resource[Any] | None, subject: str, type: Literal["merge", "strategic"]
    ) -> None:
        super().__init__(resource, subject)
        self._merges_lists = type == "strategic"

    def _is_merged(self, path: Path) -> bool:
        """Whether the server merges the value at `path` into the stored one, or else replaces it.

        A merge patch replaces a list as a whole, so nothing inside a list is merged.
        """
        return self._merges_lists or int not in map(type, path)

    def _fields(
        self, model: BaseModel, values: dict[str, Any], given: dict[str, Any], path: Path
    ) -> dict[str, Any]:
        if not self._is_merged(path):
            return super()._fields(model, values, given, path)
        fields = fields_of(type(model))
        sent = {
            name: value
            for name, value in values.items()
            if self._is_sent(model, fields[name], path)
        }
        serialised = [fields[name] for name in sent if not fields[name].plain]
        for field in serialised:
            self._reduce_to_patch(sent[field.name], vars(model)[field.name], (*path, field))
        wire = super()._fields(model, sent, given, path)
        for field in serialised:
            value, key = vars(model)[field.name], field.key_in(given)
            if key in wire and members_of(value):
                # pydantic has left out the value's members that are None.
                whole = dumped_with_nulls(model, field.name)
                wire[key] = self._with_removals(wire[key], whole, value, (*path, field))
        return wire | self._removals(model, values)

    def _wrapper(self, model: BaseModel, inner: Any, path: Path) -> Any:
        if self._is_merged(path):
            self._reduce_to_patch(inner, model, path)
        return super()._wrapper(model, inner, path)

    def _reduce_to_patch(self, dumped: Any, value: Any, path: Path) -> None:
        """Edit `dumped`, which a serializer made from `value`, so that it holds only what was set.

        Where the serializer has left a model as it was, `dumped` holds the model itself. That is
        encoded later like any other.
        """
        while isinstance(value, RootModel):
            value = value.root
        if dumped is value or not isinstance(dumped, dict):
            return
        children = children_by_key(value, list(dumped))
        if isinstance(value, BaseModel):
            for key in self._unset_keys(value, dumped, path):
                dumped.pop(key, None)
            # The serializer may have dropped the fields that are None.
            for key in self._removals(value, field_values(value)):
                dumped.setdefault(key, None)
        for key, member in dumped.items():
            self._reduce_to_patch(member, children.get(key), (*path, key))

    def _unset_keys(self, model: BaseModel, dumped: dict[str, Any], path: Path) -> list[str]:
        """The keys of the unset fields. Warns if `dumped` may hold one under another key."""
        fields = [field for field in fields_of(type(model)).values() if field.name in vars(model)]
        unset = [field.name for field in fields if not self._is_sent(model, field, path)]
        # A serializer may use a field's name in Python, unless that is another field's key.
        taken = {field.key for field in fields}
        keys = {field.name: {field.key} | ({field.name} - taken) for field in fields}
        computed = type(model).__pydantic_computed_fields__
        known = set(model.model_extra or ()).union(
            *keys.values(), (info.alias or name for name, info in computed.items())
        )
        moved = [n for n in unset if keys[n].isdisjoint(dumped) and vars(model)[n] is not None]
        if moved and (new := sorted(dumped.keys() - known)):
            self._warn(
                path,
                f"has a serializer that writes {', '.join(new)}, so this patch may send the "
                f"default of {', '.join(moved)}: set every field, or use an alias or a dict",
            )
        skipped = self._skipped_computed(model, path)
        return [key for name in unset for key in keys[name]] + list(skipped.values())

    def _other_members(self, model: BaseModel, path: Path) -> dict[str, Any]:
        if not self._is_merged(path):
            return super()._other_members(model, path)
        skipped = self._skipped_computed(model, path)
        others = other_members(model, skipped)
        for name, info in type(model).__pydantic_computed_fields__.items():
            if name not in skipped:
                others.setdefault(info.alias or name, None)  # it is None, so remove the stored one
        return others

    def _skipped_computed(self, model: BaseModel, path: Path) -> dict[str, str]:
        """The key of each computed field that is left out, by its name. Warns of each."""
        computed = type(model).__pydantic_computed_fields__
        skipped = {name: computed[name].alias or name for name in computed_from_defaults(model)}
        for key in skipped.values():
            self._warn((*path, key), "is not sent: it is computed from a field that is not set")
        return skipped

    def _null(self, path: Path) -> Any:
        if path and isinstance(path[-1], str) and self._is_merged(path):
            return None  # this removes the key, so it is right even in a map that cannot hold nulls
        return super()._null(path)

    def _other(self, value: Any, path: Path) -> Any:
        if self._is_merged(path):
            self._warn_of_defaults(unset_defaults(value), path)
        return super()._other(value, path)

    def _is_sent(self, model: BaseModel, field: ModelField, path: Path) -> bool:
        return field.is_tag or self._was_given(model, field, path)

    def _was_given(self, model: BaseModel, field: ModelField, path: Path) -> bool:
        if (given := was_given(model, field)) is None:
            self._warn(
                (*path, field),
                "is not sent: its default cannot be made a second time, so an edit in place "
                "cannot be told from it. To send the field, assign it",
            )
        return bool(given)

    def _removals(self, model: BaseModel, values: dict[str, Any]) -> dict[str, None]:
        """The nulls for fields that were set, but are None or omit themselves from `values`."""
        cls, names = type(model), model.model_fields_set
        fields = [f for name, f in fields_of(cls).items() if name in names and not f.info.exclude]
        cleared = [field for field in fields if field.name not in values]
        if not is_official(cls):  # remove old spellings too, or the field would be read from one
            return {
                key: None for f in cleared for key in f.spellings if key == f.key or key != f.name
            }
        if cleared and len(names) == len(fields_of(cls)) > 1:
            reporter.report(
                (self._subject, cls),
                f"{self._subject}: every field of a {cls.__name__} in this patch is set, as by "
                "from_dict, so those that are None are left alone. To remove one, use a dict",
            )
            return {}
        return {field.key: None for field in cleared}

    def _with_removals(self, wire: Any, whole: Any, value: Any, path: Path) -> Any:
        """Return `wire` with a null for each member of `value` that was set to None, at any depth.

        `wire` is the JSON for a dataclass or a mapping without its members that are None, and
        `whole` is the JSON with them.
        """
        members = members_of(value)
        if not (members and isinstance(wire, dict) and isinstance(whole, dict)):
            return wire
        maybe_unset, wire = unset_defaults(value), dict(wire)
        self._warn_of_defaults(maybe_unset, path)
        for key, name in names_by_key(members, whole).items():
            dumped = whole[key]
            if key in wire:
                wire[key] = self._with_removals(wire[key], dumped, members.get(name), (*path, key))
            elif dumped is None and name not in maybe_unset:
                wire[key] = None
        return wire

    def _warn_of_defaults(self, names: list[str], path: Path) -> None:
        if names:
            self._warn(
                path,
                f"is a dataclass, so this patch cannot tell whether you set {', '.join(names)} or "
                "left the default: use a Model or a dict",
            )

    def _warn(self, path: Path, problem: str) -> None:
        where = dotted(path)
        reporter.report((self._resource, where, problem), f"{self._subject}: {where} {problem}")
