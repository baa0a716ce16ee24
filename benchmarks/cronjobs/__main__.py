"""`python -m benchmarks.cronjobs` prints its report on stdout, and its progress on stderr."""

import argparse
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.cronjobs import report, steady
from benchmarks.cronjobs.cold import Backlog, Cold
from benchmarks.cronjobs.plan import FULL, QUICK, Plan
from benchmarks.cronjobs.rig import Rig, rig_for
from benchmarks.cronjobs.subjects import SUBJECTS
from benchmarks.harness import machine
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.pages import BEGIN, END, spliced
from benchmarks.harness.progress import Progress
from pyclientgo.errors import Error


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.cronjobs",
        description="Measures the CronJob example beside kube-controller-manager and a polling "
        "controller, on local control planes. Takes about 12 minutes.",
    )
    parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    parser.add_argument("--page", type=Path, help=f"also write between its {BEGIN} and {END}")
    options = parser.parse_args(arguments)
    try:
        if options.page:
            spliced(options.page, "")  # a wrong page should fail now, not after the run
        text = run(QUICK if options.quick else FULL, Progress())
        print(text)
        if options.page:
            options.page.write_text(spliced(options.page, f"{text}\n"), encoding="utf-8")
    except (BenchmarkError, Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def run(plan: Plan, progress: Progress) -> str:
    load = machine.LoadMeter()
    with ExitStack() as stack:
        rigs = []
        for subject in SUBJECTS:
            progress(f"a control plane with {plan.idle} idle CronJobs for {subject.name}")
            rigs.append(stack.enter_context(rig_for(subject, plan.idle)))
        version = ".".join(map(str, rigs[0].plane.version))
        progress(f"steady: {plan.each_minute} due each minute, {plan.minutes} time(s)")
        delays = steady.measure(rigs, plan)
        cold = _side_by_side([rig for rig in rigs if rig.subject.throttled], plan, progress)
        cold = _in_turns([rig for rig in rigs if not rig.subject.throttled], plan, progress) | cold
    progress("done")
    heading = f"Kubernetes {version} on local control planes; {machine.describe()}."
    heading += f"\nOther programs kept {load.other_cores():.1f} cores busy."
    if plan is QUICK:
        heading += " A quick run: its figures say nothing about the targets."
    return f"{heading}\n\n{report.markdown(plan, delays, cold)}"


def _side_by_side(rigs: Sequence[Rig], plan: Plan, progress: Progress) -> dict[str, list[Cold]]:
    """They spend minutes waiting for their rate limits, so they can share the machine."""
    progress("cold start: the subjects with a rate limit, side by side")
    backlogs = [Backlog(rig, plan) for rig in rigs]
    for backlog in backlogs:
        backlog.arm()
    with ThreadPoolExecutor(len(rigs)) as pool:
        results = list(pool.map(Backlog.measure, backlogs))
    for rig in rigs:
        rig.plane.stop()  # even an idle API server takes some of the machine
    return {rig.subject.name: [result] for rig, result in zip(rigs, results, strict=True)}


def _in_turns(rigs: Sequence[Rig], plan: Plan, progress: Progress) -> dict[str, list[Cold]]:
    results: dict[str, list[Cold]] = {rig.subject.name: [] for rig in rigs}
    backlogs = [Backlog(rig, plan) for rig in rigs]
    for number in range(1, plan.rounds + 1):
        for backlog in backlogs:
            name = backlog.rig.subject.name
            progress(f"cold start {number} of {plan.rounds}: {name}")
            backlog.arm()
            results[name].append(backlog.measure())
    return results


if __name__ == "__main__":
    sys.exit(main())
