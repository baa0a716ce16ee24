"""The log entry for a request, and the failures that a test has injected."""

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

    `client.update_status` appears as the verb `update` with the subresource `status`.
    `client.evict` appears as `create` with the subresource `eviction`.

    `key` is empty for a list, a watch, a `delete_collection`, and a create that lets the server
    generate the name. `body` is the decoded JSON that was sent, or None.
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
    """The arguments of one call to `FakeCluster.fail`. A filter that is None matches anything."""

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
        """Use up one of `times`, and return the error to raise.

        It is a copy where possible, because raising one exception twice would join the tracebacks.
        """
        self.times -= 1
        try:
            return copy.copy(self.error)
        except TypeError:
            return self.error
