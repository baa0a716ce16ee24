"""A run's samples and conditions, their JSON form, and the statistics computed from them."""

import json
import math
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from benchmarks.harness.errors import BenchmarkError


class Summary(NamedTuple):
    """The median and the full range. Three runs are too few for a finer measure of spread."""

    median: float
    low: float
    high: float
    runs: int

    @classmethod
    def of(cls, samples: Sequence[float]) -> Self:
        return cls(statistics.median(samples), min(samples), max(samples), len(samples))


def percentile(samples: Sequence[float], percent: int) -> float:
    """Return the smallest sample that is at least as large as `percent` per cent of the samples."""
    return sorted(samples)[max(1, math.ceil(len(samples) * percent / 100)) - 1]


@dataclass
class Run:
    """One run of a benchmark. `samples[figure][subject]` is in seconds, bytes or items a second."""

    benchmark: str = "informers"
    started: str = ""
    command: str = ""
    plan: dict[str, Any] = field(default_factory=dict)
    machine: str = ""
    server: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    object_bytes: dict[str, float] = field(default_factory=dict)  # mean sizes as served
    samples: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seconds: float | None = None  # None if the run did not finish
    other_load: float | None = None  # the mean number of cores that other programs kept busy

    def add(self, subject: str, **figures: float) -> None:
        for figure, value in figures.items():
            self.samples.setdefault(figure, {}).setdefault(subject, []).append(value)

    def summary(self, figure: str, subject: str) -> Summary | None:
        samples = self.samples.get(figure, {}).get(subject)
        return Summary.of(samples) if samples else None

    def save(self, path: Path) -> None:
        """Replace the file atomically, so that an interrupted save leaves the previous contents."""
        draft = path.with_name(f"{path.name}.tmp")
        draft.write_text(json.dumps(asdict(self), indent=1) + "\n", encoding="utf-8")
        draft.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            saved = dict(json.loads(path.read_text(encoding="utf-8")))
            saved.setdefault("object_bytes", saved.pop("pod_bytes", {}))  # its name in release 0.1
            run = cls(**saved)
        except (OSError, ValueError, TypeError) as error:
            raise BenchmarkError(f"{path} is not a benchmark result: {error}") from error
        if not run.plan:
            raise BenchmarkError(f"{path} is not a benchmark result: it has no plan")
        return run


def latest_run(runs: Sequence[Run], figure: str, subject: str) -> Run | None:
    """Return the last of `runs` that measured this figure for this subject."""
    return next((run for run in reversed(runs) if run.summary(figure, subject)), None)


def latest(runs: Sequence[Run], figure: str, subject: str) -> Summary | None:
    run = latest_run(runs, figure, subject)
    return run.summary(figure, subject) if run else None
