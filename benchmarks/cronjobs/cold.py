"""The cold start: how long a new controller takes to start the Jobs of many overdue CronJobs."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from benchmarks.cronjobs.plan import Plan
from benchmarks.cronjobs.subjects import Subject
from benchmarks.cronjobs.workload import Workload, daily_at
from benchmarks.harness.errors import SubjectError
from benchmarks.harness.process import Process
from examples.cronjob.rules import job_name

UNTHROTTLED_LIMIT = 135  # seconds after which even a subject with no rate limit is cut short
STATUS_LIMIT = 60  # seconds from the last Job until every status must have been written


@dataclass(frozen=True)
class Cold:
    seconds: float  # from launching the process until the last Job, or until it was cut short
    started: int
    cpu: float
    peak: int


class Backlog:
    """The overdue CronJobs. `arm` makes them overdue again for the next round."""

    def __init__(self, workload: Workload, plan: Plan) -> None:
        self.workload, self._plan = workload, plan
        self._due = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(hours=2)
        self._names = workload.add_busy(plan.backlog, daily_at(self._due))

    def arm(self) -> None:
        self.workload.remove_jobs()
        self.workload.set_last_run(self._names, self._due - timedelta(days=1))

    def measure(self, subject: Subject) -> Cold:
        workload, count = self.workload, len(self._names)
        patience = self._plan.patience if subject.throttled else UNTHROTTLED_LIMIT
        with workload.watching() as arrivals:
            launched = datetime.now(UTC)
            with workload.start(subject) as process:
                done = _wait(process, lambda: len(arrivals.times()) >= count, patience)
                came, cpu = arrivals.times(), process.cpu()
                end = max(came.values()) if done else datetime.now(UTC)
                if came.keys() - {job_name(name, self._due) for name in self._names}:
                    raise SubjectError("started a Job that was not due")
                if done and not _wait(
                    process, lambda: workload.count_recorded(self._due) == count, STATUS_LIMIT
                ):
                    raise SubjectError("did not record every Job in its CronJob's status")
                return Cold((end - launched).total_seconds(), len(came), cpu, process.peak())


def _wait(process: Process, condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        process.check_alive()
        time.sleep(0.1)
    return met
