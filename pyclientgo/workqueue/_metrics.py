"""What a named queue reports about itself."""

import collections
import threading
from collections.abc import Callable, Hashable, Iterable
from weakref import WeakMethod, finalize

from pyclientgo._instruments import Counter, Gauge, Histogram, Labels
from pyclientgo.clock import Clock

# controller-runtime's dashboards select on `controller`, Kubernetes' own on `name`.
_LABELS = ("name", "controller")
_BUCKETS = [float(f"1e{power}") for power in range(-8, 4)]
_MAX_PRIORITY_LABELS = 25
_OTHER_PRIORITIES = "exceeded_cardinality_limit"

_DEPTH = Gauge("workqueue_depth", "Items that wait for a worker.", (*_LABELS, "priority"))
_UNFINISHED = Gauge(
    "workqueue_unfinished_work_seconds", "Summed ages of the items that workers hold.", _LABELS
)
_LONGEST = Gauge(
    "workqueue_longest_running_processor_seconds",
    "Age of the item that has been held longest.",
    _LABELS,
    merge=max,
)
_ADDS = Counter("workqueue_adds_total", "Adds that were not merged with a waiting item.", _LABELS)
_RETRIES = Counter("workqueue_retries_total", "Delayed and rate-limited adds.", _LABELS)
_WAITED = Histogram(
    "workqueue_queue_duration_seconds", "Time from an item's add to its get.", _LABELS, _BUCKETS
)
_WORKED = Histogram(
    "workqueue_work_duration_seconds", "Time from an item's get to its done.", _LABELS, _BUCKETS
)


class QueueMetrics:
    """One queue's metrics. It times items even while metrics are off, as they may be enabled later.

    The queue calls `added`, `taken` and `finished` with `lock` held. That lock guards every field
    here.
    """

    def __init__(
        self,
        name: str,
        clock: Clock,
        lock: threading.RLock,
        depths: Callable[[], collections.Counter[int]],
    ) -> None:
        self._name = name
        self._clock = clock
        self._lock = lock
        self._added_at: dict[Hashable, float] = {}
        self._taken_at: dict[Hashable, float] = {}
        # The priorities that have a series. It reads 0 when they have no items, instead of
        # vanishing.
        self._labelled = {0}
        # Weak, so that being measured does not keep a queue alive.
        self._read_depths = WeakMethod(depths)
        for instrument in (_ADDS, _RETRIES, _WAITED, _WORKED):
            instrument.declare(name, name)

    def publish_while_alive(self, queue: object) -> None:
        name = self._name
        for untrack in (
            _DEPTH.track_series(self._depths),
            _UNFINISHED.track(lambda: sum(self._ages()), name, name),
            _LONGEST.track(lambda: max(self._ages(), default=0), name, name),
        ):
            finalize(queue, untrack)

    def added(self, item: Hashable, at: float | None) -> None:
        self._added_at[item] = self._clock.monotonic() if at is None else at
        _ADDS.inc(self._name, self._name)

    def retried(self) -> None:
        _RETRIES.inc(self._name, self._name)

    def taken(self, item: Hashable) -> None:
        now = self._taken_at[item] = self._clock.monotonic()
        _WAITED.observe(now - self._added_at.pop(item, now), self._name, self._name)

    def finished(self, item: Hashable) -> None:
        now = self._clock.monotonic()
        _WORKED.observe(now - self._taken_at.pop(item, now), self._name, self._name)

    def _ages(self) -> list[float]:
        with self._lock:
            now = self._clock.monotonic()
            return [now - since for since in self._taken_at.values()]

    def _depths(self) -> Iterable[tuple[Labels, float]]:
        read = self._read_depths()
        depths = read() if read else collections.Counter[int]()
        with self._lock:
            room = _MAX_PRIORITY_LABELS - len(self._labelled)
            self._labelled.update(sorted(depths.keys() - self._labelled)[:room])
            series = {f"{priority:d}": depths.pop(priority, 0) for priority in self._labelled}
        if depths:
            series[_OTHER_PRIORITIES] = depths.total()
        return [((self._name, self._name, label), depth) for label, depth in series.items()]
