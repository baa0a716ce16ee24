"""Replay a sync, updates and a relist to one subject. This is for tuning, not for publishing."""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness.arguments import positive, some_of
from benchmarks.harness.errors import BenchmarkError, SubjectError
from benchmarks.harness.figures import number
from benchmarks.harness.recorder import Recorder
from benchmarks.harness.results import Run
from benchmarks.harness.sampling import profile_folder, sampled
from benchmarks.informers import replay_measures
from benchmarks.informers.bench import Bench
from benchmarks.informers.figures import FIGURES
from benchmarks.informers.plan import FULL_SIZE, Plan
from benchmarks.informers.recording import NAMESPACE
from benchmarks.informers.replay_server import ReplayServer
from benchmarks.informers.roster import OURS, SUBJECTS

PHASES = ("sync", "paced", "spec", "burst", "relist")
_PACE = 0.003  # seconds between paced updates, so that each wakes the subject separately


def main(argv: Sequence[str]) -> int:
    options = _parse(argv)
    try:
        with tempfile.TemporaryDirectory(prefix="pyclientgo-bench-") as folder:
            _replay(
                Bench(Plan(subjects=(options.subject,)), Path(folder), Recorder(Run(), FIGURES)),
                options,
            )
    except BenchmarkError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _replay(bench: Bench, options: argparse.Namespace) -> None:
    if not bench.subjects("sync"):
        raise BenchmarkError(f"{options.subject} cannot run here")
    replay_measures.warm_up(bench)
    recording = replay_measures.record(bench, "sync", options.pods + 1)
    with (
        ReplayServer(recording, options.pods, bench.folder) as replay,
        bench.launch(SUBJECTS[options.subject], replay.kubeconfig, NAMESPACE) as process,
    ):

        @contextmanager
        def phase(name: str, items: int) -> Iterator[None]:
            before = process.settle()
            wanted = options.py_spy and name in options.phases
            with sampled(process, options.py_spy / f"{name}.folded" if wanted else None):
                yield
                process.call("wait")
                cpu = process.settle() - before
                print(
                    f"{name}: {number(cpu)} s of CPU, {number(cpu / items * 1e6)} µs each; "
                    f"resident {process.resident() / 2**20:.1f} MiB, "
                    f"peak {process.peak() / 2**20:.1f} MiB",
                    flush=True,
                )

        print(f"start: resident {process.resident() / 2**20:.1f} MiB")
        process.call("expect", count=options.pods)
        with phase("sync", options.pods):
            process.call("start")
        if not replay.watching.wait(60):
            raise SubjectError("did not open a watch")
        for name in ("paced", "spec"):
            if name in options.phases:
                process.call("expect", count=1, read_spec=name == "spec")  # a warm-up
                replay.play(replay.prepare(1))
                process.call("wait")
                process.call("expect", count=options.updates, read_spec=name == "spec")
                with phase(name, options.updates):
                    for _ in range(options.updates):
                        replay.play(replay.prepare(1))
                        time.sleep(_PACE)
        if "burst" in options.phases:
            updates = replay.prepare(options.pods)
            process.call("expect", count=options.pods)
            with phase("burst", options.pods):
                replay.play(updates)
        if "relist" in options.phases:
            process.call("expect", name=recording.names[-1])
            with phase("relist", options.pods):
                replay.expire()


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.profiling", description=__doc__)
    add = parser.add_argument
    add("--subject", default=OURS, choices=[n for n, s in SUBJECTS.items() if "sync" in s.measures])
    add("--phases", type=some_of(PHASES), default=PHASES, help=f"some of: {', '.join(PHASES)}")
    add("--pods", type=positive, default=FULL_SIZE, help="default: %(default)s")
    add("--updates", type=positive, default=1000, help="in paced and spec (default: %(default)s)")
    add(
        "--py-spy",
        type=profile_folder,
        metavar="FOLDER",
        help="profile each phase, and save stacks here",
    )
    return parser.parse_args(argv)
