"""Defines a performance target, and checks whether a run meets it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from benchmarks.harness.results import Run, Summary, latest_run


class Target(NamedTuple):
    """`subject`'s figure must be at most `limit` times the best figure among `peers`.

    With no peers, `limit` is an absolute limit, such as 0.05 seconds.
    """

    title: str
    figure: str
    limit: float
    peers: tuple[str, ...] = ()
    peer_figure: str | None = None  # the peers' figure to compare with, if it is not `figure`
    subject: str = "pyclientgo"


class Assessment(NamedTuple):
    outcome: Literal["met", "missed", "not measured"]
    value: Summary | None = None  # the ratio to the peer, or with no peers the figure itself
    peer: str | None = None
    across_runs: bool = False

    def is_close(self, target: Target) -> bool:
        """Whether the limit lies within the range of the samples, so the outcome could flip."""
        return self.value is not None and self.value.low <= target.limit < self.value.high


def assess(target: Target, runs: Sequence[Run], *, full_size: bool = True) -> Assessment:
    """Compare the medians with the target. Each comes from the last run that measured it."""
    run = latest_run(runs, target.figure, target.subject)
    if run is None or (value := run.summary(target.figure, target.subject)) is None:
        return Assessment("not measured")
    peer, across_runs = None, False
    if target.peers:
        figure = target.peer_figure or target.figure
        sources = {name: latest_run(runs, figure, name) for name in target.peers}
        measured = [
            (s, name) for name, r in sources.items() if r and (s := r.summary(figure, name))
        ]
        if not measured or min(measured)[0].low <= 0:
            return Assessment("not measured")
        best, peer = min(measured)
        across_runs = sources[peer] is not run
        ratios = value.median / best.median, value.low / best.high, value.high / best.low
        value = Summary(*ratios, max(value.runs, best.runs))
    elif not full_size:  # an absolute limit applies only to the full-size run
        return Assessment("not measured")
    return Assessment("met" if value.median <= target.limit else "missed", value, peer, across_runs)
