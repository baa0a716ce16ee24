"""The working parts of a shared informer: its cache, its reflectors and its threads."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pyclientgo import _instruments
from pyclientgo._fork import free_locks, notice_fork, on_fork
from pyclientgo.client._internal import Source
from pyclientgo.clock import Clock
from pyclientgo.errors import Stopped
from pyclientgo.informers import _metrics
from pyclientgo.informers._cache import Cache
from pyclientgo.informers._failure import Failure
from pyclientgo.informers._health import Health, inherited, log, worst
from pyclientgo.informers._presence import Presence
from pyclientgo.informers._reflector import ListAndWatch
from pyclientgo.informers._registration import Registration
from pyclientgo.informers._settings import Settings
from pyclientgo.informers._threads import make_thread

on_fork(_instruments)  # starting and stopping an informer takes its lock


class InformerCore:
    """Starts and stops an informer's threads, and knows what state the informer is in.

    `SharedInformer` is the user's interface to one of these. The rest of the library, which needs
    more than users do, gets it from `core_of(informer)`. Thread-safe.
    """

    def __init__(self, source: Source, settings: Settings, clock: Clock) -> None:
        self.source = source
        self.settings = settings
        self._labels = _metrics.metric_labels(settings)
        self.cache = Cache(settings.namespaces or [None], self._labels)
        self._presence = presence = Presence(source, settings, clock) if settings.optional else None
        self._reflectors = [
            ListAndWatch(source, settings, namespace, partition, clock, presence)
            for namespace, partition in self.cache.partitions.items()
        ]
        self.failure = Failure()
        """Set to a `Stopped` if the informer stops without being asked to."""
        self._lock = threading.RLock()  # guards the fields below; a signal handler may re-enter
        self.started = False  # these two only ever turn true, and may be read without the lock
        self.stopped = False
        self._inherited = False  # it was running in the parent when this process was forked
        self._registrations: list[Registration] = []
        # the reflectors' threads, and after a stop also the handlers'
        self._joinable: list[threading.Thread] = []
        self._unpublish: list[Callable[[], None]] = []
        on_fork(self, InformerCore._after_fork)

    @property
    def name(self) -> str:
        return self.settings.title

    @property
    def kind_was_absent(self) -> bool:
        """Whether the informer is optional, and its kind was not installed at the last check."""
        return self._presence is not None and self._presence.was_absent

    def register(self, registration: Registration) -> None:
        """Deliver changes to a new handler. Its thread starts when the informer does, or now."""
        self.refuse_if_stopped()
        self.cache.subscribe(registration._inbox)
        with self._lock:
            self.refuse_if_stopped()
            live = [r for r in self._registrations if r._thread.is_alive() or not r._inbox.closed]
            self._registrations = [*live, registration]
            if self.started:
                registration._start()

    def start(self) -> None:
        self.refuse_if_inherited()
        with self._lock:
            if self.started or self.stopped:
                return
            self.started = True
            for registration in self._registrations:
                registration._start()
            self._unpublish = _metrics.publish(
                self._labels, self.health, self._queued, self._versions
            )
            for reflector in self._reflectors:
                if self.stopped:
                    break
                thread = make_thread("pyclientgo-reflector", partial(self._reflect, reflector))
                self._joinable.append(thread)
                thread.start()
            # A signal handler may have called `halt` above, before everything had started.
            if self.stopped:
                self.halt()

    def halt(self) -> None:
        """Tell every thread to end, without waiting for them. It can be repeated."""
        # Set before taking the lock, so that a `start` that holds it starts no more threads.
        self.stopped = True
        with self._lock:
            # Handlers often refer to their informer, and such a cycle would delay freeing it.
            self._joinable = [thread for thread in self.threads() if thread.is_alive()]
            self._registrations = []
        for unpublish in self._unpublish:
            unpublish()
        for reflector in self._reflectors:
            reflector.stop()
        self.cache.close()

    def threads(self) -> list[threading.Thread]:
        """The threads to join. It takes no lock, so a factory can call it under its own lock."""
        handlers = [registration._thread for registration in self._registrations]
        return [*self._joinable, *handlers]

    def relist(self) -> None:
        for reflector in self._reflectors:
            reflector.relist()

    def health(self) -> Health:
        notice_fork()
        backlog = max(map(len, self.cache.inboxes), default=0)
        health = worst(self.name, [reflector.health() for reflector in self._reflectors], backlog)
        synced = self.cache.has_synced
        healthy = health.healthy and synced and not self.stopped
        error = self.failure.error or health.last_error
        if self._inherited:
            error = inherited(f"informer {self.name}")
        return replace(health, synced=synced, healthy=healthy, last_error=error)

    def describe(self) -> str:
        """For error messages: the informer's name, and what is holding it up."""
        error = self.health().last_error
        if error is not None:
            return f"{self.name} ({type(error).__name__}: {error})"
        return f"{self.name} ({'no error so far' if self.started else 'it was never started'})"

    def refuse_if_inherited(self) -> None:
        """Raise `Stopped` in a process that was forked while the informer was running."""
        notice_fork()
        if self._inherited:
            raise inherited(f"informer {self.name}")

    def refuse_if_stopped(self) -> None:
        self.refuse_if_inherited()
        if self.stopped:
            failure = self.failure.error
            raise Stopped(str(failure or f"informer {self.name} has been stopped")) from failure

    def _reflect(self, reflector: ListAndWatch) -> None:
        try:
            reflector.run()
        except BaseException as error:
            log.exception("informer %s: a reflector's thread died", self.name)
            self._fail(f"a reflector's thread died of {error!r}", error)
        else:
            self._fail("its client was closed")  # does nothing if `run` ended because of a stop
        finally:
            self.cache.wake_waiters()

    def _fail(self, reason: str, cause: BaseException | None = None) -> None:
        """Stop for good and tell the owners why, unless the informer has stopped already."""
        with self._lock:
            if self.stopped:
                return
            self.stopped = True
        error = Stopped(f"informer {self.name} has stopped for good: {reason}")
        error.__cause__ = cause
        self.halt()
        self.failure.set(error)

    def _after_fork(self) -> None:
        """A running informer stops in the child. One that has not started can start there."""
        cache = self.cache
        free_locks(cache, cache.store, *cache.inboxes)
        free_locks(*self._reflectors, *self._registrations)
        if self.started and not self.stopped:
            self._inherited = True
            self.halt()

    def _queued(self) -> int:
        return sum(len(partition.fifo) for partition in self.cache.partitions.values())

    def _versions(self) -> list[str]:
        with self.cache.lock:
            return list(self.cache.versions.values())
