"""A stand-in for Volcano's job controller and scheduler, for the demo and the benchmark.

It runs no pods. It only writes the phases that a successful vcjob would go through, so never
point it at a cluster that runs Volcano.
"""

import argparse
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

if not __package__:  # started as a script, so the `examples` package is not on sys.path
    sys.path[0] = str(Path(__file__).resolve().parents[2])

from examples.volcano.models import JOBS, JobPhase, JobState
from pyclientgo import Manager, Requeue, run_operator
from pyclientgo.errors import Conflict, NotFound

NEXT_PHASE: dict[str | None, JobPhase] = {
    None: JobPhase.PENDING,
    JobPhase.PENDING: JobPhase.RUNNING,
    JobPhase.RUNNING: JobPhase.COMPLETED,
}


def add_stand_in(manager: Manager, namespace: str, *more: str, pause: float = 0) -> None:
    """Move each vcjob in these namespaces to Completed, with `pause` seconds in each phase."""
    jobs = manager.informers.informer(JOBS, namespaces=[namespace, *more])

    @manager.controller(jobs, name="stand-in", workers=4)
    def reconcile(key: str) -> Requeue | None:
        job = jobs.lister.get(key)
        if job is None or job.status.state.phase not in NEXT_PHASE:
            return None
        now = datetime.now(UTC)
        if moved := job.status.state.last_transition_time:
            left = pause - (now - moved).total_seconds()
            if left > 0:
                return Requeue(after=left)
        job.status.state = JobState(
            phase=NEXT_PHASE[job.status.state.phase], last_transition_time=now
        )
        with suppress(Conflict, NotFound):
            manager.client.update_status(job)
        return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pause", type=float, default=1, help="seconds in each phase (default: 1)")

    def setup(manager: Manager, flags: argparse.Namespace) -> None:
        if not flags.namespaces:
            parser.error("--namespace is needed, as every vcjob there is marked as Completed")
        add_stand_in(manager, *flags.namespaces, pause=flags.pause)

    run_operator(setup, name="volcano-stand-in", parser=parser)


if __name__ == "__main__":
    main()
