"""What an informer reports to Prometheus."""

from collections.abc import Callable

from pyclientgo._instruments import Gauge, Histogram
from pyclientgo.informers._health import Health
from pyclientgo.informers._settings import Settings

_LABELS = ("name", "group", "version", "resource")

LATENCY = Histogram(
    "informer_processing_latency_seconds",
    "Time taken to apply one batch of changes to the cache.",
    _LABELS,
    (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10),
    tracked_only=True,
)
_QUEUED = Gauge("informer_queued_items", "Keys that wait to be written to the cache.", _LABELS)
_VERSION = Gauge(
    "informer_store_resource_version", "The cache's resourceVersion.", _LABELS, merge=min
)
_STALENESS = Gauge(
    "informer_staleness_seconds", "Time since the server was last heard.", _LABELS, merge=max
)
_BACKLOG = Gauge(
    "informer_handler_backlog", "Changes that wait for the slowest handler.", _LABELS, merge=max
)
_HEALTHY = Gauge("informer_healthy", "1 while the cache follows the server.", _LABELS, merge=min)


def metric_labels(settings: Settings) -> tuple[str, ...]:
    resource = settings.resource
    plural = resource.plural or resource.kind.lower()
    return settings.title, resource.group, resource.version, plural


def publish(
    labels: tuple[str, ...],
    health: Callable[[], Health],
    queued: Callable[[], int],
    versions: Callable[[], list[str]],
) -> list[Callable[[], None]]:
    """Report an informer until the returned functions are called."""

    def version() -> int:
        # A float holds fifteen digits exactly.
        return min((int(v[-15:]) for v in versions() if v.isascii() and v.isdigit()), default=0)

    return [
        LATENCY.track(*labels),
        _QUEUED.track(queued, *labels),
        _VERSION.track(version, *labels),
        _STALENESS.track(lambda: health().staleness, *labels),
        _BACKLOG.track(lambda: health().backlog, *labels),
        _HEALTHY.track(lambda: health().healthy, *labels),
    ]
