"""The shared informer."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, NoReturn, Self, TypeVar, Unpack, final

from pyclientgo import _instruments
from pyclientgo._checks import check_clock, check_function, check_name, check_seconds, check_timeout
from pyclientgo._fork import free_locks, notice_fork, on_fork
from pyclientgo.client._internal import Source
from pyclientgo.clock import Clock
from pyclientgo.errors import Stopped, WaitTimeout
from pyclientgo.informers import _metrics
from pyclientgo.informers._cache import Cache
from pyclientgo.informers._catching_up import Awaited, checked_write
from pyclientgo.informers._events import Event, stream_events
from pyclientgo.informers._failure import Failure, FailureCallback
from pyclientgo.informers._health import Health, inherited, log, worst
from pyclientgo.informers._presence import Presence
from pyclientgo.informers._reflector import ListAndWatch
from pyclientgo.informers._registration import USE_EVENTS, Registration
from pyclientgo.informers._settings import InformerOptions, Settings
from pyclientgo.informers._threads import STOP_TIMEOUT, join_all, make_thread
from pyclientgo.informers._until import Predicate, await_until, block_until
from pyclientgo.listers import Lister
from pyclientgo.listers._internal import NAMESPACE_INDEX, Scope
from pyclientgo.objects import Kind, Object, Resource, split_key
from pyclientgo.objects._internal import record_of

T = TypeVar("T")

_ASYNC_POLL = 0.02
_START_PATIENCE = 2.0  # another thread may be about to start it

on_fork(_instruments)  # starting and stopping an informer takes its lock


@final
class SharedInformer(Generic[T]):
    """A cache of one kind that follows the server, and calls handlers when it changes.

    The cache is eventually consistent: it may lag and may skip states, but it never goes back.
    It changes before handlers are told, so a handler reads that state or a later one. Each handler
    has its own thread and sees every change in order; a slow or failing one harms no other.

    What is cached:

    - `namespaces`, `label_selector`, `field_selector`: which objects; by default, all.
    - `metadata_only`: leave out all but the metadata.
    - `transform`: edits each object's dict before it is stored, in place or by returning another.
    - `optional`: while the kind is not installed, the informer is synced, healthy and empty.
    - `cache_fields`: remember what `field` and `read` return. It spends memory on faster scans.

    How:

    - `name`: for logs, probes and metrics.
    - `resync` (0, never): the handlers' default period for hearing of every object again.
    - `streaming` (False): sync by streaming list, if the server can.
    - `page_size` (500 for the first list, while a relist comes whole): objects per page.
    - `idle_timeout` (70): the seconds of silence after which a connection counts as dead.
    - `min_backoff` (0.8), `max_backoff` (15): the pauses after failures, before jitter.

    An informer runs once. Leaving its `with` block stops it and joins every thread. In a forked
    child, one that was running is stopped: its cache stays as it was, and `health` says why.
    """

    def __init__(
        self,
        client: Source,
        kind: Kind[T],
        *,
        clock: Clock | None = None,
        **options: Unpack[InformerOptions],
    ) -> None:
        self._source = client
        self._settings = settings = Settings.parse(kind, options)
        self._clock = clock = check_clock(clock)
        self._labels = _metrics.metric_labels(settings)
        self._cache = Cache(settings.namespaces or [None], self._labels)
        self._lister: Lister[T] = Lister(self._cache.store)
        self._lister._scope = self._scope = Scope(
            f"informer {settings.title}",
            settings.namespaces,
            settings.resource.namespaced,
            partial(self._cache.store.index_values, NAMESPACE_INDEX),
            clock,
        )
        self._presence = presence = Presence(client, settings, clock) if settings.optional else None
        self._reflectors = [
            ListAndWatch(client, settings, namespace, partition, clock, presence)
            for namespace, partition in self._cache.partitions.items()
        ]
        self._failure = Failure()
        self._after_stop: Callable[[SharedInformer[T]], object] = lambda _: None  # its factory's
        self._lock = threading.RLock()  # guards the fields below; a signal handler may re-enter
        self._started = False
        self._stopped = False
        self._inherited = False  # it was running in the parent when this process was forked
        self._registrations: list[Registration] = []
        self._joinable: list[threading.Thread] = []  # reflectors', and after a stop handlers' too
        self._unpublish: list[Callable[[], None]] = []
        on_fork(self, SharedInformer._after_fork)

    @property
    def name(self) -> str:
        return self._settings.title

    @property
    def resource(self) -> Resource[T]:
        return self._settings.resource

    @property
    def lister(self) -> Lister[T]:
        """Reads the cache. It is empty until the informer has synced, and outlasts `stop`."""
        return self._lister

    @property
    def has_synced(self) -> bool:
        """Whether the first list is in the cache. It says nothing about handlers."""
        return self._cache.has_synced

    def add_index(self, name: str, function: Callable[[Object[T]], Iterable[str]]) -> None:
        """Index present and future objects by the strings that `function` gives for each.

        If it raises, that is logged and the object is left out of this index alone.
        """
        check_function("an index function", function)
        self._refuse_if_stopped()
        self._cache.store.add_index(name, _OnFreshView(function))

    def add_handler(
        self,
        *,
        on_add: Callable[[Object[T]], object] | None = None,
        on_update: Callable[[Object[T], Object[T]], object] | None = None,
        on_delete: Callable[[Object[T]], object] | None = None,
        resync: float | None = None,
        name: str | None = None,
    ) -> Registration:
        """Call `on_add(obj)`, `on_update(old, new)` and `on_delete(obj)`, on one new thread.

        A handler that comes late first gets an add for each cached object. Every `resync` seconds
        (at least 1; 0 for never) and after a relist, it gets an update for unchanged objects too.
        What a handler raises is logged, under `name`, and the next change is delivered.
        """
        given = {"on_add": on_add, "on_update": on_update, "on_delete": on_delete}
        functions = {role: function for role, function in given.items() if function is not None}
        if not functions:
            raise TypeError("add_handler needs at least one of on_add, on_update and on_delete")
        for role, function in functions.items():
            takes = ("old", "new") if role == "on_update" else ("obj",)
            check_function(role, function, takes=takes, instead=USE_EVENTS)
        first = next(iter(functions.values()))
        name = getattr(first, "__qualname__", "") if name is None else check_name(name)
        registration = Registration(
            f"informer {self.name}: handler {name}".rstrip(),
            self._cache,
            self._clock,
            self._settings.resync if resync is None else check_seconds("resync", resync),
            on_add,
            on_update,
            on_delete,
        )
        self._refuse_if_stopped()
        self._cache.subscribe(registration._inbox)
        with self._lock:
            self._refuse_if_stopped()
            live = [r for r in self._registrations if r._thread.is_alive() or not r._inbox.closed]
            self._registrations = [*live, registration]
            if self._started:
                registration._start()
        return registration

    def events(self) -> AsyncGenerator[Event[T], None]:
        """For `async for`: an add for each cached object, then every change until `stop`."""
        self._refuse_if_stopped()
        return stream_events(self._cache, f"informer {self.name}: a reader of events()")

    def start(self) -> None:
        """Begin in the background. Does nothing if the informer has been started or stopped."""
        self._refuse_if_inherited()
        with self._lock:
            if self._started or self._stopped:
                return
            self._started = True
            for registration in self._registrations:
                registration._start()
            self._unpublish = _metrics.publish(self._labels, self.health, self._queued, self._rvs)
            for reflector in self._reflectors:
                if self._stopped:
                    break
                thread = make_thread("pyclientgo-reflector", partial(self._reflect, reflector))
                self._joinable.append(thread)
                thread.start()
            if self._stopped:  # perhaps by a signal handler, too early to undo all of this
                self._halt()

    def stop(self, timeout: float | None = STOP_TIMEOUT) -> bool:
        """End the watches, drop the handlers' backlogs, and join the threads.

        It can be repeated, and called from a handler or a signal handler. False means that a
        handler was still running after `timeout`; its thread ends when it returns.
        """
        timeout = check_timeout("timeout", timeout)
        began = time.monotonic()
        self._halt()
        self._after_stop(self)
        return join_all(self._threads(), timeout, began)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop(None)

    def wait_for_sync(self, timeout: float | None = None) -> None:
        """Block until `has_synced`. Raises `WaitTimeout` with the last error.

        Raises `Stopped` if the informer has stopped, even if it had synced before that.
        """
        wait_for_sync([self], timeout)

    async def synced(self, timeout: float | None = None) -> None:
        """`wait_for_sync`, for asyncio."""
        await synced([self], timeout)

    def wait_for(self, written: Object[Any], timeout: float | None = None) -> None:
        """Block until the cache has caught up with `written`, which one of your writes returned.

        Raises `WaitTimeout` or `Stopped`.
        """
        timeout = check_timeout("timeout", timeout)
        awaited = Awaited(self._cache, self._settings, checked_write(self._settings, written))
        self._refuse_if_inherited()
        with self._cache.lock:
            self._cache.wait_for(lambda: not awaited.is_behind() or self._stopped, timeout)
            if not awaited.is_behind():
                return
        self._refuse_if_stopped()
        raise WaitTimeout(f"no sign of {written} after {timeout} s in informer {self._state()}")

    def wait_until(
        self,
        key: str,
        predicate: Callable[[Object[T] | None], object],
        timeout: float | None = None,
    ) -> Object[T] | None:
        """Block until `predicate` is true of the object with `key`, and return what satisfied it.

        Once the informer has synced, the predicate gets the cached object, or None if there is
        none, and then every later state in order. It runs on the calling thread, under no lock,
        and what it raises is passed on. Raises `WaitTimeout` or `Stopped`.
        """
        timeout = self._check_wait(key, predicate, timeout)
        if (found := block_until(self._cache, key, predicate, timeout)) is False:
            self._give_up_on(key, timeout)
        return found

    async def until(
        self,
        key: str,
        predicate: Callable[[Object[T] | None], object],
        timeout: float | None = None,
    ) -> Object[T] | None:
        """`wait_until`, for asyncio. The predicate is a plain function, and runs on the loop."""
        timeout = self._check_wait(key, predicate, timeout)
        if (found := await await_until(self._cache, key, predicate, timeout)) is False:
            self._give_up_on(key, timeout)
        return found

    def relist(self) -> None:
        """List everything afresh, and believe the server even if it has gone back in time.

        For use after an etcd restore. It does not block.
        """
        for reflector in self._reflectors:
            reflector.relist()

    def health(self) -> Health:
        """A snapshot, which does not wait for the cache's lock."""
        notice_fork()
        backlog = max(map(len, self._cache.inboxes), default=0)
        health = worst(self.name, [reflector.health() for reflector in self._reflectors], backlog)
        synced = self.has_synced
        healthy = health.healthy and synced and not self._stopped
        error = self._failure.error or health.last_error
        if self._inherited:
            error = inherited(f"informer {self.name}")
        return replace(health, synced=synced, healthy=healthy, last_error=error)

    def __repr__(self) -> str:
        return f"<SharedInformer {self.name}>"

    def _on_failure(self, callback: FailureCallback) -> None:
        """Call `callback` once with a `Stopped` if the informer stops, other than by `stop`.

        It runs on a reflector's thread and must not block; or at once, if that has happened.
        """
        self._failure.subscribe(callback)

    def _reflect(self, reflector: ListAndWatch) -> None:
        try:
            reflector.run()
        except BaseException as error:
            log.exception("informer %s: a reflector's thread died", self.name)
            self._fail(f"a reflector's thread died of {error!r}", error)
        else:
            self._fail("its client was closed")  # unless it was stopped, only that ends `run`
        finally:
            self._cache.wake_waiters()

    def _fail(self, reason: str, cause: BaseException | None = None) -> None:
        """Stop for good and tell the owners why, unless the informer has stopped already."""
        with self._lock:
            if self._stopped:
                return
            self._stopped = True
        error = Stopped(f"informer {self.name} has stopped for good: {reason}")
        error.__cause__ = cause
        self._halt()
        self._failure.set(error)

    def _halt(self) -> None:
        """Tell every thread to end. It can be repeated."""
        self._stopped = True  # before the lock, which `start` would keep for all of its threads
        with self._lock:
            # Handlers often refer to their informer, and such a cycle would delay freeing it.
            self._joinable = [thread for thread in self._threads() if thread.is_alive()]
            self._registrations = []
        for unpublish in self._unpublish:
            unpublish()
        for reflector in self._reflectors:
            reflector.stop()
        self._cache.close()

    def _threads(self) -> list[threading.Thread]:
        """Those to join. It takes no lock, so that a factory can ask under its own."""
        handlers = [registration._thread for registration in self._registrations]
        return [*self._joinable, *handlers]

    def _after_fork(self) -> None:
        """One that has not been started yet can still be, in the child."""
        cache = self._cache
        free_locks(cache, cache.store, *cache.inboxes)
        free_locks(*self._reflectors, *self._registrations)
        if self._started and not self._stopped:
            self._inherited = True
            self._halt()

    def _refuse_if_inherited(self) -> None:
        notice_fork()
        if self._inherited:
            raise inherited(f"informer {self.name}")

    def _refuse_if_stopped(self) -> None:
        self._refuse_if_inherited()
        if self._stopped:
            failure = self._failure.error
            raise Stopped(str(failure or f"informer {self.name} has been stopped")) from failure

    def _check_wait(self, key: str, predicate: Predicate, timeout: float | None) -> float | None:
        namespace, _ = split_key(key)
        check_function("predicate", predicate, takes=("obj",))
        timeout = check_timeout("timeout", timeout)
        self._refuse_if_stopped()
        self._scope.check("a wait for", key, namespace)
        return timeout

    def _give_up_on(self, key: str, timeout: float | None) -> NoReturn:
        self._refuse_if_stopped()
        if not self.has_synced:
            raise WaitTimeout(f"not synced after {timeout} s of waiting for {key}: {self._state()}")
        last = self._lister.get(key) or "absent"
        raise WaitTimeout(
            f"{key} did not satisfy the predicate in {timeout} s, and is {last} in informer "
            f"{self._state()}"
        )

    def _state(self) -> str:
        """The name, and what is holding the informer up."""
        error = self.health().last_error
        if error is not None:
            return f"{self.name} ({type(error).__name__}: {error})"
        return f"{self.name} ({'no error so far' if self._started else 'it was never started'})"

    def _queued(self) -> int:
        return sum(len(partition.fifo) for partition in self._cache.partitions.values())

    def _rvs(self) -> list[str]:
        with self._cache.lock:
            return list(self._cache.versions.values())


@dataclass(frozen=True)
class _OnFreshView:
    """Keeps an index function from editing the cache, and from leaving a decoded body in it."""

    function: Callable[[Object[Any]], Iterable[str]]

    def __call__(self, stored: Object[Any]) -> Iterable[str]:
        return self.function(Object(record_of(stored)))


def wait_for_sync(informers: Sequence[SharedInformer[Any]], timeout: float | None) -> None:
    timeout, began = check_timeout("timeout", timeout), time.monotonic()
    _require_following(informers)
    for informer in informers:
        left = None if timeout is None else max(timeout - (time.monotonic() - began), 0)
        if not informer._started and (left is None or left > _START_PATIENCE):
            informer._cache.wait_for(partial(_is_settled, informer), _START_PATIENCE)
            if not informer._started and not informer._stopped:
                log.warning("waiting for informer %s: call start()", informer._state())
            left = None if left is None else left - _START_PATIENCE
        if not informer.has_synced:
            informer._cache.wait_for(partial(_is_settled, informer), left)
    _require_synced(informers, timeout)


async def synced(informers: Sequence[SharedInformer[Any]], timeout: float | None) -> None:
    timeout = check_timeout("timeout", timeout)
    _require_following(informers)
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while not all(map(_is_settled, informers)):
                await asyncio.sleep(_ASYNC_POLL)
    _require_synced(informers, timeout)


def _require_following(informers: Sequence[SharedInformer[Any]]) -> None:
    """A cache that was filled once, but follows the server no more, must not pass for synced."""
    for informer in informers:
        informer._refuse_if_inherited()
        if informer.has_synced:
            informer._refuse_if_stopped()


def _is_settled(informer: SharedInformer[Any]) -> bool:
    return informer.has_synced or informer._stopped


def _require_synced(informers: Sequence[SharedInformer[Any]], timeout: float | None) -> None:
    late = [informer for informer in informers if not informer.has_synced]
    states = "; ".join(informer._state() for informer in late)
    if any(informer._stopped for informer in late):
        raise Stopped(f"stopped before syncing: {states}")
    if late:
        cause = late[0].health().last_error
        raise WaitTimeout(f"not synced after {timeout} s: {states}") from cause
