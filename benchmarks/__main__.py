"""Measure pyclientgo beside client-go and its Python peers. docs/performance.md has the method."""

import argparse
import dataclasses
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import kubeconfig, live, machine, queues, replayed, tables
from benchmarks.arguments import positive, some_of
from benchmarks.bench import Bench
from benchmarks.cluster import Cluster
from benchmarks.errors import BenchmarkError
from benchmarks.plan import QUICK, Plan
from benchmarks.results import Run
from benchmarks.roster import MEASURES, SUBJECTS
from pyclientgo.testing import ControlPlane, ControlPlaneError


def main(argv: Sequence[str]) -> int:
    """Return 0 if everything that could run was measured, whether or not targets were met."""
    options = _parse(argv)
    given = {f.name: getattr(options, f.name, None) for f in dataclasses.fields(Plan)}
    plan = dataclasses.replace(
        QUICK if options.quick else Plan(), **{k: v for k, v in given.items() if v is not None}
    )
    run = Run(
        started=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        command=shlex.join(["python", "-m", "benchmarks", *argv]),
        machine=machine.describe(),
    )
    try:
        with tempfile.TemporaryDirectory(prefix="pyclientgo-bench-") as name:
            folder, existing = Path(name), None
            if options.kubeconfig:
                allowed = options.allow_context
                existing = kubeconfig.pin(options.kubeconfig, folder, allow_context=allowed)
            _measure(Bench(plan, folder, run, options.json), existing)
    except (BenchmarkError, ControlPlaneError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    print(tables.render([run]), end="")
    return 1 if run.failures else 0


def _measure(bench: Bench, existing: Path | None) -> None:
    meter = machine.LoadMeter()
    try:
        replayed.rehearse(bench)
        if bench.subjects(*live.REPLICA_MEASURES, "diverse"):
            with _cluster(bench, existing) as cluster:
                live.measure(bench, cluster)
        if existing:
            replayed.relist(bench)
        replayed.rate(bench)
        replayed.scale(bench)
        queues.measure(bench)
        bench.run.seconds = bench.progress.elapsed
        if not existing:  # a kind cluster's own work would look like another program's
            bench.run.other_load = meter.other_cores()
    finally:
        if bench.run.samples or bench.run.seconds is not None:
            bench.save()


@contextmanager
def _cluster(bench: Bench, existing: Path | None) -> Iterator[Cluster]:
    if existing:
        with Cluster(existing) as cluster:
            bench.run.server = f"{cluster.version()}, an existing cluster"
            yield cluster
    else:
        bench.progress("starting the local control plane")
        with ControlPlane() as plane, Cluster(plane.kubeconfig, plane.restart) as cluster:
            etcd = os.environ.get("PYCLIENTGO_ETCD") or plane.program("etcd")
            banner = subprocess.check_output([etcd, "--version"], text=True).splitlines()[0]
            bench.run.server = (
                f"{cluster.version()} on etcd {banner.split()[-1]}, "
                "the local control plane on the same cores (not kind)"
            )
            yield cluster


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help=f"{QUICK.pods} Pods and one repeat: a smoke test")
    add("--subjects", type=some_of(SUBJECTS), help=f"some of: {', '.join(SUBJECTS)}")
    add("--measures", type=some_of(MEASURES), help=f"some of: {', '.join(MEASURES)}")
    add("--pods", type=positive, help=f"Pods in each data set (default: {Plan.pods})")
    add("--repeats", type=positive, help=f"default: {Plan.repeats}")
    add(
        "--slow-repeats",
        type=positive,
        help=f"for kubernetes and kopf in relist and diverse (default: {Plan.slow_repeats})",
    )
    add("--updates", type=positive, help=f"for CPU per update (default: {Plan.updates})")
    add("--delays", type=positive, help=f"updates for the delay (default: {Plan.delays})")
    add("--json", type=Path, metavar="FILE", help="a new file, for every sample as it is taken")
    add("--kubeconfig", type=Path, metavar="FILE", help="use its current context's cluster")
    add("--allow-context", metavar="NAME", help="accept this context although it is not kind's")
    options = parser.parse_args(argv)
    if sys.platform != "linux":
        parser.error("the benchmark reads CPU and memory from /proc, so it needs Linux")
    if options.allow_context and not options.kubeconfig:
        parser.error("--allow-context needs --kubeconfig")
    if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
        parser.error(f"--json needs a file in a folder that exists, not {options.json}")
    if options.json and options.json.exists():
        parser.error(f"{options.json} exists: name a new file, and give both to benchmarks.report")
    return options


if __name__ == "__main__":
    for ending in (signal.SIGTERM, signal.SIGHUP):  # clean up as after Ctrl-C
        signal.signal(ending, signal.default_int_handler)
    sys.exit(main(sys.argv[1:]))
