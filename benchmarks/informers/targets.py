"""The informer's performance targets."""

from benchmarks.harness.targets import Target
from benchmarks.informers.roster import (
    CACHE_FIELDS,
    GO_JSON,
    GO_PROTOBUF,
    GO_STREAMING,
    OFFICIAL,
    OURS,
    STDLIB,
    STREAMING,
)

_CLIENT_GO = (GO_PROTOBUF, GO_JSON)
_PYTHON_PEERS = (OFFICIAL, "kopf", "lightkube")


TARGETS = (
    Target("CPU to sync", "sync_cpu", 0.6, (GO_JSON,)),
    Target("CPU to sync", "sync_cpu", 0.2, (OFFICIAL,)),
    Target("Process memory", "resident", 0.6, _CLIENT_GO),
    Target("Process memory, diverse Pods", "diverse_resident", 1, _CLIENT_GO),
    Target("Peak memory, relist included", "relist_peak", 0.5, _CLIENT_GO),
    Target("CPU per update", "update_cpu", 0.5, (GO_JSON,)),
    Target("CPU per update", "update_cpu", 0.3, (OFFICIAL,)),
    Target("CPU per update, handler reads `.spec`", "spec_update_cpu", 0.6, (OFFICIAL,)),
    Target("Repeated scan, with `cache_fields`", "read_scan", 0.05, subject=CACHE_FIELDS),
    Target(
        "Repeated scan through `read(Shape)`, with `cache_fields`",
        "read_shape_scan",
        1,
        _PYTHON_PEERS,
        "read_scan",
        CACHE_FIELDS,
    ),
    Target("Queue add, get and done", "queue_cycle", 3, (STDLIB,)),
    Target("Ten times the Pods: CPU", "large_cpu", 12, (OURS,), "small_cpu"),
    Target("Ten times the Pods: cache memory", "large_cache", 12, (OURS,), "small_cache"),
)
# These comparisons with client-go's fastest configuration are reported, but are not targets.
STRETCH = (
    Target("CPU to sync", "sync_cpu", 1, (GO_PROTOBUF,)),
    Target("CPU per update", "update_cpu", 1, (GO_PROTOBUF,)),
    Target("Process memory after a forced collection", "collected", 1, _CLIENT_GO),
    Target("The same, diverse Pods", "diverse_collected", 1, _CLIENT_GO),
    Target("Process memory", "resident", 1, (GO_STREAMING,)),
    Target("Peak memory, relist included", "relist_peak", 1, (GO_STREAMING,)),
)
STREAMED = tuple(
    Target(title, figure, 1, (OURS,), subject=STREAMING)
    for figure, title in {
        "sync_wall": "Time to sync",
        "sync_cpu": "CPU to sync",
        "resident": "Process memory",
        "relist_cpu": "CPU to relist",
        "relist_peak": "Peak memory, relist included",
    }.items()
)
