"""Answers a ConversionReview by calling the user's converters, without losing any field.

Each result is converted back and compared with the input. Fields that did not survive that round
trip are kept in annotations, and restored when the object returns to its earlier version.

In this module, an object's "content" is everything but `apiVersion`, `kind` and `metadata`.
"""

import logging
from collections.abc import Mapping
from typing import Any, Literal

import msgspec
from msgspec import Raw
from pydantic import BaseModel

from pyclientgo._cancel import ambient
from pyclientgo._instruments import Counter
from pyclientgo.objects import Object, Resource
from pyclientgo.objects._internal import Format, plain_object, raw_json, to_wire
from pyclientgo.webhooks import _annotations, _lost_fields, _partial_objects, _schema
from pyclientgo.webhooks._calling import BadReview, Environment, RedactingReporter
from pyclientgo.webhooks._invalid_objects import UNCONVERTED, model_error
from pyclientgo.webhooks._registry import Converter, Definition, Json, Registry
from pyclientgo.webhooks._request import Denied
from pyclientgo.webhooks._schema import content_of
from pyclientgo.webhooks._unknown_fields import listed, unknown_fields

_PANICS = Counter(
    "controller_runtime_conversion_webhook_panics_total",
    "Total number of conversion webhook panics",
)
_DROPPED = Counter(
    "pyclientgo_conversion_dropped_total",
    "Conversions that could not keep or restore what the other version cannot hold",
    ("group", "kind"),
)
_UNKNOWN = Counter(
    "pyclientgo_conversion_unknown_fields_total",
    "Calls of converters that returned a misspelt or unknown field",
    ("group", "kind"),
)

_MAPS = ("labels", "annotations")


class _Request(msgspec.Struct):
    uid: str
    wanted: str = msgspec.field(name="desiredAPIVersion")
    objects: list[Raw] = []


class _Review(msgspec.Struct, rename="camel"):
    api_version: Literal["apiextensions.k8s.io/v1"]
    request: _Request


class _Failure(Exception):
    """A conversion failed.

    The message must not quote field values: it ends up in the log of everyone who lists the kind.
    """


class Conversion:
    """Answers the conversion reviews for all of an operator's kinds. Thread-safe."""

    def __init__(self, registry: Registry, environment: Environment) -> None:
        self._registry = registry
        self._environment = environment
        self._reporter = RedactingReporter()
        _PANICS.declare()
        for definition in registry.converted():
            _DROPPED.declare(definition.group, definition.kind)
            _UNKNOWN.declare(definition.group, definition.kind)

    def answer(self, body: bytes) -> bytes:
        """Return the response to the ConversionReview in `body`.

        Blocks while the converters run. Raises `BadReview` if the body is malformed, or if an
        object in it has no converter here.
        """
        try:
            request = msgspec.json.decode(body, type=_Review).request
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise BadReview("the body is no ConversionReview of apiextensions.k8s.io/v1") from None
        response: Json = {"uid": request.uid, "result": {"status": "Success"}}
        try:
            response["convertedObjects"] = [
                self._convert(o, request.wanted) for o in request.objects
            ]
        except _Failure as failure:
            response["result"] = {"status": "Failure", "message": str(failure)}
        review = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview"}
        return msgspec.json.encode(review | {"response": response})

    def _convert(self, data: Raw, wanted: str) -> Raw:
        try:
            body = raw_json.decode(data, "an object")
            group, _, version = body["apiVersion"].rpartition("/")
            definition = self._registry.definitions[group, body["kind"]]
            target = wanted.removeprefix(f"{group}/")
            converters = self._registry.converters_between(definition, version, target)
            body["metadata"] = dict(body.get("metadata") or {})
            _view(Resource(body["apiVersion"], body["kind"]), body)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise BadReview("an object is malformed, or has no converter here") from None
        for converter in converters:
            body = self._step(definition, converter, body)
        return Raw(msgspec.json.encode(body))

    def _step(self, definition: Definition, converter: Converter, body: Json) -> Json:
        """Run one converter, restore the fields kept earlier, and keep those that are lost now."""
        is_whole = True
        try:
            result = self._call(definition, converter, body)
        except _Failure as failure:
            if not (variants := _completions(definition, converter, body)):
                return self._unreadable(definition, converter, body, failure)
            try:
                results = [self._call(definition, converter, variant) for variant in variants]
            except _Failure:
                reason = f"{failure}, which lacks required fields (as in an apply across versions)"
                self._reporter.report((converter, "part"), reason)
                raise _Failure(reason) from None
            result, is_whole = _partial_objects.common_fields(*results), False
        _annotations.annotate(result, UNCONVERTED, None)
        result, dropped = self._restore(definition, converter, result)
        returned = self._back(definition, converter, result)
        if is_whole and returned is None:
            message = f"what {converter} gives cannot be converted back"
            self._reporter.report((converter, "back"), message)
        if is_whole and dropped:
            _DROPPED.inc(definition.group, definition.kind)
            self._reporter.report(
                (converter, "dropped"),
                f"{_view(converter.target, result)} was edited in {converter.source.version} in "
                f"such a way that what only {converter.target.version} holds was dropped from "
                + ", ".join(dropped),
            )
        return _keep(converter, body, returned or {}, result)

    def _call(self, definition: Definition, converter: Converter, body: Json) -> Json:
        """Return the converter's result for `body`, pruned as the API server would prune it."""
        obj, target = _view(converter.source, body), converter.target
        try:
            _check_time()
            given = self._environment.result(converter.function(obj))
            if not isinstance(given, Mapping | BaseModel | Object):
                raise _Failure(f"{converter} gave a {type(given).__name__}, not a dict or a model")
            wire = given.to_dict() if isinstance(given, Object) else to_wire(given, target)
            metadata = _metadata(body["metadata"], wire.get("metadata") or {})
        except _Failure:
            raise
        except BaseException as error:
            _check_time()
            raise _Failure(f"{converter} raised {type(error).__name__} for {obj}") from error
        self._report_unknown_fields(definition, converter, content_of(wire))
        content = _schema.pruned(
            _status(body) | content_of(wire), definition.schemas[target.version]
        )
        return _head(target, metadata) | dict(content)

    def _report_unknown_fields(
        self, definition: Definition, converter: Converter, content: Json
    ) -> None:
        """Log the fields that a converter returned and that the target version's schema lacks.

        They do not fail the conversion: that would make stored objects unreadable, and could stall
        garbage collection.
        """
        source, target = converter.source.version, converter.target.version
        fields = set(
            unknown_fields(content, definition.schemas[target], definition.schemas[source])
        )
        if passed_on := {field for field in fields if field.is_passed_on}:
            self._reporter.report(
                (converter, "passed on"),
                f"{converter} passes on fields that {target} does not have, so only clients of "
                f"{source} see them: {listed(passed_on)}",
                level=logging.INFO,
            )
        if mistakes := fields - passed_on:
            _UNKNOWN.inc(definition.group, definition.kind)
            self._reporter.report(
                (converter, "unknown"),
                f"{converter} returned fields that the schema of {target} does not have, so their "
                f"values are missing in {target}: {listed(mistakes)}",
            )

    def _back(self, definition: Definition, converter: Converter, body: Json) -> Json | None:
        """Convert `body`, a result of `converter`, back. Return its content, or None on failure."""
        versions = converter.target.version, converter.source.version
        try:
            for step in self._registry.converters_between(definition, *versions):
                body = self._call(definition, step, body)
        except _Failure:
            return None
        return content_of(body)

    def _restore(
        self, definition: Definition, converter: Converter, result: Json
    ) -> tuple[Json, list[str]]:
        """Put back the fields that were kept in annotations when the object left this version.

        Returns the object, and the paths at which kept fields had to be dropped.
        """
        dropped: list[str] = []
        if (kept := _take_kept(converter, result)) is None:
            return result, dropped
        content = _lost_fields.restored(*kept, content_of(result), dropped)
        whole = _head(converter.target, result["metadata"]) | content
        # Anyone who can write the object can edit the annotations, and their values may be out of
        # date. So the restored object must fit its model, and restoring must not change how the
        # object looks in the writer's version.
        shown, after = (self._back(definition, converter, body) for body in (result, whole))
        if model_error(_view(converter.target, whole)) or (
            shown and not raw_json.same(shown, after)
        ):
            return result, ["its fields"]
        return whole, dropped

    def _unreadable(
        self, definition: Definition, converter: Converter, body: Json, failure: _Failure
    ) -> Json:
        """Handle a converter that failed for `body`.

        If the object does not fit its model, return an empty object in its place where that is
        possible (see `_unconverted`). Otherwise raise `_Failure`.
        """
        obj = _view(converter.source, body)
        if problem := model_error(obj):
            if (empty := _unconverted(definition, converter, body, problem)) is not None:
                self._reporter.report((converter, obj.key), f"{converter} cannot read {obj}")
                return empty
            failure = _Failure(problem)
        _PANICS.inc()
        if isinstance(cause := failure.__cause__, Denied):
            raise _Failure(f"{converter} refused {obj}: {cause.message}")
        if cause is not None:
            self._reporter.raised(str(converter), obj, cause)
        else:
            self._reporter.report(converter, f"{converter} failed for {obj}", level=logging.ERROR)
        raise failure


def _completions(definition: Definition, converter: Converter, body: Json) -> list[Json]:
    if _was_emptied(body):  # made by `_unconverted`, so not a partial object
        return []
    model, schema = converter.source.model, definition.schemas[converter.source.version]
    return [
        body | content for content in _partial_objects.completions(content_of(body), model, schema)
    ]


def _was_emptied(body: Json) -> bool:
    return UNCONVERTED in (body["metadata"].get("annotations") or {}) and "spec" not in body


def _unconverted(
    definition: Definition, converter: Converter, body: Json, problem: str
) -> Json | None:
    """Convert an object that does not fit its model to an empty one.

    Such a stored object must not make every list fail, or block its own deletion. The result has
    only metadata and status, and the rest is kept in annotations. Converting it back restores the
    original.

    Returns None if the empty object would fit the other version's model, because it could then be
    mistaken for a real one.
    """
    target = converter.target
    status = _schema.pruned(_status(body), definition.schemas[target.version])
    result: Json = _head(target, _metadata(body["metadata"], {})) | status
    was_emptied = _was_emptied(body)
    if was_emptied and (kept := _take_kept(converter, result)) is not None:
        _annotations.annotate(result, UNCONVERTED, None)
        return result | dict(_lost_fields.restored(*kept, status, []))
    if not model_error(_view(target, result)):
        return None
    _annotations.annotate(result, UNCONVERTED, problem)
    return result if was_emptied else _keep(converter, body, status, result)


def _keep(converter: Converter, body: Json, returned: Json, result: Json) -> Json:
    """Annotate `result` with the fields of `body` that the round trip, `returned`, has lost."""
    content = content_of(body)
    is_lost = _lost_fields.is_lost(content, returned)
    kept = _lost_fields.differing(content, returned) if is_lost else [{}, {}]
    _annotations.put(result, converter.source.version, *kept)
    if is_lost and _annotations.size(result) > _annotations.MAX_BYTES:
        raise _Failure(
            f"what {converter.target.version} cannot hold of {_view(converter.source, body)} is "
            f"too large to be kept in annotations: use {converter.source.version}"
        )
    return result


def _take_kept(converter: Converter, result: Json) -> tuple[Json, Json] | None:
    kept = _annotations.take(result, converter.target.version)
    return kept and (content_of(kept[0]), content_of(kept[1]))


def _metadata(own: Json, given: Json) -> Json:
    """Merge the metadata that a converter returned, `given`, into the object's `own`.

    The API server lets a converter change only labels and annotations.
    """
    result = {name: value for name, value in own.items() if name not in _MAPS}
    # A missing label or annotation counts as removed only if the converter returned a full copy of
    # the object's metadata.
    is_copy = all(name in given for name, value in result.items() if value is not None)
    for name in _MAPS:
        inherited = {} if is_copy and name in given else own.get(name) or {}
        if entries := inherited | (given.get(name) or {}):
            result[name] = entries
    return result


def _head(resource: Resource[Any], metadata: Json) -> Json:
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}


def _status(body: Json) -> Json:
    return {"status": body["status"]} if "status" in body else {}


def _view(resource: Resource[Any], body: Json) -> Object[Any]:
    return plain_object(Format(resource), msgspec.json.encode(body))


def _check_time() -> None:
    if cancel := ambient.get():
        cancel.check()
