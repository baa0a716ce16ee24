"""Applying the edits made to a model to the stored JSON, which may hold more than the model."""

from typing import Any

_IDENTIFYING_FIELDS = ("name", "type", "uid")


def apply_edits(stored: Any, before: Any, after: Any) -> Any:
    """`stored`, changed in the way that `before` was changed into `after`.

    `before` is the model's view of `stored`. What only `stored` holds survives, unless the
    value around it was removed.
    """
    if same(before, after):
        return stored
    if all(isinstance(value, dict) for value in (stored, before, after)):
        return _edit_dict(stored, before, after)
    if all(isinstance(value, list) for value in (stored, before, after)):
        return _edit_list(stored, before, after) if len(stored) == len(before) else after
    return after


def same(left: Any, right: Any) -> bool:
    """Equality of JSON values, in which `true` is not `1`."""
    if left != right:
        return False
    if isinstance(left, dict):
        return all(same(value, right[name]) for name, value in left.items())
    if isinstance(left, list):
        return all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool)


def _edit_dict(
    stored: dict[str, Any], before: dict[str, Any], after: dict[str, Any]
) -> dict[str, Any]:
    result = {name: value for name, value in stored.items() if name in after or name not in before}
    for name, value in after.items():
        if name not in before:
            result[name] = value
        elif not same(before[name], value):
            result[name] = apply_edits(stored.get(name), before[name], value)
    return result


def _edit_list(stored: list[Any], before: list[Any], after: list[Any]) -> list[Any]:
    """Pair items by equality, then by identifying field. Position would pair strangers."""
    unpaired = dict(enumerate(before))
    origins: dict[int, int] = {}
    for matches in (same, _same_identity):
        for position, item in enumerate(after):
            if position in origins:
                continue
            origin = next((i for i, old in unpaired.items() if matches(old, item)), None)
            if origin is not None:
                origins[position] = origin
                del unpaired[origin]
    return [
        apply_edits(stored[origins[i]], before[origins[i]], item) if i in origins else item
        for i, item in enumerate(after)
    ]


def _same_identity(old: Any, new: Any) -> bool:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return False
    field = next((name for name in _IDENTIFYING_FIELDS if name in old or name in new), None)
    return field is not None and old.get(field) == new.get(field)
