"""Reconciles a CronJob when it changes, when one of its Jobs changes, and when its timer fires.

Nothing polls, so an idle CronJob uses no CPU and sends no requests.
"""

import logging

from kubernetes.client import V1CronJob, V1Job

from examples.cronjob import rules
from examples.cronjob.due import next_time, seconds_until
from examples.cronjob.facts import Spec, Status
from examples.cronjob.grammar import ScheduleError, schedule_of
from examples.cronjob.reconciler import Pass
from examples.cronjob.zones import UnknownZone, local_zone
from pyclientgo import Manager, Object, Requeue
from pyclientgo.workqueue import default_controller_rate_limiter

COMPONENT = "cronjob-controller"  # the source of its events
# A resync reads only the cache. It corrects long timers after the system clock has been changed.
RESYNC = 12 * 3600

log = logging.getLogger("cronjob")


def setup(manager: Manager, workers: int = 5) -> None:
    client, recorder, clock = manager.client, manager.recorder, manager.clock
    cronjobs = manager.informers.informer(V1CronJob)
    jobs = manager.informers.informer(V1Job)

    def at_once(old: Object[V1CronJob] | None, new: Object[V1CronJob] | None) -> bool:
        """Whether to reconcile now. For a new schedule, set a timer for its next time instead.

        An immediate reconcile would start a time that had passed before the schedule was edited.
        """
        if old is None or new is None or not rules.rescheduled(old, new):
            return True
        spec, now = Spec.of(new), clock.now()
        try:
            schedule = schedule_of(spec.schedule, spec.time_zone, local_zone())
        except ScheduleError as error:
            recorder.warning(new, "UnParseableCronJobSchedule", str(error))
            return False
        except UnknownZone:
            return True  # the reconcile reports the unknown zone in an event
        wake = next_time(schedule, Status.of(new).since(new), now)
        if wake is not None:
            manager.controllers["cronjob"].queue.add_after(new.key, seconds_until(wake, now))
        return wake is None

    @manager.controller(
        cronjobs,
        when=at_once,
        owns=[jobs],
        workers=workers,
        resync=RESYNC,
        rate_limiter=default_controller_rate_limiter(clock=clock),
    )
    def reconcile(key: str) -> Requeue | None:
        cronjob = cronjobs.lister.get(key)
        if cronjob is None:
            return None  # the garbage collector deletes its Jobs
        wake = Pass(client, recorder, clock, cronjob, jobs.lister.owned_by(cronjob)).run()
        log.debug("looked at CronJob %s; its timer: %s", key, wake or "none")
        return Requeue(after=seconds_until(wake, clock.now())) if wake else None
