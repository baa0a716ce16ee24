"""The shared informer."""

import time
from collections.abc import AsyncGenerator, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NoReturn, Self, TypeVar, Unpack, final

from pyclientgo._checks import check_clock, check_function, check_name, check_seconds, check_timeout
from pyclientgo.client._internal import Source
from pyclientgo.clock import Clock
from pyclientgo.errors import WaitTimeout
from pyclientgo.informers._core import InformerCore
from pyclientgo.informers._events import Event, stream_events
from pyclientgo.informers._health import Health
from pyclientgo.informers._registration import USE_EVENTS, Registration
from pyclientgo.informers._settings import InformerOptions, Settings
from pyclientgo.informers._sync import synced, wait_for_sync
from pyclientgo.informers._threads import STOP_TIMEOUT, join_all
from pyclientgo.informers._until import Predicate, await_until, block_until
from pyclientgo.informers._visibility import AwaitedWrite, checked_write
from pyclientgo.listers import Lister
from pyclientgo.listers._internal import NAMESPACE_INDEX, Scope, scoped_lister
from pyclientgo.objects import Kind, Object, Resource, split_key
from pyclientgo.objects._internal import record_of

T = TypeVar("T")


@final
class SharedInformer(Generic[T]):
    """A cache of one kind that follows the server, and calls handlers when it changes.

    The cache is eventually consistent: it may lag and may skip states, but it never goes back. The
    cache changes before the handlers are called, so a handler that reads it sees that change or a
    later one. Each handler has its own thread and sees every change in order; a slow or failing one
    harms no other.

    These options choose what is cached:

    - `namespaces`, `label_selector`, `field_selector`: which objects; by default, all.
    - `metadata_only`: leave out all but the metadata.
    - `transform`: edits each object's dict before it is stored, in place or by returning another.
    - `optional`: while the kind is not installed, the informer is synced, healthy and empty.
    - `cache_fields`: remember what `obj.field` and `obj.read` return. Repeated scans get faster, at
      a cost in memory.

    These change how the informer works:

    - `name`: for logs, probes and metrics.
    - `resync`: how often, in seconds, handlers get an update for every object. By default, never.
    - `streaming`: sync by streaming list, if the server supports that. Off by default.
    - `page_size`: objects per page. By default the first list has 500, and a relist is not paged.
    - `idle_timeout` (70): the seconds of silence after which a connection counts as dead.
    - `min_backoff` (0.8), `max_backoff` (15): the pauses after failures, before jitter.

    An informer runs once. Leaving its `with` block stops it and joins every thread. If the process
    forks while it is running, it is stopped in the child: its cache stays as it was, and `health`
    says why.
    """

    def __init__(
        self,
        client: Source,
        kind: Kind[T],
        *,
        clock: Clock | None = None,
        **options: Unpack[InformerOptions],
    ) -> None:
        settings = Settings.parse(kind, options)
        self._clock = check_clock(clock)
        self._core = InformerCore(client, settings, self._clock)
        self._cache = self._core.cache
        self._scope = Scope(
            f"informer {settings.title}",
            settings.namespaces,
            settings.resource.namespaced,
            partial(self._cache.store.index_values, NAMESPACE_INDEX),
            self._clock,
        )
        self._lister: Lister[T] = scoped_lister(self._cache.store, self._scope)
        # Set by its factory.
        self._after_stop: Callable[[SharedInformer[T]], object] = lambda _: None

    @property
    def name(self) -> str:
        return self._core.settings.title

    @property
    def resource(self) -> Resource[T]:
        return self._core.settings.resource

    @property
    def lister(self) -> Lister[T]:
        """Reads the cache, also after `stop`. It is empty until the informer has synced."""
        return self._lister

    @property
    def has_synced(self) -> bool:
        """Whether the first list is in the cache. It says nothing about handlers."""
        return self._cache.has_synced

    def add_index(self, name: str, function: Callable[[Object[T]], Iterable[str]]) -> None:
        """Index present and future objects by the strings that `function` returns for each.

        If the function raises, the error is logged. The object is then still cached, but is missing
        from this index.
        """
        check_function("an index function", function)
        self._core.refuse_if_stopped()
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

        A handler that is added after the start first gets an add for each cached object. With
        `resync`, it also gets an update for every unchanged object: once in that many seconds (at
        least 1), and after a relist. If a handler raises, the error is logged under `name`, and the
        next change is delivered.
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
            self._core.settings.resync if resync is None else check_seconds("resync", resync),
            on_add,
            on_update,
            on_delete,
        )
        self._core.register(registration)
        return registration

    def events(self) -> AsyncGenerator[Event[T], None]:
        """For `async for`: an add for each cached object, then every change until `stop`."""
        self._core.refuse_if_stopped()
        return stream_events(self._cache, f"informer {self.name}: a reader of events()")

    def start(self) -> None:
        """Begin in the background. Does nothing if the informer has been started or stopped."""
        self._core.start()

    def stop(self, timeout: float | None = STOP_TIMEOUT) -> bool:
        """End the watches, drop the handlers' backlogs, and join the threads.

        It can be repeated, and called from a handler or a signal handler. It returns False if a
        handler was still running after `timeout`. That thread ends when the handler returns.
        """
        timeout = check_timeout("timeout", timeout)
        began = time.monotonic()
        self._core.halt()
        self._after_stop(self)
        return join_all(self._core.threads(), timeout, began)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop(None)

    def wait_for_sync(self, timeout: float | None = None) -> None:
        """Block until `has_synced`. Raises `WaitTimeout` with the last error.

        Raises `Stopped` if the informer has stopped, even if it had synced before that.
        """
        wait_for_sync([self._core], timeout)

    async def synced(self, timeout: float | None = None) -> None:
        """`wait_for_sync`, for asyncio."""
        await synced([self._core], timeout)

    def wait_for(self, written: Object[Any], timeout: float | None = None) -> None:
        """Block until the cache has caught up with `written`, which one of your writes returned.

        Raises `WaitTimeout` or `Stopped`.
        """
        timeout = check_timeout("timeout", timeout)
        settings = self._core.settings
        awaited = AwaitedWrite(self._cache, settings, checked_write(settings, written))
        self._core.refuse_if_inherited()
        with self._cache.lock:
            self._cache.wait_for(lambda: not awaited.is_behind() or self._core.stopped, timeout)
            if not awaited.is_behind():
                return
        self._core.refuse_if_stopped()
        raise WaitTimeout(
            f"no sign of {written} after {timeout} s in informer {self._core.describe()}"
        )

    def wait_until(
        self,
        key: str,
        predicate: Callable[[Object[T] | None], object],
        timeout: float | None = None,
    ) -> Object[T] | None:
        """Block until `predicate` is true of the object with `key`, and return what satisfied it.

        Once the informer has synced, the predicate gets the cached object, or None if there is
        none, and then every later state in order. The predicate runs on the calling thread, with no
        lock held, and its exceptions reach the caller. Raises `WaitTimeout` or `Stopped`.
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
        """List everything afresh, and accept the result even if it is older than the cache.

        For use after an etcd restore. It does not block.
        """
        self._core.relist()

    def health(self) -> Health:
        """The informer's state now. This does not wait for the cache's lock."""
        return self._core.health()

    def __repr__(self) -> str:
        return f"<SharedInformer {self.name}>"

    def _check_wait(self, key: str, predicate: Predicate, timeout: float | None) -> float | None:
        namespace, _ = split_key(key)
        check_function("predicate", predicate, takes=("obj",))
        timeout = check_timeout("timeout", timeout)
        self._core.refuse_if_stopped()
        self._scope.check("a wait for", key, namespace)
        return timeout

    def _give_up_on(self, key: str, timeout: float | None) -> NoReturn:
        self._core.refuse_if_stopped()
        if not self.has_synced:
            raise WaitTimeout(
                f"not synced after {timeout} s of waiting for {key}: {self._core.describe()}"
            )
        last = self._lister.get(key) or "absent"
        raise WaitTimeout(
            f"{key} did not satisfy the predicate in {timeout} s, and is {last} in informer "
            f"{self._core.describe()}"
        )


@dataclass(frozen=True)
class _OnFreshView:
    """Keeps an index function from editing the cache, and from leaving a decoded body in it."""

    function: Callable[[Object[Any]], Iterable[str]]

    def __call__(self, stored: Object[Any]) -> Iterable[str]:
        return self.function(Object(record_of(stored)))


def core_of(informer: SharedInformer[Any]) -> InformerCore:
    """The informer's working parts, for the rest of the library."""
    return informer._core
