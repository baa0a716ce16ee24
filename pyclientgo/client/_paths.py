"""URL paths. A name only ever fills its own segment."""

from typing import Any
from urllib.parse import quote

from pyclientgo.objects import Resource


def group_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def collection_path(resource: Resource[Any], namespace: str | None) -> str:
    """`resource` must be resolved. No namespace means all of them."""
    if namespace and not resource.namespaced:
        raise ValueError(f"{resource} is cluster-scoped, so it has no namespace {namespace!r}")
    scope = f"/namespaces/{segment('namespace', namespace)}" if namespace else ""
    return f"{group_path(resource.api_version)}{scope}/{resource.plural}"


def object_path(
    resource: Resource[Any], namespace: str, name: str, subresource: str | None = None
) -> str:
    path = f"{collection_path(resource, namespace)}/{segment('name', name)}"
    return path if subresource is None else f"{path}/{segment('subresource', subresource)}"


def segment(what: str, text: str) -> str:
    """Escape `text`, refusing what no object can be called and a server could read as a path."""
    if not isinstance(text, str):
        raise TypeError(f"a {what} is a string, not a {type(text).__name__}")
    if text in ("", ".", "..") or "/" in text or "%" in text:
        raise ValueError(f"{what} {text!r} cannot be empty, '.' or '..', or contain '/' or '%'")
    return quote(text, safe=":@")
