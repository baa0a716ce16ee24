"""When a CronJob is looked at: after it or one of its Jobs changes, and when its timer fires.

Two informers feed one delaying queue. Nothing polls, so a CronJob that is idle costs nothing.
"""

import threading

from kubernetes.client import V1CronJob, V1Job

from examples.cronjob import rules
from examples.cronjob.due import next_time, seconds_until
from examples.cronjob.facts import Spec, Status
from examples.cronjob.grammar import ScheduleError, schedule_of
from examples.cronjob.reconciler import Pass
from examples.cronjob.zones import UnknownZone, local_zone
from pyclientgo import Manager, Object, Requeue
from pyclientgo.clock import Clock
from pyclientgo.controller import Controller, resource_version_changed
from pyclientgo.errors import WaitTimeout
from pyclientgo.workqueue import default_controller_rate_limiter

COMPONENT = "cronjob-controller"  # the source of its events
BY_OWNER = "owner-uid"
RESYNC = 12 * 3600  # from the cache; it corrects long timers after the system clock is set


class CronJobController:
    """Adds itself to `manager`, and works while that runs and leads."""

    def __init__(
        self,
        manager: Manager,
        *,
        namespace: str | None = None,
        workers: int = 5,
        clock: Clock | None = None,
    ) -> None:
        self.manager = manager
        self._clock = clock or Clock()
        # Our last status writes, until the cache has them. An entry belongs to its key's worker.
        self._written: dict[str, Object[V1CronJob]] = {}
        namespaces = [namespace] if namespace else None
        self.cronjobs = manager.informers.informer(V1CronJob, namespaces=namespaces)
        self.jobs = manager.informers.informer(V1Job, namespaces=namespaces)
        self.jobs.add_index(BY_OWNER, rules.owner_uid)

        self.controller = Controller(
            "cronjob",
            self.reconcile,
            workers=workers,
            rate_limiter=default_controller_rate_limiter(clock=clock),
            consistent=False,  # it keeps track of its own writes, and works on while a cache lags
            clock=clock,
        )
        self.controller.watch(
            self.cronjobs, when=lambda old, new: not rules.rescheduled(old, new), resync=RESYNC
        )
        self.controller.watch(self.jobs, keys=self._owner_keys, when=resource_version_changed)
        manager.add(self._run)

    def reconcile(self, key: str) -> Requeue | None:
        """Raising is how to fail: the key comes back after a back-off, as often as it takes."""
        cronjob = self._newest(key)
        if cronjob is None:
            return None  # the garbage collector deletes its Jobs
        jobs = self.jobs.lister.by_index(BY_OWNER, cronjob.uid)
        work = Pass(self.manager.client, self.manager.recorder, self._clock, cronjob, jobs)
        wake = work.run()
        if work.written is not None:
            self._written[key] = work.written
        return Requeue(after=seconds_until(wake, self._clock.now())) if wake else None

    def _newest(self, key: str) -> Object[V1CronJob] | None:
        """A new Job often wakes its CronJob before the cache has the status that lists it."""
        if (written := self._written.get(key)) is not None:
            try:
                self.cronjobs.wait_for(written, timeout=0)
            except WaitTimeout:
                return written
            del self._written[key]
        return self.cronjobs.lister.get(key)

    def _run(self, stop: threading.Event) -> None:
        registration = self.cronjobs.add_handler(on_update=self._queue_if_rescheduled)
        try:
            self.controller.run(stop)
        finally:
            registration.remove()

    def _owner_keys(self, job: Object[V1Job]) -> list[str]:
        owner = job.controller
        if owner is None or owner.kind != "CronJob":
            return []
        cronjob = self.cronjobs.lister.get(f"{job.namespace}/{owner.name}")
        return [cronjob.key] if cronjob and cronjob.uid == owner.uid else []

    def _queue_if_rescheduled(self, old: Object[V1CronJob], new: Object[V1CronJob]) -> None:
        """A new schedule waits for its next time. Queued at once, it would start a past one."""
        if not rules.rescheduled(old, new):
            return
        spec, now = Spec.of(new), self._clock.now()
        try:
            schedule = schedule_of(spec.schedule, spec.time_zone, local_zone())
        except ScheduleError as error:
            self.manager.recorder.warning(new, "UnParseableCronJobSchedule", str(error))
            return
        except UnknownZone:
            wake = None
        else:
            wake = next_time(schedule, Status.of(new).since(new), now)
        # With no next time to wait for, a pass says in an event what is wrong.
        self.controller.queue.add_after(new.key, seconds_until(wake, now) if wake else 0)
