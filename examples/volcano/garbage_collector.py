"""Deletes a finished vcjob once its `ttlSecondsAfterFinished` has passed."""

import logging
import threading
from contextlib import suppress
from datetime import datetime

from examples.volcano.framework import Options, VolcanoController, require_crds
from examples.volcano.models import FINISHED, JOBS, Job
from pyclientgo import Controller, Object, Requeue
from pyclientgo.errors import NotFound
from pyclientgo.workqueue import default_controller_rate_limiter

log = logging.getLogger(__name__)


def is_candidate(job: Object[Job]) -> bool:
    # This runs for every event of every vcjob, and `field` spares it from building the model.
    return (
        job.deletion_timestamp is None
        and job.field("spec", "ttlSecondsAfterFinished") is not None
        and job.field("status", "state", "phase") in FINISHED
    )


def seconds_left(job: Object[Job], now: datetime) -> float | None:
    """Until the vcjob expires: 0 if it has, and None if, as it stands, it never will."""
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
        require_crds(options.client, JOBS)
        self._client, self._clock = options.client, options.clock
        self._jobs = options.informers.informer(JOBS)
        self._controller = Controller(
            self.name,
            self.reconcile,
            workers=options.worker_threads_for_gc,
            rate_limiter=default_controller_rate_limiter(options.clock),
            clock=options.clock,
        )
        self._controller.watch(
            self._jobs, when=lambda _, new: new is not None and is_candidate(new)
        )

    def run(self, stop: threading.Event) -> None:
        self._controller.run(stop)

    def reconcile(self, key: str) -> Requeue | None:
        job = self._jobs.lister.get(key)
        left = seconds_left(job, self._clock.now()) if job else None
        if left == 0:
            with suppress(NotFound):
                return self._delete_if_expired(key)
        return Requeue(after=left) if left else None

    def _delete_if_expired(self, key: str) -> Requeue | None:
        # A delete cannot be undone, and the cache may not yet show a TTL that was just raised.
        job = self._client.get(JOBS, key)
        left = seconds_left(job, self._clock.now())
        if left == 0:
            self._client.delete(JOBS, key, uid=job.uid, propagation="Foreground")
            log.info("deleted vcjob %s, whose TTL has passed", key)
        return Requeue(after=left) if left else None
