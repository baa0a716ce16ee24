"""How each case and its control are measured."""

import select
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from benchmarks.cliffs import data
from benchmarks.harness.errors import SubjectError
from benchmarks.harness.process import Process
from benchmarks.harness.results import Run
from benchmarks.informers.process import InformerProcess
from benchmarks.informers.recording import NAMESPACE, Recording
from benchmarks.informers.replay_server import ReplayServer, chunked
from benchmarks.informers.roster import Subject

CASE, CONTROL = "case", "control"

_BUSY_THREADS = 4
_RECORD_BYTES = 4096  # the API server writes a watch through a buffer of this size
_TIMEOUT = 60


@dataclass(frozen=True)
class Plan:
    repeats: int = 3
    custom_resources: int = 2000
    secrets: int = 500
    pods: int = 100_000
    workloads: int = 5000
    events: int = 3000


QUICK = Plan(repeats=1, custom_resources=50, secrets=10, pods=200, workloads=10, events=30)


class Cases:
    """Each public method adds its samples to `run`."""

    def __init__(self, plan: Plan, folder: Path, run: Run) -> None:
        self._plan = plan
        self._folder = folder
        self._bytecode = folder / "bytecode"
        self._run = run

    def references(self) -> None:
        count = self._plan.custom_resources
        recordings = {
            side: data.Listed(data.with_references(count, key))
            for side, key in ((CASE, "apiVersion"), (CONTROL, "apiVersoin"))
        }
        for side in self._turns():
            self._run.add(side, references=self._cost_of_sync(recordings[side])[0])

    def secrets(self) -> None:
        recordings = {
            side: data.Listed(data.secrets(self._plan.secrets, content))
            for side, content in ((CASE, data.random_bytes), (CONTROL, data.settings_file))
        }
        for side in self._turns():
            cpu, memory = self._cost_of_sync(recordings[side])
            self._run.add(side, secrets=cpu)
            if side == CONTROL:
                self._run.add(CASE, text_memory=memory)
                self._run.add(CONTROL, text_memory=recordings[side].size)

    def churn(self) -> None:
        """Measure memory after churn. One run is enough, as memory hardly varies between runs."""
        pods, workloads = self._plan.pods, self._plan.workloads
        self._churn("churn", data.Fleet(pods, workloads), rounds=1)
        self._churn("new_labels", data.Fleet(pods // 10, 1, reuse_labels=False), rounds=5)

    def threads(self) -> None:
        count = self._plan.events
        recording = Recording(count)
        for side in self._turns():
            rates, busy = {}, _BUSY_THREADS if side == CASE else 0
            for figure, read_spec in (("busy_reads", True), ("busy_sync", False)):
                with self._informer(recording, busy) as (server, process):
                    process.call("expect", count=count, read_spec=read_spec)
                    began = time.monotonic()
                    _sync(process)
                    rates[figure] = count / (time.monotonic() - began)
                    if not read_spec:
                        rates["busy_watch"] = _watch_rate(server, process, count)
            self._run.add(side, **rates)

    def start(self) -> None:
        recording = Recording(1)
        for models in ("own", "official"):
            self._start_operator(recording, models)  # a warm-up, which compiles the imports
        for side in self._turns():
            cpu, imported = self._start_operator(recording, "own" if side == CASE else "official")
            self._run.add(side, start=cpu, imported=imported)

    def _turns(self) -> list[str]:
        """Alternate case and control, so that a change in the machine's speed affects both."""
        return [CASE, CONTROL] * self._plan.repeats

    @contextmanager
    def _informer(
        self, recording: Recording, busy_threads: int = 0
    ) -> Iterator[tuple[ReplayServer, InformerProcess]]:
        variables = (("BUSY_THREADS", str(busy_threads)),)
        subject = Subject("pyclientgo", "pyclientgo", frozenset(), environment=variables)
        command = [sys.executable, "-m", "benchmarks.cliffs.busy_informer"]
        with (
            ReplayServer(recording, len(recording), self._folder) as server,
            InformerProcess(
                subject, command, server.kubeconfig, NAMESPACE, self._bytecode
            ) as process,
        ):
            yield server, process
            if (size := process.call("size")["size"]) != len(recording):
                raise SubjectError(f"the cache holds {size} objects, not {len(recording)}")

    def _cost_of_sync(self, recording: Recording) -> tuple[float, int]:
        """Return the CPU seconds that the sync takes, and the bytes of memory that it adds."""
        with self._informer(recording) as (_, process):
            process.call("expect", count=len(recording))
            cpu, memory = process.settle(), process.resident()
            _sync(process)
            return process.settle() - cpu, process.resident() - memory

    def _churn(self, figure: str, fleet: data.Fleet, rounds: int) -> None:
        recording = data.Listed(fleet.listed())
        with self._informer(recording) as (server, process):
            process.call("expect", count=len(recording))
            _sync(process)
            process.settle()
            self._run.add(CONTROL, **{figure: process.resident()})
            changes = chain.from_iterable(fleet.churn() for _ in range(rounds))
            while batch := list(islice(changes, 1000)):
                process.call("expect", count=len(batch))  # the handler does not count deletes
                server.play(chunked(chain.from_iterable(batch)))
                process.call("wait")
            process.settle()
            self._run.add(CASE, **{figure: process.resident()})

    def _start_operator(self, recording: Recording, models: str) -> tuple[float, bool]:
        command = [sys.executable, "-m", "benchmarks.cliffs.small_operator", models, NAMESPACE]
        with (
            ReplayServer(recording, 1, self._folder) as server,
            _Operator(command, server.kubeconfig, self._bytecode) as process,
        ):
            imported = process.imported_kubernetes()
            return process.settle(), imported


class _Operator(Process):
    def imported_kubernetes(self) -> bool:
        """Wait for the first reconcile, which prints whether `kubernetes` has been imported."""
        output = self._child.stdout
        assert output
        if not select.select([output], [], [], _TIMEOUT)[0] or not (line := output.readline()):
            raise self.failure("did not reconcile")
        return line.strip() == b"True"


def _sync(process: InformerProcess) -> None:
    process.call("start")
    process.call("wait")


def _watch_rate(server: ReplayServer, process: InformerProcess, count: int) -> float:
    if not server.watching.wait(_TIMEOUT):
        raise SubjectError("did not open a watch")
    updates = server.prepare(count)
    process.call("expect", count=count)
    began = time.monotonic()
    for start in range(0, len(updates), _RECORD_BYTES):
        server.play(updates[start : start + _RECORD_BYTES])
    process.call("wait")
    return count / (time.monotonic() - began)
