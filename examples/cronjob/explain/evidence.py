"""Reads everything that the explainer needs from the cluster, once, into an `Evidence`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from statistics import median
from typing import Any, Self, TypeVar

from kubernetes.client import CoreV1Event, V1CronJob, V1Job, V1Lease, V1Namespace, V1Pod

from examples.cronjob.due import NeverDue, find_due
from examples.cronjob.facts import Job, Spec, Status, timestamp
from examples.cronjob.grammar import ScheduleError, schedule_of
from examples.cronjob.rules import job_name
from examples.cronjob.schedule import Every, Schedule
from examples.cronjob.zones import UnknownZone
from pyclientgo import Client, Object
from pyclientgo.errors import ApiError, NotFound

T = TypeVar("T")

GRACE = timedelta(seconds=30)
"""A late start or a clock error is reported only if it is larger than this."""

CONTROLLER_LEASE = "kube-system/kube-controller-manager"
_UNUSUAL_FOR_PODS = "involvedObject.kind=Pod," + ",".join(
    f"reason!={usual}" for usual in ("Scheduled", "Pulling", "Pulled", "Created", "Started")
)


@dataclass(frozen=True, slots=True)
class Event:
    subject_uid: str
    reason: str
    message: str
    time: datetime  # of its latest occurrence
    subject_key: str = ""

    @classmethod
    def of(cls, event: Object[CoreV1Event]) -> Self:
        time = (
            event.field("series", "lastObservedTime")
            or event.field("lastTimestamp")
            or event.field("eventTime")
            or event.field("metadata", "creationTimestamp")
        )
        subject = event.field("involvedObject")
        return cls(
            subject_uid=subject.get("uid", ""),
            reason=event.field("reason", default=""),
            message=event.field("message", default=""),
            time=datetime.fromisoformat(time),
            subject_key=f"{event.namespace}/{subject.get('name')}",
        )


@dataclass(frozen=True)
class Evidence:
    now: datetime
    cronjobs: Sequence[Object[V1CronJob]] = ()
    jobs: Sequence[Job] = ()
    events: Sequence[Event] = ()
    pods: Sequence[Object[V1Pod]] = ()
    terminating_namespaces: frozenset[str] = frozenset()
    controller_lease: Object[V1Lease] | None = None
    # Applies to a CronJob with no timeZone. The API does not reveal it, so the user gives it.
    controller_zone: tzinfo = UTC
    unreadable: tuple[tuple[str, str], ...] = ()  # what could not be read, and why

    def could_read(self, what: str) -> bool:
        return what not in dict(self.unreadable)

    def job(self, namespace: str, name: str | None) -> Job | None:
        return self._jobs_by_key.get(f"{namespace}/{name}")

    def jobs_of(self, cronjob: Object[V1CronJob]) -> list[Job]:
        return self._jobs_by_owner.get(cronjob.uid, [])

    def pods_of(self, job: Job) -> list[Object[V1Pod]]:
        return self._pods_by_owner.get(job.uid, [])

    def events_on(self, uid: str, *reasons: str) -> list[Event]:
        """Return the events about the object `uid` that have one of the reasons, newest first."""
        return _newest_first(self._events_by_subject.get(uid, ()), reasons)

    def events_on_pod(self, key: str, *reasons: str) -> list[Event]:
        """Like `events_on`, but by key, for a deleted Pod whose UID is no longer known."""
        return _newest_first(self._events_by_key.get(key, ()), reasons)

    @cached_property
    def usual_delay(self) -> timedelta | None:
        """The median time from when a Job was due until it was created."""
        delays = [delay for cronjob in self.cronjobs for delay in self._delays(cronjob)]
        return timedelta(seconds=median(delays)) if delays else None

    def _delays(self, cronjob: Object[V1CronJob]) -> Iterator[float]:
        """Yield each Job's delay, unless something besides the controller may explain it."""
        born = cronjob.creation_timestamp
        # A Job may have waited for the one before.
        if born is None or Spec.of(cronjob).policy == "Forbid":
            return
        for job in self.jobs_of(cronjob):
            due, created = job.scheduled, job.source.creation_timestamp
            # A CronJob restored from a backup can have Jobs that were due before its creation.
            if due and created and due >= born and not _edited_between(cronjob, due, created):
                yield (created - due).total_seconds()

    @cached_property
    def lease_expired_at(self) -> datetime | None:
        """When kube-controller-manager's Lease expired, or None if it has not."""
        spec = self.controller_lease.field("spec", default={}) if self.controller_lease else {}
        renewed = timestamp(spec.get("renewTime"))
        if renewed is None:
            return None
        expiry = renewed + timedelta(seconds=spec.get("leaseDurationSeconds", 0))
        return expiry if self.now - expiry > GRACE else None

    @cached_property
    def neglected(self) -> frozenset[str]:
        """The keys of the CronJobs that are overdue although nothing about them explains it."""
        return frozenset(cronjob.key for cronjob in self.cronjobs if self._is_neglected(cronjob))

    def _is_neglected(self, cronjob: Object[V1CronJob]) -> bool:
        spec, status = Spec.of(cronjob), Status.of(cronjob)
        if (
            spec.suspend
            or cronjob.deletion_timestamp
            or cronjob.namespace in self.terminating_namespaces
            or (spec.policy == "Forbid" and status.active)
            or self.events_on(cronjob.uid, "FailedCreate", "UnknownTimeZone")
        ):
            return False
        try:
            schedule = schedule_of(spec.schedule, spec.time_zone, self.controller_zone)
            due = find_due(schedule, status.since(cronjob), self.now - GRACE, spec.deadline)
        except (ScheduleError, UnknownZone, NeverDue):
            return False
        if due.time is None or is_never_due(schedule, spec.deadline):
            return False
        if _edited_between(cronjob, due.time, self.now):
            return False
        return self.job(cronjob.namespace, job_name(cronjob.name, due.time)) is None

    @cached_property
    def _jobs_by_key(self) -> dict[str, Job]:
        return {job.source.key: job for job in self.jobs}

    @cached_property
    def _jobs_by_owner(self) -> dict[str, list[Job]]:
        return _grouped(self.jobs, lambda job: _owner_uid(job.source))

    @cached_property
    def _pods_by_owner(self) -> dict[str, list[Object[V1Pod]]]:
        return _grouped(self.pods, _owner_uid)

    @cached_property
    def _events_by_subject(self) -> dict[str, list[Event]]:
        return _grouped(self.events, lambda event: event.subject_uid)

    @cached_property
    def _events_by_key(self) -> dict[str, list[Event]]:
        return _grouped(self.events, lambda event: event.subject_key)


def gather(
    client: Client,
    namespace: str | None,
    *,
    now: datetime | None = None,
    controller_zone: tzinfo = UTC,
) -> Evidence:
    """Read one namespace, or all if it is None. Raises if the CronJobs cannot be listed.

    If the server refuses any other read, that is recorded in `Evidence.unreadable`.
    """
    unreadable: dict[str, str] = {}

    def attempt(what: str, read: Callable[[], list[Object[T]]]) -> list[Object[T]]:
        try:
            return read()
        except NotFound:
            return []
        except ApiError as error:
            unreadable[what] = str(error)
            return []

    def events(selector: str) -> list[Object[CoreV1Event]]:
        return client.list(CoreV1Event, namespace=namespace, field_selector=selector)

    def namespaces() -> list[Object[V1Namespace]]:
        return [client.get(V1Namespace, namespace)] if namespace else client.list(V1Namespace)

    # Take the time first, so that a run which falls due during the reads does not look missed.
    now = now or datetime.now(UTC)
    cronjobs = client.list(V1CronJob, namespace=namespace)
    jobs = attempt("Jobs", lambda: client.list(V1Job, namespace=namespace))
    pods = attempt(
        "Pods", lambda: client.list(V1Pod, namespace=namespace, label_selector="job-name")
    )
    reported = attempt("Events", lambda: events("involvedObject.kind=CronJob"))
    reported += attempt("Events", lambda: events("involvedObject.kind=Job"))
    reported += attempt("Events", lambda: events(_UNUSUAL_FOR_PODS))
    leases = attempt("the controller's Lease", lambda: [client.get(V1Lease, CONTROLLER_LEASE)])
    terminating = (ns.name for ns in attempt("Namespaces", namespaces) if ns.deletion_timestamp)
    return Evidence(
        now=now,
        cronjobs=cronjobs,
        jobs=[Job.of(job) for job in jobs],
        events=[Event.of(event) for event in reported],
        pods=pods,
        terminating_namespaces=frozenset(terminating),
        controller_lease=next(iter(leases), None),
        controller_zone=controller_zone,
        unreadable=tuple(unreadable.items()),
    )


def is_never_due(schedule: Schedule, deadline: int | None) -> bool:
    """Whether Kubernetes never starts this schedule: an `@every` longer than its deadline."""
    if not isinstance(schedule, Every) or deadline is None:
        return False
    return deadline < schedule.interval.total_seconds()


def last_write(cronjob: Object[V1CronJob], *fields: str) -> tuple[str | None, datetime | None]:
    """Return the field manager that owns one of these spec fields, and the time of its last write.

    That write may have changed any field that the manager owns, not only these.
    """
    writes = [
        (entry["time"], entry.get("manager", ""))
        for entry in cronjob.field("metadata", "managedFields", default=[])
        for field in fields
        if f"f:{field}" in entry.get("fieldsV1", {}).get("f:spec", {}) and entry.get("time")
    ]
    time, manager = max(writes, default=(None, None))
    return manager, timestamp(time)


def _edited_between(cronjob: Object[V1CronJob], start: datetime, end: datetime) -> bool:
    """Whether the schedule, the zone or `suspend` may have changed between `start` and `end`."""
    writes = (last_write(cronjob, field)[1] for field in ("schedule", "timeZone", "suspend"))
    return cronjob.generation > 1 and any(time and start <= time <= end for time in writes)


def _newest_first(events: Iterable[Event], reasons: Sequence[str]) -> list[Event]:
    found = (event for event in events if event.reason in reasons)
    return sorted(found, key=lambda event: event.time, reverse=True)


def _owner_uid(obj: Object[Any]) -> str:
    return obj.controller.uid if obj.controller else ""


def _grouped(items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
