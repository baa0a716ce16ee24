"""The steady scenario: how late Jobs start when a few CronJobs are due among thousands idle."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from benchmarks.cronjobs.plan import Plan
from benchmarks.cronjobs.subjects import Subject
from benchmarks.cronjobs.workload import DAY, Workload
from benchmarks.harness.process import Process
from examples.cronjob.rules import job_name

LEAD = timedelta(seconds=4)  # from setting the CronJobs' times until the first are due
LAST_CALL = timedelta(seconds=15)  # a Job is missed if absent this long after the last due time
WARM_UP_LIMIT = 120


@dataclass(frozen=True)
class Steady:
    delays: Sequence[float]  # seconds, one for each Job that was due; infinite if it never came
    cpu: float
    peak: int

    @property
    def missed(self) -> int:
        return sum(map(math.isinf, self.delays))

    @property
    def punctual(self) -> float:
        """The fraction of the Jobs that started within a second of their time."""
        return sum(0 <= delay <= 1 for delay in self.delays) / len(self.delays)

    def percentile(self, percent: int) -> float:
        """Return the nearest-rank percentile of the delays of the Jobs that started, or NaN."""
        came = sorted(filter(math.isfinite, self.delays))
        return came[math.ceil(len(came) * percent / 100) - 1] if came else math.nan


def measure(workload: Workload, subject: Subject, plan: Plan) -> Steady:
    # `@every` counts from the last run, so unlike a five-field schedule it can be due at any
    # second.
    names = workload.add_busy(plan.batch * plan.batches, "@every 24h")
    with workload.watching() as arrivals, workload.start(subject) as process:
        if not subject.polls:
            _wait_until_idle(process)
        cpu, first = process.cpu(), datetime.now(UTC).replace(microsecond=0) + LEAD
        due: dict[str, datetime] = {}  # by the name that the Job must have
        for number in range(plan.batches):
            batch, at = names[number :: plan.batches], first + timedelta(seconds=number * plan.gap)
            workload.set_last_run(batch, at - DAY)
            due |= {job_name(name, at): at for name in batch}
        last_call = max(due.values()) + LAST_CALL
        while due.keys() - (came := arrivals.times()).keys() and datetime.now(UTC) < last_call:
            process.check_alive()
            time.sleep(0.5)
        delays = [
            (came[j] - at).total_seconds() if j in came else math.inf for j, at in due.items()
        ]
        return Steady(delays, process.cpu() - cpu, process.peak())


def _wait_until_idle(process: Process) -> None:
    """Wait until the controller has filled its caches and reconciled every CronJob once."""
    for _ in range(WARM_UP_LIMIT // 2):
        before = process.cpu()
        time.sleep(2)
        process.check_alive()
        if process.cpu() - before < 0.05:
            return
    raise process.failure(f"was still busy after {WARM_UP_LIMIT} s with nothing due")
