"""Objects that do not fit their model. They must not be written, but can be repaired or deleted."""

from typing import Any

from pyclientgo._cancel import ambient
from pyclientgo.errors import DecodeError
from pyclientgo.objects import Object, Resource
from pyclientgo.objects._internal import same

UNCONVERTED = "conversion.pyclientgo/unconverted"
"""The annotation that says why an object was converted to an empty one."""

_SET_BY_THE_SERVER = ("managedFields", "resourceVersion", "generation")
_PART_OF_DELETING = ("finalizers", "ownerReferences")


def model_error(obj: Object[Any]) -> str | None:
    """Why the object does not fit its model, with the field's path. None if it fits."""
    try:
        _ = obj.model
    except DecodeError as error:
        return obj.annotations.get(UNCONVERTED) or str(error)
    return None


def only_prepares_deletion(old: Object[Any], new: Object[Any]) -> bool:
    """Whether an update changes just finalizers and owners, or the metadata of a doomed object."""
    bodies = [old.to_dict(), new.to_dict()]
    for body in bodies:
        metadata = body.pop("metadata", {})
        if old.deletion_timestamp is None:
            ignored = _SET_BY_THE_SERVER + _PART_OF_DELETING
            body["metadata"] = {k: v for k, v in metadata.items() if k not in ignored}
    return same(*bodies)


def repaired(old: Object[Any], new: Object[Any]) -> Object[Any]:
    """`old`, with the values of `new`, which fits, in place of just those that do not fit.

    A handler can then compare the two, and neither blocks the repair nor misses another change.
    """
    body = new.to_dict()
    _take_what_fits(old.resource, body, body, old.to_dict())
    return Object.of(old.resource, body)


def _take_what_fits(
    resource: Resource[Any], whole: dict[str, Any], part: dict[str, Any], old: dict[str, Any]
) -> None:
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
