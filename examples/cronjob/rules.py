"""The controller's decisions about Jobs. Nothing here reads a clock or calls the cluster."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from enum import Enum, auto
from typing import Any

from kubernetes.client import V1CronJob, V1Job, V1ObjectReference

from examples.cronjob.facts import SCHEDULED_AT, Job, Spec, Status
from examples.cronjob.zones import load_zone, rfc3339
from pyclientgo import Object


class Action(Enum):
    """What to do about a time that is due."""

    START = auto()
    REPLACE = auto()  # delete the active Jobs, then start
    WAIT = auto()  # for the active Jobs to end
    ALREADY_STARTED = auto()
    TOO_LATE = auto()


def decide(
    name: str, spec: Spec, status: Status, due: datetime, now: datetime, jobs: Sequence[Job] = ()
) -> Action:
    """Apply the starting deadline and the concurrency policy of the CronJob called `name`."""
    if spec.deadline is not None and (now - due).total_seconds() > spec.deadline:
        return Action.TOO_LATE
    if due == status.last_schedule or job_name(name, due) in (job.name for job in status.active):
        return Action.ALREADY_STARTED
    if spec.policy == "Forbid":
        # Also wait for a running Job that its creator has not yet recorded in the status.
        earlier = (job for job in jobs if not job.outcome and job.name != job_name(name, due))
        if status.active or not all(_is_on_record(job, status) for job in earlier):
            return Action.WAIT
    return Action.REPLACE if spec.policy == "Replace" and status.active else Action.START


def job_name(cronjob_name: str, due: datetime) -> str:
    """Return the Job's name for this time. A second attempt to create it gets AlreadyExists."""
    return f"{cronjob_name}-{int(due.timestamp() // 60)}"


def new_job(cronjob: Object[V1CronJob], due: datetime) -> dict[str, Any]:
    """Return the Job for one scheduled time. Create it with `owner=cronjob`."""
    # Copy the template as JSON, so that fields newer than our models reach the Job too.
    template = cronjob.field("spec", "jobTemplate")
    metadata = template.get("metadata", {})
    zone = load_zone(cronjob.field("spec", "timeZone", default="UTC"))
    return {
        "metadata": {
            "name": job_name(cronjob.name, due),
            "labels": metadata.get("labels", {}),
            "annotations": {**metadata.get("annotations", {}), SCHEDULED_AT: rfc3339(due, zone)},
        },
        "spec": template["spec"],
    }


def rescheduled(old: Object[V1CronJob], new: Object[V1CronJob]) -> bool:
    """Whether this update changed `spec.schedule` or `spec.timeZone`."""
    if old.generation == new.generation:
        return False
    names = ("schedule", "timeZone")
    return any(old.field("spec", name) != new.field("spec", name) for name in names)


def surplus(spec: Spec, status: Status, jobs: Sequence[Job]) -> list[Job]:
    """Return the finished Jobs that exceed the history limits, oldest first for each outcome."""
    extra: list[Job] = []
    for outcome, limit in spec.history_limits.items():
        alike = [job for job in jobs if job.outcome == outcome]
        if limit is not None and len(alike) > limit:
            extra += sorted(alike, key=_age)[: len(alike) - limit]
    # After a crash between the create and the status write, only the Job shows that its time was
    # started. If a history limit of 0 deleted that Job, the same time would be started again.
    return [job for job in extra if _is_on_record(job, status)]


def _age(job: Job) -> tuple[float, str]:
    return (job.started.timestamp() if job.started else float("inf"), job.name)


def _is_on_record(job: Job, status: Status) -> bool:
    """Whether `lastScheduleTime` has reached the Job's time. True for a Job started by hand."""
    scheduled, last = job.scheduled, status.last_schedule
    return scheduled is None or (last is not None and scheduled <= last)


def with_started(status: Status, job: Object[V1Job], due: datetime) -> Status:
    entry = V1ObjectReference(
        api_version="batch/v1",
        kind="Job",
        namespace=job.namespace,
        name=job.name,
        uid=job.uid,
        resource_version=job.resource_version,
    )
    return replace(status, active=(*status.active, entry), last_schedule=due)


def without(status: Status, uid: str | None) -> Status:
    return replace(status, active=tuple(entry for entry in status.active if entry.uid != uid))


def with_successes(status: Status, jobs: Sequence[Job]) -> Status:
    """Move `lastSuccessfulTime` forward to the latest completion. It never moves back."""
    times = [job.completed for job in jobs if job.outcome == "Complete"]
    latest = max(filter(None, [status.last_success, *times]), default=None)
    return status if latest == status.last_success else replace(status, last_success=latest)
