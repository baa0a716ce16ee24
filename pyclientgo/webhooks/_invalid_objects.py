"""Handles objects that do not fit their model, such as one with text in an integer field.

New writes of such objects are refused. One that is already stored can be repaired or deleted.
"""

from typing import Any

from pyclientgo._cancel import ambient
from pyclientgo.errors import DecodeError
from pyclientgo.objects import Object, Resource
from pyclientgo.objects._internal import same

UNCONVERTED = "conversion.pyclientgo/unconverted"
"""The annotation that explains why an object was converted to an empty one."""

_SET_BY_THE_SERVER = ("managedFields", "resourceVersion", "generation")
_PART_OF_DELETING = ("finalizers", "ownerReferences")


def model_error(obj: Object[Any]) -> str | None:
    """Return why the object does not fit its model, with the field's path. None if it fits."""
    try:
        _ = obj.model
    except DecodeError as error:
        return obj.annotations.get(UNCONVERTED) or str(error)
    return None


def only_prepares_deletion(old: Object[Any], new: Object[Any]) -> bool:
    """Whether an update changes only finalizers and owners.

    Once the object is being deleted, any change to its metadata qualifies.
    """
    bodies = [old.to_dict(), new.to_dict()]
    for body in bodies:
        metadata = body.pop("metadata", {})
        if old.deletion_timestamp is None:
            ignored = _SET_BY_THE_SERVER + _PART_OF_DELETING
            body["metadata"] = {k: v for k, v in metadata.items() if k not in ignored}
    return same(*bodies)


def repaired(old: Object[Any], new: Object[Any]) -> Object[Any]:
    """Return `old`, with each invalid field replaced by its value in `new`, which must be valid.

    A handler can then read both objects and compare them. It does not see the repair as a change
    that it might refuse, but it still sees every other change.
    """
    body = new.to_dict()
    _take_what_fits(old.resource, body, body, old.to_dict())
    return Object.of(old.resource, body)


def _take_what_fits(
    resource: Resource[Any], whole: dict[str, Any], part: dict[str, Any], old: dict[str, Any]
) -> None:
    """Copy each field of `old` into `part`, a dict inside `whole`, unless `whole` turns invalid."""
    for name in list(part | old):
        if name in part and name in old and same(part[name], old[name]):
            continue
        if cancel := ambient.get():
            cancel.check()
        fitting = dict(part)
        if name in old:
            part[name] = old[name]
        else:
            del part[name]
        if model_error(Object.of(resource, whole)):
            part.clear()
            part.update(fitting)
            if isinstance(part.get(name), dict) and isinstance(old.get(name), dict):
                _take_what_fits(resource, whole, part[name], old[name])
