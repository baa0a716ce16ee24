"""Merge patches, strategic merge patches and JSON patches. No function changes its arguments."""

import re
from typing import Any

from pyclientgo import errors
from pyclientgo.testing._fake import _refusals
from pyclientgo.testing._fake._fields import canonical
from pyclientgo.testing._fake._shapes import Json, Shape

_DIRECTIVES = ("$patch", "$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/")


def merge_patch(live: Any, patch: Any) -> Any:
    if isinstance(patch, list):  # unlike RFC 7386, the server also drops nulls in list items
        return [merge_patch(None, item) for item in patch]
    if not isinstance(patch, dict):
        return patch
    result = dict(live) if isinstance(live, dict) else {}
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        else:
            result[name] = merge_patch(result.get(name), value)
    return result


def strategic_patch(live: Any, patch: Any, shape: Shape) -> Any:
    """Like a merge patch, but a list is merged instead of replaced if its schema says so."""
    if isinstance(patch, list):
        if shape.patch == "merge":
            return _merge_items(live if isinstance(live, list) else [], patch, shape)
        return [strategic_patch(None, item, shape.item) for item in patch]
    if not isinstance(patch, dict):
        return patch
    result = dict(live) if isinstance(live, dict) and shape.patch != "replace" else {}
    for name, value in patch.items():
        if name.startswith(_DIRECTIVES):
            raise _refusals.unsupported(f"follow {name} in a strategic patch")
        if value is None:
            result.pop(name, None)
        else:
            result[name] = strategic_patch(result.get(name), value, shape.field(name))
    return result


def _merge_items(live: list[Any], patch: list[Any], shape: Shape) -> list[Any]:
    def identify(item: Any) -> str:
        if not shape.patch_key:
            return canonical(item)
        if not isinstance(item, dict) or shape.patch_key not in item:
            if isinstance(item, dict) and "$patch" in item:
                raise _refusals.unsupported("follow $patch for a whole list")
            raise _refusals.internal(f"an item does not contain the merge key {shape.patch_key}")
        return canonical(item[shape.patch_key])

    items = {identify(item): item for item in live}
    if len(items) < len(live):
        raise _refusals.unsupported(f"patch a list whose items repeat a {shape.patch_key}")
    places = {key: place for place, key in enumerate(items)}
    patched: Json = {}
    for item in patch:
        key = identify(item)
        if isinstance(item, dict) and item.get("$patch") == "delete":
            items.pop(key, None)
        else:
            patched[key] = strategic_patch(patched.get(key, items.pop(key, None)), item, shape.item)
    # The patch's items keep their order. Each other item stays ahead of the items that it came
    # before.
    result = []
    for key, item in patched.items():
        result += [items.pop(k) for k in list(items) if places[k] < places.get(key, -1)]
        result.append(item)
    return [*result, *items.values()]


def json_patch(live: Json, operations: list[Any]) -> Any:
    import jsonpatch
    import jsonpointer

    result = live
    for number, step in enumerate(operations):
        if not isinstance(step, dict):
            raise _refusals.bad_request("the operations of a JSON patch are objects")
        if re.search(r"/-\d+(/|$)", f"{step.get('path')}/{step.get('from')}"):
            raise _refusals.unsupported("follow a negative index in a JSON patch")
        try:
            result = jsonpatch.apply_patch(result, _as_the_server_reads(step, result))
        except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError):
            message = f"operation {number} of the JSON patch cannot be applied"
            raise errors.Invalid(message, code=422, reason="Invalid") from None
    return result


def _as_the_server_reads(step: Json, document: Json) -> list[Any]:
    """Rewrite one operation so that `jsonpatch` treats it as the server does.

    Unlike RFC 6902, the server treats a missing field of an object as if it were null.
    """
    import jsonpointer

    op = step.get("op")
    pointer = step.get("from" if op == "copy" else "path")
    if op in ("copy", "replace", "test") and isinstance(pointer, str):
        holder, name = jsonpointer.JsonPointer(pointer).to_last(document)
        if isinstance(holder, dict) and name is not None and name not in holder:
            if op != "test":
                return [step | {"op": "add", "value": None if op == "copy" else step.get("value")}]
            if step.get("value") is None:
                return []
    return [step]
