"""The descriptors behind `obj.metadata`, `obj.spec` and `obj.status`.

They are descriptors, and not properties, so that a type checker can work out their types from the
model: for an `Object[V1Pod]`, `obj.spec` has the type of `V1Pod.spec`.
"""

from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar, overload

S_co = TypeVar("S_co", covariant=True)
S = TypeVar("S")


class _HasModel(Protocol[S_co]):
    """An `Object`, as far as the overloads below need to know it."""

    @property
    def model(self) -> S_co: ...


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
    """A shortcut to one field of `obj.model`. The subclasses add only type information."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, obj: Any, owner: type) -> Any:
        return self if obj is None else obj._section(self._name)

    def __set__(self, obj: Any, value: object) -> None:
        obj._assign_section(self._name, value)


class Metadata(_Section):
    if TYPE_CHECKING:

        @overload
        def __get__(self, obj: None, owner: type) -> Self: ...
        @overload
        def __get__(self, obj: _HasModel[dict[str, Any]], owner: type) -> Any: ...
        @overload
        def __get__(self, obj: _HasModel[_HasMetadata[S | None]], owner: type) -> S: ...
        def __get__(self, obj: Any, owner: type) -> Any: ...


class Spec(_Section):
    if TYPE_CHECKING:

        @overload
        def __get__(self, obj: None, owner: type) -> Self: ...
        @overload
        def __get__(self, obj: _HasModel[dict[str, Any]], owner: type) -> Any: ...
        @overload
        def __get__(self, obj: _HasModel[_HasSpec[S]], owner: type) -> S: ...
        def __get__(self, obj: Any, owner: type) -> Any: ...


class Status(_Section):
    if TYPE_CHECKING:

        @overload
        def __get__(self, obj: None, owner: type) -> Self: ...
        @overload
        def __get__(self, obj: _HasModel[dict[str, Any]], owner: type) -> Any: ...
        @overload
        def __get__(self, obj: _HasModel[HasStatus[S]], owner: type) -> S: ...
        def __get__(self, obj: Any, owner: type) -> Any: ...
