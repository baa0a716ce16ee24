"""Writes Kubernetes Events in the background."""

import logging
import random
import socket
import threading
from collections import deque
from datetime import UTC, datetime
from typing import Any, Self

from pyclientgo._cancel import Cancel
from pyclientgo._checks import check_clock, check_timeout
from pyclientgo._instruments import Counter
from pyclientgo._reporter import Reporter
from pyclientgo.client import Client
from pyclientgo.client._internal import exempt_context
from pyclientgo.clock import Clock
from pyclientgo.controller._correlator import Correlator, EventSeries, InvolvedObject, Occurrence
from pyclientgo.errors import (
    AlreadyExists,
    ApiError,
    CredentialError,
    NotFound,
    Stopped,
    TransportError,
)
from pyclientgo.objects import Object, Resource

_log = logging.getLogger("pyclientgo.events")

_EVENTS: Resource[dict[str, Any]] = Resource("v1", "Event", plural="events", namespaced=True)
_QUEUE_SIZE = 1000
_MAX_MESSAGE = 4096  # characters; bounds the queue and the correlator's caches
_TRIES = 12
_RETRY_WAIT = 10.0
_JOIN_TIMEOUT = 0.5

_DROPPED = Counter(
    "pyclientgo_events_dropped_total",
    "Events that were recorded but not written, by cause.",
    ("component", "cause"),
)


class EventRecorder:
    """Records the Events that `kubectl describe` shows, as coming from `component`.

    Recording is thread-safe, and never blocks or raises. A repeat raises the count of the first
    Event, many similar messages are combined, and in a flood of events about one object, most are
    dropped. Delivery is best effort: whatever is dropped is logged and counted in
    `pyclientgo_events_dropped_total`.

    The first event starts a thread, which `close` or the end of a `with` block stops.
    """

    def __init__(self, client: Client, component: str, *, clock: Clock | None = None) -> None:
        if not isinstance(component, str) or not component:
            raise ValueError(f"component must be a non-empty string, not {component!r}")
        self._client = client
        self._component = component
        self._host = socket.gethostname()
        self._clock = check_clock(clock)
        self._correlator = Correlator()  # belongs to the writing thread
        self._reporter = Reporter(_log, self._clock)
        self._closing = Cancel()  # no more events and no more retries
        self._aborting = Cancel()  # no more requests

        self._changed = threading.Condition()  # guards the fields below
        self._queue: deque[Occurrence] = deque()
        self._writing = False
        self._thread: threading.Thread | None = None

    def normal(self, obj: Object[Any], reason: str, message: str) -> None:
        """Record something expected. `reason` is a short CamelCase word, such as "Scaled"."""
        self._record(obj, "Normal", reason, message)

    def warning(self, obj: Object[Any], reason: str, message: str) -> None:
        """Record something that the object's owner should look into."""
        self._record(obj, "Warning", reason, message)

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until each event is written or dropped. Returns False on a timeout."""
        timeout = check_timeout("timeout", timeout)
        with self._changed:
            return self._changed.wait_for(lambda: not self._queue and not self._writing, timeout)

    def close(self, timeout: float = 2) -> None:
        """Try each waiting event once more, for `timeout` seconds in all, and drop the rest."""
        check_timeout("timeout", timeout)
        self._closing.cancel()
        with self._changed:
            self._changed.notify_all()
            thread = self._thread
        self.flush(timeout)
        self._aborting.cancel()
        if thread is not None:
            thread.join(_JOIN_TIMEOUT)
        self._reporter.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _record(self, obj: Object[Any], type: str, reason: str, message: str) -> None:
        try:
            event = self._describe(obj, type, reason, message)
            refusal = self._enqueue(event)
        except Exception as error:
            self._drop("invalid", "a malformed event", error)
        else:
            if refusal is not None:
                self._drop(refusal[0], _title(event), refusal[1])

    def _describe(self, obj: Object[Any], type: str, reason: str, message: str) -> Occurrence:
        if not isinstance(obj, Object):
            raise TypeError(
                f"it must be about an Object, not a {obj.__class__.__name__}; see Object.of()"
            )
        if not obj.name:
            raise ValueError(f"its {obj.resource.kind} has no name")
        kind = obj.resource
        return Occurrence(
            InvolvedObject(kind.api_version, kind.kind, obj.namespace, obj.name, obj.uid),
            obj.resource_version,
            type,
            _text(reason),
            _text(message),
            self._clock.now(),
            self._clock.monotonic(),
        )

    def _enqueue(self, event: Occurrence) -> tuple[str, str] | None:
        with self._changed:
            if self._closing.cancelled:
                return "closed", "the recorder is closed"
            if len(self._queue) >= _QUEUE_SIZE:
                return "queue_full", f"{_QUEUE_SIZE} events are already waiting"
            if self._thread is None:
                name = f"pyclientgo-events-{self._component}"
                # Not in the first caller's context, which may hold a cancellation.
                thread = threading.Thread(
                    target=exempt_context().run, args=[self._run], name=name, daemon=True
                )
                thread.start()
                self._thread = thread
            self._queue.append(event)
            self._changed.notify_all()
            return None

    def _run(self) -> None:
        # Use a clone of the client. Events then do not count towards the workers' rate limit, and
        # closing the clone aborts no other requests.
        with self._client.clone() as client, self._aborting.calling(client.close):
            while (event := self._next()) is not None:
                try:
                    self._deliver(client, event)
                except Stopped:
                    self._drop("closed", _title(event), "the recorder was closed first")
                except ApiError as error:
                    if any(cause.reason == "NamespaceTerminating" for cause in error.causes):
                        # Routine while finalizers run, and the Event would be deleted anyway.
                        _DROPPED.inc(self._component, "rejected")
                        _log.debug("dropped %s: %s", _title(event), error)
                    else:
                        self._drop("rejected", _title(event), error)
                except (TransportError, CredentialError) as error:
                    self._drop("unreachable", _title(event), error)
                except Exception as error:
                    self._drop("invalid", _title(event), repr(error))

    def _next(self) -> Occurrence | None:
        with self._changed:
            self._writing = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._queue or self._closing.cancelled)
            self._writing = bool(self._queue)
            return self._queue.popleft() if self._queue else None

    def _deliver(self, client: Client, event: Occurrence) -> None:
        self._aborting.check()
        series = self._correlator.count(event)
        if not self._correlator.allows(event):
            why = f"there are too many {event.type} events about it"
            self._drop("spam", _title(event), f"{why}, so some are held back for a while")
            return
        # The first wait is random, so that recorders do not all retry at once after an outage.
        for wait in [random.uniform(0, _RETRY_WAIT), *[_RETRY_WAIT] * (_TRIES - 2)]:
            try:
                self._write(client, event, series)
                return
            except (TransportError, CredentialError) as error:
                _log.debug("will try %s again: %s", _title(event), error)
                if not self._closing.sleep(wait, self._clock):
                    break
        self._write(client, event, series)

    def _write(self, client: Client, event: Occurrence, series: EventSeries) -> None:
        subject = event.subject
        namespace = subject.namespace or "default"
        latest = {
            "count": series.count,
            "message": series.message,
            "lastTimestamp": _timestamp(event.time),
        }
        if series.count > 1:
            try:
                client.patch(_EVENTS, f"{namespace}/{series.name}", latest, type="strategic")
            except NotFound:
                pass  # it expired, or was never written
            else:
                return
        body = latest | {
            "metadata": {"namespace": namespace, "name": series.name},
            "involvedObject": {
                "apiVersion": subject.api_version,
                "kind": subject.kind,
                "namespace": subject.namespace,
                "name": subject.name,
                "uid": subject.uid,
                "resourceVersion": event.resource_version,
            },
            "type": event.type,
            "reason": event.reason,
            "firstTimestamp": _timestamp(series.first_time),
            "source": {"component": self._component, "host": self._host},
            "reportingComponent": self._component,
            "reportingInstance": self._host,
        }
        try:
            client.create(_EVENTS, body)
        except AlreadyExists:
            _log.debug("%s was written by a try whose answer was lost", _title(event))

    def _drop(self, cause: str, what: str, why: object) -> None:
        """Count a drop and log it, at most once a minute for each cause."""
        _DROPPED.inc(self._component, cause)
        self._reporter.report(cause, f"{self._component} dropped {what}: {why}")


def _title(event: Occurrence) -> str:
    # Without the message, which is the caller's text and may quote anything.
    return f"the {event.reason} event about {event.subject}"


def _text(value: object) -> str:
    text = str(value)
    if len(text) > _MAX_MESSAGE:
        text = text[: _MAX_MESSAGE - 3] + "..."
    return text.encode(errors="replace").decode()  # JSON cannot carry a lone surrogate


def _timestamp(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
