"""Formats the results as Markdown."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from benchmarks.cronjobs.cold import Cold
from benchmarks.cronjobs.plan import FULL, Plan
from benchmarks.cronjobs.steady import Steady
from benchmarks.cronjobs.subjects import OURS, UNTHROTTLED
from benchmarks.harness.pages import met_or_missed
from benchmarks.harness.results import Run

Row = Sequence[str]
Colds = Mapping[str, Sequence[Cold]]


def conditions(run: Run, plan: Plan) -> str:
    lines = [
        f"{run.server}.",
        f"kube-controller-manager {run.versions['kube-controller-manager']}; {run.machine}.",
        f"`{run.command}`, {run.started}.",
        *run.notes,
    ]
    if run.other_load is not None:
        lines.append(f"Other programs kept {run.other_load:.1f} cores busy.")
    if plan.idle < FULL.idle or plan.backlog < FULL.backlog:
        lines.append("A small run: its figures say nothing about the targets.")
    return "\n".join(lines)


def markdown(plan: Plan, steady: Mapping[str, Steady], cold: Colds) -> str:
    parts = [
        f"**Steady:** {plan.batch} CronJobs due every {plan.gap} s among {plan.idle:,} idle, "
        f"{plan.batch * plan.batches} runs in all.",
        _table(
            ("Controller", "Within 1 s", "Missed", "Median delay", "99th percentile", "CPU"),
            (_steady_row(name, result) for name, result in steady.items()),
        ),
        f"**Cold start:** {plan.backlog:,} CronJobs due among {plan.idle:,} idle.",
        _table(
            ("Controller", "Until the last Job", "CPU", "Peak memory"),
            (_cold_row(name, rounds, plan) for name, rounds in cold.items()),
        ),
        _table(
            ("Target", "Measured", "Result"),
            (
                (target, measured, met_or_missed(met))
                for target, measured, met in targets(plan, steady[OURS.name], cold)
            ),
        ),
    ]
    return "\n\n".join(parts)


def targets(plan: Plan, steady: Steady, cold: Colds) -> list[tuple[str, str, bool]]:
    """Return, for each target, its description, the measured value, and whether it is met."""
    ours, theirs = cold[OURS.name], cold[UNTHROTTLED.name]
    finished = all(each.started == plan.backlog for each in (*ours, *theirs))
    ratio = _time(ours) / _time(theirs)
    return [
        ("99% of Jobs start within 1 s", f"{steady.punctual:.0%}", steady.punctual >= 0.99),
        ("No run is missed", f"{steady.missed} missed", steady.missed == 0),
        (
            "A cold start takes at most twice as long as kube-controller-manager's with no limit",
            f"{ratio:.2f} times" if finished else "cut short",
            finished and ratio <= 2,
        ),
        (
            "It needs no more memory",
            f"{_mib(_peak(ours))} against {_mib(_peak(theirs))}",
            finished and _peak(ours) <= _peak(theirs),
        ),
    ]


def _steady_row(name: str, result: Steady) -> Row:
    delays = (result.percentile(50), result.percentile(99))
    return (
        name,
        f"{result.punctual:.0%}",
        f"{result.missed} of {len(result.delays)}",
        *("-" if math.isnan(delay) else f"{delay:.2f} s" for delay in delays),
        f"{result.cpu:.1f} s",
    )


def _cold_row(name: str, rounds: Sequence[Cold], plan: Plan) -> Row:
    times = [each.seconds for each in rounds]
    took = f"{_time(rounds):.1f} s"
    if (started := min(each.started for each in rounds)) < plan.backlog:
        took = f"cut short after {max(times):.0f} s, with {started} started"
    elif len(rounds) > 1:
        took += f" ({min(times):.1f} to {max(times):.1f})"
    return name, took, f"{median(each.cpu for each in rounds):.1f} s", _mib(_peak(rounds))


def _time(rounds: Sequence[Cold]) -> float:
    return median(each.seconds for each in rounds)


def _peak(rounds: Sequence[Cold]) -> float:
    return median(each.peak for each in rounds)


def _mib(size: float) -> str:
    return f"{size / 2**20:.0f} MiB"


def _table(head: Row, rows: Iterable[Row]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
