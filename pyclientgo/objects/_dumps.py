"""A body's JSON beside the Python values that it came from, which know more than it shows."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from pydantic import BaseModel, Secret, SecretBytes, SecretStr

Path: TypeAlias = tuple[str | int, ...]


class Dump(NamedTuple):
    wire: Any
    value: Any = None  # None where there is nothing more to know

    def child(self, step: Any) -> "Dump":
        """The member or item at `step`. A custom serialiser's output has no known values."""
        value, found = self.value, None
        if isinstance(value, BaseModel):
            found = vars(value).get(_field_names(type(value)).get(step, ""))
        elif isinstance(value, Mapping):
            found = value.get(step)
        elif isinstance(value, list | tuple) and isinstance(step, int):
            found = value[step] if len(value) == len(self.wire) else None
        return Dump(self.wire[step], found)

    def is_default(self, member: str) -> bool:
        """Whether the member is there only because the model has a default for it."""
        if not isinstance(self.value, BaseModel):
            return False
        name = _field_names(type(self.value)).get(member)
        return name is not None and name not in self.value.model_fields_set


def unmasked(dump: Dump) -> Any:
    """The JSON with the values of pydantic's secret types, which it writes as asterisks."""
    if isinstance(dump.value, Secret | SecretStr | SecretBytes):
        secret = dump.value.get_secret_value()
        return secret.decode() if isinstance(secret, bytes) else secret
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
        if not dump.is_default(member) or (wire and isinstance(dump.child(member).value, BaseModel))
    }


def list_items(value: object, path: Path = ()) -> Iterator[tuple[BaseModel, Path]]:
    """Each model that is an item of a list, with its path on the wire."""
    if isinstance(value, BaseModel):
        for member, name in _field_names(type(value)).items():
            if isinstance(field := vars(value).get(name), BaseModel | dict | list | tuple):
                yield from list_items(field, (*path, member))
    elif isinstance(value, dict):
        for member, field in value.items():
            yield from list_items(field, (*path, member))
    elif isinstance(value, list | tuple):
        for position, item in enumerate(value):
            if isinstance(item, BaseModel):
                yield item, (*path, position)
            yield from list_items(item, (*path, position))


@lru_cache(maxsize=1024)
def _field_names(model: Any) -> dict[str, str]:
    return {field.serialization_alias or name: name for name, field in model.model_fields.items()}
