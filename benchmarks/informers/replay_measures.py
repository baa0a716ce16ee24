"""The measures taken against a replayed stream."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.harness.errors import SubjectError
from benchmarks.informers import roster
from benchmarks.informers.bench import Bench, after_relist, collected, sync
from benchmarks.informers.process import InformerProcess
from benchmarks.informers.recording import NAMESPACE, Recording
from benchmarks.informers.replay_server import ReplayServer
from benchmarks.informers.roster import MEASURES, Subject

GROWTH = 10


def warm_up(bench: Bench) -> None:
    """Run each Python informer once, unmeasured, so that its figures do not include compiling."""
    recording = Recording(2)
    warm = set()
    for subject in bench.subjects(*(name for name in MEASURES if name != "queue")):
        if subject.module and subject.module not in warm:
            warm.add(subject.module)
            bench.progress(f"warming up {subject.name}")
            with (
                bench.step(subject, "warm-up"),
                _synced(bench, subject, recording, len(recording)) as (replay, process, _),
            ):
                process.call("expect", count=1, read_spec=True)
                replay.play(replay.prepare(1))
                process.call("wait")


def rate(bench: Bench) -> None:
    """Send updates as fast as the socket accepts them, and count how many are handled a second."""
    if not bench.subjects("rate"):
        return
    plan = bench.plan
    recording = record(bench, "rate", plan.burst_pods)
    for repeat in bench.repeats("sustained event rate"):
        for subject in bench.subjects("rate", repeat=repeat):
            count = plan.burst // 5 if subject.slow_in else plan.burst
            with (
                bench.step(subject, "rate"),
                _synced(bench, subject, recording, plan.burst_pods) as (replay, process, _),
            ):
                updates = replay.prepare(count)
                process.call("expect", count=count)
                before, started = process.cpu(), time.perf_counter()
                replay.play(updates)
                process.call("wait")
                seconds = time.perf_counter() - started
                cpu = process.settle() - before
                bench.record(subject, rate=count / seconds, burst_cpu=cpu / count)


def scale(bench: Bench) -> None:
    """Sync the usual number of Pods and ten times as many, both from the same replay."""
    if not bench.subjects("scale"):
        return
    sizes = {"small": bench.plan.pods, "large": bench.plan.pods * GROWTH}
    recording = record(bench, "scale", sizes["large"])
    for repeat in bench.repeats("ten times the objects"):
        for subject in bench.subjects("scale", repeat=repeat):
            for size, count in sizes.items():
                with (
                    bench.step(subject, "scale"),
                    _synced(bench, subject, recording, count) as (_, process, synced),
                ):
                    figures = {
                        f"{size}_cpu": synced["sync_cpu"],
                        f"{size}_peak": synced["peak"],
                        f"{size}_cache": collected(process) - synced["start_memory"],
                    }
                    bench.record(subject, **figures)


def relist(bench: Bench) -> None:
    """Replay a relist. This is used with `--kubeconfig`, where the server cannot be restarted."""
    if not bench.subjects("relist"):
        return
    count = bench.plan.pods
    bench.run.notes.append(
        "The relist was replayed on this machine, since it needs a restart of the API server."
    )
    recording = record(bench, "relist", count + 1)
    for repeat in bench.repeats("relist"):
        for subject in bench.subjects("relist", repeat=repeat):
            with (
                bench.step(subject, "relist"),
                _synced(bench, subject, recording, count) as (replay, process, _),
            ):
                process.call("expect", name=recording.names[count])
                before = process.cpu()
                replay.expire()
                process.call("wait")
                figures = after_relist(process, before, count + 1)
                bench.record(subject, **figures, collected=collected(process))


def record(bench: Bench, measure: str, count: int) -> Recording:
    bench.progress(f"generating {count:,} Pods to replay")
    protobuf = any("protobuf" in subject.arguments for subject in bench.subjects(measure))
    return Recording(count, roster.go_program(bench.folder) if protobuf else None)


@contextmanager
def _synced(
    bench: Bench, subject: Subject, recording: Recording, count: int
) -> Iterator[tuple[ReplayServer, InformerProcess, dict[str, float]]]:
    with (
        ReplayServer(recording, count, bench.folder) as replay,
        bench.launch(subject, replay.kubeconfig, NAMESPACE) as process,
    ):
        figures = sync(process, count)
        if not replay.watching.wait(60):
            raise SubjectError("did not open a watch")
        yield replay, process, figures
