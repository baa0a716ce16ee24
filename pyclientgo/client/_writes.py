"""What a write did to which objects, as far as its request and its answer tell."""

from enum import Enum, auto
from typing import Any

import msgspec
from msgspec.structs import replace

from pyclientgo.client._framing import read_list
from pyclientgo.client._request import Request, Target
from pyclientgo.errors import ServerError, TransportError
from pyclientgo.objects import Object, Resource
from pyclientgo.objects._internal import Format, plain_object, raw_json, read_header

# These take a POST, but leave the object as it is.
_STORE_NOTHING = ("attach", "exec", "portforward", "proxy", "token")


class Effect(Enum):
    STORED = auto()  # the object is stored with the write's `version`
    REMOVED = auto()  # it is gone
    DELETED = auto()  # it is gone or terminating, and the answer does not say which
    BOUND = auto()  # the Pod has been given a node
    REPLACED = auto()  # if the write landed, it is the next change after `version`
    UNKNOWN = auto()


class Write(msgspec.Struct, frozen=True):
    """One object's part in a write. What is not known is empty."""

    effect: Effect
    namespace: str
    key: str = ""
    uid: str = ""
    version: str = ""  # a resourceVersion that the object had, at the write or before it
    obj: Object[Any] | None = None  # the object as it was at that version
    node: str = ""  # of a binding
    lost: bool = False  # no answer came, so it may or may not have happened

    @staticmethod
    def of(obj: Object[Any], effect: Effect = Effect.STORED) -> "Write":
        if _was_removed(obj):
            effect = Effect.REMOVED
        return Write(effect, obj.namespace, obj.key, obj.uid, obj.resource_version, obj)


class _Details(msgspec.Struct):
    uid: str = ""


class _KindAndDetails(msgspec.Struct):
    kind: str = ""
    details: msgspec.Raw = msgspec.Raw(b"null")


_KIND_AND_DETAILS = msgspec.json.Decoder(_KindAndDetails)


def as_reported(request: Request) -> Request:
    """Creating a Binding is the older way to write to a Pod's `binding`."""
    target = request.target
    if target is None or (target.resource.api_version, target.resource.kind) != ("v1", "Binding"):
        return request
    name = _sent(request, "metadata", "name")
    return replace(request, target=Target(Resource("v1", "Pod"), target.namespace, name, "binding"))


def may_store(target: Target) -> bool:
    return target.subresource not in _STORE_NOTHING


def may_lack_version(request: Request) -> bool:
    """Whether the answer may be a bare Status, which has no resourceVersion."""
    assert request.target is not None
    named = request.target.name is not None
    return named and request.method in ("DELETE", "POST")


def may_have_landed(error: BaseException) -> bool:
    if isinstance(error, TransportError):
        return error.maybe_applied
    # A plain 500 is most often a failed webhook, which comes before the write.
    return isinstance(error, ServerError) and (
        error.code in (502, 504) or error.reason in ("Timeout", "ServerTimeout")
    )


def completed(request: Request, body: bytes) -> list[Write]:
    """Read a successful answer. Raises `ValueError` if it makes no sense."""
    target = request.target
    assert target is not None
    format, deletes = Format(target.resource), request.method == "DELETE"
    if deletes and target.name is None:
        return _deleted_together(format, body)
    if target.subresource == "eviction":
        return [Write(Effect.DELETED, target.namespace, target.key, _required_uid(request))]
    if target.subresource == "binding":
        return [
            Write(Effect.BOUND, target.namespace, target.key, node=_sent(request, "target", "name"))
        ]
    if target.subresource == "scale":  # a Scale has the UID and the version of its object
        scale = read_header(body)
        uid, version = scale.uid or "", scale.resource_version or ""
        return [Write(Effect.STORED, target.namespace, target.key, uid, version)]
    answer = _KIND_AND_DETAILS.decode(body)
    if answer.kind == target.resource.kind:
        obj = plain_object(format, body)
        gone = deletes and obj.deletion_timestamp is None  # a Service is answered like this
        return [Write.of(obj, Effect.REMOVED if gone else Effect.STORED)]
    if deletes and target.subresource is None:
        uid = (msgspec.json.decode(answer.details, type=_Details | None) or _Details()).uid
        return [Write(Effect.REMOVED if uid else Effect.DELETED, target.namespace, target.key, uid)]
    return []  # an aggregated server's own subresource, of which we know nothing


def lost(request: Request) -> Write:
    """What a write that had no answer may have done."""
    target = request.target
    assert target is not None
    namespace, key = target.namespace, target.key if target.name else ""
    if key and (request.method == "DELETE" or target.subresource == "eviction"):
        return Write(Effect.DELETED, namespace, key, _required_uid(request), lost=True)
    if request.method == "PUT" and (version := _sent(request, "metadata", "resourceVersion")):
        return Write(Effect.REPLACED, namespace, key, version=version, lost=True)
    return Write(Effect.UNKNOWN, namespace, key, lost=True)


def _deleted_together(format: Format, body: bytes) -> list[Write]:
    """The answer lists the objects as they were before they were deleted."""
    objects: list[Object[Any]] = []
    pieces = iter([body, b""])
    read_list(pieces.__next__, lambda items: objects.extend(plain_object(format, i) for i in items))
    return [Write.of(o, Effect.STORED if o.deletion_timestamp else Effect.DELETED) for o in objects]


def _required_uid(request: Request) -> str:
    options = () if request.method == "DELETE" else ("deleteOptions",)
    return _sent(request, *options, "preconditions", "uid")


def _sent(request: Request, *path: str) -> str:
    found = raw_json.find(request.body or b"{}", path)
    value = None if found is None else msgspec.json.decode(found)
    return value if isinstance(value, str) else ""


def _was_removed(obj: Object[Any]) -> bool:
    """The write that takes the last finalizer is answered with the old resourceVersion."""
    return (
        obj.deletion_timestamp is not None
        and not obj.finalizers
        and not obj.field("metadata", "deletionGracePeriodSeconds")
        and not (obj.resource.kind == "Namespace" and obj.field("spec", "finalizers"))
    )
