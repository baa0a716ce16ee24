"""The steps that the verbs of `Client` and of `Subresource` share."""

from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, get_args

from pyclientgo.client import _bodies, _calls, _ignored
from pyclientgo.client._dispatch import Dispatcher
from pyclientgo.client._request import Target
from pyclientgo.objects import Kind, Object, Resource, split_key
from pyclientgo.objects._internal import body_of, record_of, typed_resource

T = TypeVar("T")

FieldValidation: TypeAlias = Literal["Strict", "Warn", "Ignore"]

# The kinds of the well-known subresources, so that using one needs no discovery request.
_OTHER_KINDS = {
    "binding": ("v1", "Binding"),
    "eviction": ("policy/v1", "Eviction"),
    "scale": ("autoscaling/v1", "Scale"),
    "token": ("authentication.k8s.io/v1", "TokenRequest"),
}
_SAME_KIND = ("approval", "ephemeralcontainers", "finalize", "resize", "status")


class WriteOptions(TypedDict, total=False):
    dry_run: bool
    field_validation: FieldValidation | None


class Writer:
    """Looks up what the pure functions in `_calls` need to know, and sends the calls they build."""

    def __init__(self, dispatcher: Dispatcher, field_validation: FieldValidation | None) -> None:
        self.dispatcher = dispatcher
        self.field_validation = _check_validation(field_validation)

    def resource(self, kind: Kind[T]) -> Resource[T]:
        return self.dispatcher.discovery.resolve(Resource.of(kind))

    def target(self, kind: Kind[Any], key: str, subresource: str | None = None) -> Target:
        namespace, name = split_key(key)
        if key.startswith("/"):
            raise ValueError(f"key {key!r} has an empty namespace")
        resource = self.resource(kind)
        if resource.namespaced and not namespace:
            namespace = self.dispatcher.backend.namespace
        return Target(resource, namespace, name, subresource)

    def place(self, target: Target, owner: Object[Any] | None = None) -> _bodies.Placement:
        return _bodies.Placement(target, self.dispatcher.backend.namespace, owner)

    def kind_of(self, target: Target, *, typed: bool = False) -> Resource[Any]:
        """The kind of the bodies that `target` takes, such as Scale for the `scale` subresource.

        If the target's resource has no model, the result has none either, unless `typed` is true.
        """
        resource, name = target.resource, target.subresource
        if name is None or name in _SAME_KIND:
            return resource
        _ = target.path  # raises for a malformed name, before anything is sent
        known = None if resource.group and name != "scale" else _OTHER_KINDS.get(name)
        kind = known or self.dispatcher.discovery.subresource_kind(resource, name)
        if kind == (resource.api_version, resource.kind):
            return resource
        return typed_resource(*kind) if typed or resource.model else Resource(*kind)

    def query(self, options: WriteOptions) -> dict[str, str]:
        """Check a write's options, and return the query parameters for them."""
        for name in options.keys() - WriteOptions.__optional_keys__:
            raise TypeError(f"this write has no option {name}=")
        validation = _check_validation(options.get("field_validation")) or self.field_validation
        return {"fieldValidation": validation} if validation else {}

    def send(self, call: _calls.Call, options: WriteOptions) -> Object[Any]:
        dry_run = options.get("dry_run", False)
        answer = self.dispatcher.send(call, dry_run=dry_run)
        if call.at_risk:
            _ignored.warn_if_ignored(call.at_risk, answer)
        # The server did not store this object, so a later `update` of it must be sent even without
        # edits.
        if dry_run:
            body_of(answer).out_of_step = True
        return answer

    def update(self, obj: Object[T], subresource: str | None, options: WriteOptions) -> Object[T]:
        _bodies.check_updatable(obj)
        query = self.query(options)
        resource, own = record_of(obj).format.parent or (obj.resource, subresource)
        if subresource not in (None, own):
            raise ValueError(f"{obj} is the {own} of a {resource.kind}: write it back with update")
        body = body_of(obj)
        changes, nulls = body.changes()
        # `out_of_step` is set once an edit has been sent. If the user then undoes that edit, there
        # are no changes, but we must still send the update. The server reports a conflict.
        if not (changes or body.out_of_step):
            _bodies.warn_if_local(obj)
            return obj.original()
        call = _calls.update(self.target(resource, obj.key, own), obj, changes, nulls, query)
        body.out_of_step |= not options.get("dry_run")
        written = self.send(call, options)
        _bodies.warn_of_ignored_edits(obj, changes, written, own)
        return written


def _check_validation(value: FieldValidation | None) -> FieldValidation | None:
    if value is not None and value not in get_args(FieldValidation):
        raise ValueError(f"field_validation is 'Strict', 'Warn' or 'Ignore', not {value!r}")
    return value
