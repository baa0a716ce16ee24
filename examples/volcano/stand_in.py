"""A stand-in for Volcano's job controller and scheduler, for the demo and the benchmark.

It runs no pods. It only writes the phases that a successful vcjob would go through, so never
point it at a cluster that runs Volcano.
"""

from contextlib import suppress
from datetime import UTC, datetime

from examples.volcano.models import JOBS, JobPhase, JobState
from pyclientgo import Manager, Requeue
from pyclientgo.errors import Conflict, NotFound

NEXT_PHASE: dict[str | None, JobPhase] = {
    None: JobPhase.PENDING,
    JobPhase.PENDING: JobPhase.RUNNING,
    JobPhase.RUNNING: JobPhase.COMPLETED,
}


def add_stand_in(manager: Manager, namespace: str, *, pause: float = 0) -> None:
    """Move every vcjob in `namespace` on to Completed, `pause` seconds after its last move."""
    jobs = manager.informers.informer(JOBS, namespaces=[namespace])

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
