"""Compare the CronJob example with kube-controller-manager and with a polling controller.

The report goes to stdout, and the progress to stderr. docs/cronjob.md has the method.
"""

import argparse
import math
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.cronjobs import report, steady
from benchmarks.cronjobs.cold import Backlog, Cold
from benchmarks.cronjobs.plan import FULL, QUICK, Plan
from benchmarks.cronjobs.subjects import SUBJECTS, Subject
from benchmarks.cronjobs.workload import Workload, workload_in
from benchmarks.harness.arguments import new_file, planned, positive
from benchmarks.harness.cluster import add_cluster_arguments, open_cluster
from benchmarks.harness.command import run_command
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.figures import Figure
from benchmarks.harness.pages import BEGIN, END, spliced
from benchmarks.harness.recorder import Recorder, start_run
from pyclientgo.errors import Error

FIGURES = {
    "steady_missed": Figure("Runs missed", ""),
    "steady_cpu": Figure("CPU while steady", "s"),
    "cold_seconds": Figure("Until the last Job, or until cut short", "s"),
    "cold_started": Figure("Jobs started by then", ""),
    "cold_cpu": Figure("CPU for a cold start", "s"),
    "cold_peak": Figure("Peak memory", "MiB"),
}


def main(arguments: Sequence[str]) -> int:
    """Return 0 if everything was measured, whether or not the targets were met."""
    options = _parse(arguments)
    plan = planned(QUICK if options.quick else FULL, options)
    recorder = Recorder(start_run("cronjobs", arguments, plan), FIGURES, options.json)
    try:
        if options.page:
            spliced(options.page, "")  # a wrong page should fail now, not after the run
        recorder.progress(f"creating {plan.idle} idle CronJobs")
        with open_cluster(options) as cluster, workload_in(cluster, plan.idle) as workload:
            with recorder.running(options):
                tables = measure(workload, plan, recorder)
            text = f"{report.conditions(recorder.run, plan)}\n\n{tables}"
            print(text, flush=True)  # report first, in case the clean-up fails
            if options.page:
                options.page.write_text(spliced(options.page, f"{text}\n"), encoding="utf-8")
            recorder.progress("cleaning up")
    except (Error, OSError) as error:
        raise BenchmarkError(str(error)) from error
    recorder.progress("done")
    return 0


def measure(workload: Workload, plan: Plan, recorder: Recorder) -> str:
    """Record each sample as it is taken, and return the report's tables."""
    run = recorder.run
    version = subprocess.check_output(
        [workload.controller_manager, "--version"], text=True
    ).split()[-1]
    run.server, run.versions = workload.cluster.describe(), {"kube-controller-manager": version}

    @contextmanager
    def turn(scenario: str, subject: Subject) -> Iterator[None]:
        recorder.progress(f"{scenario}: {subject.name}")
        with recorder.step(subject.name, scenario):
            yield
        if run.failures:  # the tables compare the subjects, and so need them all
            raise BenchmarkError(run.failures[0])

    steadies: dict[str, steady.Steady] = {}
    for subject in SUBJECTS:
        with turn("steady", subject):
            result = steadies[subject.name] = steady.measure(workload, subject, plan)
            for delay in filter(math.isfinite, result.delays):
                run.add(subject.name, steady_delay=delay)
            recorder.record(subject.name, steady_missed=result.missed, steady_cpu=result.cpu)
        workload.remove_busy()
        workload.remove_jobs()

    backlog = Backlog(workload, plan)
    colds: dict[str, list[Cold]] = {subject.name: [] for subject in SUBJECTS}
    fast = [subject for subject in SUBJECTS if not subject.throttled]
    for subject in [*(s for s in SUBJECTS if s.throttled), *fast * plan.rounds]:
        with turn("cold start", subject):
            backlog.arm()
            colds[subject.name].append(cold := backlog.measure(subject))
            recorder.record(subject.name, **{f"cold_{k}": v for k, v in vars(cold).items()})
    return report.markdown(plan, steadies, colds)


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cronjobs", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="a small run, to see that it works")
    for name, meaning in (
        ("idle", "CronJobs that are never due"),
        ("gap", "seconds between the steady batches"),
        ("backlog", "CronJobs that are due at a cold start"),
        ("rounds", "cold starts of each subject that has no rate limit"),
        ("patience", "seconds for the cold start of one that has"),
    ):
        add(f"--{name}", type=positive, help=f"{meaning} (default: {getattr(FULL, name)})")
    add("--page", type=Path, help=f"also write between its {BEGIN} and {END}")
    add("--json", type=new_file, metavar="FILE", help="a new file, for every sample as it is taken")
    add_cluster_arguments(parser)
    return parser.parse_args(arguments)


if __name__ == "__main__":
    run_command(main)
