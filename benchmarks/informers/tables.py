"""Results as Markdown."""

from collections.abc import Callable, Iterable, Sequence

from benchmarks.harness.figures import Figure, number
from benchmarks.harness.pages import table
from benchmarks.harness.results import Run, Summary, latest
from benchmarks.informers.figures import FIGURES, SECTIONS, describe
from benchmarks.informers.plan import FULL_SIZE
from benchmarks.informers.roster import OURS, STDLIB, SUBJECTS
from benchmarks.informers.targets import STREAMED, STRETCH, TARGETS, Target, judge

_BUSY = 0.15  # cores taken by other programs, above which figures are not to be trusted
_HEADLINES = {
    "resident": "Process memory",
    "relist_peak": "Peak memory, relist included",
    "sync_cpu": "CPU to sync",
    "update_cpu": "CPU per update",
    "read_typed": "Typed read of `.spec`",
}
_PEERS = [name for name in SUBJECTS if not name.startswith(OURS)]


def render(runs: Sequence[Run]) -> str:
    """Where several runs measured the same figure, the last one's is shown."""
    sections = {
        "Targets": _targets(runs),
        "Beside client-go at its best": _ratios(STRETCH, runs),
        "`streaming=True` beside the default": _ratios(STREAMED, runs),
        "Where pyclientgo loses": _losses(runs),
        **{title: _section(figures, runs) for title, figures in SECTIONS.items()},
        "Conditions": "\n\n".join(map(_conditions, runs)),
    }
    blocks = [f"**{warning}**" for run in runs for warning in _warnings(run)]
    blocks += [f"### {title}\n\n{text}" for title, text in sections.items() if text]
    return "\n\n".join(blocks) + "\n"


def headlines(runs: Sequence[Run]) -> str:
    """A few medians, for the README."""
    informers = [OURS, *(name for name in _PEERS if "updates" in SUBJECTS[name].measures)]
    columns = [s for s in informers if any(latest(runs, name, s) for name in _HEADLINES)]
    rows = []
    for name, title in _HEADLINES.items():
        summaries = (latest(runs, name, subject) for subject in columns)
        rows.append([title, *(describe(name, s.median) if s else "-" for s in summaries)])
    head = [f"{runs[-1].plan['pods']:,} Pods", *(SUBJECTS[name].title for name in columns)]
    blocks = [f"**{warning}**" for run in runs for warning in _warnings(run)]
    return "\n\n".join([*blocks, table(head, rows)]) + "\n"


def _warnings(run: Run) -> Iterable[str]:
    if run.seconds is None:
        yield f"The run of {run.started} did not finish."
    if run.plan["pods"] != FULL_SIZE:
        yield f"The targets are set for {FULL_SIZE:,} Pods, and this run had {run.plan['pods']:,}."
    if run.other_load is not None and run.other_load > _BUSY:
        yield f"Other programs kept {run.other_load:.1f} cores busy in the run of {run.started}."
    if run.failures:
        yield f"{len(run.failures)} of the measurements failed: see Conditions."


def _targets(runs: Sequence[Run]) -> str:
    rows = [_target_row(target, runs) for target in TARGETS]
    return table(["Measure", "At most", "Result", "Verdict"], rows)


def _ratios(comparisons: Iterable[Target], runs: Sequence[Run]) -> str:
    rows = []
    for comparison in comparisons:
        if (verdict := judge(comparison, runs)).peer:
            ratio = _cell(verdict.value, number) + ", across two runs" * verdict.across_runs
            rows.append([comparison.title, SUBJECTS[verdict.peer].title, ratio])
    return table(["Measure", "Compared with", "Ratio"], rows) if rows else ""


def _losses(runs: Sequence[Run]) -> str:
    """Every figure for which some peer has a better median."""
    rows = []
    for section, figures in SECTIONS.items():
        for name, figure in figures.items():
            if (ours := latest(runs, name, OURS)) is None or ours.median <= 0:
                continue
            power = -1 if figure.more_is_better else 1
            theirs = {peer: s.median for peer in _PEERS if (s := latest(runs, name, peer))}
            leads = {peer: (ours.median / m) ** power for peer, m in theirs.items() if m > 0}
            ahead = sorted((peer for peer in leads if leads[peer] > 1), key=lambda p: -leads[p])
            if ahead:
                factors = (f"{SUBJECTS[peer].title} ({number(leads[peer])})" for peer in ahead)
                rows.append([section, figure.title, "; ".join(factors)])
    return table(["Table", "Row", "Who is ahead (by what factor)"], rows) if rows else ""


def _target_row(target: Target, runs: Sequence[Run]) -> list[str]:
    verdict = judge(target, runs)
    if not target.peers:
        figure = FIGURES[target.figure]
        limit = describe(target.figure, target.limit)
        result = f"{_cell(verdict.value, figure.show)} {figure.unit}" if verdict.value else "-"
    else:
        peer = verdict.peer or target.peers[0]
        against = "" if peer == target.subject else f" {SUBJECTS[peer].title}"
        limit, result = f"{target.limit:g} times{against}", _cell(verdict.value, number)
    outcome: str = "**missed**" if verdict.outcome == "missed" else verdict.outcome
    outcome += ", within the spread" * verdict.is_close(target)
    return [target.title, limit, result, outcome + ", across two runs" * verdict.across_runs]


def _section(figures: dict[str, Figure], runs: Sequence[Run]) -> str:
    columns = [s for s in SUBJECTS if any(latest(runs, name, s) for name in figures)]
    rows = []
    for name, figure in figures.items():
        summaries = [latest(runs, name, subject) for subject in columns]
        medians = [summary.median for summary in summaries if summary]
        if not medians:
            continue
        best = (max if figure.more_is_better else min)(medians) if len(medians) > 1 else None
        cells = [_cell(s, figure.show, bold=s is not None and s.median == best) for s in summaries]
        rows.append([f"{figure.title} ({figure.unit})", *cells])
    return table(["", *(SUBJECTS[name].title for name in columns)], rows) if rows else ""


def _cell(summary: Summary | None, show: Callable[[float], str], bold: bool = False) -> str:
    if summary is None:
        return "-"
    median = f"**{show(summary.median)}**" if bold else show(summary.median)
    return f"{median} ({show(summary.low)}-{show(summary.high)})" if summary.runs > 1 else median


def _conditions(run: Run) -> str:
    versions = {_library(name): version for name, version in run.versions.items()}
    sizes = ", ".join(f"{name} {size:,.0f} bytes" for name, size in run.pod_bytes.items())
    duration = "" if run.seconds is None else f", {run.seconds / 60:.1f} minutes"
    load = "" if run.other_load is None else f"{run.other_load:.2f} cores on average"
    rows = [
        ["Command", f"`{run.command}`"],
        ["Date", run.started + duration],
        ["Machine", run.machine],
        ["Other programs' load", load],
        ["API server", run.server],
        ["Versions", "; ".join(f"{name} {version}" for name, version in versions.items())],
        ["Pods", f"{run.plan['pods']:,}" + (f"; mean size as served: {sizes}" if sizes else "")],
        ["Repeats", str(run.plan.get("repeats", ""))],
        *(["Note", note] for note in run.notes),
        *(["Skipped", f"{name}: {reason}"] for name, reason in run.skipped.items()),
        *(["Failed", failure] for failure in run.failures),
    ]
    return table(["", ""], [row for row in rows if row[1]])


def _library(subject: str) -> str:
    if subject == STDLIB:
        return "Python"
    return next((name for name in (OURS, "client-go") if subject.startswith(name)), subject)
