"""What a controller reports about itself, under controller-runtime's names."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pyclientgo._instruments import Counter, Gauge, Histogram
from pyclientgo.errors import Error, TerminalError

_LABELS = ("controller",)
_RESULTS = ("success", "error", "requeue", "requeue_after")
_BUCKETS = (
    *(0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5),
    *(0.6, 0.7, 0.8, 0.9, 1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5),
    *(6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60),
)

_TOTAL = Counter(
    "controller_runtime_reconcile_total", "Reconciles, by result.", (*_LABELS, "result")
)
_ERRORS = Counter("controller_runtime_reconcile_errors_total", "Reconciles that raised.", _LABELS)
_TERMINAL = Counter(
    "controller_runtime_terminal_reconcile_errors_total",
    "Reconciles that raised TerminalError.",
    _LABELS,
)
_TIMEOUTS = Counter(
    "controller_runtime_reconcile_timeouts_total", "Reconciles that raised TimeoutError.", _LABELS
)
_PANICS = Counter(
    "controller_runtime_reconcile_panics_total",
    "Reconciles that raised neither a pyclientgo error nor TimeoutError.",
    _LABELS,
)
_TIME = Histogram(
    "controller_runtime_reconcile_time_seconds", "Duration of a reconcile.", _LABELS, _BUCKETS
)
_WORKERS = Gauge("controller_runtime_max_concurrent_reconciles", "Workers in all.", _LABELS)
_ACTIVE = Gauge("controller_runtime_active_workers", "Workers inside a reconcile.", _LABELS)

_CONFLICTS = Counter(
    "pyclientgo_reconcile_conflicts_total",
    "Reconciles that lost a race with another writer, and were retried as a matter of routine.",
    _LABELS,
)
_WAITING = Gauge(
    "pyclientgo_own_write_waiting_keys", "Keys that wait for a cache to show their writes.", _LABELS
)
_SLOW_WAITS = Counter(
    "pyclientgo_own_write_slow_waits_total", "Such waits that lasted ten seconds or more.", _LABELS
)
_LAPSES = Counter(
    "pyclientgo_own_write_lapses_total", "Writes that a cache did not show in time.", _LABELS
)


class ControllerMetrics:
    def __init__(self, name: str) -> None:
        self._name = name
        for result in _RESULTS:
            _TOTAL.declare(name, result)
        for instrument in (
            _ERRORS,
            _TERMINAL,
            _TIMEOUTS,
            _PANICS,
            _TIME,
            _CONFLICTS,
            _SLOW_WAITS,
            _LAPSES,
        ):
            instrument.declare(name)
        # `running` adds to these. Until then a standby replica shows zeros instead of gaps.
        for gauge in (_WORKERS, _ACTIVE, _WAITING):
            gauge.set(0, name)

    @contextmanager
    def running(
        self, workers: int, active: Callable[[], int], waiting: Callable[[], int]
    ) -> Iterator[None]:
        untracks = [
            _WORKERS.track(lambda: workers, self._name),
            _ACTIVE.track(active, self._name),
            _WAITING.track(waiting, self._name),
        ]
        try:
            yield
        finally:
            for untrack in untracks:
                untrack()

    def returned(self, result: str, seconds: float) -> None:
        _TIME.observe(seconds, self._name)
        _TOTAL.inc(self._name, result)

    def conflicted(self, seconds: float) -> None:
        self.returned("requeue", seconds)
        _CONFLICTS.inc(self._name)

    def waited_long(self) -> None:
        _SLOW_WAITS.inc(self._name)

    def write_lapsed(self) -> None:
        _LAPSES.inc(self._name)

    def raised(self, error: BaseException, seconds: float) -> None:
        self.returned("error", seconds)
        _ERRORS.inc(self._name)
        if isinstance(error, TerminalError):
            _TERMINAL.inc(self._name)
        elif isinstance(error, TimeoutError):
            _TIMEOUTS.inc(self._name)
        elif not isinstance(error, Error):
            _PANICS.inc(self._name)
