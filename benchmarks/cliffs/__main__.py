"""Measure loads that can cost far more than their size suggests, each against a control."""

import argparse
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.cliffs import report
from benchmarks.cliffs.cases import QUICK, Cases, Plan
from benchmarks.harness import machine
from benchmarks.harness.arguments import some_of
from benchmarks.harness.command import run_command
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.pages import spliced
from benchmarks.harness.progress import Progress
from benchmarks.harness.results import Run

_CASES = {
    "start": Cases.start,
    "references": Cases.references,
    "secrets": Cases.secrets,
    "threads": Cases.threads,
    "churn": Cases.churn,
}
_BLOCK = "cliffs"


def main(argv: Sequence[str]) -> int:
    """Return 0 if everything was measured, whether or not the limits were met."""
    options = _parse(argv)
    plan = QUICK if options.quick else Plan()
    run = Run(
        started=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        command=shlex.join(["python", "-m", "benchmarks.cliffs", *argv]),
        plan=asdict(plan),
        machine=machine.describe(),
    )
    try:
        if options.page:
            spliced(options.page, "", _BLOCK)  # fail before the run if the page has no markers
        _measure(options.cases, plan, run)
        print(text := report.render(run), end="")
        if options.json:
            run.save(options.json)
        if options.page:
            options.page.write_text(spliced(options.page, text, _BLOCK), encoding="utf-8")
    except OSError as error:
        raise BenchmarkError(str(error)) from error
    return 0


def _measure(names: Sequence[str], plan: Plan, run: Run) -> None:
    progress, meter = Progress(), machine.LoadMeter()
    with tempfile.TemporaryDirectory(prefix="pyclientgo-bench-") as folder:
        cases = Cases(plan, Path(folder), run)
        for name in names:
            progress(name)
            _CASES[name](cases)
    run.seconds, run.other_load = progress.elapsed, meter.other_cores()


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cliffs", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="a smoke test, whose figures mean nothing")
    add("--cases", type=some_of(_CASES), default=(*_CASES,), help=f"some of: {', '.join(_CASES)}")
    add("--json", type=Path, help="save every sample here")
    add("--page", type=Path, help=f"replace the block marked `{_BLOCK}` in this page")
    return parser.parse_args(argv)


if __name__ == "__main__":
    run_command(main)
