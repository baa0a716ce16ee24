"""The changes that one handler has yet to see."""

import threading
from collections import deque
from collections.abc import Callable, Sequence

import msgspec

from pyclientgo._cancel import Cancel
from pyclientgo.informers._health import log
from pyclientgo.objects._internal import Record

_FIRST_WARNING = 1000


class Change(msgspec.Struct, gc=False):
    """An add has no `old`, a delete has no `new`, and a resync has the same record twice."""

    old: Record | None
    new: Record | None
    from_list: bool = False  # an add from the initial list, or a delete that a relist inferred


class Inbox:
    """The queue of changes for one reader, such as a handler. Thread-safe.

    It is unbounded, so that a slow reader holds up nobody else. After `take` has returned None,
    `wake` is called once, when there is something to take or the inbox is closed.
    """

    def __init__(
        self, name: str, wake: Callable[[], object], *, wants_resync: bool = False
    ) -> None:
        self.name = name
        self.wants_resync = wants_resync
        self._wake = wake
        self.end_of_sync = Cancel()
        """Set once the reader has synced, or the inbox has been closed and so it never will."""
        self._lock = threading.RLock()  # guards the fields below
        self._changed = threading.Condition(self._lock)
        self.closed = False
        self.has_synced = False
        self._changes: deque[Change] = deque()
        self._unfinished_initial: int | None = None
        self._in_progress = False
        self._finished = 0  # how many changes the reader has finished with
        self._flushing = 0  # how many threads wait for that count
        self._idle = False
        # A list or a resync arrives all at once, so it does not count towards the warning about a
        # slow reader. But only the latest one of each partition is left out. Otherwise repeated
        # relists would hide the backlog of a reader that is stuck.
        self._snapshot_sizes: dict[object, int] = {}
        self._allowance = 0  # their sum
        self._warn_at = _FIRST_WARNING

    def __len__(self) -> int:
        with self._lock:
            return len(self._changes)

    def put(
        self, changes: Sequence[Change], *, snapshot: bool = False, partition: object = None
    ) -> None:
        with self._lock:
            if self.closed or not changes:  # `wake` is called once, so it must not be wasted
                return
            if not self._changes:
                self._warn_at = _FIRST_WARNING
                if self._allowance:
                    self._allowance, self._snapshot_sizes = 0, {}
            if snapshot:
                self._allowance += len(changes) - self._snapshot_sizes.get(partition, 0)
                self._snapshot_sizes[partition] = len(changes)
            self._changes.extend(changes)
            backlog = len(self._changes)
            growing = backlog - self._allowance >= self._warn_at
            if growing:
                self._warn_at = 2 * (backlog - self._allowance)
            idle, self._idle = self._idle, False
        if idle:
            self._wake()
        if growing:
            log.warning(
                "%s is falling behind, with %d changes waiting: do slow work in a queue's workers",
                self.name,
                backlog,
            )

    def end_initial_list(self) -> None:
        """Mark the end of the initial adds. The reader has synced once it has finished those."""
        with self._lock:
            if not self.closed:
                self._unfinished_initial = len(self._changes) + self._in_progress
                self.has_synced = not self._unfinished_initial
        self._announce_if_synced()

    def take(self) -> Change | None:
        """The next change, if there is one. The call also marks the previous one as finished."""
        with self._lock:
            self._finished += self._in_progress
            if self._flushing:
                self._changed.notify_all()
            if self._in_progress and self._unfinished_initial:
                self._unfinished_initial -= 1
                self.has_synced = not self._unfinished_initial
            change = self._changes.popleft() if self._changes else None
            self._idle = change is None
            self._in_progress = not self._idle
        if not self.end_of_sync.cancelled:
            self._announce_if_synced()
        return change

    def _announce_if_synced(self) -> None:
        # Called without our lock. A signal handler that calls `close` needs that lock, and may have
        # interrupted a thread that holds the lock of `end_of_sync`.
        if self.has_synced:
            self.end_of_sync.cancel()

    def flush(self, timeout: float | None) -> bool:
        """Wait until the reader has finished the changes so far. False if timed out or closed."""
        with self._lock:
            wanted = self._finished + self._in_progress + len(self._changes)
            self._flushing += 1
            try:
                self._changed.wait_for(lambda: self.closed or self._finished >= wanted, timeout)
            finally:
                self._flushing -= 1
            return not self.closed and self._finished >= wanted

    def close(self) -> None:
        """Drop the changes that are waiting, and ignore any that come later."""
        with self._lock:
            self.closed = True
            self._changes = deque()
            self._changed.notify_all()
        self.end_of_sync.cancel()
        self._wake()
