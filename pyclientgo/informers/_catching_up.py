"""Whether an informer's cache has caught up with a write."""

from contextlib import suppress
from typing import Any

from pyclientgo.informers._cache import Cache
from pyclientgo.informers._settings import Settings
from pyclientgo.objects import Object
from pyclientgo.objects._keys import version_reached


def check_written(settings: Settings, written: Object[Any]) -> None:
    if not isinstance(written, Object):
        raise TypeError(f"wait_for takes what a write returned, not {type(written).__name__}")
    theirs, ours, namespaces = written.resource, settings.resource, settings.namespaces
    same_kind = (theirs.group, theirs.kind) == (ours.group, ours.kind)
    if not same_kind or (namespaces and written.namespace not in namespaces):
        raise ValueError(f"{written} cannot appear in informer {settings.title}")
    if not written.resource_version:
        raise ValueError(f"{written} has no resourceVersion: pass what the write returned")


def shows_locked(cache: Cache, settings: Settings, written: Object[Any]) -> bool:
    version = cache.versions.get(written.namespace if settings.namespaces else None)
    if version is None:
        return False
    cached = cache.store.get(written.key)
    if cached is not None and cached.uid == written.uid and _was_removed(written):
        return False
    with suppress(ValueError):  # an aggregated server's versions need not be numbers
        if version_reached(version, written.resource_version):
            return True
    if cached is None:
        return not may_select(settings, written)  # the watch will never mention it
    return cached.resource_version == written.resource_version


def may_select(settings: Settings, obj: Object[Any]) -> bool:
    """False only if the server is sure to leave the object out."""
    labels, fields = settings.label_selector, settings.field_selector
    return labels.matches(obj.labels) and not fields._excludes(obj)


def _was_removed(written: Object[Any]) -> bool:
    """The write that takes the last finalizer is answered with the old resourceVersion."""
    return (
        written.deletion_timestamp is not None
        and not written.finalizers
        and not written.field("metadata", "deletionGracePeriodSeconds")
        and written.resource.kind != "Namespace"  # its finalizers are in its spec
    )
