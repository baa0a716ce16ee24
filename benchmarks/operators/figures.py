"""Every figure's name, unit and place in the report."""

from benchmarks.harness.figures import Figure

SECTIONS = {
    "The operator": {
        "cpu": Figure("CPU until quiet", "s"),
        "start_cpu": Figure("CPU with one Deployment, which is start-up", "s"),
        "wall": Figure("Time until quiet", "s"),
        "peak": Figure("Peak memory", "MiB"),
        "typed_read": Figure("Typed read of `.spec`", "µs"),
    },
    "The work that each operator did": {
        "reconciles": Figure("Reconciles", ""),
        "child_writes": Figure("ConfigMaps written", ""),
        "status_writes": Figure("Statuses written", ""),
        "conflicts": Figure("Writes refused as conflicts", ""),
        "gets": Figure("Reads from the server", ""),
    },
    "Ten times the parents": {
        "small_cpu": Figure("CPU until quiet", "s"),
        "large_cpu": Figure("CPU until quiet, ten times the parents", "s"),
        "small_peak": Figure("Peak memory", "MiB"),
        "large_peak": Figure("Peak memory, ten times the parents", "MiB"),
    },
}
FIGURES = {name: figure for section in SECTIONS.values() for name, figure in section.items()}
