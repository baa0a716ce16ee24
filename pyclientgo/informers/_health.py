"""Whether a cache is following the server, and if not, why not."""

import logging
import math
import threading
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from pyclientgo import errors
from pyclientgo._fork import on_fork
from pyclientgo._reporter import Reporter
from pyclientgo.informers._settings import Settings

log = logging.getLogger("pyclientgo.informer")

_QUIET_FAILURES = 3
_RECONNECT_ALLOWANCE = 30.0


@dataclass(frozen=True, slots=True)
class Health:
    """An informer's state at one moment.

    - `synced`: the first list is in the cache. It never turns false again.
    - `healthy`: the cache is following the server now.
    - `last_error`: why it is not. This is cleared on recovery.
    - `staleness`: the seconds since `last_contact`, or since the start. Up to a minute is normal
      for a kind that rarely changes. If the cache lags further than that behind a busy watch, it is
      the lag.
    - `backlog`: how many changes wait for the slowest handler.
    """

    name: str
    synced: bool
    healthy: bool
    last_contact: datetime | None
    staleness: float
    last_error: Exception | None
    backlog: int


def inherited(what: str) -> errors.Stopped:
    """The error for using, in a forked child, something that was running in the parent."""
    return errors.Stopped(
        f"{what} was started before this process was forked, and follows the server only in the "
        "parent: make a new one after the fork"
    )


def worst(name: str, parts: Sequence[Health], backlog: int) -> Health:
    """An informer's health, which in each respect is that of its worst reflector."""
    stalest = max(parts, key=lambda part: part.staleness)
    return Health(
        name,
        all(part.synced for part in parts),
        all(part.healthy for part in parts),
        stalest.last_contact,
        stalest.staleness,
        next((part.last_error for part in parts if part.last_error is not None), None),
        backlog,
    )


class HealthRecord:
    """Keeps track of one reflector's contacts and failures, and logs the failures. Thread-safe.

    Contact is measured in real time, as the connection's deadlines are.
    """

    def __init__(self, settings: Settings, namespace: str | None, reporter: Reporter) -> None:
        self._settings = settings
        self._namespace = namespace
        self._reporter = reporter
        several = len(settings.namespaces) > 1
        self.who = f"informer {settings.title}" + (f" in {namespace}" if several else "")
        # When the server was last heard, by the wall clock and by the monotonic one. It is
        # replaced whole, so it needs no lock.
        self._contact: tuple[float | None, float] = None, time.monotonic()
        self._lock = threading.RLock()  # guards the fields below
        self._running = False
        self._synced = False
        self._error: Exception | None = None
        self._error_until = math.inf  # if a watch stays open until then, the error is over
        self._failures = 0
        self._logged = False
        on_fork(self, HealthRecord._after_fork)

    def _after_fork(self) -> None:
        if self._running:
            self._running = False
            self._error, self._error_until = inherited(self.who), math.inf

    def started(self) -> None:
        with self._lock:
            self._running = True
            self._contact = None, time.monotonic()

    def stopped(self) -> None:
        with self._lock:
            self._running = False

    def synced(self) -> None:
        with self._lock:
            self.heard()
            self._synced = True

    def heard(self) -> None:
        self._contact = time.time(), time.monotonic()

    def opened(self, recovery_seconds: float) -> None:
        """A watch is open. It clears the last error once it has lasted for `recovery_seconds`."""
        if not recovery_seconds:
            self.following()
        with self._lock:
            self._error_until = time.monotonic() + recovery_seconds

    def following(self) -> None:
        """Record that the store is following the server, which clears the last error."""
        with self._lock:
            self.heard()
            failures, logged = self._failures, self._logged
            self._error, self._failures, self._logged = None, 0, False
        if logged:
            log.info("%s: recovered after %d failed attempts", self.who, failures)

    def failed(self, phase: str, error: Exception) -> None:
        _release_locals(error)
        with self._lock:
            self._error, self._error_until = error, math.inf
            self._failures += 1
            quiet = self._is_routine(error) and self._failures <= _QUIET_FAILURES
        remedy = self._remedy(phase, error)
        message = f"{self.who}: {phase} failed: {error}" + (f"; {remedy}" if remedy else "")
        if quiet:
            log.debug("%s", message)
            return
        unexpected = None if isinstance(error, errors.Error) else error
        signature = (self._namespace, phase, type(error))
        if self._reporter.report(signature, message, exc_info=unexpected):
            with self._lock:
                self._logged = True

    def _is_routine(self, error: Exception) -> bool:
        """While a CRD comes or goes, lists may get 429, or 404 although discovery has the kind."""
        if isinstance(error, errors.UnknownKind):
            return self._settings.optional
        return isinstance(error, errors.TooManyRequests)

    def read(self, lag: float, too_far_behind: bool) -> Health:
        idle = self._settings.idle_timeout
        with self._lock:
            date, contact_at = self._contact
            silence = time.monotonic() - contact_at
            # Too long a silence with no error means that the reflector itself is held up.
            fresh = silence < idle + _RECONNECT_ALLOWANCE and not too_far_behind
            error = self._error if time.monotonic() < self._error_until else None
            return Health(
                self._settings.title,
                self._synced,
                self._running and self._synced and error is None and fresh,
                None if date is None else datetime.fromtimestamp(date, UTC),
                max(silence, lag),
                error,
                0,
            )

    def _remedy(self, phase: str, error: Exception) -> str:
        match error:
            case errors.Forbidden() if phase != "discovery":
                resource = self._settings.resource
                where = f"in the namespace {self._namespace}" if self._namespace else "cluster-wide"
                verb = "list" if phase == "list" else "watch"
                return f'grant the RBAC verb "{verb}" on {resource.plural or resource} {where}'
            case errors.Unauthorized():
                return "check that the credentials are for this cluster and have not expired"
            case errors.BadRequest():
                return "check the selectors"
            case errors.TooManyRequests():
                return "the server is shedding load: check this client's priority level"
            case errors.Expired():
                return "the server's history moves on faster than this process reads it"
            case errors.TransportError() | errors.ServerError():
                return "check the API server and the network to it"
        return ""


def _release_locals(error: BaseException | None) -> None:
    """Clear the error's stack frames, whose variables may hold half a list or a huge event."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
