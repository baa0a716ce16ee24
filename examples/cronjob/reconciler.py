"""One reconcile of one CronJob, called a pass. All the controller's API calls are here.

A pass is safe even if the process dies half way, or if another controller works on the same
CronJob. A Job's name is derived from its scheduled time, so it cannot be created twice. A status
write fails if someone else has written the CronJob meanwhile.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from kubernetes.client import V1CronJob, V1Job

from examples.cronjob import rules
from examples.cronjob.due import MANY, NeverDue, find_due, next_time
from examples.cronjob.facts import Job, Spec, Status
from examples.cronjob.grammar import ScheduleError, schedule_of
from examples.cronjob.rules import Action
from examples.cronjob.schedule import Schedule
from examples.cronjob.zones import UnknownZone, load_zone, local_zone, rfc3339
from pyclientgo import Client, Object
from pyclientgo.clock import Clock
from pyclientgo.controller import EventRecorder
from pyclientgo.errors import AlreadyExists, ApiError, Conflict, NotFound, TransportError

try:
    from prometheus_client import Histogram
except ImportError:  # only --metrics needs it
    SKEW = None
else:
    SKEW = Histogram(
        "cronjob_controller_job_creation_skew_duration_seconds",
        "Seconds from when a Job was due until the API server created it.",
        buckets=[2**power for power in range(10)],
    )

log = logging.getLogger("cronjob")

CALL_FAILED = (ApiError, TransportError)


class Pass:
    """A pass collects its changes in `status`, and writes the status once, at the end."""

    def __init__(
        self,
        client: Client,
        recorder: EventRecorder,
        clock: Clock,
        cronjob: Object[V1CronJob],
        jobs: Iterable[Object[V1Job]],
    ) -> None:
        self.client, self.recorder, self.clock = client, recorder, clock
        self.cronjob, self.spec, self.status = cronjob, Spec.of(cronjob), Status.of(cronjob)
        self.jobs = [Job.of(job) for job in jobs]

    def run(self) -> datetime | None:
        """Do the pass. Returns the time of the next one, or None if no timer is needed."""
        stored = self.status
        try:
            self._trim_history()
            self._update_active()
            schedule = self._usable_schedule()
            return self._start_what_is_due(schedule) if schedule else None
        finally:
            if self.status != stored:
                self._write_status()

    def _write_status(self) -> None:
        # With the resourceVersion, the patch is refused if someone else has written meanwhile.
        unchanged = {"resourceVersion": self.cronjob.resource_version}
        body = {"metadata": unchanged, "status": self.status.as_patch()}
        with suppress(NotFound):
            self.client.patch(V1CronJob, self.cronjob.key, body, subresource="status")

    # Jobs that exist

    def _trim_history(self) -> None:
        for job in rules.surplus(self.spec, self.status, self.jobs):
            with suppress(*CALL_FAILED):  # already reported in an event; go on to start the Job
                self._delete(job.source, "it is beyond the history limit")

    def _update_active(self) -> None:
        self.status = rules.with_successes(self.status, self.jobs)
        for job in self.jobs:
            if job.outcome and self.status.lists(job.uid):
                self.status = rules.without(self.status, job.uid)
                self._note("SawCompletedJob", f"Job {job.name} has finished: {job.outcome}")
            elif not job.outcome and not self.status.lists(job.uid):
                self._warn(
                    "UnexpectedJob", f"Job {job.name} is running, but status does not list it"
                )
        cached = {job.uid for job in self.jobs}
        for entry in self.status.active:
            # The cache may lack a Job that another controller has just started, so ask the server.
            if entry.uid not in cached and self._find(entry.name) is None:
                self.status = rules.without(self.status, entry.uid)
                self._note("MissingJob", f"Active job {entry.name} no longer exists")

    # The next Job

    def _usable_schedule(self) -> Schedule | None:
        """Return the schedule, or None if the CronJob is suspended, invalid or being deleted."""
        spec = self.spec
        if self.cronjob.deletion_timestamp:
            return None
        try:
            load_zone(spec.time_zone or "UTC")
            if spec.suspend:
                return None
            if "TZ" in spec.schedule:
                self._warn("UnsupportedSchedule", "Name the zone in timeZone, not in the schedule")
            return schedule_of(spec.schedule, spec.time_zone, local_zone())
        except UnknownZone as error:
            self._warn("UnknownTimeZone", str(error))
        except ScheduleError as error:
            self._warn("UnparseableSchedule", str(error))
        return None

    def _start_what_is_due(self, schedule: Schedule) -> datetime | None:
        since, now = self.status.since(self.cronjob), self.clock.now()
        try:
            due = find_due(schedule, since, now, self.spec.deadline)
        except NeverDue as error:
            self._warn("InvalidSchedule", f"{self.spec.schedule!r}: {error}")
            return None
        if due.time is not None:
            if due.too_many:
                self._warn("TooManyMissedTimes", f"Over {MANY} start times were missed")
            self._act(due.time, now)
        return next_time(schedule, since, now)

    def _act(self, due: datetime, now: datetime) -> None:
        match rules.decide(self.cronjob.name, self.spec, self.status, due, now, self.jobs):
            case Action.START:
                self._create(due)
            case Action.REPLACE:
                self._delete_active()
                self._create(due)
            case Action.WAIT:
                self._note("JobAlreadyActive", "Not starting while an earlier job runs (Forbid)")
            case Action.TOO_LATE:
                self._warn("MissSchedule", f"Too late to start the job for {rfc3339(due)}")
            case Action.ALREADY_STARTED:
                pass

    def _delete_active(self) -> None:
        for entry in self.status.active:
            try:
                job = self._find(entry.name)
            except CALL_FAILED as error:
                self._warn("FailedGet", f"Could not read job {entry.name}: {error}")
                raise
            if job is not None:
                self._delete(job, "the next run replaces it")
            self.status = rules.without(self.status, entry.uid)

    def _create(self, due: datetime) -> None:
        try:
            job = self.client.create(V1Job, rules.new_job(self.cronjob, due), owner=self.cronjob)
        except AlreadyExists:
            self._recover(due)
            return
        except CALL_FAILED as error:
            if not _namespace_is_terminating(error):
                self._warn("FailedCreate", f"Could not create the job: {error}")
            raise
        self.status = rules.with_started(self.status, job, due)
        self._note("SuccessfulCreate", f"Created job {job.name}")
        log.info("started Job %s for %s", job.key, rfc3339(due))
        if SKEW and job.creation_timestamp:
            SKEW.observe((job.creation_timestamp - due).total_seconds())

    def _recover(self, due: datetime) -> None:
        """Handle a taken name. An earlier pass may have died just after creating the Job."""
        job = self.client.get(V1Job, self._job_key(rules.job_name(self.cronjob.name, due)))
        if job.controller is None or job.controller.uid != self.cronjob.uid:
            log.warning("started nothing for %s: Job %s is not ours", rfc3339(due), job.key)
        elif not self.status.lists(job.uid):
            self.status = rules.with_started(self.status, job, due)
            log.info("found Job %s, already started for %s", job.key, rfc3339(due))

    # Single calls

    def _find(self, name: str | None) -> Object[V1Job] | None:
        return self.client.get(V1Job, self._job_key(name), missing_ok=True) if name else None

    def _delete(self, job: Object[V1Job], why: str) -> None:
        try:
            # Without a propagation policy, the server would leave the Job's Pods running.
            self.client.delete(V1Job, job.key, uid=job.uid, propagation="Background")
        except (NotFound, Conflict):  # already deleted; on Conflict, a new Job has the name
            pass
        except CALL_FAILED as error:
            self._warn("FailedDelete", f"Could not delete job {job.name}: {error}")
            raise
        else:
            self._note("SuccessfulDelete", f"Deleted job {job.name}")
            log.info("deleted Job %s: %s", job.key, why)
        self.status = rules.without(self.status, job.uid)

    def _job_key(self, name: str) -> str:
        return f"{self.cronjob.namespace}/{name}"

    def _note(self, reason: str, message: str) -> None:
        self.recorder.normal(self.cronjob, reason, message)

    def _warn(self, reason: str, message: str) -> None:
        self.recorder.warning(self.cronjob, reason, message)


def _namespace_is_terminating(error: Exception) -> bool:
    causes = error.causes if isinstance(error, ApiError) else ()
    return any(cause.reason == "NamespaceTerminating" for cause in causes)
