"""Reading and writing one field of a value that may be either a dict or a pydantic model."""

from typing import Any

from pydantic import BaseModel


def require(parent: Any, name: str, path: str) -> None:
    """Raise `TypeError`, naming `path`, if `parent` is a model that has no such field."""
    if isinstance(parent, BaseModel) and name not in type(parent).model_fields:
        raise TypeError(f"{path} cannot be edited: {type(parent).__name__} has no field {name!r}")


def read(parent: Any, name: str) -> Any:
    return parent.get(name) if isinstance(parent, dict) else getattr(parent, name)


def write(parent: Any, name: str, value: Any) -> None:
    """Set a field. `value` may be made of models or of plain JSON.

    A model validates the value, and ignores any keys in it that the field's own model lacks.
    """
    if isinstance(parent, dict):
        parent[name] = value
    else:
        parent.__pydantic_validator__.validate_assignment(parent, name, value, extra="ignore")


def refill(parent: Any, name: str, value: dict[str, Any] | list[Any]) -> None:
    """Like `write`, but the field keeps its present dict or list, which the program may hold."""
    held = read(parent, name)
    write(parent, name, value)
    validated = read(parent, name)
    if type(held) is not type(validated):
        return
    if type(held) is list:
        # Validation also copies the items that are dicts. Keep the originals of those too.
        held[:] = [
            next((old for old in value if isinstance(old, type(new)) and old == new), new)
            for new in validated
        ]
    elif type(held) in (dict, set):
        held.clear()
        held.update(validated)
    else:
        return
    (parent if isinstance(parent, dict) else vars(parent))[name] = held


def unset(parent: Any, name: str) -> None:
    """Make a field absent again, as if it had never been set. A required field keeps its value."""
    if isinstance(parent, dict):
        del parent[name]
    elif not (field := type(parent).model_fields[name]).is_required():
        vars(parent)[name] = field.get_default(
            call_default_factory=True, validated_data=vars(parent)
        )
        parent.model_fields_set.discard(name)
