"""The state that all measures share: the plan, the subjects that can run, and the recorder."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks.harness.errors import BenchmarkError, SubjectError
from benchmarks.harness.recorder import Recorder
from benchmarks.informers import roster
from benchmarks.informers.plan import Plan
from benchmarks.informers.process import InformerProcess
from benchmarks.informers.roster import SUBJECTS, Subject


class Bench:
    """The constructor skips the subjects that cannot run, and builds the Go program if needed."""

    def __init__(self, plan: Plan, folder: Path, recorder: Recorder) -> None:
        self.plan = plan
        self.folder = folder
        self.run = recorder.run
        self.progress = recorder.progress
        self._recorder = recorder
        self._commands: dict[str, list[str]] = {}
        for subject in (SUBJECTS[name] for name in plan.subjects):
            if subject.measures.isdisjoint(plan.measures):
                continue
            if reason := roster.why_missing(subject):
                self.skip(subject.name, reason)
                continue
            try:
                self._commands[subject.name] = roster.command(subject, folder)
            except BenchmarkError as error:
                self.skip(subject.name, str(error))

    def skip(self, name: str, reason: str) -> None:
        self._commands.pop(name, None)
        self._recorder.skip(name, reason)

    def wants(self, measure: str, subject: Subject, repeat: int = 0) -> bool:
        if measure in subject.slow_in and repeat >= self.plan.slow_repeats:
            return False
        return measure in self.plan.measures and measure in subject.measures

    def subjects(self, *measures: str, repeat: int = 0) -> list[Subject]:
        """Return the subjects that take any of these measures. Each repeat rotates the order."""
        present = (SUBJECTS[name] for name in self._commands)
        chosen = [s for s in present if any(self.wants(m, s, repeat) for m in measures)]
        turn = repeat * len(chosen) // self.plan.repeats
        return chosen[turn:] + chosen[:turn]

    def repeats(self, title: str) -> Iterator[int]:
        for repeat in range(self.plan.repeats):
            self.progress(f"{title}, repeat {repeat + 1} of {self.plan.repeats}")
            yield repeat

    def launch(self, subject: Subject, kubeconfig: Path, namespace: str) -> InformerProcess:
        command = self._commands[subject.name]
        process = InformerProcess(subject, command, kubeconfig, namespace, self.folder / "bytecode")
        self.run.versions[subject.name] = process.version
        return process

    def step(self, subject: Subject, measure: str) -> AbstractContextManager[None]:
        return self._recorder.step(subject.name, measure)

    def record(self, subject: Subject, **figures: float) -> None:
        self._recorder.record(subject.name, **figures)


def sync(process: InformerProcess, count: int) -> dict[str, float]:
    """Start the informer, and measure until its handler has seen every Pod and it is idle."""
    process.call("expect", count=count)
    start_cpu, start_memory = process.settle(), process.resident()
    started = time.perf_counter()
    process.call("start")
    process.call("wait")
    wall = time.perf_counter() - started
    figures = {
        "start_cpu": start_cpu,
        "start_memory": start_memory,
        "sync_wall": wall,
        "sync_cpu": process.settle() - start_cpu,
        "resident": process.resident(),
        "peak": process.peak(),
    }
    _verify(process, count)
    return figures


def after_relist(process: InformerProcess, cpu_before: float, count: int) -> dict[str, float]:
    figures = {
        "relist_cpu": process.settle() - cpu_before,
        "relist_resident": process.resident(),
        "relist_peak": process.peak(),
    }
    _verify(process, count)
    return figures


def collected(process: InformerProcess) -> int:
    process.call("collect")
    return process.resident()


def _verify(process: InformerProcess, count: int) -> None:
    answer = process.call("size")
    if answer["size"] != count:
        raise SubjectError(f"caches {answer['size']} Pods, not {count}")
    if process.subject.streams and answer["lists"] != 0:
        raise SubjectError("fell back from streaming to a list")
