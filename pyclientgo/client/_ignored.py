"""Warning of the parts of a patch or an apply that the server has ignored.

If a kind has a status subresource, a write to the object ignores `status`, and a write to the
subresource ignores `spec`. The server says nothing, and we do not know what it held before. So we
check whether its answer has the values that were sent.
"""

from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from pyclientgo.client._bodies import EDITABLE_METADATA, reporter
from pyclientgo.objects import Object, Quantity
from pyclientgo.objects._internal import fields_of, was_given


def at_risk(subresource: str | None, wire: Any, body: object = None) -> dict[str, Any]:
    """The parts of `wire` that this endpoint may ignore, by their dotted paths.

    `wire` is a partial object or a JSON patch. For an apply, also pass the `body` that it was
    encoded from. The defaults of its models are then left out, as nobody asked for them.
    """
    if subresource not in (None, "status"):
        return {}
    if isinstance(wire, list):
        wire = _as_partial_object(wire)
    name = "status" if subresource is None else "spec"
    parts = {}
    if wire.get(name) and (section := _without_defaults({name: wire[name]}, body).get(name)):
        parts[name] = section
    elif body is None and name in wire and wire[name] is None:  # a patch that removes the section
        parts[name] = None
    if subresource and isinstance(metadata := wire.get("metadata"), dict):
        parts |= {f"metadata.{key}": metadata[key] for key in EDITABLE_METADATA if key in metadata}
    return parts


def warn_if_ignored(parts: dict[str, Any], answer: Object[Any]) -> None:
    """Log a warning for each of the `parts`, from `at_risk`, that `answer` does not show."""
    group = answer.resource.group
    omits_zeros = "." not in group or group.endswith(".k8s.io")  # built-in kinds do
    for path, sent in parts.items():
        if not _shows(answer.field(*path.split(".")), sent, omits_zeros):
            advice = (
                'with subresource="status", or check that the schema has them'
                if path == "status"
                else "without a subresource"
            )
            message = f"the server ignored the edits to {path} of {answer}: write those {advice}"
            reporter.report((answer.resource, answer.namespace, path), message)


def _without_defaults(wire: Any, value: Any) -> Any:
    if not isinstance(wire, dict):
        return wire
    if isinstance(value, BaseModel):
        fields = fields_of(type(value)).values()
        unset = {field.key for field in fields if not was_given(value, field)}
        wire = {key: member for key, member in wire.items() if key not in unset}
        value = {field.key: vars(value).get(field.name) for field in fields}
    if not isinstance(value, dict):
        return wire
    return {key: _without_defaults(member, value.get(key)) for key, member in wire.items()}


def _as_partial_object(operations: list[Any]) -> dict[str, Any]:
    """The last edit that a JSON patch makes to each section, as in a merge patch.

    Earlier edits are left out, since a later one may have overwritten them. A position in a list
    becomes a key, such as "0" or "-".
    """
    sections: dict[str, Any] = {}
    for operation in operations:
        if not isinstance(operation, dict) or (op := operation.get("op")) == "test":
            continue
        steps = str(operation.get("path")).split("/")[1:]
        value = {} if op in ("move", "copy") else operation.get("value")
        for step in reversed(steps):
            value = {step.replace("~1", "/").replace("~0", "~"): value}
        if isinstance(value, dict):
            sections |= value
    return sections


def _shows(answer: Any, sent: Any, omits_zeros: bool) -> bool:
    """Whether `answer` has the values in `sent`. It may have more, as a patch is merged into it."""
    if answer == sent:
        return True
    if isinstance(sent, dict):
        if sent.get("$patch") == "delete":
            return True
        if isinstance(answer, list):  # the keys are positions, and a removal cannot be checked
            return _shows(answer, [item for item in sent.values() if item is not None], omits_zeros)
        members = answer if isinstance(answer, dict) else {}
        return all(
            key.startswith("$") or _shows(members.get(key), member, omits_zeros)
            for key, member in sent.items()
        )
    if isinstance(sent, list):
        items = answer if isinstance(answer, list) and answer else [None]
        return all(any(_shows(item, each, omits_zeros) for item in items) for each in sent)
    if answer is None and omits_zeros and not sent:
        return True
    with suppress(ValueError, TypeError):
        return Quantity(answer) == Quantity(sent)  # the server rewrites "1000m" as "1"
    return False
