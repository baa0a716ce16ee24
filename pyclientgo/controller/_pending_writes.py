"""The writes that were made for each key, until the caches show them."""

import math
import threading
from collections.abc import Callable

import msgspec

from pyclientgo.client._internal import Effect, Write
from pyclientgo.clock import Clock
from pyclientgo.informers._internal import AwaitedWrite, InformerCore, KeyTrail, Visibility

# After this many seconds, a write whose answer was lost can no longer be applied.
_SERVER_REQUEST_TIMEOUT = 60.0
_FIRST_SWEEP = 64
# How many SHOWN_FOR_NOW writes are kept for one key. Each check looks at all of them again.
_MAX_PROVISIONAL = 128


class PendingWrite(msgspec.Struct, frozen=True, eq=False):
    informer: InformerCore
    awaited: AwaitedWrite
    began: float
    lapses_at: float


class PendingWrites:
    """Remembers each write until its informer shows it. Thread-safe, with no thread of its own.

    A write *lapses*, which means that it is no longer waited for, if it is not shown after `ttl`
    seconds, or after a minute if its answer was lost. It never lapses while the informer is
    unhealthy. `on_lapse` is then called with the key and the writes. With `skip_stopped`, an
    informer that has stopped is not waited for.
    """

    def __init__(
        self,
        clock: Clock,
        ttl: float,
        on_lapse: Callable[[str, list[PendingWrite]], None],
        *,
        skip_stopped: bool,
    ) -> None:
        self._clock = clock
        self._skip_stopped = skip_stopped
        self._ttl = ttl
        self._on_lapse = on_lapse
        self._lock = threading.Lock()  # guards the fields below; taken before a cache's
        self._entries: dict[str, list[PendingWrite]] = {}  # by key, oldest first
        self._blockers: dict[str, PendingWrite] = {}  # what each key was last found to wait for
        self._until_sweep = _FIRST_SWEEP

    def __len__(self) -> int:
        with self._lock:
            return len(self._entries)

    def add(
        self,
        key: str,
        informer: InformerCore,
        write: Write,
        trail: KeyTrail | None = None,
        began: float | None = None,
    ) -> AwaitedWrite:
        awaited = AwaitedWrite(informer.cache, informer.settings, write, trail)
        now = self._clock.monotonic()
        lapses_at = now + (_SERVER_REQUEST_TIMEOUT if write.lost else self._ttl)
        entry = PendingWrite(informer, awaited, now if began is None else began, lapses_at)
        lapsed: dict[str, list[PendingWrite]] = {}
        with self._lock:
            entries = self._entries.setdefault(key, [])
            if trail is not None and not write.uid:
                _continue_from(entries, entry)
            entries.append(entry)
            self._until_sweep -= 1
            if not self._until_sweep:
                # Nobody asks about a deleted key again, so its entries are cleared by this sweep.
                lapsed = {other: self._settle_locked(other) for other in list(self._entries)}
                self._until_sweep = max(_FIRST_SWEEP, sum(map(len, self._entries.values())))
        for other, entries in lapsed.items():
            if entries:
                self._on_lapse(other, entries)
        return awaited

    def blocker(self, key: str, begun_by: float = math.inf) -> PendingWrite | None:
        """A write for `key`, sent by the time `begun_by`, that a cache does not show yet."""
        with self._lock:
            if key not in self._entries:
                return None
            # Checking the last blocker first keeps a long wait for many writes cheap.
            last = self._blockers.get(key)
            if (
                last is not None
                and last.began <= begun_by
                and self._visibility(last) is Visibility.BEHIND
            ):
                return last
            lapsed = self._settle_locked(key, begun_by)
            blocker = self._blockers.get(key)
        if lapsed:
            self._on_lapse(key, lapsed)
        return blocker

    def forget(self, key: str) -> None:
        with self._lock:
            self._entries.pop(key, None)
            self._blockers.pop(key, None)

    def _settle_locked(self, key: str, begun_by: float = math.inf) -> list[PendingWrite]:
        """Drop the key's writes that are shown, note its blocker, and return the lapsed writes."""
        # Oldest first: a child that we created and then deleted also looks deleted before the
        # cache has heard of it at all.
        behind: list[PendingWrite] = []
        provisional: list[PendingWrite] = []
        lapsed: list[PendingWrite] = []
        for entry in self._entries[key]:
            visibility = self._visibility(entry)
            if visibility is Visibility.BEHIND:
                behind.append(entry)
            elif visibility is Visibility.SHOWN_FOR_NOW:
                provisional.append(entry)
            elif visibility is None:
                lapsed.append(entry)
        if kept := {*behind, *provisional[0 if behind else -_MAX_PROVISIONAL :]}:
            self._entries[key] = [entry for entry in self._entries[key] if entry in kept]
        else:
            del self._entries[key]
        self._blockers.pop(key, None)
        if blocker := next((e for e in reversed(behind) if e.began <= begun_by), None):
            self._blockers[key] = blocker  # the newest, as it is likely to be shown last
        return lapsed

    def _visibility(self, entry: PendingWrite) -> Visibility | None:
        """Whether the informer shows the write, or None if the write has lapsed."""
        if self._skip_stopped and entry.informer.stopped:
            return Visibility.SHOWN
        visibility = entry.awaited.visibility()
        if visibility is Visibility.SHOWN or self._clock.monotonic() < entry.lapses_at:
            return visibility
        if not entry.informer.health().healthy:
            return visibility
        return None if visibility is Visibility.BEHIND else Visibility.SHOWN


def _continue_from(earlier: list[PendingWrite], entry: PendingWrite) -> None:
    """Copy the UID and version from our last write to the object: an eviction returns neither."""
    for other in reversed(earlier):
        if other.informer is entry.informer and other.awaited.key == entry.awaited.key:
            if other.awaited.effect is Effect.STORED:
                entry.awaited.uid, entry.awaited.version = other.awaited.uid, other.awaited.version
            return
