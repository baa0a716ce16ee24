"""The `.metadata`, `.spec` and `.status` of an `Object`, for dict and model bodies alike."""

from operator import setitem
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar, overload

from pydantic import BaseModel

if TYPE_CHECKING:
    from pyclientgo.objects._object import Object

S_co = TypeVar("S_co", covariant=True)
S = TypeVar("S")


class _HasMetadata(Protocol[S_co]):
    @property
    def metadata(self) -> S_co: ...


class _HasSpec(Protocol[S_co]):
    @property
    def spec(self) -> S_co: ...


class HasStatus(Protocol[S_co]):
    @property
    def status(self) -> S_co: ...


class _Section:
    """A shorthand for one field of `.model`. The subclasses only tell type checkers its type."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, obj: Any, owner: type) -> Any:
        return self if obj is None else obj._section(self._name)

    def __set__(self, obj: "Object[Any]", value: object) -> None:
        obj._warn_if_metadata_only("body")
        obj._editable.assign(self._name, value, setattr if obj.resource.model else setitem)


class Metadata(_Section):
    if TYPE_CHECKING:

        @overload
        def __get__(self, obj: None, owner: type) -> Self: ...
        @overload
        def __get__(self, obj: "Object[dict[str, Any]]", owner: type) -> Any: ...
        @overload
        def __get__(self, obj: "Object[_HasMetadata[S | None]]", owner: type) -> S: ...
        def __get__(self, obj: Any, owner: type) -> Any: ...


class Spec(_Section):
    if TYPE_CHECKING:

        @overload
        def __get__(self, obj: None, owner: type) -> Self: ...
        @overload
        def __get__(self, obj: "Object[dict[str, Any]]", owner: type) -> Any: ...
        @overload
        def __get__(self, obj: "Object[_HasSpec[S]]", owner: type) -> S: ...
        def __get__(self, obj: Any, owner: type) -> Any: ...


class Status(_Section):
    if TYPE_CHECKING:

        @overload
        def __get__(self, obj: None, owner: type) -> Self: ...
        @overload
        def __get__(self, obj: "Object[dict[str, Any]]", owner: type) -> Any: ...
        @overload
        def __get__(self, obj: "Object[HasStatus[S]]", owner: type) -> S: ...
        def __get__(self, obj: Any, owner: type) -> Any: ...


def require(holder: Any, name: str, path: str) -> None:
    if isinstance(holder, BaseModel) and name not in type(holder).model_fields:
        raise TypeError(f"{path} cannot be edited: {type(holder).__name__} has no field {name!r}")


def read(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, dict) else getattr(holder, name)


def write(holder: Any, name: str, value: Any) -> None:
    """Set a member from models or wire form. A model passes over the keys that it does not know."""
    if isinstance(holder, dict):
        holder[name] = value
    else:
        holder.__pydantic_validator__.validate_assignment(holder, name, value, extra="ignore")


def unset(holder: Any, name: str) -> None:
    """Make a member absent again, as if it had never been given."""
    if isinstance(holder, dict):
        del holder[name]
    elif not (field := type(holder).model_fields[name]).is_required():
        vars(holder)[name] = field.get_default(
            call_default_factory=True, validated_data=vars(holder)
        )
        holder.model_fields_set.discard(name)
