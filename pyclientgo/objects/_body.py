"""The editable body behind a view: decoded on first use, whole or section by section."""

import copy
from collections.abc import Callable
from typing import Any

import msgspec
from pydantic import BaseModel

from pyclientgo.errors import DecodeError
from pyclientgo.objects import _json, _sections
from pyclientgo.objects._conditions import with_members
from pyclientgo.objects._decoder import Decoded, decode
from pyclientgo.objects._edits import Editor
from pyclientgo.objects._encoder import bounded_depth
from pyclientgo.objects._fields import Path, field_model, fields_of, section_model
from pyclientgo.objects._record import Record
from pyclientgo.objects._untouched import is_untouched


class Body:
    """For one thread. A section that was decoded alone becomes part of a later whole."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self._model: Any = record.format.resource.model
        self._json = record.json()
        self._members: dict[str, msgspec.Raw] | None = None
        self._stored: dict[str, Any] | None = None
        self._whole: Decoded | None = None
        self._sections: dict[str, Decoded] = {}
        self._assigned: dict[str, BaseModel] = {}  # sections that were replaced without the whole
        self._loose_status: dict[str, Any] | None = None  # for an object that does not fit
        self.condition_members: dict[str, dict[str, Any]] = {}
        """Edits to stored members that the conditions' model lacks, by condition type."""
        self.out_of_step = False
        """Whether the server may not hold the record: after an update, or a dry run."""

    @property
    def stored(self) -> dict[str, Any]:
        """The object without the edits. It must not be changed."""
        if self._stored is None:
            self._stored = self.record.stored(self._json)
        return self._stored

    def whole(self) -> Any:
        """The resource's model, or a dict. Raises `DecodeError` if the object does not fit."""
        if self._whole is None:
            whole = self._decode_whole()
            for name, section in self._sections.items():
                vars(whole.value)[name] = section.value  # its reader may have edited it, or may yet
            for name, value in self._assigned.items():
                vars(whole.value)[name] = value
                whole.value.model_fields_set.add(name)
            self._whole = whole
        return self._whole.value

    def section(self, name: str) -> Any:
        """One field of the whole. Most readers want just one, so it is decoded alone if safe."""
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
        """Replace a section by calling `write` as `setattr` is called, on the whole if need be."""
        if self._whole is None and self._model is not None and section_model(self._model, name):
            self.section(name)  # what is replaced has to fit, since it is compared with later
            if self._whole is None:
                stand_in = self._model.model_construct()  # it validates as the whole would
                write(stand_in, name, value)
                if isinstance(validated := vars(stand_in).get(name), BaseModel):
                    self._assigned[name] = validated
                    return
        write(self.whole(), name, value)

    def require(self, name: str) -> None:
        """Raise if the model has no such section, or first if the object does not fit it."""
        if self._model is not None and name not in fields_of(self._model):
            _sections.require(self.whole(), name, name)

    def holder(self, name: str) -> Any:
        """`metadata` or `status`, to be edited even if the object does not fit. None if absent."""
        try:
            self.require(name)
            return self.section(name)
        except DecodeError:
            if name == "metadata":
                return self._metadata_alone()
        if self._loose_status is None:
            stored = self.record.field("status")
            self._loose_status = stored if isinstance(stored, dict) else {}
        return self._loose_status

    def wire(self) -> tuple[dict[str, Any], list[Path]]:
        """The stored JSON with the edits, whose parts must not be changed; and `Encoder.nulls`."""
        editor, wire = Editor(self.record.format.resource, str(self.record)), self.stored
        with bounded_depth():
            if self._whole is not None:
                wire = self._edit_whole(editor, wire, self._whole)
                return with_members(wire, self.condition_members), editor.nulls
            for name, (value, decoding) in self._sections.items():
                if name in self._assigned or not self._is_untouched(name):
                    original = decoding.original() if decoding else (wire[name], wire[name])
                    after = self._assigned.get(name, value)
                    wire = wire | {name: editor.edit(*original, after, (name,))}
            for name in self._assigned.keys() - self._sections.keys():
                wire = wire | {name: editor.encode(self._assigned[name], (name,))}
            if self._loose_status:
                wire = wire | {"status": editor.encode(self._loose_status, ("status",))}
        return with_members(wire, self.condition_members), editor.nulls

    def _is_untouched(self, name: str) -> bool:
        value = self._sections[name].value
        return isinstance(value, BaseModel) and is_untouched(value, self.stored.get(name))

    def _edit_whole(self, editor: Editor, stored: dict[str, Any], whole: Decoded) -> Any:
        if whole.decoding is not None:
            stored, before = whole.decoding.original()
            # A section that was decoded alone has origins of its own, so compare it with those.
            for name, (value, decoding) in self._sections.items():
                stored, before = dict(stored), copy.copy(before)
                if vars(whole.value).get(name) is value and self._is_untouched(name):
                    vars(before)[name] = value
                elif decoding and name in stored:
                    stored[name], vars(before)[name] = decoding.original()
            return editor.edit(stored, before, whole.value)
        if self._model is not None and self.record.format.metadata_only:
            return editor.edit(stored, self._decode_whole().value, whole.value)
        return editor.edit(stored, stored, whole.value)

    def _decode_whole(self) -> Decoded:
        model, record = self._model, self.record
        if model is None:
            return Decoded(record.stored(self._json), None)
        fields = fields_of(model) if record.format.metadata_only else {}
        required = [name for name, field in fields.items() if field.info.is_required()]
        if not (required and "metadata" in fields):
            resource = record.format.resource
            kind = {"apiVersion": resource.api_version, "kind": resource.kind}  # see Record.stored
            return decode(model, msgspec.json.encode(self._all_members() | kind), record)
        metadata = record.field("metadata")
        if (metadata_model := field_model(model, "metadata")) is not None:
            metadata = decode(metadata_model, self._metadata_json(), record, "metadata").value
        return Decoded(
            model.model_construct(**dict.fromkeys(required) | {"metadata": metadata}), None
        )

    def _metadata_alone(self) -> Any:
        """An object that does not fit its model must still be identified, and deleted."""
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
        """The JSON of a section; None if it is absent or null."""
        json = bytes(self._all_members().get(name, b"null"))
        return None if json == b"null" else json

    def _all_members(self) -> dict[str, msgspec.Raw]:
        if self._members is None:
            self._members = _json.members(self._json)
        return self._members

    def _add_section(self, name: str, model: type[BaseModel], json: _json.Json) -> Any:
        section = self._sections[name] = decode(model, json, self.record, name)
        return section.value
