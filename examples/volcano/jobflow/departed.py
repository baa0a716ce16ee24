"""The results of vcjobs that were deleted before their flow's status had recorded them.

With a short TTL, a vcjob can finish and be deleted between two reconciles. Only the delete event
then shows its result. If that result were lost, the step would run again.
"""

import threading

from examples.volcano.jobflow.progress import results
from examples.volcano.models import FINISHED, Job, JobFlow
from pyclientgo import Object, SharedInformer


class DepartedJobs:
    def __init__(self, flows: SharedInformer[JobFlow], jobs: SharedInformer[Job]) -> None:
        self._flows = flows
        self._lock = threading.Lock()  # guards _by_flow_uid
        self._by_flow_uid: dict[str, list[Object[Job]]] = {}
        self._handler = jobs.add_handler(on_delete=self._remember)
        flows.add_handler(on_delete=self._forget)

    def of(self, flow: Object[JobFlow]) -> list[Object[Job]]:
        """Return the deleted vcjobs. Read the cache first, or one could be missing from both."""
        self._handler.flush()
        with self._lock:
            return list(self._by_flow_uid.get(flow.uid, []))

    def _remember(self, job: Object[Job]) -> None:
        if job.controller is None or job.field("status", "state", "phase") not in FINISHED:
            return
        with self._lock:
            flow = self._flows.lister.get(f"{job.namespace}/{job.controller.name}")
            if flow and flow.uid == job.controller.uid and job.name not in results(flow.status):
                self._by_flow_uid.setdefault(flow.uid, []).append(job)

    def _forget(self, flow: Object[JobFlow]) -> None:
        with self._lock:
            self._by_flow_uid.pop(flow.uid, None)
