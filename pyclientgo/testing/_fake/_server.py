"""Dispatches a request, by verb and subresource, to the code that carries it out."""

from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from pyclientgo import errors
from pyclientgo._cancel import Cancel
from pyclientgo.client._internal import NoSuchPath, Request, Response
from pyclientgo.clock import Clock
from pyclientgo.testing._fake import (
    _bodies,
    _builtin,
    _catalog,
    _deletion,
    _patches,
    _reads,
    _refusals,
    _scale,
)
from pyclientgo.testing._fake._fields import dig
from pyclientgo.testing._fake._kinds import ServedKind
from pyclientgo.testing._fake._ownership import FieldManager, Ownership
from pyclientgo.testing._fake._requests import FakeRequest
from pyclientgo.testing._fake._selection import Selection
from pyclientgo.testing._fake._shapes import Json
from pyclientgo.testing._fake._storage import Storage
from pyclientgo.testing._fake._writes import Write

_EDITS = ("get", "update", "patch", "apply")
_SUBRESOURCES = {"status": _EDITS, "scale": _EDITS, "eviction": ("create",)}
_SERVER_VERBS = {"apply": "patch", "delete_collection": "deletecollection"}


class Server:
    """Callers hold the lock of `storage` throughout a request, so each request is atomic."""

    def __init__(self, clock: Clock, *, guess_kinds: bool) -> None:
        self.storage = Storage()
        self.catalog = _catalog.Catalog(guess=guess_kinds)
        self._clock = clock

    def answer(self, request: Request, what: FakeRequest, agent: str, cancel: Cancel) -> Response:
        kind, query = self._kind(what), request.query
        if what.verb == "watch":
            return _reads.Watch(self.storage, Selection.of(request, kind), query, cancel)
        if kind.is_custom and "strategic" in request.content_type:
            message = "a custom resource takes no strategic patch: use another type, or apply"
            raise errors.ApiError(message, code=415, reason="UnsupportedMediaType")
        operation = "Apply" if what.verb == "apply" else "Update"
        write = Write(
            self.storage,
            kind,
            what.namespace,
            (request.target and request.target.name) or "",
            FieldManager(query.get("fieldManager", agent), operation, what.subresource),
            self._clock.now(),
            what.dry_run,
            query.get("fieldValidation", "Warn"),
        )
        # A copy, as the test may edit `what.body`.
        body = msgspec.json.decode(request.body or b"{}")
        return _reads.Answer(self._carry_out(request, what, write, body))

    def _kind(self, what: FakeRequest) -> ServedKind:
        resource, below = what.resource, what.subresource
        kind = self.catalog.find(resource)
        if kind is not None and kind.is_guessed:
            advice = "pass its CustomResourceDefinition as crds="
            if below == "scale":
                raise _refusals.unsupported(f"scale a {kind.name}", advice)
            if kind.namespaced != resource.namespaced:
                raise _refusals.unsupported(f"tell whether a {kind.name} has a namespace", advice)
        if kind is None or not kind.is_at(resource) or below not in ("", *kind.subresources):
            message = "the server could not find the requested resource"
            raise NoSuchPath(message, code=404, reason="NotFound")
        if below and below not in _SUBRESOURCES:
            raise _refusals.unsupported(f"serve the subresource {below!r} of a {kind.name}")
        if below and what.verb not in _SUBRESOURCES[below]:
            raise _refusals.not_allowed(what.verb, f"{kind.plural}/{below}")
        if kind.verbs is not None:
            if _SERVER_VERBS.get(what.verb, what.verb) not in kind.verbs:
                raise _refusals.not_allowed(what.verb, kind.plural)
            if "watch" not in kind.verbs:  # a kind that is computed and never stored, like a review
                raise _refusals.unsupported(f"answer a {kind.name}")
        return kind

    def _carry_out(self, request: Request, what: FakeRequest, write: Write, body: Any) -> Json:
        match what.verb, what.subresource:
            case "list" | "delete_collection", _:
                selection = Selection.of(request, write.kind)
                metadata, objects = _reads.page(self.storage, selection, request.query)
                for obj in objects if what.verb == "delete_collection" else ():
                    _deletion.delete(replace(write, name=obj["metadata"]["name"]), body)
                return _reads.listing(selection, metadata, objects)
            case "get", "scale":
                return _scale.read(write.kind, write.live())
            case "get", _:
                return write.live()
            case "delete", _:
                return _deletion.delete(write, body)
            case "create", "eviction":
                options = body.get("deleteOptions") or {}
                dry_run = write.dry_run or bool(options.get("dryRun"))
                return _deletion.evict(replace(write, dry_run=dry_run), options)
            case _, "scale":
                return _scale.change(write, partial(_edit, request, body))
        return self._write(request, what, write, body)

    def _write(self, request: Request, what: FakeRequest, write: Write, body: Any) -> Json:
        live = None if what.verb == "create" else write.find()
        if live is None and what.verb != "create":
            _check_missing(what, write, body)
        ownership = write.ownership(live)
        obj = _edit(request, body, write, live, ownership)
        is_crd = write.kind.builtin == "CustomResourceDefinition" and not what.subresource
        defined = _catalog.defined_by(obj) if is_crd else []
        obj = write.create(obj, ownership) if live is None else write.replace(live, obj, ownership)
        if is_crd and not write.dry_run:
            self.catalog.define(defined, (obj["spec"]["group"], obj["spec"]["names"]["kind"]))
        return obj


def _check_missing(what: FakeRequest, write: Write, body: Any) -> None:
    """Raise the server's error for a write to a missing object, unless the write creates it.

    Only an apply to the object itself, rather than to a subresource, can create it.
    """
    if what.verb == "apply" and not what.subresource:
        if dig(body, "metadata", "uid"):
            raise write.conflict("uid mismatch: the object with that uid no longer exists")
    elif (
        what.verb == "update"
        and write.kind.builtin in _builtin.CREATED_BY_UPDATE
        and not what.subresource
    ):
        _check_uid(write, body, None)
    else:
        raise _refusals.not_found(write.kind.full_plural, write.name)


def _check_uid(write: Write, body: Json, live: Json | None) -> None:
    """Require an update to have a uid and a resourceVersion, and check the uid against `live`."""
    if not (dig(body, "metadata", "uid") and dig(body, "metadata", "resourceVersion")):
        # What a real server does without them differs from kind to kind.
        advice = "update what get, list or a lister returned"
        raise _refusals.unsupported("update an object with no uid or resourceVersion", advice)
    if (uid := body["metadata"]["uid"]) != dig(live, "metadata", "uid"):
        raise write.conflict(f"Precondition failed: no object has the UID {uid}")


def _edit(request: Request, body: Any, write: Write, live: Json | None, owners: Ownership) -> Json:
    """Return the object that the request asks for, and update `owners` to match."""
    if write.manager.operation == "Apply":
        return _bodies.apply(write, owners, live, body, request.query.get("force") == "true")
    if request.method == "PATCH":
        assert live is not None
        result = _patched(request.content_type, write.kind, live, body)
        obj = _bodies.parse(write, result, patched=True, merged="strategic" in request.content_type)
    else:
        obj = _bodies.parse(write, body)
        if request.method == "PUT":
            _check_uid(write, obj, live)
    if obj["metadata"].get("managedFields") and not write.manager.subresource:
        owners.by_manager = write.ownership(
            obj
            # A client may rewrite or clear managedFields.
        ).by_manager
    owners.update(write.manager, live, obj)
    return obj


def _patched(content_type: str, kind: ServedKind, live: Json, patch: Any) -> Any:
    if "json-patch" in content_type:
        return _patches.json_patch(live, patch)
    if "strategic" not in content_type:
        return _patches.merge_patch(live, patch)
    return _patches.strategic_patch(live, patch, kind.shape)
