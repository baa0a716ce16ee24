"""What a conversion would lose, and how it is put back on the way home.

Three values are compared: `original`, before the conversion; `returned`, what converting there
and back makes of it; and `current`, what converting back gives later, perhaps after edits.
"""

from typing import Any

from pyclientgo.objects._internal import same

_ABSENT: Any = object()
_IDENTITIES = ("name", "type", "uid")


def is_lost(original: Any, returned: Any) -> bool:
    """Whether something is missing or changed. A default that was added is no loss."""
    if isinstance(original, dict) and isinstance(returned, dict):
        return any(is_lost(value, returned.get(name)) for name, value in original.items())
    if isinstance(original, list) and isinstance(returned, list):
        return len(original) != len(returned) or any(map(is_lost, original, returned))
    return not same(original, returned)


def differing(original: dict[str, Any], returned: dict[str, Any]) -> list[dict[str, Any]]:
    """The two, cut down to the members that `restored` needs."""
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
    """`current`, with `original` wherever nobody has edited it. An edit wins.

    The paths of lists in which an item could not be recognised are added to `dropped`.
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
        # The other version hides some items, and we can place those only if they are at the end.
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
    """For each new item, the old one that it is: by value, by name, or as the only one edited."""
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
