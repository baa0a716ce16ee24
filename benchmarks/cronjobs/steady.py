"""A few CronJobs are due each minute among thousands that are idle. How late are their Jobs?"""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from benchmarks.cronjobs.plan import Plan
from benchmarks.cronjobs.rig import Arrivals, Rig
from benchmarks.cronjobs.subjects import Running
from benchmarks.harness.errors import SubjectError
from examples.cronjob.rules import job_name

MINUTE = timedelta(minutes=1)
LEAD = timedelta(seconds=5)  # from creating the CronJobs until the first are due
LAST_CALL = timedelta(seconds=15)  # after the last due time; a Job not there by then is missed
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
        """The share that started within a second."""
        return sum(0 <= delay <= 1 for delay in self.delays) / len(self.delays)

    def percentile(self, percent: int) -> float:
        """Among the Jobs that came, by nearest rank. NaN if none did."""
        came = sorted(filter(math.isfinite, self.delays))
        return came[math.ceil(len(came) * percent / 100) - 1] if came else math.nan


@dataclass(frozen=True)
class _Trial:
    process: Running
    arrivals: Arrivals
    due: Mapping[str, datetime]  # by the name that the Job must have
    cpu_before: float

    def delays(self) -> list[float]:
        came = self.arrivals.times()
        return [
            (came[name] - due).total_seconds() if name in came else math.inf
            for name, due in self.due.items()
        ]

    def over(self) -> bool:
        self.process.check()
        closed = datetime.now(UTC) > max(self.due.values()) + LAST_CALL
        return closed or math.inf not in self.delays()

    def result(self) -> Steady:
        return Steady(self.delays(), self.process.cpu() - self.cpu_before, self.process.peak())


def measure(rigs: Sequence[Rig], plan: Plan) -> dict[str, Steady]:
    """All subjects run through the same minutes, each with its own second of the minute."""
    results: dict[str, Steady] = {}
    with ExitStack() as stack:
        watches = [stack.enter_context(rig.watching()) for rig in rigs]
        processes = [stack.enter_context(rig.subject.running(rig.plane)) for rig in rigs]
        for rig, process in zip(rigs, processes, strict=True):
            if not rig.subject.polls:
                _wait_until_idle(process)
        start = datetime.now(UTC).replace(microsecond=0) + LEAD
        trials = [
            _begin(rig, process, watch, start + timedelta(seconds=turn * plan.stagger), plan)
            for turn, (rig, process, watch) in enumerate(zip(rigs, processes, watches, strict=True))
        ]
        while waiting := [trial for trial in trials if trial.process.name not in results]:
            results |= {trial.process.name: trial.result() for trial in waiting if trial.over()}
            time.sleep(0.5)
    for rig in rigs:
        rig.remove_busy()
        rig.remove_jobs()
    return {rig.subject.name: results[rig.subject.name] for rig in rigs}


def _begin(rig: Rig, process: Running, arrivals: Arrivals, first: datetime, plan: Plan) -> _Trial:
    cpu = process.cpu()
    # Unlike `* * * * *`, an interval can fall on any second: it is counted from the last run.
    names = rig.add_busy(plan.each_minute, "@every 1m")
    rig.set_last_run(names, first - MINUTE)
    times = [first + minute * MINUTE for minute in range(plan.minutes)]
    due = {job_name(name, time): time for name in names for time in times}
    return _Trial(process, arrivals, due, cpu)


def _wait_until_idle(process: Running) -> None:
    """Until it has filled its caches and been through them once."""
    for _ in range(WARM_UP_LIMIT // 2):
        before = process.cpu()
        time.sleep(2)
        if process.cpu() - before < 0.05:
            return
    raise SubjectError(f"{process.name} was still busy after {WARM_UP_LIMIT} s with nothing due")
