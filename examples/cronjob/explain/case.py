"""A `Case` is one run of one CronJob, with the facts that follow directly from the evidence."""

from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import cached_property

from kubernetes.client import V1CronJob

from examples.cronjob.explain.evidence import Event, Evidence
from examples.cronjob.facts import Job, Spec, Status
from examples.cronjob.rules import job_name
from examples.cronjob.schedule import SECOND, Every, Schedule
from examples.cronjob.zones import rfc3339
from pyclientgo import Object


@dataclass(frozen=True)
class Case:
    evidence: Evidence
    cronjob: Object[V1CronJob]
    spec: Spec
    status: Status
    schedule: Schedule
    zone: tzinfo
    time: datetime  # the scheduled time of the run to explain

    @property
    def now(self) -> datetime:
        return self.evidence.now

    @cached_property
    def since(self) -> datetime:
        return self.status.since(self.cronjob)

    @cached_property
    def created(self) -> datetime:
        return self.cronjob.creation_timestamp or self.since

    @cached_property
    def following(self) -> datetime | None:
        """The scheduled time after this one."""
        return self.schedule.next(self.time)

    @property
    def job_name(self) -> str:
        return job_name(self.cronjob.name, self.time)

    @property
    def jobs(self) -> list[Job]:
        return self.evidence.jobs_of(self.cronjob)

    @cached_property
    def job(self) -> Job | None:
        """This run's Job, if it still exists."""
        return next((job for job in self.jobs if job.name == self.job_name), None)

    @cached_property
    def proof_of_start(self) -> str | None:
        if self.job:
            return f"Job {self.job_name} exists."
        if self.status.last_schedule == self.time:
            return f"status.lastScheduleTime is {self.show(self.time)}."
        events = self.events_naming_job(
            "SuccessfulCreate", "SawCompletedJob", "SuccessfulDelete", "MissingJob"
        )
        return self.quote(events[0]) if events else None

    @cached_property
    def reported_outcome(self) -> str | None:
        """How an event says that this run's Job ended: "Complete", "Failed", or None."""
        events = self.events_naming_job("SawCompletedJob")
        last_word = events[0].message.split()[-1] if events else None
        return last_word if last_word in ("Complete", "Failed") else None

    @property
    def outstanding(self) -> bool:
        """Whether no Job has been started for this time, or for any later time."""
        return self.time > self.since and not self.proof_of_start

    @cached_property
    def is_scheduled(self) -> bool:
        if self.time <= self.created and self.time <= self.since:
            return False
        if isinstance(self.schedule, Every):
            return (self.time - self.since) % self.schedule.interval == timedelta(0)
        return self.schedule.next(self.time - SECOND) == self.time

    @cached_property
    def deadline_passed(self) -> bool:
        deadline = self.spec.deadline
        return deadline is not None and (self.now - self.time).total_seconds() >= deadline

    @cached_property
    def blockers(self) -> list[Job]:
        """The earlier Jobs that, under Forbid, were active for as long as this run could start."""
        if self.spec.policy != "Forbid":
            return []
        namespace = self.cronjob.namespace
        listed = [self.evidence.job(namespace, entry.name) for entry in self.status.active]
        # The controller notices only its own Jobs finishing. A listed Job with another owner blocks
        # until it is deleted.
        running = [job for job in listed if job and not (job.outcome and job in self.jobs)]
        ended = [job for job in self.jobs if self._ended_too_late(job)]
        return [job for job in running + ended if self.outstanding or self.began(job) < self.time]

    def _ended_too_late(self, job: Job) -> bool:
        ended = self.ended(job)
        if ended is None or self.began(job) >= self.time:
            return False
        deadline = self.spec.deadline
        if deadline is not None and (ended - self.time).total_seconds() >= deadline:
            return True
        return self.following is not None and ended >= self.following

    def began(self, job: Job) -> datetime:
        return job.started or job.source.creation_timestamp or self.now

    def ended(self, job: Job) -> datetime | None:
        if job.outcome is None:
            return None
        changed = final_condition(job).get("lastTransitionTime")
        return job.completed or (datetime.fromisoformat(changed) if changed else None)

    def events(self, *reasons: str) -> list[Event]:
        """Return the CronJob's events with these reasons that concern this run, newest first."""
        events = self.evidence.events_on(self.cronjob.uid, *reasons)
        if self.outstanding or self.following is None:
            return [event for event in events if event.time >= self.time]
        return [event for event in events if self.time <= event.time < self.following]

    def events_naming_job(self, *reasons: str) -> list[Event]:
        events = self.evidence.events_on(self.cronjob.uid, *reasons)
        return [e for e in events if self.job_name in e.message.replace(",", " ").split()]

    def show(self, time: datetime) -> str:
        return rfc3339(time, self.zone)

    def quote(self, event: Event) -> str:
        return f"Event {event.reason} at {self.show(event.time)}: {event.message}"

    def quote_latest(self, *reasons: str) -> tuple[str, ...]:
        return tuple(self.quote(event) for event in self.events(*reasons)[:1])


def final_condition(job: Job) -> dict[str, str]:
    conditions = job.source.field("status", "conditions", default=[])
    return next((each for each in conditions if each["type"] == job.outcome), {})


def span(duration: timedelta) -> str:
    """Format a duration in its two largest units, such as `3h20m`."""
    seconds = int(abs(duration.total_seconds()))
    sizes = (seconds // 86400, seconds // 3600 % 24, seconds // 60 % 60, seconds % 60)
    first = next((index for index, size in enumerate(sizes) if size), 3)
    parts = list(zip(sizes, "dhms", strict=True))[first : first + 2]
    return "".join(f"{size}{unit}" for size, unit in parts if size) or "0s"
