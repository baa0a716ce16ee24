"""Keeping a store equal to a collection on the server, as a state machine.

A reflector takes a snapshot, and then watches from its resourceVersion. `ListAndWatch._step` does
the work of one state and returns the next. Below, "snapshot" is `Streaming` if that option is set
and otherwise `Listing`, and "pause, X" is `Pausing` followed by X. It begins with a snapshot.

    State            What happens                          Next
    ---------------  ------------------------------------  ---------------------------------------
    Listing          the store is replaced                 Opening
                     the requested version is refused      Listing, of the present
    Streaming        the store is replaced                 Watching
                     any error from the client but 429     Listing
    Opening          the watch is open                     Watching
    Watching         it ends as DELIVERED                  Opening
                     it ends as EMPTY                      Opening; every 2nd time CheckingVersion
                     it ends as FUTILE                     pause, Opening; every 3rd time snapshot
                     it ends as BLOCKED                    pause, snapshot
                     it ends as FAILED                     see the errors below
    CheckingVersion  the server has reached our version    Opening
                     the server is behind it               snapshot, trusting nothing
    CheckingKind     discovery lacks the kind too          Absent, with the store emptied
                     discovery has it                      pause, snapshot
    Absent           after a wait, it is still missing     Absent
                     it has been installed                 snapshot
    Pausing          the time is up                        the state that it holds

    Any state        `stop`, or the client is closed       Ended
                     `relist`                              snapshot, trusting nothing
                     the version is expired or too large   snapshot; after a pause if that recurs
                     an optional kind is not found         CheckingKind
                     unreachable, or 429                   pause, then the same again
                     any other error                       pause, snapshot

`_states.py` describes the states, and `_endings.py` the ways in which a watch ends. If the server
gives no resourceVersion to resume from, a snapshot comes between any two watches.
"""

import math
import random
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from typing import Any, Generic, TypeVar, Unpack, final

from msgspec import Raw

from pyclientgo import errors
from pyclientgo._cancel import Cancel
from pyclientgo._checks import check_clock
from pyclientgo._fork import notice_fork
from pyclientgo._reporter import Reporter
from pyclientgo.client._internal import (
    PAGE_SIZE,
    Gap,
    Query,
    Source,
    Stream,
    WatchEvent,
    check_source,
    feed_of,
)
from pyclientgo.clock import Clock
from pyclientgo.informers import _initial_events
from pyclientgo.informers._backoff import Backoff
from pyclientgo.informers._codec import Codec
from pyclientgo.informers._endings import SHORT_WATCH, Ending, Outcome, Streak
from pyclientgo.informers._gil import GilShare
from pyclientgo.informers._health import Health, HealthRecord, log
from pyclientgo.informers._lag import Lag
from pyclientgo.informers._presence import Presence
from pyclientgo.informers._settings import ReflectorOptions, Settings
from pyclientgo.informers._states import (
    Absent,
    Active,
    CheckingKind,
    CheckingVersion,
    Ended,
    Listing,
    Opening,
    Pausing,
    State,
    Streaming,
    Trust,
    Watching,
)
from pyclientgo.informers._stores import BatchedStore, Store, Unbatched
from pyclientgo.objects import Kind, Object
from pyclientgo.objects._internal import read_header, version_reached

T = TypeVar("T")

_WATCH_SECONDS = (300, 600)
_LIST_RETRIES = 2  # retries of one page; then the failure is reported and the list starts again
_EMPTY_WATCHES_PER_CHECK = 2
_FUTILE_WATCHES_PER_SNAPSHOT = 3  # lists may get through where watches do not
_NO_VERSION = ("", "0")  # a watch from these begins with every object, in no order
_UNUSABLE_VERSION = (errors.Expired, errors.ResourceVersionTooLarge)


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
        for name in options.keys() & {"namespaces", "optional", "resync"}:
            raise TypeError(f"{name}= is an option of informers, not of a Reflector")
        settings = Settings.parse(kind, {"namespaces": namespace and [namespace], **options})
        clock = check_clock(clock)
        self._machine = ListAndWatch(client, settings, namespace, Unbatched(store), clock)

    def run(self) -> None:
        """Block until `stop`, or until the client is closed. It can be called once."""
        self._machine.run()

    def stop(self) -> None:
        """Make `run` return. Does not block; safe in a signal handler."""
        self._machine.stop()

    def relist(self) -> None:
        """List again, and accept the result even if it is older than the store. Does not block."""
        self._machine.relist()

    def health(self) -> Health:
        return self._machine.health()


class ListAndWatch:
    """The state machine behind a `Reflector`, and behind each namespace of an informer.

    `presence` is given if the kind is optional.
    """

    def __init__(
        self,
        client: Source,
        settings: Settings,
        namespace: str | None,
        store: BatchedStore[Object[Any]],
        clock: Clock,
        presence: Presence | None = None,
    ) -> None:
        selectors = settings.label_selector, settings.field_selector
        query = Query(settings.resource, namespace, *selectors, settings.metadata_only)
        self._feed = feed_of(check_source(client), query)
        self._settings = settings
        self._store = store
        self._clock = clock
        self._presence = presence
        self._reporter = Reporter(log, clock)
        self._codec = Codec(settings, self._reporter)

        # These two are only for reporting. No transition depends on them.
        self._health = HealthRecord(settings, namespace, self._reporter)
        feed, timeout = self._feed, settings.idle_timeout
        self._lag = Lag(
            self._health.who,
            lambda cancel: feed.present_version(timeout=timeout, cancel=cancel),
            self._reporter,
        )

        self._lock = threading.RLock()  # guards the next three; a signal handler may re-enter
        self._started = False
        self._stopped = False
        self._interrupt = Cancel()  # `stop` and `relist` set this, to interrupt the current step.

        # These last from one state to the next. Only the thread in `run` uses them.
        self._version = ""  # the store is complete up to here
        self._streak = Streak()
        self._gil = GilShare()
        self._backoff = Backoff(settings.min_backoff, settings.max_backoff)
        self._version_refused_at = -math.inf

    def run(self) -> None:
        with self._lock:
            if self._started:
                raise RuntimeError("this Reflector has already run; make a new one")
            self._started = True
        self._health.started()
        state: State = self._snapshot(Trust.OBJECTS)
        try:
            while not isinstance(state, Ended):
                state = self._step(state)
        finally:
            self.stop()
            self._lag.join()
            self._gil.close()
            self._health.stopped()
            self._reporter.flush()

    def stop(self) -> None:
        with self._lock:
            if not self._stopped:
                self._stopped = True
                self._interrupt.cancel()

    def relist(self) -> None:
        with self._lock:
            self._interrupt.cancel()

    def health(self) -> Health:
        notice_fork()
        return self._health.read(*self._lag.measure())

    # Transitions

    def _step(self, state: Active) -> State:
        """Do the work of `state`, and return the next one."""
        cancel = self._interrupt  # only this thread replaces it
        try:
            match state:
                case Listing():
                    return self._list(state.trust, cancel)
                case Streaming():
                    return self._stream(state.trust, cancel)
                case Opening():
                    return self._open(cancel)
                case Watching():
                    return self._watch(state, cancel)
                case CheckingVersion():
                    return self._check_version(cancel)
                case CheckingKind():
                    return self._check_kind(state, cancel)
                case Absent():
                    return self._await_kind(cancel)
                case Pausing():
                    self._sleep(state.seconds, cancel)
                    return state.then
        except Exception as error:
            return self._after_interrupt() if cancel.cancelled else self._after_error(state, error)

    def _after_interrupt(self) -> State:
        with self._lock:
            self._interrupt = Cancel()
            return Ended() if self._stopped else self._snapshot(Trust.NOTHING)

    def _after_error(self, state: Active, error: Exception) -> State:
        phase, trust = _phase(state), _trust_after(state, error)
        if isinstance(error, errors.Stopped):
            self._health.failed(phase, errors.Stopped("its client was closed"))
            return Ended()
        if isinstance(error, _UNUSABLE_VERSION):
            previous, self._version_refused_at = self._version_refused_at, self._clock.monotonic()
            is_rare = self._version_refused_at - previous > 4 * self._settings.max_backoff
            if is_rare or isinstance(error, Gap):
                log.info("%s: listing again: %s", self._health.who, error)
                return self._snapshot(trust)
        if isinstance(error, errors.UnknownKind) and self._presence is not None:
            return CheckingKind(error, trust)
        if isinstance(error, errors.TransportError | errors.TooManyRequests):
            if isinstance(state, Opening | Watching):
                return self._pause(phase, error, then=self._resume())
            if isinstance(state, CheckingVersion):
                return self._pause(phase, error, then=state)
        return self._pause(phase, error, then=self._snapshot(trust))

    def _after_watch(self, ending: Ending) -> State:
        if ending.lasted >= max(self._settings.max_backoff, SHORT_WATCH):
            self._backoff.reset()
        self._streak = streak = self._streak.after(ending, self._settings)
        match ending.outcome:
            case Outcome.DELIVERED | Outcome.EMPTY:
                if ending.error is None:
                    self._health.following()
                check = ending.empty and streak.empty % _EMPTY_WATCHES_PER_CHECK == 0
                return self._resume(CheckingVersion() if check else Opening())
            case Outcome.FUTILE if streak.futile % _FUTILE_WATCHES_PER_SNAPSHOT:
                return self._pause("watch", ending.failure(), then=self._resume())
            case Outcome.FUTILE | Outcome.BLOCKED:
                return self._pause("watch", ending.failure(), then=self._snapshot(Trust.VERSION))
            case Outcome.FAILED:
                raise ending.failure()

    def _snapshot(self, trust: Trust) -> Active:
        return Streaming(trust) if self._settings.streaming else Listing(trust)

    def _resume(self, state: Active | None = None) -> Active:
        """The state that resumes the watch, or a snapshot if there is no version to resume from.

        Without a version, a new watch would not report the deletions that happened in between.
        """
        if self._version in _NO_VERSION:
            return self._snapshot(Trust.VERSION)
        return state or Opening()

    def _pause(self, phase: str, error: Exception, *, then: Active) -> Pausing:
        self._health.failed(phase, error)
        return Pausing(self._backoff.pause_after(error), then)

    # Snapshots

    def _list(self, trust: Trust, cancel: Cancel) -> State:
        # Given our last version, the server can answer from its own cache, and never with an older
        # state. It does so only for a list with no limit.
        page_size = self._settings.page_size
        version = self._version if trust is Trust.VERSION and not page_size else ""
        try:
            objects, listed_at = self._feed.list(
                self._decoder(trust),
                resource_version=version,
                page_size=None if version else page_size or PAGE_SIZE,
                timeout=self._settings.idle_timeout,
                retries=0 if version else _LIST_RETRIES,
                cancel=cancel,
            )
        except _UNUSABLE_VERSION as error:
            if not version:
                raise
            return Listing(_trust_after(Listing(trust), error))
        self._replace([obj for obj in objects if obj is not None], listed_at)
        return Opening()

    def _stream(self, trust: Trust, cancel: Cancel) -> State:
        version = self._version if trust is Trust.VERSION else ""
        with ExitStack() as connection:
            try:
                stream = self._connect(connection, version, _initial_events.PARAMETERS, cancel)
                objects, listed_at, pending = _initial_events.read_initial_events(
                    stream, self._decoder(trust), self._settings.idle_timeout
                )
            except (errors.TooManyRequests, errors.Stopped):
                raise
            except errors.Error as error:
                log.debug("%s: no streaming list, so listing instead: %s", self._health.who, error)
                return Listing(trust)
            self._replace(objects, listed_at)
            return Watching(connection.pop_all(), stream, self._clock.monotonic(), pending=pending)

    def _decoder(self, trust: Trust) -> Callable[[Raw], Object[Any] | None]:
        known, trusted = self._store.get, trust is not Trust.NOTHING

        def decode(raw: Raw) -> Object[Any] | None:
            self._gil.busy()
            return self._codec.decode_listed(raw, known, trusted)

        return decode

    def _replace(self, objects: list[Object[Any]], version: str) -> None:
        self._health.synced()
        self._store.replace(objects, version)
        self._version = version
        self._lag.caught_up()
        self._gil.idle()

    # Watches

    def _open(self, cancel: Cancel) -> State:
        connection, began, trial = ExitStack(), self._clock.monotonic(), self._streak.trial_seconds
        parameters = {"timeoutSeconds": str(trial)} if trial else {}
        stream = self._connect(connection, self._version, parameters, cancel)
        return Watching(connection, stream, began, is_trial=bool(trial))

    def _connect(
        self, connection: ExitStack, version: str, extra: dict[str, str], cancel: Cancel
    ) -> Stream:
        parameters = {
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(random.randrange(*_WATCH_SECONDS)),
            **extra,
        }
        watch = self._feed.watch(parameters, timeout=self._settings.idle_timeout, cancel=cancel)
        return connection.enter_context(watch)

    def _watch(self, state: Watching, cancel: Cancel) -> State:
        start, ending = self._version, Ending(state.is_trial)
        try:
            with state.connection:
                self._health.opened(self._streak.recovery_seconds)
                if state.pending:
                    self._apply(state.pending, cancel)
                while (events := state.stream.read(self._settings.idle_timeout)) is not None:
                    cancel.check()
                    ending.empty = False
                    ending.torn = not self._apply(events, cancel)
                    if not ending.advanced and self._version != start:
                        ending.advanced = True
                        self._health.following()
                    elif not ending.torn:
                        self._health.heard()
        except errors.Stopped:
            raise
        except errors.Error as error:
            ending.error = error
        ending.lasted = self._clock.monotonic() - state.began
        ending.advanced = self._version != start
        return self._after_watch(ending)

    def _apply(self, events: Iterable[WatchEvent], cancel: Cancel) -> bool:
        """Write the events of one read to the store, and commit them. False if there are none.

        If one of them is an error, those before it are committed, and then it is raised.
        """
        self._lag.batch_read()
        store, version, event_type, failure = self._store, self._version, None, None
        try:
            for event_type, raw in events:
                self._gil.busy()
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
        except Exception as error:
            failure = error
        if event_type is not None:
            store.commit(version)
            self._version = version
            self._codec.catch_up(store.get)
        self._lag.batch_applied(version, cancel)
        self._gil.idle()
        if failure is not None:
            raise failure
        return event_type is not None

    # Checks

    def _check_version(self, cancel: Cancel) -> State:
        present = self._feed.present_version(timeout=self._settings.idle_timeout, cancel=cancel)
        with suppress(ValueError):  # an aggregated server's versions need not be numbers
            if present and not version_reached(present, self._version):
                self._reporter.report(
                    "restored",
                    f"{self._health.who}: listing again: the server has gone back from "
                    f"resourceVersion {self._version} to {present}; was etcd restored?",
                )
                return self._snapshot(Trust.NOTHING)
        return Opening()

    def _check_kind(self, state: CheckingKind, cancel: Cancel) -> State:
        assert self._presence is not None
        if not self._presence.is_absent(cancel):
            return self._pause("list", state.error, then=self._snapshot(state.trust))
        self._health.following()
        self._replace([], self._version)
        return Absent()

    def _await_kind(self, cancel: Cancel) -> State:
        assert self._presence is not None
        self._sleep(self._presence.period * random.uniform(1, 1.25), cancel)
        if self._presence.is_absent(cancel):
            self._health.following()
            return Absent()
        self._backoff.reset()
        return self._snapshot(Trust.OBJECTS)

    def _sleep(self, seconds: float, cancel: Cancel) -> None:
        cancel.sleep(seconds, self._clock)
        cancel.check()


def _phase(state: Active) -> str:
    """The name of the state's request, for error messages."""
    if isinstance(state, Opening | Watching):
        return "watch"
    if isinstance(state, CheckingKind | Absent):
        return "discovery"
    return "streaming list" if isinstance(state, Streaming) else "list"


def _trust_after(state: Active, error: Exception) -> Trust:
    """What the next snapshot may rely on, now that `state` has failed."""
    if isinstance(error, errors.ResourceVersionTooLarge):
        return Trust.NOTHING
    if isinstance(state, Listing):  # the next one is paged and consistent
        return min(state.trust, Trust.OBJECTS)
    if isinstance(state, Streaming | CheckingKind):
        return state.trust
    return Trust.OBJECTS if isinstance(state, Absent) else Trust.VERSION
