"""Decides what a recorded event becomes: a new Event, a higher count on an old one, or nothing."""

import uuid
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from cachetools import LRUCache

from pyclientgo.objects._internal import is_dns_subdomain

_CACHE_SIZE = 4096
_COMBINE_AT = 10  # distinct messages
_GROUP_IDLE = 600.0
_BURST = 25
_SECONDS_PER_TOKEN = 300.0


class InvolvedObject(NamedTuple):
    """The object that an event is about."""

    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}{'/' if self.namespace else ''}{self.name}"


@dataclass(frozen=True, slots=True)
class Occurrence:
    """One call to the recorder."""

    subject: InvolvedObject
    resource_version: str
    type: str
    reason: str
    message: str
    time: datetime
    monotonic: float


@dataclass(frozen=True, slots=True)
class EventSeries:
    """The Event that the server should hold for an occurrence and its earlier repeats."""

    name: str
    message: str
    count: int
    first_time: datetime


@dataclass(slots=True)
class _Group:
    """The recent messages about one object with one reason. Many different ones are combined."""

    last: float
    messages: dict[int, None] = field(default_factory=dict)  # hashes, oldest first


@dataclass(slots=True)
class _Bucket:
    last: float
    tokens: float = _BURST


class Correlator:
    """Aggregates, counts and filters the events of one recorder. Not thread-safe."""

    def __init__(self) -> None:
        self._groups = LRUCache[tuple[InvolvedObject, str, str], _Group](_CACHE_SIZE)
        self._series = LRUCache[tuple[InvolvedObject, str, str, str | None], EventSeries](
            _CACHE_SIZE
        )
        self._buckets = LRUCache[tuple[InvolvedObject, str], _Bucket](_CACHE_SIZE)
        self._last_suffix = 0

    def count(self, event: Occurrence) -> EventSeries:
        """Count `event`. Call it even if the event is not written: the next write has the total."""
        combined = self._is_one_of_many(event)
        key = (event.subject, event.type, event.reason, None if combined else event.message)
        message = f"(combined from similar events): {event.message}" if combined else event.message
        if (before := self._series.get(key)) is None:
            series = EventSeries(self._new_name(event), message, 1, event.time)
        else:
            series = EventSeries(before.name, message, before.count + 1, before.first_time)
        self._series[key] = series
        return series

    def allows(self, event: Occurrence) -> bool:
        """Whether `event` may be written. Each object has a token bucket for each type of event."""
        bucket = self._buckets.setdefault((event.subject, event.type), _Bucket(event.monotonic))
        earned = max(event.monotonic - bucket.last, 0) / _SECONDS_PER_TOKEN
        bucket.tokens, bucket.last = min(bucket.tokens + earned, _BURST), event.monotonic
        if bucket.tokens < 1:
            return False
        bucket.tokens -= 1
        return True

    def _is_one_of_many(self, event: Occurrence) -> bool:
        key = (event.subject, event.type, event.reason)
        group = self._groups.get(key)
        if group is None or event.monotonic - group.last > _GROUP_IDLE:
            group = self._groups[key] = _Group(event.monotonic)
        group.last = event.monotonic
        group.messages[hash(event.message)] = None
        if len(group.messages) < _COMBINE_AT:
            return False
        del group.messages[next(iter(group.messages))]
        return True

    def _new_name(self, event: Occurrence) -> str:
        # Two events can share a clock reading, but not a name.
        self._last_suffix = max(int(event.time.timestamp() * 1e9), self._last_suffix + 1)
        name = f"{event.subject.name}.{self._last_suffix:x}"
        return name if is_dns_subdomain(name) else str(uuid.uuid4())
