"""Sharing informers, and starting and stopping them together."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Self, TypeVar, Unpack, final
from weakref import WeakSet

from pyclientgo._checks import check_clock, check_timeout
from pyclientgo._fork import on_fork
from pyclientgo.client._internal import Source, check_source
from pyclientgo.clock import Clock
from pyclientgo.errors import Stopped
from pyclientgo.informers._core import InformerCore
from pyclientgo.informers._health import Health, inherited
from pyclientgo.informers._informer import SharedInformer, core_of
from pyclientgo.informers._settings import InformerOptions, Settings, check_namespaces
from pyclientgo.informers._sync import synced, wait_for_sync
from pyclientgo.informers._threads import STOP_TIMEOUT, join_all
from pyclientgo.objects import Kind, Resource

T = TypeVar("T")


@final
class SharedInformerFactory:
    """Gives all callers who want the same objects one watch and one cache. Thread-safe.

    Leaving its `with` or `async with` block stops every informer and joins every thread.

    `namespaces` is the default for its informers. A custom kind counts as namespaced unless its
    `Resource` says `namespaced=False`.

    If you call `stop` on one of its informers, the factory lets go of that one, so that its cache
    can be freed. It still appears in iteration and in `health` while you hold a reference to it,
    until a new informer replaces it.
    """

    def __init__(
        self, client: Source, *, namespaces: Iterable[str] | None = None, clock: Clock | None = None
    ) -> None:
        self._namespaces = check_namespaces(namespaces)
        self._client = check_source(client)
        self._clock = check_clock(clock)
        # Guards the fields below; a signal handler may re-enter. No informer is started or stopped
        # under it, because an informer's `stop` takes it.
        self._lock = threading.RLock()
        self._informers: list[SharedInformer[Any]] = []
        self._retired: WeakSet[SharedInformer[Any]] = WeakSet()  # stopped by their own `stop`
        self._leftover_threads: list[threading.Thread] = []  # of retired informers
        self._observers: list[Callable[[InformerCore], object]] = []  # see `for_each_informer`
        self._started = False
        self._stopped = False
        self._inherited = False  # it was running in the parent when this process was forked
        on_fork(self, SharedInformerFactory._after_fork)

    def _after_fork(self) -> None:
        self._inherited = self._started and not self._stopped

    def informer(self, kind: Kind[T], **options: Unpack[InformerOptions]) -> SharedInformer[T]:
        """The informer for `kind`, with the options of `SharedInformer`.

        If the factory has been started, a new informer starts at once.

        Callers share one informer when kind, namespaces, selectors, `metadata_only`, transform and
        `optional` are the same. The first caller sets the other options, and asking for different
        ones is a `ValueError`. An informer that has stopped is not handed out: the caller gets a
        new one.
        """
        settings = self._parse(kind, options)
        with self._lock:
            if self._inherited:
                raise inherited("the informer factory")
            if self._stopped:
                raise Stopped("the informer factory has been stopped")
            same = [each for each in self if core_of(each).settings.caches_the_same_as(settings)]
            for stopped in (each for each in same if core_of(each).stopped):
                self._retire(stopped)
                self._retired.discard(stopped)
            if informer := next((each for each in same if not core_of(each).stopped), None):
                _refuse_conflicts(core_of(informer).settings, settings, options)
            else:
                # If `namespaces` was an iterator, `_parse` has used it up.
                options["namespaces"] = settings.namespaces or None
                informer = SharedInformer(self._client, kind, clock=self._clock, **options)
                self._adopt_locked(informer)
            started = self._started
        if started:
            informer.start()
        return informer

    def _parse(self, kind: Kind[T], options: InformerOptions) -> Settings:
        if options.get("namespaces") is None and Resource.of(kind).namespaced is not False:
            options = options | {"namespaces": self._namespaces or None}
        return Settings.parse(kind, options)

    def _adopt_locked(self, informer: SharedInformer[Any]) -> None:
        informer._after_stop = self._retire
        for observer in self._observers:
            observer(core_of(informer))
        self._informers.append(informer)

    def _retire(self, informer: SharedInformer[Any]) -> None:
        """Let go of a stopped informer, so that its cache is freed once nobody else uses it."""
        its_threads = core_of(informer).threads()
        with self._lock:
            threads = dict.fromkeys([*self._leftover_threads, *its_threads])
            self._leftover_threads = [thread for thread in threads if thread.is_alive()]
            with suppress(ValueError):  # `stop` can be repeated
                self._informers.remove(informer)
                self._retired.add(informer)

    def start(self) -> None:
        """Start every informer in the background. Does nothing after `stop`."""
        with self._lock:
            self._started = True
        for informer in self:
            informer.start()

    def stop(self, timeout: float | None = STOP_TIMEOUT) -> bool:
        """`SharedInformer.stop` for all of them together."""
        timeout, began = check_timeout("timeout", timeout), time.monotonic()
        with self._lock:
            self._stopped = True
            informers, threads = list(self), self._leftover_threads.copy()
        for informer in informers:
            core_of(informer).halt()
            threads += core_of(informer).threads()
        return join_all(threads, timeout, began)

    def wait_for_sync(self, timeout: float | None = None) -> None:
        """Block until every informer has synced.

        Raises `WaitTimeout`, naming each that has not and its last error, or `Stopped`.
        """
        wait_for_sync(self._kept(), timeout)

    async def synced(self, timeout: float | None = None) -> None:
        """`wait_for_sync`, for asyncio."""
        await synced(self._kept(), timeout)

    def health(self) -> list[Health]:
        return [informer.health() for informer in self]

    def __iter__(self) -> Iterator[SharedInformer[Any]]:
        with self._lock:
            return iter([*self._informers, *(self._retired or ())])  # a WeakSet is slow to read

    def _kept(self) -> list[InformerCore]:
        with self._lock:
            return [core_of(informer) for informer in self._informers]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        # Shielded, so that a second cancellation cannot leave the informers running.
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self.stop, None))


def informer_for(factory: SharedInformerFactory, kind: Kind[T]) -> SharedInformer[T]:
    """`factory.informer(kind)`, or the optional informer of that kind if the factory has one."""
    optional = factory._parse(kind, {"optional": True})
    declared = any(each.settings.caches_the_same_as(optional) for each in factory._kept())
    return factory.informer(kind, optional=declared)


def for_each_informer(
    factory: SharedInformerFactory, observer: Callable[[InformerCore], object]
) -> None:
    """Call `observer` once for each present and future informer. It must not block."""
    with factory._lock:
        factory._observers.append(observer)
        present = list(factory)
    for informer in present:
        observer(core_of(informer))


def _refuse_conflicts(existing: Settings, wanted: Settings, given: InformerOptions) -> None:
    for name in given:
        theirs, ours = getattr(existing, name), getattr(wanted, name)
        if theirs != ours:
            advice = "pass it to add_handler" if name == "resync" else "set it in the first call"
            raise ValueError(
                f"informer {existing.title} is shared, and already has {name}={theirs!r}, "
                f"not {ours!r}: {advice}"
            )
