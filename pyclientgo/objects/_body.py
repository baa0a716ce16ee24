"""The editable body of an `Object`, which is decoded on first use.

A *section* is a top-level field of an object, such as `metadata`, `spec` or `status`. Most code
reads just one section, so `obj.spec` decodes only the spec if it can. `obj.model` decodes the
*whole*.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from pydantic import BaseModel

from pyclientgo.errors import DecodeError
from pyclientgo.objects import _access, _json
from pyclientgo.objects._conditions import with_members
from pyclientgo.objects._decoder import Decoded, decode
from pyclientgo.objects._dirty_check import is_unchanged
from pyclientgo.objects._edits import Editor
from pyclientgo.objects._encoder import ABSENT, bounded_depth
from pyclientgo.objects._fields import Path, field_model, fields_of, section_model
from pyclientgo.objects._log import reporter
from pyclientgo.objects._record import Record


class Replaced(NamedTuple):
    """A list, a dict or a condition that a method such as `remove_finalizer` has replaced."""

    parent: Any
    section: str
    field: str
    old: Any  # the program may still hold this
    snapshot: Any  # a copy of `old`, from when it was replaced


class Body:
    """The decoded parts of one view, with their edits. Not thread-safe.

    If the whole is decoded after a section, it reuses that section's value. So `obj.model.spec` is
    always the same Python object as `obj.spec`, whichever is read first.
    """

    def __init__(self, record: Record) -> None:
        self.record = record
        self._model: Any = record.format.resource.model
        self._members: dict[str, msgspec.Raw] | None = None
        self._stored: dict[str, Any] = {}
        self._whole: Decoded | None = None
        self._sections: dict[str, Decoded] = {}
        # Sections that were assigned, as in `obj.spec = new`, before the whole was decoded.
        self._assigned: dict[str, BaseModel] = {}
        # The status as a dict, so that conditions can be set on an object that does not fit its
        # model.
        self._untyped_status: dict[str, Any] | None = None
        self.condition_members: dict[str, dict[str, Any]] = {}
        """Edits to stored keys that a condition's model lacks, by the type of the condition."""
        self.replaced: list[Replaced] = []
        self.out_of_step = False
        """Whether the server may hold something other than `record`.

        This is so once the view has been sent in an update, and for the result of a dry run. An
        update is then sent even if the body has no changes.
        """

    def members(self) -> dict[str, msgspec.Raw]:
        """The top-level members of the stored object, as raw JSON."""
        if self._members is None:
            self._members = self.record.members()
        return self._members

    def stored(self, name: str) -> Any:
        """One top-level member as dicts and lists, or `ABSENT`. The caller must not change it."""
        if name not in self._stored:
            raw = self.members().get(name)
            self._stored[name] = ABSENT if raw is None else _json.decode(raw, self.record)
        return self._stored[name]

    def whole(self) -> Any:
        """The body as the resource's model or a dict. Raises `DecodeError` if it does not fit."""
        if self._whole is None:
            whole = self._decode_whole()
            for name, section in self._sections.items():
                vars(whole.value)[name] = section.value  # the program may hold and edit this value
            for name, value in self._assigned.items():
                vars(whole.value)[name] = value
                whole.value.model_fields_set.add(name)
            self._whole = whole
        return self._whole.value

    def section(self, name: str) -> Any:
        """The value of one section. It is decoded alone if that gives the same as the whole would.

        Raises `DecodeError` if what is decoded does not fit, except for `metadata`, which
        falls back to `V1ObjectMeta`.
        """
        try:
            if self._whole is None and self._model is not None:
                if name in self._assigned:
                    return self._assigned[name]
                if name in self._sections:
                    return self._sections[name].value
                if model := section_model(self._model, name):
                    if json := self._member(name):
                        return self._add_section(name, model, json)
                    if fields_of(self._model)[name].info.default is None:
                        return None
            whole = self.whole()
        except DecodeError:
            if name != "metadata":
                raise
            return self._metadata_alone()
        return whole.get(name) if isinstance(whole, dict) else getattr(whole, name)

    def assign(self, name: str, value: Any, write: Callable[[Any, str, Any], None]) -> None:
        """Replace a section. `write` is called like `setattr`.

        The whole is decoded only if the section cannot be validated alone.
        """
        if self._whole is None and self._model is not None and section_model(self._model, name):
            # Decode the old section now, to raise if it does not fit: `changes` compares with it
            # later.
            self.section(name)
            if self._whole is None:
                # An empty instance validates an assignment as the whole would.
                stand_in = self._model.model_construct()
                write(stand_in, name, value)
                if isinstance(validated := vars(stand_in).get(name), BaseModel):
                    self._assigned[name] = validated
                    return
        write(self.whole(), name, value)

    def require(self, name: str) -> None:
        """Raise `TypeError` if the model has no such section.

        If the object does not fit the model either, `DecodeError` is raised instead.
        """
        if self._model is not None and name not in fields_of(self._model):
            _access.require(self.whole(), name, name)

    def lenient_section(self, name: str) -> Any:
        """`metadata` or `status` for editing, even if the object does not fit its model.

        Returns None if the object fits and the section is absent.
        """
        try:
            self.require(name)
            return self.section(name)
        except DecodeError:
            if name == "metadata":
                return self._metadata_alone()
        if self._untyped_status is None:
            stored = self.record.field("status")
            self._untyped_status = stored if isinstance(stored, dict) else {}
        return self._untyped_status

    def changes(self) -> tuple[dict[str, Any], list[Path]]:
        """The top-level members that have changed, in wire form, and the paths in `Encoder.nulls`.

        A member that was removed has the value `ABSENT`. The other values share parts with the
        stored JSON, so the caller must not change them.
        """
        if self.replaced:
            self._warn_of_lost_edits()
        editor = Editor(self.record.format.resource, str(self.record))
        with bounded_depth():
            if self._whole is None:
                edited = self._edit_sections(editor)
            else:
                edited = dict.fromkeys(self.members(), ABSENT) | self._edit_whole(
                    editor, self._whole
                )
        if self.condition_members:
            edited = with_members(
                {"status": self.stored("status")} | edited, self.condition_members
            )
        changes = {name: v for name, v in edited.items() if not _json.same(v, self.stored(name))}
        return changes, editor.nulls

    def with_changes(self, changes: dict[str, Any]) -> bytes:
        """The JSON of the whole object. Members that have not changed are copied, not decoded."""
        members = self.members() | changes
        return msgspec.json.encode({name: v for name, v in members.items() if v is not ABSENT})

    def status(self) -> Any:
        """The status in wire form, including the edits. The caller must not change it."""
        return self.changes()[0].get("status", self.stored("status"))

    def _warn_of_lost_edits(self) -> None:
        for parent, section, field, old, snapshot in self.replaced:
            now = _access.read(parent, field)
            if old != snapshot and old != now and not (isinstance(now, list) and old in now):
                reporter.report(
                    (self.record.format.resource, section, field),
                    f"{self.record}: an edit to {section}.{field} is not sent, since it was made "
                    f"to a {type(old).__name__} that had already been replaced: read "
                    f"{section}.{field} again after a removal or set_condition",
                )

    def _edit_sections(self, editor: Editor) -> dict[str, Any]:
        edited = {}
        for name, (value, decoding) in self._sections.items():
            if name in self._assigned or not self._is_unchanged(name):
                original = decoding.original() if decoding else (self.stored(name),) * 2
                edited[name] = editor.edit(*original, self._assigned.get(name, value), (name,))
        for name in self._assigned.keys() - self._sections.keys():
            edited[name] = editor.encode(self._assigned[name], (name,))
        if self._untyped_status:
            edited["status"] = editor.encode(self._untyped_status, ("status",))
        return edited

    def _is_unchanged(self, name: str) -> bool:
        value = self._sections[name].value
        return isinstance(value, BaseModel) and is_unchanged(value, self.stored(name))

    def _edit_whole(self, editor: Editor, whole: Decoded) -> Any:
        if whole.decoding is not None:
            stored, before = whole.decoding.original()
            if self._sections:
                stored, before = dict(stored), copy.copy(before)  # the originals are read-only
            # A section that was decoded alone got its origins from that separate decoding, so it
            # must be compared with the original from the same decoding.
            for name, (value, decoding) in self._sections.items():
                if vars(whole.value).get(name) is value and self._is_unchanged(name):
                    vars(before)[name] = value
                elif decoding and name in stored:
                    stored[name], vars(before)[name] = decoding.original()
            return editor.edit(stored, before, whole.value)
        stored = {name: self.stored(name) for name in self.members()}
        if self._model is not None and self.record.format.metadata_only:
            return editor.edit(stored, self._decode_whole().value, whole.value)
        return editor.edit(stored, stored, whole.value)

    def _decode_whole(self) -> Decoded:
        model, record = self._model, self.record
        if model is None:
            return Decoded(record.stored(), None)
        fields = fields_of(model) if record.format.metadata_only else {}
        required = [name for name, field in fields.items() if field.info.is_required()]
        if not (required and "metadata" in fields):
            return decode(model, self.with_changes({}), record)
        metadata = record.field("metadata")
        if (metadata_model := field_model(model, "metadata")) is not None:
            metadata = decode(metadata_model, self._metadata_json(), record, "metadata").value
        return Decoded(
            model.model_construct(**dict.fromkeys(required) | {"metadata": metadata}), None
        )

    def _metadata_alone(self) -> Any:
        """The metadata of an object that does not fit its model. Deleting the object needs it."""
        if "metadata" in self._sections:
            return self._sections["metadata"].value
        json = self._metadata_json()
        if "metadata" in self._model.model_fields:
            if (model := field_model(self._model, "metadata")) is None:
                self._sections["metadata"] = Decoded(_json.decode(json, self.record), None)
                return self._sections["metadata"].value
            try:
                return self._add_section("metadata", model, json)
            except DecodeError:
                pass
        from kubernetes.client import V1ObjectMeta

        return self._add_section("metadata", V1ObjectMeta, json)

    def _metadata_json(self) -> _json.Json:
        return self._member("metadata") or b"{}"

    def _member(self, name: str) -> bytes | None:
        """The JSON of a section, or None if the section is absent or null."""
        json = bytes(self.members().get(name, b"null"))
        return None if json == b"null" else json

    def _add_section(self, name: str, model: type[BaseModel], json: _json.Json) -> Any:
        section = self._sections[name] = decode(model, json, self.record, name)
        return section.value
