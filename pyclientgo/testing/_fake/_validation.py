"""The little validation that the fake does: of owners, finalizers, replicas and fixed metadata."""

import re

from pyclientgo.objects._internal import is_qualified_name
from pyclientgo.testing._fake import _builtin, _refusals
from pyclientgo.testing._fake._fields import dig
from pyclientgo.testing._fake._kinds import ServedKind
from pyclientgo.testing._fake._shapes import Json

DELETION = ("deletionTimestamp", "deletionGracePeriodSeconds")

_PROPAGATION = {"foregroundDeletion", "orphan"}


def check_metadata(kind: ServedKind, metadata: Json, subresource: str) -> None:
    _check_owners(metadata.get("ownerReferences") or [])
    needs_domain = _builtin.finalizers_need_domain(kind.api_version, kind.builtin, subresource)
    _check_finalizers(metadata.get("finalizers") or [], needs_domain)


def _check_owners(owners: list[Json]) -> None:
    field = "metadata.ownerReferences"
    for owner in owners:
        for name in ("apiVersion", "kind", "name", "uid"):
            if not owner.get(name):
                raise _refusals.invalid(f"{field}.{name}", "must not be empty")
        if not re.fullmatch("([^/]*/)?[^/]+", owner["apiVersion"]):
            raise _refusals.invalid(f"{field}.apiVersion", "must be a version or group/version")
        if (owner["apiVersion"], owner["kind"]) == ("v1", "Event"):
            raise _refusals.invalid(field, "an Event cannot be an owner")
    if sum(bool(owner.get("controller")) for owner in owners) > 1:
        raise _refusals.invalid(field, "Only one reference can have Controller set to true")


def _check_finalizers(names: list[str], needs_domain: bool) -> None:
    field = "metadata.finalizers"
    for place, name in enumerate(names):
        if not is_qualified_name(name):
            raise _refusals.invalid(field, "each must be a name such as example.com/cleanup")
        if needs_domain and "/" not in name and name not in (*_PROPAGATION, "kubernetes"):
            why = "name is neither a standard finalizer name nor is it fully qualified"
            raise _refusals.invalid(f"{field}[{place}]", why)
    if _PROPAGATION.issubset(names):
        raise _refusals.invalid(field, "orphan and foregroundDeletion cannot be both set")


def check_change(old: Json, new: Json) -> None:
    """Raise `Invalid` if an object's `metadata` may not change from `old` to `new`."""
    if new.get("uid", old["uid"]) != old["uid"]:
        raise _refusals.invalid("metadata.uid", "field is immutable")
    if "deletionTimestamp" not in old:
        for name in filter(new.get, DELETION):
            raise _refusals.invalid(f"metadata.{name}", "field is immutable")
    elif set(new.get("finalizers") or ()) - set(old.get("finalizers", ())):
        why = "no new finalizers can be added if the object is being deleted"
        raise _refusals.invalid("metadata.finalizers", why, "FieldValueForbidden")


def check_replicas(kind: ServedKind, body: Json, subresource: str) -> None:
    """Require the replica counts behind a CRD's `scale` subresource to fit in a Scale.

    The server checks this whatever the CRD's schema says.
    """
    for path in filter(None, map(kind.scale.get, ("specReplicasPath", "statusReplicasPath"))):
        names = path.removeprefix(".").split(".")
        value = dig(body, *names)
        if value is None or (names[0],) in kind.ignored(subresource):
            continue
        if type(value) is not int or not 0 <= value < 2**31:
            raise _refusals.invalid(path, f"must be an integer from 0 to {2**31 - 1}")
