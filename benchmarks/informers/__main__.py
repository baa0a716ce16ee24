"""Compare an informer with client-go and other Python libraries. See docs/performance.md."""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness.arguments import add_plan_arguments, planned, positive
from benchmarks.harness.cluster import add_cluster_arguments, open_cluster
from benchmarks.harness.command import run_command
from benchmarks.harness.recorder import Recorder, start_run
from benchmarks.informers import queues, real_measures, replay_measures
from benchmarks.informers.bench import Bench
from benchmarks.informers.figures import FIGURES
from benchmarks.informers.plan import QUICK, Plan
from benchmarks.report import tables


def main(argv: Sequence[str]) -> int:
    """Return 0 if everything that could run was measured, whether or not targets were met."""
    options = _parse(argv)
    plan = planned(QUICK if options.quick else Plan(), options)
    run = start_run("informers", argv, plan)
    recorder = Recorder(run, FIGURES, options.json)
    with tempfile.TemporaryDirectory(prefix="pyclientgo-bench-") as name, recorder.running(options):
        _measure(Bench(plan, Path(name), recorder), options)
    print(tables.render([run]), end="")
    return 1 if run.failures else 0


def _measure(bench: Bench, options: argparse.Namespace) -> None:
    replay_measures.warm_up(bench)
    if bench.subjects(*real_measures.REPLICA_MEASURES, "diverse"):
        with open_cluster(options) as cluster:
            bench.run.server = cluster.describe()
            real_measures.measure(bench, cluster)
    if options.kubeconfig:
        replay_measures.relist(bench)
    replay_measures.rate(bench)
    replay_measures.scale(bench)
    queues.measure(bench)


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    slow = "kopf, and for kubernetes in relist and diverse"
    add_plan_arguments(parser, Plan(), quick=f"{QUICK.pods} Pods", slow=slow)
    add = parser.add_argument
    add("--pods", type=positive, help=f"Pods in each data set (default: {Plan.pods})")
    add("--updates", type=positive, help=f"for CPU per update (default: {Plan.updates})")
    add("--delays", type=positive, help=f"updates for the delay (default: {Plan.delays})")
    add_cluster_arguments(parser)
    options = parser.parse_args(argv)
    if options.allow_context and not options.kubeconfig:
        parser.error("--allow-context needs --kubeconfig")
    return options


if __name__ == "__main__":
    run_command(main)
