"""Measure one operator, written with pyclientgo, client-go, kopf and cloudcoil.

docs/performance.md has the method.
"""

import argparse
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness.arguments import add_plan_arguments, planned, positive
from benchmarks.harness.cluster import add_cluster_arguments, open_cluster
from benchmarks.harness.command import run_command
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.recorder import Recorder, start_run
from benchmarks.harness.sampling import profile_folder
from benchmarks.operators import roster
from benchmarks.operators.figures import FIGURES
from benchmarks.operators.measures import Measures
from benchmarks.operators.plan import QUICK, Plan
from benchmarks.operators.roster import SUBJECTS
from benchmarks.report import tables


def main(argv: Sequence[str]) -> int:
    """Return 0 if everything that could run was measured, whether or not targets were met."""
    options = _parse(argv)
    plan = planned(QUICK if options.quick else Plan(), options)
    run = start_run("operators", argv, plan)
    recorder = Recorder(run, FIGURES, options.json)
    with tempfile.TemporaryDirectory(prefix="pyclientgo-bench-") as name, recorder.running(options):
        folder, commands = Path(name), {}
        for subject in (SUBJECTS[name] for name in plan.subjects):
            try:
                commands[subject.name] = roster.command(subject, folder, options.cloudcoil_python)
            except BenchmarkError as error:
                recorder.skip(subject.name, str(error))
        if not commands:
            raise BenchmarkError("none of these subjects can run here")
        with open_cluster(options) as cluster:
            run.server = cluster.describe()
            Measures(plan, recorder, cluster, commands, folder, options.py_spy).take()
    print(tables.render([run]), end="")
    return 1 if run.failures else 0


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.operators", description=__doc__)
    quick = f"{QUICK.parents} Deployments"
    add_plan_arguments(parser, Plan(), quick=quick, slow="the Python peers")
    add = parser.add_argument
    add("--parents", type=positive, help=f"the number of Deployments (default: {Plan.parents})")
    add(
        "--scale-parents",
        type=positive,
        help=f"the smaller size in scale (default: {Plan.scale_parents})",
    )
    add("--scale-repeats", type=positive, help=f"default: {Plan.scale_repeats}")
    add(
        "--cloudcoil-python",
        default=os.environ.get("CLOUDCOIL_PYTHON"),
        metavar="PROGRAM",
        help="Python 3.14 with cloudcoil[kubernetes] (default: CLOUDCOIL_PYTHON, else this Python)",
    )
    add(
        "--py-spy",
        type=profile_folder,
        metavar="FOLDER",
        help="profile the Python subjects at work, and save their stacks here",
    )
    add_cluster_arguments(parser)
    return parser.parse_args(argv)


if __name__ == "__main__":
    run_command(main)
