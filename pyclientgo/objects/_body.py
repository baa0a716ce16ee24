"""The editable body behind a view: decoded on first use, whole or section by section."""

from typing import Any

from pydantic import BaseModel

from pyclientgo.errors import DecodeError
from pyclientgo.objects import _json
from pyclientgo.objects._conditions import with_members
from pyclientgo.objects._decoder import Decoded, decode
from pyclientgo.objects._edits import Editor
from pyclientgo.objects._encoder import bounded_depth
from pyclientgo.objects._fields import Path, field_model
from pyclientgo.objects._model import is_official
from pyclientgo.objects._record import Record


class Body:
    """For one thread. A section that was decoded alone becomes part of a later whole."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self._model: Any = record.format.resource.model
        self._whole: Decoded | None = None
        self._sections: dict[str, Decoded] = {}
        self._loose_status: dict[str, Any] | None = None  # for an object that does not fit
        self.condition_members: dict[str, dict[str, Any]] = {}
        """Edits to stored members that the conditions' model lacks, by condition type."""
        self.out_of_step = False
        """Whether the server may not hold the record: after an update, or a dry run."""

    def whole(self) -> Any:
        """The resource's model, or a dict. Raises `DecodeError` if the object does not fit."""
        if self._whole is None:
            whole = self._decode_whole()
            for name, section in self._sections.items():
                vars(whole.value)[name] = section.value  # its reader may have edited it, or may yet
            self._whole = whole
        return self._whole.value

    def section(self, name: str) -> Any:
        """One field of the whole. Most readers want just one, so it is decoded alone if safe."""
        if self._whole is None and self._model is not None:
            if name in self._sections:
                return self._sections[name].value
            # A user's validators may need the whole.
            model = field_model(self._model, name) if is_official(self._model) else None
            if model is not None and (stored := self.record.field(name)) is not None:
                return self._add_section(name, model, stored)
        try:
            whole = self.whole()
        except DecodeError:
            if name != "metadata":
                raise
            return self._metadata_alone()
        return whole.get(name) if isinstance(whole, dict) else getattr(whole, name)

    def holder(self, name: str) -> Any:
        """`metadata` or `status`, to be edited even if the object does not fit. None if absent."""
        try:
            if self._model is not None and name not in self._model.model_fields:
                self.whole()
                raise TypeError(
                    f"{name} cannot be edited: {self._model.__name__} has no field {name!r}"
                )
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
        record = self.record
        editor, wire = Editor(record.format.resource, str(record)), record.stored()
        with bounded_depth():
            if self._whole is not None:
                wire = self._edit_whole(editor, wire, self._whole)
                return with_members(wire, self.condition_members), editor.nulls
            for name, (value, decoding) in self._sections.items():
                original = decoding.original() if decoding else (wire[name], wire[name])
                wire[name] = editor.edit(*original, value, (name,))
            if self._loose_status:
                wire["status"] = editor.encode(self._loose_status, ("status",))
        return wire, editor.nulls

    def _edit_whole(self, editor: Editor, stored: dict[str, Any], whole: Decoded) -> Any:
        if whole.decoding is not None:
            return editor.edit(*whole.decoding.original(), whole.value)
        if self._model is not None and self.record.format.metadata_only:
            return editor.edit(stored, self._decode_whole().value, whole.value)
        return editor.edit(stored, stored, whole.value)

    def _decode_whole(self) -> Decoded:
        model, record = self._model, self.record
        if model is None:
            return Decoded(record.stored(), None)
        required = [name for name, field in model.model_fields.items() if field.is_required()]
        if not (record.format.metadata_only and required and "metadata" in model.model_fields):
            return decode(model, record.stored(), record)
        metadata = record.field("metadata")
        if (metadata_model := field_model(model, "metadata")) is not None:
            metadata = decode(metadata_model, metadata, record, "metadata").value
        return Decoded(
            model.model_construct(**dict.fromkeys(required) | {"metadata": metadata}), None
        )

    def _metadata_alone(self) -> Any:
        """An object that does not fit its model must still be identified, and deleted."""
        if "metadata" in self._sections:
            return self._sections["metadata"].value
        from kubernetes.client import V1ObjectMeta

        stored = self.record.field("metadata") or {}
        if "metadata" in self._model.model_fields:
            if (model := field_model(self._model, "metadata")) is None:
                self._sections["metadata"] = Decoded(stored, None)
                return stored
            try:
                return self._add_section("metadata", model, _json.copy(stored))
            except DecodeError:
                pass
        return self._add_section("metadata", V1ObjectMeta, stored)

    def _add_section(self, name: str, model: type[BaseModel], stored: Any) -> Any:
        section = self._sections[name] = decode(model, stored, self.record, name)
        return section.value
