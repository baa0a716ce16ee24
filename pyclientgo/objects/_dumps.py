"""A body's JSON beside the Python values that it came from, which know more than it shows."""

import dataclasses
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

from pydantic import BaseModel, RootModel, Secret, SecretBytes, SecretStr

Path: TypeAlias = tuple[str | int, ...]

_MASK = "**********"


class Dump:
    """`value` is None where there is nothing more to know."""

    def __init__(self, wire: Any, value: Any = None) -> None:
        self.wire = wire
        self.value = _unwrapped(value)

    def child(self, step: str | int) -> "Dump":
        return Dump(self.wire[step], self._values.get(step))

    def is_default(self, member: str) -> bool:
        """Whether the member is a model's field that was never given or assigned."""
        if not isinstance(self.value, BaseModel):
            return False
        name = _field_names(type(self.value)).get(member)
        return name is not None and name not in self.value.model_fields_set

    @cached_property
    def _values(self) -> dict[str | int, Any]:
        values = _children(self.value)
        # A custom serialiser may have reshaped a list.
        return {} if isinstance(self.wire, list) and len(values) != len(self.wire) else values


def unmasked(dump: Dump) -> Any:
    """The JSON with the values of pydantic's secret types, which it writes as asterisks."""
    if dump.wire == _MASK and isinstance(dump.value, Secret | SecretStr | SecretBytes):
        secret = dump.value.get_secret_value()
        text = secret.decode(errors="replace") if isinstance(secret, bytes) else secret
        if isinstance(secret, bytes) and text.encode() != secret:
            raise ValueError("a SecretBytes field is not UTF-8: give it a base64 serialiser")
        return text
    if isinstance(dump.wire, dict):
        return {member: unmasked(dump.child(member)) for member in dump.wire}
    if isinstance(dump.wire, list):
        return [unmasked(dump.child(position)) for position in range(len(dump.wire))]
    return dump.wire


def without_defaults(dump: Dump) -> Any:
    """The JSON of what was set. Lists stay whole, since a merge patch replaces them."""
    if not isinstance(dump.wire, dict):
        return dump.wire
    members = {member: without_defaults(dump.child(member)) for member in dump.wire}
    return {
        member: wire
        for member, wire in members.items()
        if not dump.is_default(member) or _was_edited_in_place(dump, member, wire)
    }


def _was_edited_in_place(parent: Dump, member: str, wire: Any) -> bool:
    if isinstance(parent.child(member).value, BaseModel):
        return bool(wire)
    model: BaseModel = parent.value
    name = _field_names(type(model))[member]
    field = type(model).model_fields[name]
    default = field.get_default(call_default_factory=True, validated_data=vars(model))
    return isinstance(wire, dict | list) and getattr(model, name) != default


def list_items(value: object, path: Path = ()) -> Iterator[tuple[object, Path]]:
    """Each item of a list that is not a scalar, with its path on the wire."""
    for step, child in _children(_unwrapped(value)).items():
        if not isinstance(child, str | int | float | None):
            if isinstance(step, int):
                yield _unwrapped(child), (*path, step)
            yield from list_items(child, (*path, step))


def _unwrapped(value: Any) -> Any:
    return _unwrapped(value.root) if isinstance(value, RootModel) else value


def _children(value: Any) -> dict[str | int, Any]:
    """The values directly inside one, by their names or positions on the wire."""
    if isinstance(value, BaseModel):
        fields = vars(value)
        return {member: fields.get(name) for member, name in _field_names(type(value)).items()}
    if isinstance(value, Mapping):
        return {str(getattr(key, "value", key)): child for key, child in value.items()}
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {}


@lru_cache(maxsize=1024)
def _field_names(model: Any) -> dict[str, str]:
    return {field.serialization_alias or name: name for name, field in model.model_fields.items()}
