"""Formats the results of one benchmark as Markdown."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.figures import Figure, number
from benchmarks.harness.pages import table
from benchmarks.harness.results import Run, Summary, latest
from benchmarks.harness.targets import Assessment, Target, assess
from benchmarks.informers.roster import OURS, STDLIB
from benchmarks.report.layouts import LAYOUTS

_BUSY = 0.15  # if other programs used more cores than this, the report warns


def render(runs: Sequence[Run]) -> str:
    """Return the full report of these runs: the targets, and then the details."""
    tables = Tables(runs)
    return f"### Targets\n\n{tables.targets()}\n{tables.details()}"


class Tables:
    """The tables for some runs. If several runs measured a figure, the last run's is shown."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._layout = layout = LAYOUTS[runs[0].benchmark]
        self._size: int = runs[0].plan[layout.size_key]
        if any(run.plan[layout.size_key] != self._size for run in runs):
            raise BenchmarkError(
                f"these runs had different numbers of {layout.objects}, so they do not compare"
            )

    def headlines(self) -> str:
        """Return a table of a few medians, and a list of the targets that were missed."""
        layout = self._layout
        columns = self._measured(layout.headline_subjects, layout.headlines)
        rows = []
        for name, title in layout.headlines.items():
            summaries = [latest(self._runs, name, subject) for subject in columns]
            if any(summaries):
                show = layout.figure(name).with_unit
                rows.append([title, *(show(s.median) if s else "-" for s in summaries)])
        corner = f"{layout.what} on {self._size:,} {layout.objects}"
        medians = table([corner, *(layout.subjects[name] for name in columns)], rows)
        return _paragraphs(*self._warnings(), medians, f"{self._server()} {self._score()}".strip())

    def targets(self) -> str:
        rows = map(self._target_row, self._layout.targets)
        head = [self._layout.what, "At most", "Result", "Verdict"]
        return _paragraphs(*self._warnings(), table(head, rows))

    def details(self) -> str:
        layout = self._layout
        sections = {
            f"{layout.what}: where pyclientgo loses": self._losses(),
            **{title: self._ratios(ratios) for title, ratios in layout.ratios.items()},
            **{title: self._section(figures) for title, figures in layout.sections.items()},
            f"{layout.what}: conditions": "\n\n".join(map(self._conditions, self._runs)),
        }
        return _paragraphs(*(f"### {title}\n\n{text}" for title, text in sections.items() if text))

    def _assess(self, target: Target) -> Assessment:
        return assess(target, self._runs, full_size=self._size == self._layout.full_size)

    def _measured(self, subjects: Iterable[str], figures: Iterable[str]) -> list[str]:
        return [s for s in subjects if any(latest(self._runs, name, s) for name in figures)]

    def _warnings(self) -> Iterator[str]:
        full, objects = self._layout.full_size, self._layout.objects
        if self._size != full:
            yield f"**The targets are for {full:,} {objects}, and this run had {self._size:,}.**"
        for run in self._runs:
            if run.seconds is None:
                yield f"**The run of {run.started} did not finish.**"
            if (load := run.other_load) is not None and load > _BUSY:
                yield f"**Other programs kept {load:.1f} cores busy in the run of {run.started}.**"
            if run.failures:
                yield f"**{len(run.failures)} of the measurements failed: see the conditions.**"

    def _server(self) -> str:
        """Name the API server, without the details that follow a semicolon in its description."""
        servers = dict.fromkeys(run.server.partition(";")[0] for run in self._runs if run.server)
        return f"Measured against {' and '.join(servers)}." if servers else ""

    def _score(self) -> str:
        assessments = [(target, self._assess(target)) for target in self._layout.targets]
        outcomes = [assessment.outcome for _, assessment in assessments]
        score = f"Of {len(outcomes)} targets, it meets {outcomes.count('met')}."
        if unmeasured := outcomes.count("not measured"):
            score += f" Not measured: {unmeasured}."
        missed = [
            f"{target.title} ({self._result(target, assessment, spread=False)}, "
            f"where the target is {self._limit(target, assessment)})"
            for target, assessment in assessments
            if assessment.outcome == "missed"
        ]
        return f"{score} **Missed:** {'; '.join(missed)}." if missed else score

    def _limit(self, target: Target, assessment: Assessment) -> str:
        if not target.peers:
            return self._layout.figure(target.figure).with_unit(target.limit)
        peer = assessment.peer or target.peers[0]
        against = "" if peer == OURS else f" {self._layout.subjects[peer]}"
        return f"{target.limit:g} times{against}"

    def _result(self, target: Target, assessment: Assessment, *, spread: bool = True) -> str:
        if (value := assessment.value) is None:
            return "-"
        figure = self._layout.figure(target.figure)
        show = number if target.peers else figure.show
        text = _cell(value, show) if spread else show(value.median)
        return text if target.peers else f"{text} {figure.unit}"

    def _target_row(self, target: Target) -> list[str]:
        assessment = self._assess(target)
        outcome: str = "**missed**" if assessment.outcome == "missed" else assessment.outcome
        outcome += ", within the spread" * assessment.is_close(target)
        outcome += ", across two runs" * assessment.across_runs
        return [
            target.title,
            self._limit(target, assessment),
            self._result(target, assessment),
            outcome,
        ]

    def _ratios(self, comparisons: Iterable[Target]) -> str:
        rows = []
        for comparison in comparisons:
            if (assessment := self._assess(comparison)).peer:
                ratio = (
                    _cell(assessment.value, number) + ", across two runs" * assessment.across_runs
                )
                rows.append([comparison.title, self._layout.subjects[assessment.peer], ratio])
        return table(["Measure", "Compared with", "Ratio"], rows) if rows else ""

    def _losses(self) -> str:
        """Tabulate the figures, except counts, for which another library has a better median."""
        titles = self._layout.subjects
        peers = [name for name in titles if not name.startswith(OURS)]
        rows = []
        for section, figures in self._layout.sections.items():
            for name, figure in figures.items():
                ours = latest(self._runs, name, OURS)
                if ours is None or ours.median <= 0 or not figure.unit:
                    continue
                power = -1 if figure.more_is_better else 1
                theirs = {peer: s.median for peer in peers if (s := latest(self._runs, name, peer))}
                leads = {peer: (ours.median / m) ** power for peer, m in theirs.items() if m > 0}
                ahead = sorted((peer for peer in leads if leads[peer] > 1), key=lambda p: -leads[p])
                if ahead:
                    factors = (f"{titles[peer]} ({number(leads[peer])})" for peer in ahead)
                    rows.append([section, figure.title, "; ".join(factors)])
        return table(["Table", "Row", "Who is ahead (by what factor)"], rows) if rows else ""

    def _section(self, figures: Mapping[str, Figure]) -> str:
        columns = self._measured(self._layout.subjects, figures)
        rows = []
        for name, figure in figures.items():
            summaries = [latest(self._runs, name, subject) for subject in columns]
            medians = [summary.median for summary in summaries if summary]
            if not medians:
                continue
            ranked = len(medians) > 1 and figure.unit
            best = (max if figure.more_is_better else min)(medians) if ranked else None
            cells = [_cell(s, figure.show, bold=bool(s and s.median == best)) for s in summaries]
            rows.append([figure.title + (f" ({figure.unit})" if figure.unit else ""), *cells])
        return table(["", *(self._layout.subjects[name] for name in columns)], rows) if rows else ""

    def _conditions(self, run: Run) -> str:
        versions = {_library(name): version for name, version in run.versions.items()}
        sizes = ", ".join(f"{name} {size:,.0f} bytes" for name, size in run.object_bytes.items())
        objects = f"{self._size:,}" + (f"; mean size as served: {sizes}" if sizes else "")
        if "scale_parents" in run.plan and "small_cpu" in run.samples:
            objects += f"; ten times the parents starts from {run.plan['scale_parents']:,}"
        duration = "" if run.seconds is None else f", {run.seconds / 60:.1f} minutes"
        load = "" if run.other_load is None else f"{run.other_load:.2f} cores on average"
        rows = [
            ["Command", f"`{run.command}`"],
            ["Date", run.started + duration],
            ["Machine", run.machine],
            ["Other programs' load", load],
            ["API server", run.server],
            ["Versions", "; ".join(f"{name} {version}" for name, version in versions.items())],
            [self._layout.objects, objects],
            ["Repeats", f"{run.plan.get('repeats', 1)}; a figure marked (once) has one sample"],
            *(["Note", note] for note in run.notes),
            *(["Skipped", f"{name}: {reason}"] for name, reason in run.skipped.items()),
            *(["Failed", failure] for failure in run.failures),
        ]
        return table(["", ""], [row for row in rows if row[1]])


def _cell(summary: Summary | None, show: Callable[[float], str], bold: bool = False) -> str:
    if summary is None:
        return "-"
    median = f"**{show(summary.median)}**" if bold else show(summary.median)
    spread = f"{show(summary.low)}-{show(summary.high)}" if summary.runs > 1 else "once"
    return f"{median} ({spread})"


def _library(subject: str) -> str:
    if subject == STDLIB:
        return "Python"
    return next((name for name in (OURS, "client-go") if subject.startswith(name)), subject)


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(texts) + "\n"
