"""Working out from a write's request and response what it did to which objects."""

from enum import Enum, auto
from typing import Any

import msgspec
from msgspec.structs import replace

from pyclientgo.client._framing import read_list
from pyclientgo.client._request import Request, Target
from pyclientgo.errors import ServerError, TransportError
from pyclientgo.objects import Object, Resource
from pyclientgo.objects._internal import Format, plain_object, raw_json, read_header

# These subresources accept a POST, but do not change the object.
_STORE_NOTHING = ("attach", "exec", "portforward", "proxy", "token")


class Effect(Enum):
    STORED = auto()  # the object is stored with the write's `version`
    REMOVED = auto()  # the object is gone
    DELETED = auto()  # the object is gone or terminating; the response does not say which
    BOUND = auto()  # the Pod has been given a node
    REPLACED = auto()  # if the write was applied, it is the next change after `version`
    UNKNOWN = auto()


class Write(msgspec.Struct, frozen=True):
    """What one write did to one object. Fields that are not known are empty."""

    effect: Effect
    namespace: str
    key: str = ""
    uid: str = ""
    version: str = ""  # the object's resourceVersion after the write, or else before it
    obj: Object[Any] | None = None  # the object as it was at that version
    node: str = ""  # for a binding, the node that the Pod was given
    lost: bool = False  # no response came, so the write may or may not have been applied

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
    """Treat the creation of a Binding as a write to its Pod's `binding` subresource.

    The first is just the older form of the second. Other requests are returned unchanged.
    """
    target = request.target
    if target is None or (target.resource.api_version, target.resource.kind) != ("v1", "Binding"):
        return request
    name = _sent(request, "metadata", "name")
    return replace(request, target=Target(Resource("v1", "Pod"), target.namespace, name, "binding"))


def may_store(target: Target) -> bool:
    return target.subresource not in _STORE_NOTHING


def may_lack_version(request: Request) -> bool:
    """Whether the response may be just a Status, which has no resourceVersion."""
    assert request.target is not None
    named = request.target.name is not None
    return named and request.method in ("DELETE", "POST")


def may_have_landed(error: BaseException) -> bool:
    """Whether the server may have applied a write, although the call raised `error`."""
    if isinstance(error, TransportError):
        return error.maybe_applied
    # A plain 500 most often comes from a failed webhook, which runs before anything is stored.
    return isinstance(error, ServerError) and (
        error.code in (502, 504) or error.reason in ("Timeout", "ServerTimeout")
    )


def completed(request: Request, body: bytes) -> list[Write]:
    """Return what a write did, from its successful response. Raises `ValueError` if malformed."""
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
        # Deleting some kinds, such as a Service, returns the object although it is gone.
        gone = deletes and obj.deletion_timestamp is None
        return [Write.of(obj, Effect.REMOVED if gone else Effect.STORED)]
    if deletes and target.subresource is None:
        uid = (msgspec.json.decode(answer.details, type=_Details | None) or _Details()).uid
        return [Write(Effect.REMOVED if uid else Effect.DELETED, target.namespace, target.key, uid)]
    return []  # a subresource of an aggregated API server, whose effect we cannot know


def lost(request: Request) -> Write:
    """Describe what a write may have done, when no response came."""
    target = request.target
    assert target is not None
    namespace, key = target.namespace, target.key if target.name else ""
    if key and (request.method == "DELETE" or target.subresource == "eviction"):
        return Write(Effect.DELETED, namespace, key, _required_uid(request), lost=True)
    if request.method == "PUT" and (version := _sent(request, "metadata", "resourceVersion")):
        return Write(Effect.REPLACED, namespace, key, version=version, lost=True)
    return Write(Effect.UNKNOWN, namespace, key, lost=True)


def _deleted_together(format: Format, body: bytes) -> list[Write]:
    """The writes of a collection delete, whose response lists the objects as they were before."""
    objects: list[Object[Any]] = []
    pieces = iter([body, b""])
    read_list(pieces.__next__, lambda items: objects.extend(plain_object(format, i) for i in items))
    return [Write.of(o, Effect.STORED if o.deletion_timestamp else Effect.DELETED) for o in objects]


def _required_uid(request: Request) -> str:
    options = () if request.method == "DELETE" else ("deleteOptions",)
    return _sent(request, *options, "preconditions", "uid")


def _sent(request: Request, *path: str) -> str:
    """The string at `path` in the request's body, or "" if there is none."""
    found = raw_json.find(request.body or b"{}", path)
    value = None if found is None else msgspec.json.decode(found)
    return value if isinstance(value, str) else ""


def _was_removed(obj: Object[Any]) -> bool:
    """Whether the write removed the last finalizer of a terminating object, which is now gone.

    The response to such a write still has the old resourceVersion.
    """
    return (
        obj.deletion_timestamp is not None
        and not obj.finalizers
        and not obj.field("metadata", "deletionGracePeriodSeconds")
        and not (obj.resource.kind == "Namespace" and obj.field("spec", "finalizers"))
    )
