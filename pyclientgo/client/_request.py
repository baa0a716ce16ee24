"""A request as plain data, which any backend can carry out."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, urlencode

import msgspec
from msgspec.structs import replace

from pyclientgo.objects import Resource

JSON = "application/json"

_NEEDS_NO_ESCAPE = re.compile(r"[a-z0-9][-a-z0-9.]*")
_encoded = lru_cache(maxsize=64)(urlencode)


class Target(msgspec.Struct, frozen=True):
    """The collection, object or subresource that a request is about.

    `resource` is already resolved, so its plural and scope are known. A target with no `name` is a
    collection. A collection with no `namespace` covers all namespaces.
    """

    resource: Resource[Any]
    namespace: str = ""
    name: str | None = None
    subresource: str | None = None

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name or ""

    @property
    def path(self) -> str:
        """The URL's path. Names are checked and escaped, so none can add a segment to it."""
        resource, namespace = self.resource, self.namespace
        if namespace and not resource.namespaced:
            raise ValueError(f"{resource} is cluster-scoped, so it has no namespace {namespace!r}")
        scope = f"/namespaces/{segment('namespace', namespace)}" if namespace else ""
        path = f"{group_path(resource.api_version)}{scope}/{resource.plural}"
        if self.name is not None:
            path += f"/{segment('name', self.name)}"
        if self.subresource is not None:
            path += f"/{segment('subresource', self.subresource)}"
        return path


class Request(msgspec.Struct, frozen=True):
    method: str
    path: str
    query: Mapping[str, str] = {}
    body: bytes | None = None
    content_type: str = JSON
    accept: str = JSON
    target: Target | None = None  # what `path` names; None for discovery
    timeout: float = math.inf  # used if it is shorter than the client's timeout
    slow: bool = False  # if true, the server may take a full minute to start its response
    retries: int = 10
    protocol: str | None = None  # if set, asks for a WebSocket with this subprotocol
    command: tuple[str, ...] = ()  # for exec; not in `query`, because this parameter repeats

    @staticmethod
    def to(method: str, target: Target, query: Mapping[str, str] = {}, **rest: Any) -> "Request":
        return Request(method, target.path, query, target=target, **rest)

    def __repr__(self) -> str:
        """Leave out the body and the command, which may hold a secret.

        Error trackers print the local variables of each frame.
        """
        return f"<Request {self.method} {self.path}>"

    @property
    def is_watch(self) -> bool:
        return "watch" in self.query

    @property
    def is_long_running(self) -> bool:
        """Whether the response may stay open indefinitely: a watch, a followed log or an exec."""
        return self.is_watch or "follow" in self.query or self.protocol is not None

    @property
    def is_write(self) -> bool:
        return self.method != "GET" or bool(self.command)

    @property
    def query_string(self) -> str:
        if self.command:
            return urlencode([*self.query.items(), *(("command", word) for word in self.command)])
        return _encoded(tuple(self.query.items())) if self.query else ""

    @property
    def is_dry_run(self) -> bool:
        return "dryRun" in self.query

    def as_dry_run(self) -> "Request":
        """The same write as a dry run, which the server checks and answers but does not store."""
        body = self.body
        # If a delete has a body, the server ignores the query, so the flag must be in the body too.
        if self.method == "DELETE":
            body = msgspec.json.encode(msgspec.json.decode(body or b"{}") | {"dryRun": ["All"]})
        return replace(self, query={**self.query, "dryRun": "All"}, body=body)


def container_query(container: str | None) -> dict[str, str]:
    if container is not None and not isinstance(container, str):
        raise TypeError(f"container is a name, not a {type(container).__name__}")
    if container == "":
        raise ValueError("container must not be empty; None means the Pod's only one")
    return {} if container is None else {"container": container}


def group_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def segment(what: str, text: str) -> str:
    """Escape `text` for use as one segment of a path.

    Raises `ValueError` for text such as ".." or "a/b". No object can have such a name, and a server
    could read it as a different path.
    """
    if not isinstance(text, str):
        raise TypeError(f"a {what} is a string, not a {type(text).__name__}")
    if _NEEDS_NO_ESCAPE.fullmatch(text):
        return text
    if text in ("", ".", "..") or "/" in text or "%" in text:
        raise ValueError(f"{what} {text!r} cannot be empty, '.' or '..', or contain '/' or '%'")
    return quote(text, safe=":@")
