"""Every figure's name, unit and place in the report."""

from benchmarks.harness.figures import Figure

SECTIONS = {
    "Sync and memory, replica Pods": {
        "start_cpu": Figure("CPU to start the process", "s"),
        "sync_wall": Figure("Time to sync", "s"),
        "sync_cpu": Figure("CPU to sync", "s"),
        "start_memory": Figure("Resident before the sync", "MiB"),
        "resident": Figure("Resident after the sync", "MiB"),
        "peak": Figure("Peak during the sync", "MiB"),
    },
    "Relist, replica Pods": {
        "relist_cpu": Figure("CPU to relist", "s"),
        "relist_resident": Figure("Resident after the relist", "MiB"),
        "relist_peak": Figure("Peak, relist included", "MiB"),
        "collected": Figure("Resident after a forced collection", "MiB"),
    },
    "Sync and memory, diverse Pods": {
        "diverse_sync_wall": Figure("Time to sync", "s"),
        "diverse_sync_cpu": Figure("CPU to sync", "s"),
        "diverse_resident": Figure("Resident after the sync", "MiB"),
        "diverse_peak": Figure("Peak during the sync", "MiB"),
        "diverse_collected": Figure("Resident after a forced collection", "MiB"),
    },
    "Updates": {
        "update_cpu": Figure("CPU per update", "ms"),
        "spec_update_cpu": Figure("CPU per update, handler reads `.spec`", "ms"),
        "delay_p50": Figure("Write to handler, median", "ms"),
        "delay_p99": Figure("Write to handler, 99th percentile", "ms"),
        "rate": Figure("Highest sustained rate, replayed", "/s"),
        "burst_cpu": Figure("CPU per update at that rate", "ms"),
    },
    "Reads": {
        "read_get": Figure("Get by key", "µs"),
        "read_typed": Figure("Get, then a typed read of `.spec`", "µs"),
        "read_index": Figure("By index, 1% of the Pods", "µs"),
        "read_selector": Figure("By selector, 1% of the Pods", "ms"),
        "read_first_scan": Figure("Scan of `status.phase`, first", "ms"),
        "read_scan": Figure("Scan of `status.phase`, repeated", "ms"),
        "read_shape_scan": Figure("The same, through `read(Shape)`", "ms"),
        "read_resident": Figure("Resident after the reads and a forced collection", "MiB"),
    },
    "Work queue": {
        "queue_cycle": Figure("Add, get and done", "µs"),
        "queue_rate": Figure("Keys through one producer and four workers", "/s"),
    },
    "Ten times the objects, replayed": {
        "small_cpu": Figure("CPU to sync", "s"),
        "large_cpu": Figure("CPU to sync, ten times the Pods", "s"),
        "small_cache": Figure("Cache memory", "MiB"),
        "large_cache": Figure("Cache memory, ten times the Pods", "MiB"),
        "small_peak": Figure("Peak", "MiB"),
        "large_peak": Figure("Peak, ten times the Pods", "MiB"),
    },
}
FIGURES = {name: figure for section in SECTIONS.values() for name, figure in section.items()}
