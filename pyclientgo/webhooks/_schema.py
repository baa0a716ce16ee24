"""The operations on a kind's OpenAPI schema that webhooks need."""

from functools import cache
from types import NoneType
from typing import Any, get_args, get_origin

from pyclientgo.objects._internal import alternatives, fields_of, is_model

ANY: dict[str, Any] = {"x-kubernetes-preserve-unknown-fields": True}

_OF_EVERY_OBJECT = ("apiVersion", "kind", "metadata")


def alike(left: Any, right: Any) -> bool:
    """Whether two schemas have the same fields and types, so that no converter is needed."""
    if not (isinstance(left, dict) and isinstance(right, dict)):
        return bool(left == right)
    ours, theirs = left.get("properties", {}), right.get("properties", {})
    return (
        left.get("type") == right.get("type")
        and ours.keys() == theirs.keys()
        and all(alike(ours[name], theirs[name]) for name in ours)
        and all(alike(left.get(key), right.get(key)) for key in ("items", "additionalProperties"))
    )


def content_of(body: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that the schema governs: all but `apiVersion`, `kind` and `metadata`."""
    return {name: value for name, value in body.items() if name not in _OF_EVERY_OBJECT}


def pruned(value: Any, schema: dict[str, Any]) -> Any:
    """Return what the API server would keep of `value`.

    The server drops unknown fields, and nulls in fields that are not nullable.
    """
    if isinstance(value, list):
        return [pruned(item, schema.get("items", ANY)) for item in value]
    if not isinstance(value, dict) or schema is ANY:
        return value
    kept = {}
    for name, member in value.items():
        inner = member_schema(schema, name)
        if inner is not None and (member is not None or inner is ANY or inner.get("nullable")):
            kept[name] = pruned(member, inner)
    return kept


def member_schema(schema: dict[str, Any], name: str) -> dict[str, Any] | None:
    """Return the schema of the field `name`, or None if the server would drop that field."""
    if schema.get("x-kubernetes-embedded-resource") and name in _OF_EVERY_OBJECT:
        return ANY
    found = schema.get("properties", {}).get(name, schema.get("additionalProperties"))
    if isinstance(found, dict):
        return found
    return ANY if found or schema.get("x-kubernetes-preserve-unknown-fields") else None


@cache
def schema_of(official: type) -> dict[str, Any]:
    """Return a schema that has the names of an official model's fields, and nothing more."""
    return _schema(official, ())


def metadata_schema() -> dict[str, Any]:
    """Return the schema of `metadata`, which is the same for every kind."""
    from kubernetes.client import V1ObjectMeta

    return schema_of(V1ObjectMeta)


def _schema(annotation: Any, parents: tuple[Any, ...]) -> dict[str, Any]:
    types = [each for each in alternatives(annotation) if each is not NoneType]
    if len(types) != 1 or types[0] in parents:  # a CRD's JSONSchemaProps holds itself
        return ANY
    if is_model(cls := types[0]):
        fields, parents = fields_of(cls).values(), (*parents, cls)
        return {"properties": {f.key: _schema(f.info.annotation, parents) for f in fields}}
    key = {list: "items", dict: "additionalProperties"}.get(get_origin(cls))
    return {key: _schema(get_args(cls)[-1], parents)} if key else ANY
