"""Formats each case and its control as a table row that says whether the limit was met."""

from typing import NamedTuple

from benchmarks.cliffs.cases import CASE, CONTROL
from benchmarks.harness.figures import Figure, number
from benchmarks.harness.pages import met_or_missed, table
from benchmarks.harness.results import Run, Summary


class Row(NamedTuple):
    """`limit` applies to the ratio of case to control: a maximum, or for a rate a minimum."""

    figure: Figure
    control: str
    limit: float


ROWS = {
    "references": Row(
        Figure('CPU to sync objects with 200 references that begin with `"apiVersion"`', "s"),
        "That key misspelt",
        1.5,
    ),
    "churn": Row(Figure("Memory after every Pod has changed", "MiB"), "After the sync", 1.2),
    "new_labels": Row(
        Figure("The same five times over, with labels that never recur", "MiB"),
        "After the sync",
        1.2,
    ),
    "secrets": Row(Figure("CPU to sync large Secrets of random bytes", "s"), "Secrets of text", 1),
    "text_memory": Row(Figure("Cache memory of large Secrets of text", "MiB"), "Their JSON", 0.33),
    "busy_watch": Row(Figure("Watch events beside four CPU-bound threads", "/s"), "Alone", 0.1),
    "busy_sync": Row(Figure("Listed objects beside them", "/s"), "Alone", 0.1),
    "busy_reads": Row(Figure("The same, handler reads `.spec`", "/s"), "Alone", 0.1),
    "start": Row(
        Figure("CPU to start an operator that has only its own models", "s"), "With `V1Pod`", 0.75
    ),
}


def render(run: Run) -> str:
    rows = [
        _row(row, case, control)
        for name, row in ROWS.items()
        if (case := run.summary(name, CASE)) and (control := run.summary(name, CONTROL))
    ]
    if imported := run.samples.get("imported"):
        case_did, control_did = ("yes" if any(imported[s]) else "no" for s in (CASE, CONTROL))
        title, outcome = "That operator imports `kubernetes`", met_or_missed(case_did == "no")
        rows.append([title, case_did, f"With `V1Pod`: {control_did}", "-", "no", outcome])
    conditions = f"`{run.command}`, {run.started}, on {run.machine}."
    if run.other_load is not None:
        conditions += f" Other programs kept {run.other_load:.2f} cores busy."
    head = ["Case", "Result", "Control", "Ratio", "Limit", "Verdict"]
    return f"{table(head, rows)}\n\n{conditions}\n"


def _row(row: Row, case: Summary, control: Summary) -> list[str]:
    figure, ratio = row.figure, case.median / control.median
    bound = "at least" if figure.more_is_better else "at most"
    return [
        f"{figure.title} ({figure.unit})",
        _cell(figure, case),
        f"{row.control}: {_cell(figure, control)}",
        number(ratio),
        f"{bound} {row.limit:g}",
        met_or_missed(ratio >= row.limit if figure.more_is_better else ratio <= row.limit),
    ]


def _cell(figure: Figure, summary: Summary) -> str:
    spread = f" ({figure.show(summary.low)}-{figure.show(summary.high)})"
    return figure.show(summary.median) + (spread if summary.runs > 1 else "")
