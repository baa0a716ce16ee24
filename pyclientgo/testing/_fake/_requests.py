"""Requests as a test sees them, and the failures that it has asked for."""

import copy
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, final

import msgspec

from pyclientgo.client._internal import Request
from pyclientgo.objects import Resource

Verb: TypeAlias = Literal[
    "get", "list", "watch", "create", "update", "patch", "apply", "delete", "delete_collection"
]


@final
@dataclass(frozen=True, slots=True, kw_only=True)
class FakeRequest:
    """One entry of `FakeCluster.requests`.

    `update_status` is an `update` of the subresource `status`, and `evict` is a `create` of
    `eviction`. `key` is empty for a list, a watch and a create that leaves the name to the server.
    `body` is the JSON that was sent, if any.
    """

    verb: Verb
    resource: Resource[Any]
    namespace: str
    key: str
    subresource: str
    dry_run: bool
    body: Any = field(repr=False)


def describe(request: Request) -> FakeRequest:
    target = request.target
    assert target is not None
    body: Any = msgspec.json.decode(request.body) if request.body else None
    name = target.name or (body["metadata"].get("name") if request.method == "POST" else None)
    return FakeRequest(
        verb=_verb(request, is_collection=target.name is None),
        resource=target.resource,
        namespace=target.namespace,
        key=f"{target.namespace}/{name}".removeprefix("/") if name else "",
        subresource=target.subresource or "",
        dry_run=request.is_dry_run,
        body=body,
    )


def _verb(request: Request, is_collection: bool) -> Verb:
    match request.method:
        case "POST":
            return "create"
        case "PUT":
            return "update"
        case "PATCH":
            return "apply" if "apply-patch" in request.content_type else "patch"
        case "DELETE":
            return "delete_collection" if is_collection else "delete"
    return "watch" if request.is_watch else "list" if is_collection else "get"


@dataclass(eq=False)
class InjectedFailure:
    """The arguments of `FakeCluster.fail`. None matches anything."""

    verb: Verb
    error: Exception
    resource: Resource[Any] | None
    key: str | None
    subresource: str | None
    times: float
    applied: bool

    def matches(self, request: FakeRequest) -> bool:
        wanted, found = self.resource or request.resource, request.resource
        return (
            self.times > 0
            and self.verb == request.verb
            and (wanted.group, wanted.kind) == (found.group, found.kind)
            and self.key in (None, request.key, request.key.rpartition("/")[2])
            and self.subresource in (None, request.subresource)
        )

    def next_error(self) -> Exception:
        """A copy where possible, as raising one exception twice would chain its tracebacks."""
        self.times -= 1
        try:
            return copy.copy(self.error)
        except TypeError:
            return self.error
