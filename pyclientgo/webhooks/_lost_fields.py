"""Finds the fields that a conversion would lose, and restores them on the conversion back.

Three values are compared, all in the version that the object started in:

- `original` is the object before the conversion.
- `returned` is the result of converting `original` to the other version and straight back.
- `current` is the result of converting back later, perhaps after an edit in the other version.

For example, suppose that the other version has no `tier`, and someone changes `size` there:

    original  {"size": 1, "tier": "gold"}
    returned  {"size": 1}
    current   {"size": 2}
    restored  {"size": 2, "tier": "gold"}
"""

from typing import Any

from pyclientgo.objects._internal import same

_ABSENT: Any = object()
_IDENTITIES = ("name", "type", "uid")


def is_lost(original: Any, returned: Any) -> bool:
    """Whether part of `original` is missing or changed in `returned`. Added fields do not count."""
    if isinstance(original, dict) and isinstance(returned, dict):
        return any(is_lost(value, returned.get(name)) for name, value in original.items())
    if isinstance(original, list) and isinstance(returned, list):
        return len(original) != len(returned) or any(map(is_lost, original, returned))
    return not same(original, returned)


def differing(original: dict[str, Any], returned: dict[str, Any]) -> list[dict[str, Any]]:
    """Return `original` and `returned`, reduced to the fields that `restored` needs."""
    before: dict[str, Any] = {}
    after = {name: value for name, value in returned.items() if name not in original}
    for name, value in original.items():
        other = returned.get(name)
        if not is_lost(value, other):
            continue
        if isinstance(value, dict) and isinstance(other, dict):
            before[name], after[name] = differing(value, other)
        else:
            before[name] = value
            if name in returned:
                after[name] = other
    return [before, after]


def restored(original: Any, returned: Any, current: Any, dropped: list[str], path: str = "") -> Any:
    """Return `current`, with the value from `original` wherever nobody has made an edit.

    If an item of an edited list cannot be matched with its original, its lost fields stay lost. The
    path of that list is then appended to `dropped`.
    """
    if returned is _ABSENT and isinstance(original, dict) and isinstance(current, dict):
        returned = {}
    values = (original, returned, current)
    if all(isinstance(value, dict) for value in values):
        merged = {
            name: restored(
                original.get(name, _ABSENT),
                returned.get(name, _ABSENT),
                current.get(name, _ABSENT),
                dropped,
                f"{path}.{name}",
            )
            for name in current | original
        }
        return {name: value for name, value in merged.items() if value is not _ABSENT}
    if same(returned, current):
        return original
    if all(isinstance(value, list) for value in values):
        return _restored_items(*values, dropped, path)
    return current


def _restored_items(
    original: list[Any], returned: list[Any], current: list[Any], dropped: list[str], path: str
) -> list[Any]:
    if len(original) != len(returned):
        # The other version hides some items. We know where they belong only if they were at the
        # end.
        shown = original[: len(returned)]
        is_prefix = not (is_lost(shown, returned) and is_lost(returned, shown))
        if len(original) < len(returned) or not is_prefix:
            dropped.append(path.lstrip("."))
            return current
        return _restored_items(shown, returned, current, dropped, path) + original[len(shown) :]
    pairs = _pair(returned, current)
    gone = set(range(len(returned))) - set(pairs.values())
    if len(pairs) < len(current) and any(is_lost(original[at], returned[at]) for at in gone):
        dropped.append(path.lstrip("."))
    return [
        restored(original[pairs[at]], returned[pairs[at]], item, dropped, f"{path}[{at}]")
        if at in pairs
        else item
        for at, item in enumerate(current)
    ]


def _pair(old: list[Any], new: list[Any]) -> dict[int, int]:
    """Map the index of each new item to the index of the old item that it came from.

    Items match if they are equal, or else if they have the same `name`, `type` or `uid`. An item
    with none of those fields also matches if it is the only unmatched one and has not moved.
    """
    pairs: dict[int, int] = {}
    free = list(range(len(old)))
    for is_match in (same, _same_identity):
        for at, item in enumerate(new):
            found = (i for i in free if at not in pairs and is_match(old[i], item))
            if (match := next(found, None)) is not None:
                pairs[at] = match
                free.remove(match)
    edited = [at for at in range(len(new)) if at not in pairs]
    if len(edited) == 1 and edited == free and _identity(new[edited[0]]) is None:
        pairs[edited[0]] = free[0]
    return pairs


def _identity(item: Any) -> Any:
    names = _IDENTITIES if isinstance(item, dict) else ()
    return next(((name, item[name]) for name in names if name in item), None)


def _same_identity(left: Any, right: Any) -> bool:
    return _identity(left) is not None and _identity(left) == _identity(right)
