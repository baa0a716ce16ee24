"""The project's performance targets, and whether a run meets them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from benchmarks.harness.results import Run, Summary, latest_run
from benchmarks.informers.plan import FULL_SIZE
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


class Target(NamedTuple):
    """`subject`'s figure is at most `limit` times the best of `peers`; with none, `limit`."""

    title: str
    figure: str
    limit: float
    peers: tuple[str, ...] = ()
    peer_figure: str | None = None  # if it differs from `figure`
    subject: str = OURS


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
    Target("Queue add, get and done", "queue_cycle", 3, (STDLIB,)),
    Target("Ten times the Pods: CPU", "large_cpu", 12, (OURS,), "small_cpu"),
    Target("Ten times the Pods: cache memory", "large_cache", 12, (OURS,), "small_cache"),
)
# Not promised, but reported: pure Python beside client-go at its best.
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


class Verdict(NamedTuple):
    outcome: Literal["met", "missed", "not measured"]
    value: Summary | None = None  # the ratio, from best case to worst; or the figure itself
    peer: str | None = None
    across_runs: bool = False

    def is_close(self, target: Target) -> bool:
        """Whether other samples would have given the other outcome."""
        return self.value is not None and self.value.low <= target.limit < self.value.high


def judge(target: Target, runs: Sequence[Run]) -> Verdict:
    """Judge by the medians that the tables show: each from the last run that measured it."""
    run = latest_run(runs, target.figure, target.subject)
    if run is None or (value := run.summary(target.figure, target.subject)) is None:
        return Verdict("not measured")
    peer, across_runs = None, False
    if target.peers:
        figure = target.peer_figure or target.figure
        sources = {name: latest_run(runs, figure, name) for name in target.peers}
        measured = [
            (s, name) for name, r in sources.items() if r and (s := r.summary(figure, name))
        ]
        if not measured or min(measured)[0].low <= 0:
            return Verdict("not measured")
        best, peer = min(measured)
        across_runs = sources[peer] is not run
        ratios = value.median / best.median, value.low / best.high, value.high / best.low
        value = Summary(*ratios, max(value.runs, best.runs))
    elif run.plan["pods"] != FULL_SIZE:  # a limit in seconds says nothing at another size
        return Verdict("not measured")
    return Verdict("met" if value.median <= target.limit else "missed", value, peer, across_runs)
