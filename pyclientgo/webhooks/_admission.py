"""Answers an AdmissionReview by calling one validator or mutator."""

import base64
from dataclasses import replace
from typing import Any, Literal

import jsonpatch
import msgspec
from msgspec import Raw

from pyclientgo._cancel import ambient
from pyclientgo._instruments import Counter
from pyclientgo.errors import DecodeError
from pyclientgo.objects import Object
from pyclientgo.objects._internal import Format, official_model, plain_object
from pyclientgo.webhooks._calling import BadReview, Environment, RedactingReporter
from pyclientgo.webhooks._invalid_objects import model_error, only_prepares_deletion, repaired
from pyclientgo.webhooks._registry import Hook, Json, Registry
from pyclientgo.webhooks._request import AdmissionRequest, Denied, Operation, User
from pyclientgo.webhooks._schema import content_of, metadata_schema, schema_of
from pyclientgo.webhooks._unknown_fields import listed, unknown_fields

_PANICS = Counter("controller_runtime_webhook_panics_total", "Total number of webhook panics")

_UNLESS_NEW = ", unless they are newer than the kubernetes package"
_NULL = Raw(b"null")
_REASONS = {400: "BadRequest", 403: "Forbidden", 422: "Invalid", 500: "InternalError"}


class _Kind(msgspec.Struct):
    version: str
    kind: str
    group: str = ""


class _Request(msgspec.Struct, rename="camel"):
    uid: str
    kind: _Kind
    operation: Operation
    user_info: User = msgspec.field(default_factory=User)
    object: Raw = _NULL
    old_object: Raw = _NULL
    dry_run: bool | None = False


class _Review(msgspec.Struct, rename="camel"):
    api_version: Literal["admission.k8s.io/v1"]
    request: _Request


class Admission:
    """Answers the reviews for one validator or mutator. Thread-safe."""

    def __init__(self, hook: Hook, registry: Registry, environment: Environment) -> None:
        self._hook = hook
        self._definition = registry.definitions.get((hook.resource.group, hook.resource.kind))
        self._environment = environment
        self._format = Format(hook.resource)
        self._reporter = RedactingReporter()
        _PANICS.declare()

    def answer(self, body: bytes) -> bytes:
        """Return the response to the AdmissionReview in `body`.

        Blocks until the caches have synced and the handler has finished. Raises `BadReview` if the
        body is malformed or is about another kind.
        """
        uid, request = self._read(body)
        # A handler that read a cache too early would take every object for missing.
        self._environment.wait_for_caches()
        response: Json = {"uid": uid, "allowed": True}
        try:
            if patch := self._decide(request):
                encoded = base64.b64encode(msgspec.json.encode(patch)).decode()
                response |= {"patchType": "JSONPatch", "patch": encoded}
        except Denied as denial:
            message = denial.message.encode(errors="replace").decode()
            status = {"code": denial.code, "reason": _REASONS.get(denial.code), "message": message}
            response |= {"allowed": False, "status": status}
        if request.warnings:
            response["warnings"] = request.warnings
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        return msgspec.json.encode(review | {"response": response})

    def _read(self, body: bytes) -> tuple[str, AdmissionRequest[Any]]:
        resource = self._hook.resource
        try:
            asked = msgspec.json.decode(body, type=_Review).request
            old = None if asked.operation == "CREATE" else self._view(asked.old_object)
            new = self._view(asked.old_object if asked.operation == "DELETE" else asked.object)
        except (msgspec.DecodeError, DecodeError, UnicodeDecodeError, RecursionError):
            raise BadReview("the body is not an AdmissionReview of admission.k8s.io/v1") from None
        if asked.kind != _Kind(resource.version, resource.kind, resource.group):
            raise BadReview(f"this path reviews only {resource}")
        user, dry_run = asked.user_info, bool(asked.dry_run)
        return asked.uid, AdmissionRequest(new, old, asked.operation, user, dry_run)

    def _view(self, data: Raw) -> Object[Any]:
        return plain_object(self._format, data)

    def _decide(self, request: AdmissionRequest[Any]) -> list[Json]:
        """Return the JSON patch with which the write is allowed, or raise `Denied`.

        An object that does not fit its model is denied, unless the write only deletes it or
        prepares its deletion. For such a write a mutator is skipped, and a validator that fails
        with anything but `Denied` only causes a warning.
        """
        problem = None
        try:
            problem, old = model_error(request.object), request.old
            if problem is None:
                if old is not None and model_error(old):
                    request = replace(request, old=repaired(old, request.object))
            elif old is None or not only_prepares_deletion(old, request.object):
                raise Denied(problem, code=422)
            elif self._hook.role == "mutate":
                return []
            return self._patch(request, self._environment.result(self._hook.handler(request)))
        except Denied:
            raise
        except BaseException as error:
            if cancel := ambient.get():
                cancel.check()  # a timeout is not the handler's fault: let the server report it
            if problem is None:
                raise self._failed(request, error) from None
            request.warn(f"{self._hook} was passed over, as {problem}")
            return []

    def _patch(self, request: AdmissionRequest[Any], result: object) -> list[Json]:
        obj, hook = request.object, self._hook
        is_mutator = hook.role == "mutate"
        # A lambda that calls `set_label` or a similar method returns a bool: whether anything
        # changed.
        if not (result is None or result is True or (is_mutator and result in (False, obj))):
            advice = "edit request.object" if is_mutator else "raise Denied to refuse"
            raise TypeError(f"its result, a {type(result).__name__}, means nothing: {advice}")
        if not obj.modified:
            return []
        if not is_mutator:
            self._reporter.report("edit", f"{hook} edits the object in vain: use a mutator")
            return []
        before, after = obj.original().to_dict(), obj.to_dict()
        self._report_ignored_edits(request.operation, before, after)
        return list(jsonpatch.make_patch(before, after))

    def _report_ignored_edits(self, operation: Operation, before: Json, after: Json) -> None:
        """Warn of a mutator's edits that the API server will drop without saying so."""
        hook = self._hook
        if before.get("status") != after.get("status") and self._ignores_status(operation):
            self._reporter.report(
                "status",
                f"{hook} edits the status in vain, as the API server takes it only from writes to "
                "the status subresource: set it in a controller, with update_status",
            )
        version, contents = hook.resource.version, (content_of(before), content_of(after))
        if self._definition is not None:
            schema = self._definition.schemas[version]
            self._report_unknown(*contents, schema, f"the schema of {version}", "")
        elif official := official_model(hook.resource.api_version, hook.resource.kind):
            self._report_unknown(*contents, schema_of(official), official.__name__, _UNLESS_NEW)
        if (old := before.get("metadata")) != (new := after.get("metadata")):
            schema = {"properties": {"metadata": metadata_schema()}}
            self._report_unknown({"metadata": old}, {"metadata": new}, schema, "V1ObjectMeta", "")

    def _report_unknown(
        self, before: Json, after: Json, schema: Json, schema_name: str, caveat: str
    ) -> None:
        if not (unknown := list(unknown_fields(after, schema))):
            return
        # Any unknown field that arrived with the object is newer than the schema that we have.
        arrived = {field.path for field in unknown_fields(before, schema)}
        if added := [field for field in unknown if field.path not in arrived]:
            self._reporter.report(
                ("unknown", schema_name),
                f"{self._hook} sets fields that {schema_name} does not have, so the API server "
                f"drops them{caveat}: {listed(added)}",
            )

    def _ignores_status(self, operation: Operation) -> bool:
        """Whether the server is known to ignore the status in a write to the object itself."""
        resource = self._hook.resource
        if self._definition is not None:
            return resource.version in self._definition.versions_with_status
        if (resource.api_version, resource.kind, operation) == ("v1", "Node", "CREATE"):
            return False  # a kubelet registers its Node with a status
        official = official_model(resource.api_version, resource.kind)
        return official is not None and "status" in official.model_fields

    def _failed(self, request: AdmissionRequest[Any], error: BaseException) -> Denied:
        _PANICS.inc()
        self._reporter.raised(str(self._hook), request.object, error)
        message = f"{self._hook} failed with {type(error).__name__}"
        is_secret = (self._hook.resource.group, self._hook.resource.kind) == ("", "Secret")
        text = "" if is_secret else str(error)[:1000]
        return Denied(f"{message}: {text}" if text else message, code=500)
