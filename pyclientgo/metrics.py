"""Prometheus metrics, under the names that client-go and controller-runtime use."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

from pyclientgo import _instruments
from pyclientgo._fork import on_fork
from pyclientgo._instruments import Accumulator, Gauge, Histogram, Instrument, Labels

if TYPE_CHECKING:
    import prometheus_client

__all__ = ["enable"]

_FIRST_PRUNING = 64  # series


def enable(registry: prometheus_client.CollectorRegistry | None = None) -> None:
    """Start measuring, and publish in `registry` or else in prometheus-client's default one.

    Call it at any time, any number of times. Gauges cover the queues and informers that already
    exist; counters and histograms count from the first call. `Manager(metrics=...)` calls it.

    Raises `ImportError` without the `metrics` extra.
    """
    try:
        import prometheus_client
    except ImportError as error:
        raise ImportError(
            "metrics need prometheus-client: pip install 'pyclientgo[metrics]'",
            name="prometheus_client",
        ) from error
    if registry is None:
        registry = prometheus_client.REGISTRY
    elif not isinstance(registry, prometheus_client.CollectorRegistry):
        raise TypeError(f"registry must be a CollectorRegistry, not {type(registry).__name__}")
    with _lock:
        if registry not in _registries:
            # Old versions of prometheus-client annotate this with a class, and not a protocol.
            registry.register(cast(Any, _collector))
            _registries.add(registry)
        Instrument.connect = _collector.sink


class _Family:
    """The prometheus-client metric that holds the totals of one counter or histogram."""

    def __init__(self, instrument: Accumulator) -> None:
        import prometheus_client

        self._instrument = instrument
        self._lock = threading.Lock()  # guards changes to _series, and to the metric's own table
        self._series: dict[Labels, Any] = {}
        self._prune_at = _FIRST_PRUNING
        self._metric: prometheus_client.Counter | prometheus_client.Histogram
        identity = (instrument.name, instrument.help, instrument.labels)
        if isinstance(instrument, Histogram):
            self._metric = prometheus_client.Histogram(
                *identity, buckets=instrument.buckets, registry=None
            )
        else:
            self._metric = prometheus_client.Counter(*identity, registry=None)
        on_fork(self)

    def record(self, value: float, labels: Labels) -> None:
        if (series := self._series.get(labels)) is None:
            with self._lock:
                if len(self._series) >= self._prune_at:  # a scrape prunes too, but may never come
                    self._prune_locked()
                series = self._add_locked(labels)
        if hasattr(series, "observe"):
            series.observe(value)
        else:
            series.inc(value)

    def collect(self) -> Iterator[prometheus_client.Metric]:
        with self._lock:
            for labels in self._instrument.declared():
                self._add_locked(labels)
            self._prune_locked()
        for family in self._metric.collect():
            # Go's client exports no `_created` series, and they would double the count.
            family.samples = [s for s in family.samples if not s.name.endswith("_created")]
            yield family

    def _add_locked(self, labels: Labels) -> Any:
        self._series[labels] = series = self._metric.labels(*labels) if labels else self._metric
        return series

    def _prune_locked(self) -> None:
        """Drop the series that are no longer tracked.

        An informer cannot do this itself when it stops. It may be stopped by a signal handler whose
        thread holds our lock, and would then wait for ever.
        """
        if self._instrument.tracked_only:
            for labels in self._series.keys() - self._instrument.declared():
                self._metric.remove(*labels)
                del self._series[labels]
        self._prune_at = max(_FIRST_PRUNING, 2 * len(self._series))


class _Collector:
    """Presents every instrument to a registry, including those declared later."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # guards _families
        self._families: dict[Accumulator, _Family] = {}

    def _family(self, instrument: Accumulator) -> _Family:
        with self._lock:
            if instrument not in self._families:
                self._families[instrument] = _Family(instrument)
            return self._families[instrument]

    def sink(self, instrument: Accumulator) -> _instruments.Sink:
        return self._family(instrument).record

    def collect(self) -> Iterator[prometheus_client.Metric]:
        from prometheus_client.core import GaugeMetricFamily

        for instrument in _instruments.instruments():
            if isinstance(instrument, Accumulator):
                yield from self._family(instrument).collect()
            elif isinstance(instrument, Gauge):
                family = GaugeMetricFamily(
                    instrument.name, instrument.help, labels=instrument.labels
                )
                for labels, value in instrument.read().items():
                    family.add_metric(labels, value)
                yield family


_collector = _Collector()
_lock = threading.Lock()  # guards _registries
_registries: weakref.WeakSet[prometheus_client.CollectorRegistry] = weakref.WeakSet()
