"""Measure pyclientgo beside client-go and its Python peers. docs/performance.md has the method."""

import argparse
import dataclasses
import shlex
import sys
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.harness import machine
from benchmarks.harness.arguments import positive, some_of
from benchmarks.harness.cluster import add_cluster_arguments, open_cluster
from benchmarks.harness.command import run_command
from benchmarks.harness.results import Run
from benchmarks.informers import queues, real_measures, replay_measures, tables
from benchmarks.informers.bench import Bench
from benchmarks.informers.plan import QUICK, Plan
from benchmarks.informers.roster import MEASURES, SUBJECTS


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
    with tempfile.TemporaryDirectory(prefix="pyclientgo-bench-") as folder:
        _measure(Bench(plan, Path(folder), run, options.json), options)
    print(tables.render([run]), end="")
    return 1 if run.failures else 0


def _measure(bench: Bench, options: argparse.Namespace) -> None:
    existing = options.kubeconfig
    meter = machine.LoadMeter()
    try:
        replay_measures.rehearse(bench)
        if bench.subjects(*real_measures.REPLICA_MEASURES, "diverse"):
            with open_cluster(options) as cluster:
                bench.run.server = cluster.describe()
                real_measures.measure(bench, cluster)
        if existing:
            replay_measures.relist(bench)
        replay_measures.rate(bench)
        replay_measures.scale(bench)
        queues.measure(bench)
        bench.run.seconds = bench.progress.elapsed
        if not existing:  # a kind cluster's own work would look like another program's
            bench.run.other_load = meter.other_cores()
    finally:
        if bench.run.samples or bench.run.seconds is not None:
            bench.save()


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
    add_cluster_arguments(parser)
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
    run_command(main)
