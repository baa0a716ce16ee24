"""Helpful errors for common mistakes with an `Object`. Each error says what to write instead.

For example, `obj.labels["a"] = "b"` points to `set_label`, and `config_map.data` points to
`obj.model.data`.
"""

from typing import Any, NoReturn

from pyclientgo.objects._model import wire_name

# The top-level fields of those common kinds that have no `spec`, such as ConfigMap and Role.
_BODY_FIELDS = (
    *("binary_data", "data", "immutable", "string_data", "type"),
    *("endpoints", "involved_object", "message", "ports", "reason", "subsets", "template"),
    *("image_pull_secrets", "role_ref", "rules", "secrets", "subjects", "webhooks"),
)
_ADVICE = {
    "annotations": "use obj.set_annotation(name, value), or assign obj.metadata.annotations",
    "api_version": "use obj.resource.api_version",
    "conditions": "use obj.condition(type) and obj.set_condition(type, status, reason=...)",
    "finalizers": "use obj.add_finalizer(name) and obj.remove_finalizer(name)",
    "kind": "use obj.resource.kind",
    "labels": "use obj.set_label(name, value), or assign obj.metadata.labels",
    "owner_references": "read obj.owners, and edit obj.metadata",
}


class Labels(dict[str, str]):
    """A read-only dict of labels. It must not change, because many records share it.

    It subclasses `dict`, and not `Mapping`, for speed: selectors read labels very often.
    """

    __slots__ = ()
    _ADVICE = "obj.labels is read-only: use obj.set_label(name, value)"

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"{self._ADVICE}, in which None removes")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        """Make a copy or a pickle an ordinary dict, which the caller may edit."""
        return dict, (dict(self),)


class Annotations(Labels):
    __slots__ = ()
    _ADVICE = "obj.annotations is read-only: use obj.set_annotation(name, value)"


class Misplaced:
    """A descriptor for a name that users may expect on an `Object`, as in `config_map.data`.

    Reading or assigning it raises an `AttributeError` that says where the value is.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, view: Any, owner: type) -> Any:
        if view is None:
            return self
        raise AttributeError(f"an Object has no attribute {self._name!r}: {self._advice(view)}")

    def __set__(self, view: Any, value: object) -> NoReturn:
        raise AttributeError(f"obj.{self._name} cannot be assigned: {self._advice(view)}")

    def _advice(self, view: Any) -> str:
        name, resource = self._name, view.resource
        if name in _ADVICE:
            return _ADVICE[name]
        if name == "data" and (resource.api_version, resource.kind) == ("v1", "Secret"):
            return "use obj.secret_data for the bytes, or obj.model.data for the base64 text"
        return f"use obj.model.{name}" if resource.model else f"use obj.model[{wire_name(name)!r}]"


def explain_misuse(cls: type) -> None:
    """Add a `Misplaced` to `cls` for each such name. An existing property only gets its setter.

    `__getattr__` and `__setattr__` could cover every name, but they would slow down every read.
    """
    for name in (*_BODY_FIELDS, *_ADVICE):
        header = getattr(cls, name, None)
        setattr(cls, name, header.setter(Misplaced(name).__set__) if header else Misplaced(name))
