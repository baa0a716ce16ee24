"""Runs each subject on a workload until it is quiet: idle, with all its work done."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness.cluster import Cluster
from benchmarks.harness.errors import SubjectError
from benchmarks.harness.process import Process
from benchmarks.harness.recorder import Recorder
from benchmarks.harness.sampling import sampled
from benchmarks.operators.plan import GROWTH, Plan
from benchmarks.operators.roster import OURS, SUBJECTS, Subject
from benchmarks.operators.traffic import requests_so_far
from benchmarks.operators.workload import Workload, workload_in

_QUIET = 0.5  # seconds of idleness before the cluster's state is checked
_TIMEOUT = 60  # seconds for which a subject may sit idle with work left to do
_LIMIT = 1800  # seconds for one subject, however busy it is
_COUNTS = ("child_writes", "status_writes", "conflicts", "gets")


@dataclass
class Measures:
    plan: Plan
    recorder: Recorder
    cluster: Cluster
    commands: dict[str, list[str]]  # by name, for the subjects that can run here
    folder: Path
    profiles: Path | None = None

    def take(self) -> None:
        self._start()
        if "work" in self.plan.measures:
            self._work()
        if "scale" in self.plan.measures and OURS in self.commands:
            self._scale()

    def _start(self) -> None:
        """Warm up each Python subject, and measure start-up by running on a single Deployment."""
        with workload_in(self.cluster) as workload:
            if self.cluster.plane is None:
                workload.refuse_deployment_controller()
            for name in [name for name in self.commands if SUBJECTS[name].module]:
                self.recorder.progress(f"warming up {name}")
                command = self.commands[name]
                del self.commands[name]  # a subject whose warm-up fails is not run again
                with self.recorder.step(name, "warm-up"):
                    workload.prepare(1)
                    with self._launch(command, workload) as process:
                        _until_quiet(process, workload, linger=0)
                    self.commands[name] = command
            if "start" in self.plan.measures:
                for subject in self._turns("start-up"):
                    with self.recorder.step(subject.name, "start"):
                        cpu = self._run(subject, workload, 1)["cpu"]
                        self.recorder.record(subject.name, start_cpu=cpu)

    def _work(self) -> None:
        with workload_in(self.cluster) as workload:
            for subject in self._turns(f"{self.plan.parents:,} Deployments"):
                with self.recorder.step(subject.name, "work"):
                    figures = self._run(subject, workload, self.plan.parents, in_detail=True)
                    self.recorder.run.object_bytes["Deployment"] = workload.mean_bytes
                    self.recorder.record(subject.name, **figures)

    def _scale(self) -> None:
        sizes = {"small": self.plan.scale_parents, "large": self.plan.scale_parents * GROWTH}
        with workload_in(self.cluster) as workload:
            for size, count in sizes.items():
                for _ in range(self.plan.scale_repeats):
                    self.recorder.progress(f"ten times the parents: {count:,} Deployments")
                    with self.recorder.step(OURS, "scale"):
                        figures = self._run(SUBJECTS[OURS], workload, count)
                        kept = {f"{size}_{name}": figures[name] for name in ("cpu", "peak")}
                        self.recorder.record(OURS, **kept)

    def _turns(self, title: str) -> Iterator[Subject]:
        """Yield each subject once per repeat. Each repeat rotates the order."""
        for repeat in range(self.plan.repeats):
            self.recorder.progress(f"{title}, repeat {repeat + 1} of {self.plan.repeats}")
            present = (SUBJECTS[name] for name in self.commands)
            chosen = [s for s in present if not s.slow or repeat < self.plan.slow_repeats]
            turn = repeat * len(chosen) // self.plan.repeats
            yield from chosen[turn:] + chosen[:turn]

    def _launch(self, command: list[str], workload: Workload) -> Process:
        bytecode = self.folder / "bytecode"
        return Process([*command, workload.namespace], self.cluster.kubeconfig, bytecode)

    def _run(
        self, subject: Subject, workload: Workload, count: int, *, in_detail: bool = False
    ) -> dict[str, float]:
        workload.prepare(count)
        before = requests_so_far(self.cluster)
        with self._launch(self.commands[subject.name], workload) as process:
            if in_detail and self.profiles and subject.module:
                process.call("report")  # py-spy cannot attach before the interpreter has started
                with sampled(process, self.profiles / f"{subject.name}.folded"):
                    wall = _until_quiet(process, workload, subject.linger)
            else:
                wall = _until_quiet(process, workload, subject.linger)
            figures = {"cpu": process.settle(), "wall": wall, "peak": process.peak()}
            report = process.call("report")
            self.recorder.run.versions[subject.name] = report["version"]
            requests = requests_so_far(self.cluster) - before
            figures |= {"reconciles": report["reconciles"], **{n: requests[n] for n in _COUNTS}}
            if in_detail and subject.ours:
                timing = process.call("read")
                if timing["found"] != count:
                    raise SubjectError(f"read {timing['found']} images, not {count}")
                figures["typed_read"] = timing["seconds"] / count
        return figures


def _until_quiet(process: Process, workload: Workload, linger: float) -> float:
    """Wait until the process is idle and its work is done. Returns how long it was busy."""
    started = busy_at = time.monotonic()
    problem = None
    while time.monotonic() - started < _LIMIT:
        process.check_alive()
        if not process.stays_idle():
            busy_at = time.monotonic()
        elif (idle := time.monotonic() - busy_at) > _QUIET:
            if (problem := workload.unfinished()) is None:
                time.sleep(max(0, busy_at + linger - time.monotonic()))
                return busy_at - started
            if idle > _TIMEOUT:
                raise process.failure(f"has been idle for {_TIMEOUT} s, but {problem}")
            time.sleep(_QUIET)
    raise process.failure(f"did not finish in {_LIMIT} s: {problem or 'it never became idle'}")
