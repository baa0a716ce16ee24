"""Sharing informers, and starting and stopping them together."""

import asyncio
import threading
from collections.abc import Iterator
from typing import Any, Self, TypeVar, Unpack, final

from pyclientgo._checks import check_clock, check_timeout
from pyclientgo._fork import on_fork
from pyclientgo.client._feed import Source, check_source
from pyclientgo.clock import Clock
from pyclientgo.errors import Stopped
from pyclientgo.informers._health import Health, inherited
from pyclientgo.informers._informer import SharedInformer, synced, wait_for_sync
from pyclientgo.informers._settings import InformerOptions, Settings
from pyclientgo.informers._threads import STOP_TIMEOUT, join_all
from pyclientgo.objects import Kind

T = TypeVar("T")


@final
class SharedInformerFactory:
    """Gives all callers who want the same objects one watch and one cache. Thread-safe.

    Leaving its `with` or `async with` block stops every informer and joins every thread.
    """

    def __init__(self, client: Source, *, clock: Clock | None = None) -> None:
        self._client = check_source(client)
        self._clock = check_clock(clock)
        self._lock = threading.RLock()  # guards the fields below; a signal handler may re-enter
        self._informers: list[SharedInformer[Any]] = []
        self._started = False
        self._stopped = False
        self._inherited = False  # it was running in the parent when this process was forked
        on_fork(self, SharedInformerFactory._after_fork)

    def _after_fork(self) -> None:
        self._inherited = self._started and not self._stopped

    def informer(self, kind: Kind[T], **options: Unpack[InformerOptions]) -> SharedInformer[T]:
        """The informer for `kind`, with the options of `SharedInformer`. A late one starts at once.

        It is shared when kind, namespaces, selectors, `metadata_only` and transform are the same.
        The first caller sets the other options, and asking for different ones is a `ValueError`.
        """
        settings = Settings.parse(kind, options)
        with self._lock:
            if self._inherited:
                raise inherited("the informer factory")
            if self._stopped:
                raise Stopped("the informer factory has been stopped")
            for informer in self._informers:
                if informer._settings.contents == settings.contents:
                    _refuse_conflicts(informer._settings, settings, options)
                    return informer
            informer = SharedInformer.__new__(SharedInformer)
            self._informers.append(informer._set_up(self._client, settings, self._clock))
            if self._started:
                informer.start()
            return informer

    def start(self) -> None:
        """Start every informer in the background. Does nothing after `stop`."""
        with self._lock:
            self._started = True
            for informer in self:
                informer.start()

    def stop(self, timeout: float | None = STOP_TIMEOUT) -> bool:
        """`SharedInformer.stop` for all of them together."""
        timeout = check_timeout("timeout", timeout)
        with self._lock:
            self._stopped = True
        return join_all([thread for informer in self for thread in informer._halt()], timeout)

    def wait_for_sync(self, timeout: float | None = None) -> None:
        """Block until every informer has synced.

        Raises `WaitTimeout`, naming each that has not and its last error, or `Stopped`.
        """
        wait_for_sync(list(self), timeout)

    async def synced(self, timeout: float | None = None) -> None:
        """`wait_for_sync`, for asyncio."""
        await synced(list(self), timeout)

    def health(self) -> list[Health]:
        return [informer.health() for informer in self]

    def __iter__(self) -> Iterator[SharedInformer[Any]]:
        with self._lock:
            return iter(self._informers.copy())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        # Shielded, so that a second cancellation cannot leave the informers running.
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self.stop, None))


def _refuse_conflicts(existing: Settings, wanted: Settings, given: InformerOptions) -> None:
    for name in given:
        theirs, ours = getattr(existing, name), getattr(wanted, name)
        if theirs != ours:
            advice = "pass it to add_handler" if name == "resync" else "set it in the first call"
            raise ValueError(
                f"informer {existing.title} is shared, and already has {name}={theirs!r}, "
                f"not {ours!r}: {advice}"
            )
