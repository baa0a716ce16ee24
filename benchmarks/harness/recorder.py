"""Records a run's samples and failures. Each sample is printed and saved as it is taken."""

import argparse
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.harness import machine
from benchmarks.harness.errors import BenchmarkError, SubjectError
from benchmarks.harness.figures import Figure
from benchmarks.harness.progress import Progress
from benchmarks.harness.results import Run

# These flags are left out of the recorded command. They name local files, or are recorded
# elsewhere.
_UNRECORDED = ("--json", "--kubeconfig", "--allow-context", "--cluster-note", "--cloudcoil-python")


def start_run(benchmark: str, argv: Sequence[str], plan: Any) -> Run:
    """Return a run that has no samples yet. `plan` is a dataclass."""
    if sys.platform != "linux":
        raise BenchmarkError("the benchmark reads CPU and memory from /proc, so it needs Linux")
    kept = [
        word
        for before, word in zip(["", *argv], argv, strict=False)
        if before not in _UNRECORDED and word.partition("=")[0] not in _UNRECORDED
    ]
    return Run(
        benchmark=benchmark,
        started=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        command=shlex.join(["python", "-m", f"benchmarks.{benchmark}", *kept]),
        plan=asdict(plan),
        machine=machine.describe(),
    )


class Recorder:
    def __init__(self, run: Run, figures: Mapping[str, Figure], output: Path | None = None) -> None:
        self.run = run
        self.progress = Progress()
        self._figures = figures
        self._output = output

    @contextmanager
    def running(self, options: argparse.Namespace) -> Iterator[None]:
        """Time the whole run, and save the samples taken so far even if it fails."""
        meter = machine.LoadMeter()
        try:
            yield
            self.run.seconds = self.progress.elapsed
            load = meter.other_cores()
            if options.kubeconfig:  # the cluster's CPU cannot be told apart from other programs'
                self.run.notes.append(f"The cluster and other programs kept {load:.2f} cores busy.")
            else:
                self.run.other_load = load
        finally:
            if self.run.samples or self.run.seconds is not None:
                self._save()

    @contextmanager
    def step(self, subject: str, measure: str) -> Iterator[None]:
        """Record a subject's failure and carry on with the others."""
        try:
            yield
        except SubjectError as error:
            self.run.failures.append(f"{subject}, {measure}: {error}")
            self.progress(f"  FAILED {self.run.failures[-1]}")

    def skip(self, subject: str, reason: str) -> None:
        self.run.skipped[subject] = reason
        self.progress(f"{subject} skipped: {reason}")

    def record(self, subject: str, **figures: float) -> None:
        self.run.add(subject, **figures)
        shown = (f"{name} {self._figures[name].with_unit(v)}" for name, v in figures.items())
        self.progress(f"  {subject}: {', '.join(shown)}")
        self._save()

    def _save(self) -> None:
        if self._output is not None:
            self.run.save(self._output)
