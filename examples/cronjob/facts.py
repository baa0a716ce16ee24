"""The fields of a CronJob and its Jobs that the decisions need, as plain values.

They are read from an object's metadata properties and with `field()`, which takes microseconds. The
typed model of a CronJob includes a whole Pod template, so the controller never builds it.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Self

from kubernetes.client import V1CronJob, V1Job, V1ObjectReference

from pyclientgo import Object

SCHEDULED_AT = "batch.kubernetes.io/cronjob-scheduled-timestamp"

Outcome = Literal["Complete", "Failed"]


@dataclass(frozen=True, slots=True)
class Spec:
    schedule: str
    time_zone: str | None = None
    suspend: bool = False
    policy: Literal["Allow", "Forbid", "Replace"] = "Allow"
    deadline: int | None = None
    history_limits: dict[Outcome, int | None] = field(default_factory=dict)

    @classmethod
    def of(cls, cronjob: Object[V1CronJob]) -> Self:
        spec = cronjob.field("spec")
        return cls(
            schedule=spec["schedule"],
            time_zone=spec.get("timeZone"),
            suspend=spec.get("suspend", False),
            policy=spec.get("concurrencyPolicy", "Allow"),
            deadline=spec.get("startingDeadlineSeconds"),
            history_limits={
                "Complete": spec.get("successfulJobsHistoryLimit"),
                "Failed": spec.get("failedJobsHistoryLimit"),
            },
        )


@dataclass(frozen=True, slots=True)
class Status:
    active: tuple[V1ObjectReference, ...] = ()
    last_schedule: datetime | None = None
    last_success: datetime | None = None

    @classmethod
    def of(cls, cronjob: Object[V1CronJob]) -> Self:
        status = cronjob.field("status", default={})
        return cls(
            active=tuple(map(V1ObjectReference.model_validate, status.get("active", ()))),
            last_schedule=timestamp(status.get("lastScheduleTime")),
            last_success=timestamp(status.get("lastSuccessfulTime")),
        )

    def as_patch(self) -> dict[str, Any]:
        """Return the status as a merge patch, in which None removes a field."""
        return {
            "active": self.active or None,
            "lastScheduleTime": self.last_schedule,
            "lastSuccessfulTime": self.last_success,
        }

    def lists(self, uid: str) -> bool:
        return any(entry.uid == uid for entry in self.active)

    def since(self, cronjob: Object[V1CronJob]) -> datetime:
        """Return the last scheduled time, or else the creation time. Only later times count."""
        time = self.last_schedule or cronjob.creation_timestamp
        if time is None:
            raise ValueError(f"CronJob {cronjob.key} has no creationTimestamp")
        return time


@dataclass(frozen=True, slots=True)
class Job:
    source: Object[V1Job]
    name: str
    uid: str
    outcome: Outcome | None  # None until it has finished
    started: datetime | None
    completed: datetime | None  # only a Job that succeeded has this

    @classmethod
    def of(cls, job: Object[V1Job]) -> Self:
        status = job.field("status", default={})
        holding = (
            each["type"] for each in status.get("conditions", ()) if each["status"] == "True"
        )
        return cls(
            source=job,
            name=job.name,
            uid=job.uid,
            outcome=next((kind for kind in holding if kind in ("Complete", "Failed")), None),
            started=timestamp(status.get("startTime")),
            completed=timestamp(status.get("completionTime")),
        )

    @property
    def scheduled(self) -> datetime | None:
        """The scheduled time that the Job was started for, or None if it was started by hand."""
        try:
            time = timestamp(self.source.annotations.get(SCHEDULED_AT))
        except ValueError:  # anyone can write anything in an annotation
            return None
        return time if time and time.tzinfo else None


def timestamp(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
