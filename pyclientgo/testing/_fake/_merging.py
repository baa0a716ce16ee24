"""The two steps of server-side apply: merging values in, and pruning those no longer applied."""

from collections import deque
from collections.abc import Set
from typing import Any

from pyclientgo.testing._fake import _refusals
from pyclientgo.testing._fake._fields import FieldPath, describe, is_declared, parts
from pyclientgo.testing._fake._shapes import Shape


def merge(live: Any, applied: Any, shape: Shape, path: FieldPath = ()) -> Any:
    if applied is None and live and shape.is_granular(live):
        return live  # applying null leaves the children as they are
    if not shape.is_granular(applied):
        return applied
    old = parts(live, shape) if type(live) is type(applied) else []
    merged = {step: value for step, value, _ in old}
    if len(merged) < len(old):
        raise _refusals.unsupported(f"apply to {describe(path)}, whose items repeat a key,")
    order: list[str] = []
    for step, value, part in parts(applied, shape):
        if step == "k:{}":
            raise _refusals.internal(f"{describe(path)}: an item omits all key fields")
        if step in order:
            raise _refusals.internal(f"{describe(path)}: duplicate entries for one key")
        order.append(step)
        merged[step] = merge(merged.get(step), value, part, (*path, step))
    if isinstance(applied, dict):
        return {step[2:]: value for step, value in merged.items()}
    return [merged[step] for step in _interleave([step for step, _, _ in old], order)]


def _interleave(live: list[str], applied: list[str]) -> list[str]:
    """Return the order of a merged list.

    The applied items keep their order. An item that is only in `live` stays ahead of the applied
    item that it came before.
    """
    result, waiting = [], deque(applied)
    for step in live:
        if step not in applied:
            result.append(step)
        elif step == next((shared for shared in waiting if shared in live), None):
            result += [waiting.popleft() for _ in range(waiting.index(step) + 1)]
    return [*result, *waiting]


def prune(value: Any, shape: Shape, before: Set[FieldPath], owned: Set[FieldPath]) -> Any:
    """Remove the fields that a manager had applied `before`, unless anyone still has them `owned`.

    A declared field counts as owned while anything inside it is owned. A list item does not: it is
    removed together with any fields that other managers have added to it.
    """
    if not before or not (found := parts(value, shape)):
        return value
    kept = []
    for step, part, part_shape in found:
        was, now = _below(step, before), _below(step, owned)
        if not (was and not now if is_declared(step, shape) else () in was - now):
            kept.append((step, prune(part, part_shape, was - {()}, now)))
    if not kept:
        return None
    if isinstance(value, dict):
        return {step[2:]: part for step, part in kept}
    return [part for _, part in kept]


def _below(step: str, paths: Set[FieldPath]) -> set[FieldPath]:
    return {path[1:] for path in paths if path[:1] == (step,)}
