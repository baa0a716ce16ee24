"""Each flow's own vcjobs, read from the cache but proof against its two blind spots.

The cache lacks a vcjob that we have only just created, and one that has just been deleted, whose
result may be known only to a delete notification that is still on its way. Either looks like a
step that needs running. So a vcjob that we know of counts as gone only once we are told so.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from examples.volcano.models import FINISHED, JOB_FLOWS, JOBS, Job, JobFlow
from pyclientgo import Client, Expectations, Object, SharedInformer
from pyclientgo.clock import Clock

# No notification comes for a vcjob that was created and deleted between two lists.
NOTIFICATION_TIMEOUT = 30.0


@dataclass
class _Known:
    job: Object[Job]
    deleted: bool = False
    missing_since: float | None = None


class Children:
    """Calls `changed` with a flow's key after noting that one of its vcjobs came or went."""

    def __init__(
        self,
        client: Client,
        jobs: SharedInformer[Job],
        changed: Callable[[str], object],
        clock: Clock,
    ) -> None:
        self._client, self._jobs, self._changed, self._clock = client, jobs, changed, clock
        self._expectations = Expectations(client, jobs, clock=clock)
        self._lock = threading.Lock()  # guards `_known`
        self._known: dict[str, dict[str, _Known]] = {}  # by the flow's key, then the vcjob's uid
        jobs.add_index("flow", _flow_uid)
        self._handler = jobs.add_handler(on_add=self._added, on_delete=self._deleted)

    def cached(self, flow: Object[JobFlow]) -> list[Object[Job]]:
        return self._jobs.lister.by_index("flow", flow.uid)

    def settled(self, flow: Object[JobFlow]) -> list[Object[Job]] | None:
        """The flow's vcjobs, with those that finished and went. None while in doubt."""
        if not self._handler.has_synced or not self._expectations.satisfied(flow.key):
            return None
        cached = self.cached(flow)
        present = {job.uid for job in cached}
        with self._lock:
            absent = [
                known
                for uid, known in self._known.get(flow.key, {}).items()
                if uid not in present and _flow_uid(known.job) == [flow.uid]
            ]
            if any(self._is_in_doubt_locked(known) for known in absent):
                return None
            departed = [known.job.original() for known in absent if known.deleted]
        finished = [job for job in departed if job.status.state.phase in FINISHED]
        return list({job.name: job for job in [*finished, *cached]}.values())

    def create(self, flow: Object[JobFlow], body: dict[str, Any]) -> Object[Job]:
        job = self._client.create(JOBS, body)
        self._expectations.expect(flow.key, job)
        with self._lock:
            self._known.setdefault(flow.key, {}).setdefault(job.uid, _Known(job))
        return job

    def forget(self, key: str) -> None:
        """For a flow that is gone, or will never create anything again."""
        self._expectations.forget(key)
        with self._lock:
            self._known.pop(key, None)

    def _is_in_doubt_locked(self, known: _Known) -> bool:
        if known.missing_since is None:
            known.missing_since = self._clock.monotonic()
        waited = self._clock.monotonic() - known.missing_since
        return not known.deleted and waited < NOTIFICATION_TIMEOUT

    def _added(self, job: Object[Job]) -> None:
        self._note(_Known(job))

    def _deleted(self, job: Object[Job]) -> None:
        self._note(_Known(job, deleted=True))

    def _note(self, known: _Known) -> None:
        job = known.job
        if job.controller and _flow_uid(job):
            key = f"{job.namespace}/{job.controller.name}"
            with self._lock:
                self._known.setdefault(key, {})[job.uid] = known
            self._changed(key)


def _flow_uid(job: Object[Job]) -> list[str]:
    owner = job.controller
    if owner and (owner.group, owner.kind) == (JOB_FLOWS.group, JOB_FLOWS.kind):
        return [owner.uid]
    return []
