"""The hooks through which the library measures itself. `pyclientgo.metrics` connects them.

Each module declares its instruments at import. Until metrics are enabled, counting and observing
do nothing. Gauges and declared series are remembered from the start, so they are complete even if
metrics are enabled late.
"""

import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import ClassVar

logger = logging.getLogger("pyclientgo.metrics")

Labels = tuple[str, ...]
Sink = Callable[[float, Labels], None]
Reader = Callable[[], Iterable[tuple[Labels, float]]]

# Guards every table in this module. Re-entrant, as a finalizer or a signal handler may untrack a
# gauge on a thread that holds it; for the same reason tables are copied before they are iterated.
_lock = threading.RLock()
_instruments: dict[str, "Instrument"] = {}


class Instrument:
    """A metric family: a name, a line of help and the names of its labels."""

    connect: ClassVar[Callable[["Accumulator"], Sink] | None] = None
    """Set when metrics are enabled. It returns the function that takes an instrument's values."""

    def __init__(self, name: str, help: str, labels: Sequence[str] = ()) -> None:
        self.name = name
        self.help = help
        self.labels = tuple(labels)
        with _lock:
            _instruments[name] = self


class Accumulator(Instrument):
    """An instrument whose values add up over time.

    Its series last as long as the process. With `tracked_only`, a series exists only between a call
    to `track` and the call that undoes it. That suits things that come and go, like informers.
    """

    def __init__(
        self, name: str, help: str, labels: Sequence[str] = (), *, tracked_only: bool = False
    ) -> None:
        self.tracked_only = tracked_only
        self._sink: Sink | None = None
        self._declared: set[Labels] = set()
        self._tracked: dict[object, Labels] = {}
        super().__init__(name, help, labels)

    def declare(self, *label_values: str) -> None:
        """Export this series as zero from now on, so that `rate()` sees its first increase."""
        with _lock:
            self._declared.add(label_values)

    def track(self, *label_values: str) -> Callable[[], None]:
        """Like `declare`, until the returned function is called."""
        ticket = object()
        with _lock:
            self._tracked[ticket] = label_values
        return partial(self._untrack, ticket)

    def _untrack(self, ticket: object) -> None:
        with _lock:
            self._tracked.pop(ticket, None)

    def declared(self) -> set[Labels]:
        with _lock:
            return self._declared.union(self._tracked.copy().values())

    def _record(self, value: float, label_values: Labels) -> None:
        if self._sink is None:
            assert Instrument.connect is not None
            self._sink = Instrument.connect(self)
        self._sink(value, label_values)


class Counter(Accumulator):
    def inc(self, *label_values: str) -> None:
        if Instrument.connect is not None:
            self._record(1, label_values)


class Histogram(Accumulator):
    def __init__(
        self,
        name: str,
        help: str,
        labels: Sequence[str],
        buckets: Iterable[float],
        *,
        tracked_only: bool = False,
    ) -> None:
        self.buckets = tuple(buckets)
        super().__init__(name, help, labels, tracked_only=tracked_only)

    def observe(self, value: float, *label_values: str) -> None:
        if Instrument.connect is not None:
            self._record(value, label_values)


class Gauge(Instrument):
    """A current value. If several readers report the same labels, `merge` combines them."""

    def __init__(
        self,
        name: str,
        help: str,
        labels: Sequence[str] = (),
        *,
        merge: Callable[[list[float]], float] = sum,
    ) -> None:
        self._merge = merge
        self._values: dict[Labels, float] = {}
        self._readers: dict[object, Reader] = {}
        super().__init__(name, help, labels)

    def set(self, value: float, *label_values: str) -> None:
        with _lock:
            self._values[label_values] = value

    def track(self, read: Callable[[], float], *label_values: str) -> Callable[[], None]:
        """Call `read` at each scrape, until the returned function is called."""
        return self.track_series(lambda: [(label_values, read())])

    def track_series(self, read: Reader) -> Callable[[], None]:
        """Like `track`, for a reader that returns several series, with their labels."""
        ticket = object()
        with _lock:
            self._readers[ticket] = read
        return partial(self._untrack, ticket)

    def _untrack(self, ticket: object) -> None:
        with _lock:
            self._readers.pop(ticket, None)

    def read(self) -> dict[Labels, float]:
        with _lock:
            found = {labels: [value] for labels, value in self._values.copy().items()}
            readers = self._readers.copy()
        for read in readers.values():
            try:
                for labels, value in read():
                    found.setdefault(labels, []).append(value)
            except Exception:
                logger.exception("A source of the metric %s failed and is left out", self.name)
        return {labels: self._merge(values) for labels, values in found.items()}


def instruments() -> list[Instrument]:
    """Every instrument declared so far."""
    with _lock:
        return list(_instruments.copy().values())
