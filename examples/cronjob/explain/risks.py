"""Finds risks to a CronJob's future runs, whatever happened to the run being explained."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from examples.cronjob.due import NeverDue, find_due
from examples.cronjob.explain import jobs
from examples.cronjob.explain.case import Case, span
from examples.cronjob.explain.causes import Cause, Certainty, Finding
from examples.cronjob.explain.evidence import GRACE, is_never_due, last_write
from examples.cronjob.schedule import Every

SHORT_DEADLINE = 10  # seconds; a change of leader alone takes longer


def standing_risks(case: Case) -> list[Finding]:
    rules: tuple[Callable[[Case], Iterable[Finding]], ...] = (
        suspended,
        being_deleted,
        interval_over_deadline,
        deadline_too_short,
        earlier_jobs_in_trouble,
        outlasts_interval,
        clock_skew,
        long_gap,
    )
    return [finding for rule in rules for finding in rule(case)]


def suspended(case: Case) -> Iterator[Finding]:
    if case.spec.suspend:
        facts = ["spec.suspend is true."]
        manager, written = last_write(case.cronjob, "suspend")
        if manager and written:
            facts.append(f"It was set by {manager}, whose last write was at {case.show(written)}.")
        yield Finding(Cause.SUSPENDED, tuple(facts))


def earlier_jobs_in_trouble(case: Case) -> list[Finding]:
    """Report other stuck Jobs. They pile up under Allow, and block future runs under Forbid."""
    others = (job for job in case.jobs if job.outcome is None and job is not case.job)
    found = jobs.troubles_of(case, others)
    return [finding for finding in found if finding.certainty is not Certainty.POSSIBLE]


def being_deleted(case: Case) -> Iterator[Finding]:
    if facts := pending_deletions(case):
        yield Finding(Cause.JOB_REFUSED, tuple(facts))


def pending_deletions(case: Case) -> list[str]:
    facts = []
    if deleted := case.cronjob.deletion_timestamp:
        facts.append(f"The CronJob was deleted at {case.show(deleted)}, and waits for finalizers.")
    if case.cronjob.namespace in case.evidence.terminating_namespaces:
        facts.append(f"Namespace {case.cronjob.namespace} is terminating, and takes no new Jobs.")
    return facts


def interval_over_deadline(case: Case) -> Iterator[Finding]:
    schedule, deadline = case.schedule, case.spec.deadline
    if isinstance(schedule, Every) and deadline and is_never_due(schedule, deadline):
        fact = (
            f"Kubernetes counts the {span(schedule.interval)} from {deadline} s ago"
            " (startingDeadlineSeconds) each time that it looks, so they are never over."
        )
        yield Finding(Cause.INTERVAL_OVER_DEADLINE, (fact,))


def deadline_too_short(case: Case) -> Iterator[Finding]:
    deadline, usual = case.spec.deadline, case.evidence.usual_delay
    if deadline is None:
        return
    setting = f"startingDeadlineSeconds is {deadline}"
    if deadline == 0:
        yield Finding(Cause.DEADLINE_TOO_SHORT, (f"{setting}, which no start can meet.",))
    elif usual is not None and deadline <= usual.total_seconds():
        fact = f"{setting}, and Jobs are typically created {span(usual)} after their time."
        yield Finding(Cause.DEADLINE_TOO_SHORT, (fact,), Certainty.LIKELY)
    elif deadline < SHORT_DEADLINE:
        fact = f"{setting}, so any pause of the controller loses a run."
        yield Finding(Cause.DEADLINE_TOO_SHORT, (fact,), Certainty.POSSIBLE)


def outlasts_interval(case: Case) -> Iterator[Finding]:
    facts = []
    for job in sorted(case.jobs, key=case.began, reverse=True):
        start = job.scheduled or case.began(job)
        following = case.schedule.next(start) if job.scheduled else None
        took = job.completed - job.started if job.completed and job.started else None
        if following and took and took > following - start:
            facts.append(
                f"Job {job.name} took {span(took)}, but the next was due after"
                f" {span(following - start)}."
            )
            break
    running = [job for job in case.jobs if job.outcome is None and job.scheduled]
    if case.spec.policy == "Allow" and len(running) > 1:
        facts.append(f"{len(running)} of its Jobs are running at once.")
    if case.spec.policy == "Replace":
        facts += _replacements(case)
    if facts:
        yield Finding(Cause.OUTLASTS_INTERVAL, tuple(facts))


def _replacements(case: Case) -> list[str]:
    """Find a Job that was deleted after the last success, and that was never seen to finish."""
    evidence, uid = case.evidence, case.cronjob.uid
    finished = " ".join(event.message for event in evidence.events_on(uid, "SawCompletedJob"))
    if any(job.outcome for job in case.jobs) and case.status.last_success is None:
        return []  # the deletions may be of failed Jobs, for the history limit
    for event in evidence.events_on(uid, "SuccessfulDelete"):
        name = event.message.rpartition(" ")[2]
        minute = name.removeprefix(f"{case.cronjob.name}-")
        success = case.status.last_success
        stalled = success is None or (minute.isdecimal() and int(minute) * 60 > success.timestamp())
        if stalled and name not in finished:
            return [f"Job {name} was replaced before it finished.", case.quote(event)]
    return []


def clock_skew(case: Case) -> Iterator[Finding]:
    stamps = {"creationTimestamp": case.created, "lastScheduleTime": case.status.last_schedule}
    facts = [
        f"{name} is {case.show(time)}, {span(time - case.now)} ahead of this machine's clock."
        for name, time in stamps.items()
        if time and time - case.now > GRACE
    ]
    age = case.now - case.created
    for event in case.evidence.events_on(case.cronjob.uid, "TooManyMissedTimes")[:1]:
        if case.since >= case.created and not _too_many_since(case, case.created):
            facts += [
                case.quote(event),
                f"The CronJob is only {span(age)} old, too young for that.",
            ]
    if facts:
        yield Finding(Cause.CLOCK_SKEW, tuple(facts), Certainty.LIKELY)


def long_gap(case: Case) -> Iterator[Finding]:
    warnings = case.evidence.events_on(case.cronjob.uid, "TooManyMissedTimes")
    facts = [case.quote(event) for event in warnings[:1]]
    if _too_many_since(case, case.since, case.spec.deadline):
        facts.append(f"Over 100 starts seem to have been missed since {case.show(case.since)}.")
    if facts:
        facts.append("This is only a warning: the controller still starts the latest time.")
        yield Finding(Cause.TOO_MANY_MISSED, tuple(facts))


def _too_many_since(case: Case, since: datetime, deadline: int | None = None) -> bool:
    try:
        return find_due(case.schedule, since, case.now, deadline).too_many
    except NeverDue:
        return False
