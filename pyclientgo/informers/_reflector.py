"""Keeping a store equal to a collection on the server.

A reflector takes a snapshot, by list or by streaming list, and then watches from its
resourceVersion. What it does when a watch ends:

    closed, reset or silent      watch again at once; after a pause if it achieved nothing
    unreachable, or 429          pause, then watch again
    resourceVersion unusable     snapshot at once; after a pause if that keeps happening
    any other failure            pause, then snapshot
"""

import math
import random
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Generic, Protocol, Self, TypeVar, Unpack, final

from pyclientgo import errors
from pyclientgo._cancel import Cancel
from pyclientgo._checks import check_clock
from pyclientgo._reporter import Reporter
from pyclientgo.client._feed import PAGE_SIZE, Gap, Query, Source, Stream, check_source
from pyclientgo.client._framing import Event
from pyclientgo.clock import Clock
from pyclientgo.informers import _initial_events
from pyclientgo.informers._backoff import Backoff
from pyclientgo.informers._codec import Codec
from pyclientgo.informers._endings import SHORT_WATCH, Ending, Judge, Verdict
from pyclientgo.informers._health import Health, Monitor, log
from pyclientgo.informers._settings import ReflectorOptions, Settings
from pyclientgo.objects import Kind, Object
from pyclientgo.objects._keys import version_reached
from pyclientgo.objects._record import read_header

T = TypeVar("T")
V = TypeVar("V")

_WATCH_SECONDS = (300, 600)
_LIST_RETRIES = 2  # for one page; beyond that, the failure is reported and the list starts over
_MAX_RETRY_AFTER = 300.0
_UNAUTHORIZED_SECONDS = (3, 4)
_NO_VERSION = ("", "0")  # such a watch begins with every object, in no order
_UNUSABLE_VERSION = (errors.Expired, errors.ResourceVersionTooLarge)


class Store(Protocol[V]):
    """Where a reflector writes: an `Indexer` or a `DeltaFIFO`."""

    def add(self, item: V, /) -> None: ...
    def update(self, item: V, /) -> None: ...
    def delete(self, item: V, /) -> None: ...
    def replace(self, items: Iterable[V], resource_version: str, /) -> None: ...
    def get(self, key: str, /) -> V | None: ...

    def bookmark(self, resource_version: str, /) -> None:
        """Called after each run of changes that arrived together."""


@final
class Reflector(Generic[T]):
    """Mirrors one kind, in one namespace or all, into `store`. Most programs want an informer.

    The options are those of `SharedInformer`. No failure is fatal: each is logged, shown in
    `health`, and retried.
    """

    def __init__(
        self,
        client: Source,
        kind: Kind[T],
        store: Store[Object[T]],
        *,
        namespace: str | None = None,
        clock: Clock | None = None,
        **options: Unpack[ReflectorOptions],
    ) -> None:
        for name in options.keys() & {"namespaces", "resync"}:
            raise TypeError(f"{name}= is an option of informers, not of a Reflector")
        settings = Settings.parse(kind, {"namespaces": namespace and [namespace], **options})
        self._set_up(client, settings, namespace, store, check_clock(clock))

    def _set_up(
        self,
        client: Source,
        settings: Settings,
        namespace: str | None,
        store: Store[Object[T]],
        clock: Clock,
    ) -> Self:
        selectors = settings.label_selector, settings.field_selector
        query = Query(settings.resource, namespace, *selectors, settings.metadata_only)
        self._feed = check_source(client)._feed(query)
        self._settings = settings
        self._store = store
        self._clock = clock
        self._reporter = Reporter(log, clock)
        self._monitor = Monitor(settings, namespace, self._reporter)
        self._codec = Codec(settings, self._reporter)

        self._lock = threading.RLock()  # guards the next four; a signal handler may re-enter
        self._started = False
        self._stopped = False
        self._relist_wanted = False
        self._interrupt = Cancel()  # ends the current attempt, or the pause after it

        # The rest belongs to the thread in `run`.
        self._backoff = Backoff(settings.min_backoff, settings.max_backoff)
        self._phase = "list"
        self._version = ""  # the store is complete up to here
        self._needs_snapshot = True
        self._from_scratch = False  # the next snapshot must not name `_version`
        self._restored = False  # etcd may have gone back, so equal versions prove nothing
        self._expired_at = -math.inf
        self._judge = Judge(settings)
        self._verdict = Verdict()  # on the last watch
        return self

    def run(self) -> None:
        """Block until `stop`, or until the client is closed. It can be called once."""
        with self._lock:
            if self._started:
                raise RuntimeError("this Reflector has already run; make a new one")
            self._started = True
        self._monitor.started()
        try:
            while cancel := self._next_attempt():
                try:
                    self._attempt(cancel)
                except Exception as error:
                    if cancel.cancelled:
                        continue
                    if isinstance(error, errors.Stopped):
                        self._monitor.failed(self._phase, errors.Stopped("its client was closed"))
                        return
                    cancel.sleep(self._recover(error), self._clock)
        finally:
            self._monitor.stopped()
            self._reporter.flush()

    def stop(self) -> None:
        """Make `run` return. Does not block; safe in a signal handler."""
        with self._lock:
            self._stopped = True
            self._interrupt.cancel()

    def relist(self) -> None:
        """Take a new snapshot, even one that is older than the store. Does not block."""
        with self._lock:
            self._relist_wanted = True
            self._interrupt.cancel()

    def health(self) -> Health:
        return self._monitor.health()

    def _next_attempt(self) -> Cancel | None:
        with self._lock:
            self._interrupt = cancel = Cancel()
            if self._relist_wanted:
                self._relist_wanted = False
                self._needs_snapshot = self._from_scratch = self._restored = True
            return None if self._stopped else cancel

    def _attempt(self, cancel: Cancel) -> None:
        """A snapshot if one is needed, then one watch."""
        with ExitStack() as stack:
            opened = None
            if self._verdict.doubt_version and not self._needs_snapshot:
                self._check_version(cancel)
            if self._needs_snapshot and self._settings.streaming:
                opened = self._stream_snapshot(stack, cancel)
            if self._needs_snapshot:
                self._list_snapshot(cancel)
            self._phase = "watch"
            began = self._clock.monotonic()
            stream, pending = opened or (self._open(stack, self._version, {}, cancel), iter(()))
            self._follow(stream, pending, began, cancel)

    def _recover(self, error: Exception) -> float:
        """Decide what a failure means for the next attempt, and how long to pause before it."""
        if isinstance(error, _UNUSABLE_VERSION):
            too_large = isinstance(error, errors.ResourceVersionTooLarge)
            self._restored |= too_large
            self._from_scratch |= too_large
            self._needs_snapshot = True
            previous, self._expired_at = self._expired_at, self._clock.monotonic()
            rare = self._expired_at - previous > 4 * self._settings.max_backoff
            if rare or isinstance(error, Gap):
                log.info("%s: listing again: %s", self._monitor.who, error)
                return 0
        elif not isinstance(error, errors.TransportError | errors.TooManyRequests):
            self._needs_snapshot = True
        self._monitor.failed(self._phase, error)
        if isinstance(error, errors.Unauthorized):  # the next attempt reloads the credentials
            return min(self._backoff.step(), random.uniform(*_UNAUTHORIZED_SECONDS))
        asked = error.retry_after if isinstance(error, errors.ApiError) else None
        return max(self._backoff.step(), min(asked or 0, _MAX_RETRY_AFTER))

    # Snapshots

    def _check_version(self, cancel: Cancel) -> None:
        self._phase = "list"
        present = self._feed.present_version(timeout=self._settings.idle_timeout, cancel=cancel)
        with suppress(ValueError):  # an aggregated server's versions need not be numbers
            if present and not version_reached(present, self._version):
                self._needs_snapshot = self._from_scratch = self._restored = True
                self._reporter.report(
                    "restored",
                    f"{self._monitor.who}: listing again: the server has gone back from "
                    f"resourceVersion {self._version} to {present}; was etcd restored?",
                )

    def _list_snapshot(self, cancel: Cancel) -> None:
        self._phase = "list"
        # Naming the last version lets the server answer from its own cache, never an older state.
        # It does so only for a list with no limit.
        page_size = self._settings.page_size
        version = "" if self._from_scratch or page_size else self._version
        self._from_scratch = True  # if this one fails, the next is paged and consistent
        try:
            objects, listed_at = self._feed.list(
                self._snapshot_decoder(),
                resource_version=version,
                page_size=None if version else page_size or PAGE_SIZE,
                timeout=self._settings.idle_timeout,
                retries=0 if version else _LIST_RETRIES,
                cancel=cancel,
            )
        except _UNUSABLE_VERSION as error:
            if not version:
                raise
            self._restored |= isinstance(error, errors.ResourceVersionTooLarge)
            self._list_snapshot(cancel)
        else:
            self._replace([obj for obj in objects if obj is not None], listed_at)

    def _stream_snapshot(
        self, stack: ExitStack, cancel: Cancel
    ) -> tuple[Stream, Iterator[Event]] | None:
        """The watch that goes on after the snapshot, or None if a list has to do instead."""
        self._phase = "streaming list"
        version = "" if self._from_scratch else self._version
        try:
            stream = self._open(stack, version, _initial_events.PARAMETERS, cancel)
            objects, listed_at, pending = _initial_events.read_initial_events(
                stream, self._snapshot_decoder(), self._settings.idle_timeout
            )
        except (errors.TooManyRequests, errors.Stopped):
            raise
        except errors.Error as error:
            stack.close()
            log.debug("%s: no streaming list, so listing instead: %s", self._monitor.who, error)
            return None
        self._replace(objects, listed_at)
        return stream, pending

    def _snapshot_decoder(self) -> "partial[Object[Any] | None]":
        trusted = not self._restored
        return partial(self._codec.decode_listed, known=self._store.get, trust_versions=trusted)

    def _replace(self, objects: list[Object[T]], version: str) -> None:
        self._monitor.heard()
        self._monitor.synced()
        self._store.replace(objects, version)
        self._version = version
        self._needs_snapshot = self._from_scratch = self._restored = False
        self._verdict = replace(self._verdict, doubt_version=False)

    # Watches

    def _open(
        self, stack: ExitStack, version: str, extra: dict[str, str], cancel: Cancel
    ) -> Stream:
        probe = not extra and self._verdict.probe
        parameters = {
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(probe or random.randrange(*_WATCH_SECONDS)),
            **extra,
        }
        timeout = self._settings.idle_timeout
        return stack.enter_context(self._feed.watch(parameters, timeout=timeout, cancel=cancel))

    def _follow(
        self, stream: Stream, pending: Iterator[Event], began: float, cancel: Cancel
    ) -> None:
        """Apply events until the watch ends. Raises unless the ending was routine."""
        start, ending = self._version, Ending()
        self._monitor.opened(self._verdict.probation)
        try:
            self._apply(pending)
            while (events := stream.read(self._settings.idle_timeout)) is not None:
                cancel.check()
                ending.empty = False
                ending.torn = not self._apply(events)
                if not ending.advanced and self._version != start:
                    ending.advanced = True
                    self._monitor.following()
                elif not ending.torn:
                    self._monitor.heard()
        except errors.Stopped:
            raise
        except errors.Error as error:
            ending.error = error
        ending.lasted = self._clock.monotonic() - began
        ending.advanced = self._version != start
        self._conclude(ending)

    def _conclude(self, ending: Ending) -> None:
        if ending.lasted >= max(self._settings.max_backoff, SHORT_WATCH):
            self._backoff.reset()
        self._verdict = verdict = self._judge.judge(ending)
        # With no version to resume from, the next watch would not tell of deletions in between.
        self._needs_snapshot = verdict.snapshot or self._version in _NO_VERSION
        if verdict.failure is not None:
            raise verdict.failure
        if ending.error is None:
            self._monitor.following()

    def _apply(self, events: Iterator[Event]) -> bool:
        """False if there were none."""
        store, version, event_type = self._store, self._version, None
        try:
            for event_type, raw in events:
                if event_type == "BOOKMARK":
                    version = read_header(raw).resource_version or version
                    continue
                if (obj := self._codec.decode(raw)) is None:
                    if event_type == "DELETED":  # only a list can tell which object has gone
                        raise errors.DecodeError("a deleted object is malformed")
                    continue
                if event_type == "MODIFIED":
                    store.update(obj)
                elif event_type == "DELETED":
                    store.delete(obj)
                else:
                    store.add(obj)
                    if version in _NO_VERSION:
                        continue
                version = obj.resource_version or version
        finally:
            if event_type is not None:
                store.bookmark(version)
                self._version = version
                self._codec.catch_up()
        return event_type is not None
