"""Whether an informer's cache has caught up with a write.

Most writes are answered with a resourceVersion, and a cache that has reached it shows the write or
something later. The rest of this module is for the two cases in which that is not enough:

- A watch with a selector may never mention the object. The cache's version then does not move.
- A delete, an eviction or a binding may be answered with no version.

In both cases, it proves little that an object is absent from the cache: the cache may be so far
behind that it has yet to hear of the object at all.
"""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Any

from pyclientgo.client._internal import Effect, Write
from pyclientgo.informers._cache import Cache
from pyclientgo.informers._progress import State, Waiter, as_number, has_reached
from pyclientgo.informers._settings import Settings
from pyclientgo.objects import Object, Resource
from pyclientgo.objects._internal import fields_may_match, record_of

_EVENT_GROUPS = {"", "events.k8s.io"}  # both serve the same objects


class Visibility(Enum):
    """Whether a cache shows a write."""

    BEHIND = auto()
    SHOWN = auto()
    # The cache lacks the object, as it should, but an older state of it may still be on its way.
    SHOWN_FOR_NOW = auto()


def covers(settings: Settings, resource: Resource[Any], namespace: str) -> bool:
    """Whether objects of that kind and namespace can be in the cache, in whichever API version."""
    ours = settings.resource
    if ours.kind != resource.kind or (settings.namespaces and namespace not in settings.namespaces):
        return False
    groups = {ours.group, resource.group}
    return len(groups) == 1 or (ours.kind == "Event" and groups == _EVENT_GROUPS)


def may_select(settings: Settings, obj: Object[Any]) -> bool:
    """Whether the informer's selectors may match `obj`. False only if they surely do not."""
    format = record_of(obj).format
    whole = obj.resource.api_version == settings.resource.api_version and not (
        format.metadata_only or format.transformed
    )
    labels, fields = settings.label_selector, settings.field_selector
    return labels.matches(obj.labels) and fields_may_match(fields, obj, whole=whole)


def checked_write(settings: Settings, written: Object[Any]) -> Write:
    """The `Write` whose answer was `written`. Raises if the cache can never show it."""
    if not isinstance(written, Object):
        raise TypeError(f"wait_for takes what a write returned, not {type(written).__name__}")
    if not covers(settings, written.resource, written.namespace):
        raise ValueError(f"{written} cannot appear in informer {settings.title}")
    if not written.resource_version:
        raise ValueError(f"{written} has no resourceVersion: pass what the write returned")
    return Write.of(written)


class KeyTrail:
    """The states that a cache has held under one key, since just before a write was sent."""

    def __init__(self, cache: Cache, key: str) -> None:
        with cache.lock:
            held = cache.store.get(key)
            self._held = [] if held is None else [(held.uid, held.resource_version)]
            self._progress = cache.progress
            self._history = cache.progress.history_locked(key)
            self._start = len(self._history.states)
            self._snapshots = cache.progress.snapshots

    def states_locked(self) -> list[State]:
        return self._held + self._history.states[self._start :]

    def has_gap_locked(self) -> bool:
        """Whether there was a relist meanwhile, which may have skipped some of the states."""
        return self._progress.snapshots != self._snapshots


class AwaitedWrite:
    """One write that one cache is expected to show. It does not keep the object's body."""

    __slots__ = (
        "_cache",
        "_enters_when_bound",
        "_in_watch",
        "_namespace",
        "_trail",
        "effect",
        "key",
        "lost",
        "uid",
        "version",
    )

    def __init__(
        self, cache: Cache, settings: Settings, write: Write, trail: KeyTrail | None = None
    ) -> None:
        self.effect, self.key, self.lost = write.effect, write.key, write.lost
        self.uid, self.version = write.uid, write.version
        self._cache = cache
        self._namespace = write.namespace if settings.namespaces else None
        self._trail = trail
        # Whether the watch can be counted on to mention the object.
        if write.obj is None:
            self._in_watch = not (str(settings.label_selector) or str(settings.field_selector))
        else:
            self._in_watch = may_select(settings, write.obj)
        self._enters_when_bound = self._in_watch and "spec.nodeName" in str(settings.field_selector)

    def __str__(self) -> str:
        what = (
            "the deletion of" if self.effect in (Effect.REMOVED, Effect.DELETED) else "a write to"
        )
        text = f"{what} {self.key}" if self.key else "a write"
        return f"{text} that had no answer" if self.lost else text

    def visibility(self) -> Visibility:
        with self._cache.lock:
            position = self._cache.versions.get(self._namespace)
            if position is None or self.effect is Effect.UNKNOWN:
                return Visibility.BEHIND
            cached = self._cache.store.get(self.key)
            if self.effect is Effect.STORED:
                return self._visibility_by_version(position, cached)
            if self.effect is Effect.REPLACED:
                # The update required that version. So a later one is either this write, or made it
                # fail.
                passed = cached is not None and _is_later(cached.resource_version, self.version)
                return Visibility.SHOWN if passed else Visibility.BEHIND
            return self._visibility_by_object_locked(position, cached)

    def is_behind(self) -> bool:
        return self.visibility() is Visibility.BEHIND

    def on_progress(self, wake: Callable[[], None]) -> Callable[[], None]:
        """Call `wake` once, when the cache may no longer be behind. Returns a function to cancel.

        `wake` runs under the cache's lock, and must be quick.
        """
        with self._cache.lock:
            reached = has_reached(self._cache.versions.get(self._namespace), self.version)
            version = None if reached else as_number(self.version)
            waiter = Waiter(self._namespace, self.key, version, wake)
            if self.is_behind():
                self._cache.progress.add_locked(waiter)
            else:
                wake()
        return partial(self._cancel, waiter)

    def if_skipped(self, snapshots: int, callback: Callable[[], None]) -> None:
        """Call `callback`, under the cache's lock, if the cache never gets to see the object.

        That happens if the object is created and deleted while the watch is broken, and the
        informer then lists again. No handler hears of it. `snapshots` is how many lists the cache
        had applied before the write was sent.
        """
        if self.effect is Effect.STORED and self._in_watch and as_number(self.version) is not None:
            with self._cache.lock:
                self._look_for_skip_locked(snapshots, callback)

    def _look_for_skip_locked(self, snapshots: int, callback: Callable[[], None]) -> None:
        if self._cache.store.get(self.key) is not None:
            return  # it has been seen, so its deletion will be too
        if self.is_behind():
            self.on_progress(partial(self._look_for_skip_locked, snapshots, callback))
        elif self._cache.progress.snapshots != snapshots:
            callback()

    def _cancel(self, waiter: Waiter) -> None:
        with self._cache.lock:
            self._cache.progress.remove_locked(waiter)

    def _visibility_by_version(self, position: str, cached: Object[Any] | None) -> Visibility:
        if has_reached(position, self.version):
            return Visibility.SHOWN
        if cached is None:
            return Visibility.BEHIND if self._in_watch else Visibility.SHOWN_FOR_NOW
        same = cached.resource_version == self.version or not self.version
        return Visibility.SHOWN if same else Visibility.BEHIND

    def _visibility_by_object_locked(self, position: str, cached: Object[Any] | None) -> Visibility:
        """For a write that was answered with no version: look for its effect on the object."""
        trail = self._trail
        states = [] if trail is None else trail.states_locked()
        uid = self.uid or (states[0][0] if states else "")
        seen = [version for other, version in states if other == uid]
        if cached is not None and cached.uid == uid:
            before = [self.version, *seen[:1]]
            return Visibility.SHOWN if self._is_shown_by(cached, before) else Visibility.BEHIND
        if seen or has_reached(position, self.version):
            return Visibility.SHOWN  # the object was in the cache, and has left it
        if trail is None:
            will_come = as_number(self.version) is not None
        else:
            will_come = not trail.has_gap_locked()
        if will_come and self._in_watch and not self.lost:
            return Visibility.BEHIND
        return Visibility.SHOWN_FOR_NOW

    def _is_shown_by(self, cached: Object[Any], before: list[str]) -> bool:
        if self.effect is not Effect.BOUND:
            return self.effect is Effect.DELETED and cached.deletion_timestamp is not None
        if self._enters_when_bound or record_of(cached).field("spec", "nodeName"):
            return True
        if not (record_of(cached).format.transformed or record_of(cached).format.metadata_only):
            return False
        # This cache may not keep `spec.nodeName`, so any later change counts as the binding.
        return all(_is_later(cached.resource_version, version) for version in before if version)


def _is_later(version: str, other: str) -> bool:
    return version != other and not has_reached(other, version)
