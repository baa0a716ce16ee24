"""Deletes a finished vcjob once its `ttlSecondsAfterFinished` has passed."""

import logging
from datetime import datetime

from examples.volcano.framework import Options, VolcanoController
from examples.volcano.models import FINISHED, JOBS, Job
from pyclientgo import Object, Requeue

log = logging.getLogger(__name__)


def is_candidate(job: Object[Job]) -> bool:
    # This runs for every event of every vcjob, so it uses `field`, which builds no model.
    return (
        job.deletion_timestamp is None
        and job.field("spec", "ttlSecondsAfterFinished") is not None
        and job.field("status", "state", "phase") in FINISHED
    )


def seconds_left(job: Object[Job], now: datetime) -> float | None:
    """Return the seconds until the vcjob expires: 0 if it has, or None if no TTL is running."""
    ttl, finished = job.spec.ttl_seconds_after_finished, job.status.state.last_transition_time
    if ttl is None or not is_candidate(job):
        return None
    if finished is None:
        raise ValueError(f"vcjob {job.key} is finished, but has no status.state.lastTransitionTime")
    if finished > now:
        log.warning("vcjob %s finished at %s, in the future: clock skew?", job.key, finished)
    return max(0.0, ttl - (now - finished).total_seconds())


class GarbageCollector(VolcanoController):
    name = "gc-controller"

    def initialize(self, options: Options) -> None:
        client, clock, jobs = options.client, options.clock, options.informer(JOBS)
        options.manager.permit(JOBS, "delete")

        @options.controller(
            jobs,
            name=self.name,
            when=lambda _, new: new is not None and is_candidate(new),
            workers=options.worker_threads_for_gc,
            max_retries=None,
        )
        def reconcile(key: str) -> Requeue | None:
            job = jobs.lister.get(key)
            left = seconds_left(job, clock.now()) if job else None
            if left == 0:
                # A delete cannot be undone, and the cache may not yet show a TTL that was raised.
                job = client.get(JOBS, key, missing_ok=True)
                left = seconds_left(job, clock.now()) if job else None
            if job and left == 0:
                client.delete(JOBS, key, uid=job.uid, propagation="Foreground", missing_ok=True)
                log.info("deleted vcjob %s, whose TTL has passed", key)
            return Requeue(after=left) if left else None
