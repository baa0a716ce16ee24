"""Finds why a scheduled time got no Job. Each rule is a function that yields its findings."""

from collections.abc import Iterator
from datetime import datetime

from examples.cronjob.due import NeverDue, find_due
from examples.cronjob.explain import jobs, risks
from examples.cronjob.explain.case import Case, span
from examples.cronjob.explain.causes import Cause, Certainty, Finding
from examples.cronjob.explain.edited import edits_since
from examples.cronjob.explain.evidence import GRACE, last_write
from examples.cronjob.explain.unscheduled import lost_to_clock_change
from examples.cronjob.facts import Job
from examples.cronjob.schedule import Every

DEFAULT_BACKOFF_LIMIT = 6
STUCK = (
    "The earlier Job is in trouble, so waiting may not help: see the next cause. A change to the"
    " CronJob does not reach a Job that exists, so delete the Job after making one."
)


def why_missed(case: Case) -> list[Finding]:
    """Return what delayed the run, followed by the reasons why it can no longer start."""
    obstacles = [finding for rule in _OBSTACLES for finding in rule(case)]
    if not _explains(obstacles):
        obstacles += edits_since(case)
    return [
        *obstacles,
        *controller_behind(case, obstacles),
        *deadline_passed(case),
        *passed_over(case),
        *search_came_up_empty(case),
    ]


def _explains(findings: list[Finding]) -> bool:
    return any(finding.certainty is not Certainty.POSSIBLE for finding in findings)


def suspended(case: Case) -> Iterator[Finding]:
    if not case.outstanding:
        return
    for finding in risks.suspended(case):
        # `suspend` was set at `written` or earlier: `managedFields` does not say exactly when.
        _, written = last_write(case.cronjob, "suspend")
        if written is None or written <= case.time or case.time <= case.created:
            yield finding
        else:
            doubt = "That is after the run was due, so it may not have been suspended yet."
            yield Finding(finding.cause, (*finding.evidence, doubt), Certainty.LIKELY)


def zone_unknown_to_controller(case: Case) -> Iterator[Finding]:
    zone = case.spec.time_zone
    for event in case.evidence.events_on(case.cronjob.uid, "UnknownTimeZone"):
        if zone and zone in event.message and case.outstanding and event.time >= case.since:
            fact = f"This machine knows {zone}, but the controller's zone database does not."
            yield Finding(Cause.INVALID_SCHEDULE, (case.quote(event), fact))
            return


def refused(case: Case) -> Iterator[Finding]:
    facts = list(case.quote_latest("FailedCreate", "FailedGet"))
    if case.spec.policy == "Replace":
        facts += case.quote_latest("FailedDelete")
    if case.outstanding:
        facts += risks.pending_deletions(case)
    if facts:
        yield Finding(Cause.JOB_REFUSED, tuple(facts))


def name_taken(case: Case) -> Iterator[Finding]:
    if other := case.evidence.job(case.cronjob.namespace, case.job_name):
        owner = other.source.controller
        whose = f"{owner.kind} {owner.name} (uid {owner.uid})" if owner else "nobody"
        yield Finding(
            Cause.NAME_TAKEN,
            (
                f"This run's Job must be called {other.name}, but a Job owned by {whose} is.",
                "The controller then sets no timer, so later runs can stall too.",
            ),
        )


def blocked(case: Case) -> Iterator[Finding]:
    confirmation = case.quote_latest("JobAlreadyActive")
    if case.blockers:
        facts = [f"concurrencyPolicy is Forbid, and {_state(case, job)}." for job in case.blockers]
        troubles = jobs.troubles_of(case, (job for job in case.blockers if job.outcome is None))
        yield Finding(Cause.BLOCKED, (*facts, *confirmation), advice=STUCK if troubles else None)
        yield from troubles
    elif confirmation:
        yield Finding(Cause.BLOCKED, confirmation, Certainty.LIKELY)
    elif case.spec.policy == "Forbid" and case.outstanding and not case.evidence.could_read("Jobs"):
        for entry in case.status.active[:1]:
            fact = f"concurrencyPolicy is Forbid, and status.active lists Job {entry.name}."
            yield Finding(Cause.BLOCKED, (fact,), Certainty.LIKELY)


def _state(case: Case, job: Job) -> str:
    if ended := case.ended(job):
        if job not in case.jobs:
            return f"Job {job.name} stays in status.active because the CronJob no longer owns it"
        return f"Job {job.name} ran from {case.show(case.began(job))} to {case.show(ended)}"
    return f"Job {job.name} has been active for {span(case.now - case.began(job))}"


def blocker_retrying(case: Case) -> Iterator[Finding]:
    for job in case.blockers:
        restarts = sum(
            container.get("restartCount", 0)
            for pod in case.evidence.pods_of(job)
            for statuses in ("initContainerStatuses", "containerStatuses")
            for container in pod.field("status", statuses, default=[])
            if pod.field("spec", "restartPolicy") != "Never"  # with Never, only sidecars restart
        )
        failures = max(job.source.field("status", "failed", default=0), restarts)
        limit = job.source.field("spec", "backoffLimit", default=DEFAULT_BACKOFF_LIMIT)
        if job.outcome is None and 0 < failures <= limit:
            fact = f"Job {job.name} has used {failures} of its {limit} retries (backoffLimit)."
            yield Finding(Cause.BLOCKER_RETRYING, (fact,))


def blocker_unlimited(case: Case) -> Iterator[Finding]:
    for job in case.blockers:
        limit = job.source.field("spec", "activeDeadlineSeconds")
        if job.outcome is not None:
            continue
        if limit is None:
            fact = f"Job {job.name} has no activeDeadlineSeconds, so it may run for ever."
            yield Finding(Cause.BLOCKER_UNLIMITED, (fact,))
        elif (case.time - case.began(job)).total_seconds() < limit:
            fact = f"Job {job.name} may run for {limit} s (activeDeadlineSeconds), into this run."
            yield Finding(Cause.BLOCKER_UNLIMITED, (fact,))


def blocker_outlasts_interval(case: Case) -> Iterator[Finding]:
    if case.blockers:
        yield from risks.outlasts_interval(case)


def deadline_too_short(case: Case) -> Iterator[Finding]:
    if case.deadline_passed:
        yield from risks.deadline_too_short(case)


def gave_up(case: Case) -> Iterator[Finding]:
    if confirmation := case.quote_latest("FailedNeedsStart"):
        fact = "Only the old, polling controller says that. It stops after 100 missed starts."
        yield Finding(Cause.TOO_MANY_MISSED, (*confirmation, fact))


def search_came_up_empty(case: Case) -> Iterator[Finding]:
    if not case.outstanding or case.deadline_passed or isinstance(case.schedule, Every):
        return
    try:
        due = find_due(case.schedule, case.since, case.now, case.spec.deadline)
    except NeverDue:
        return
    if due.time is None:
        fact = (
            "The controller looks back only twice the gap between the first two missed times. This"
            " schedule is uneven, and no run falls in that period, so none will be made up."
        )
        yield Finding(Cause.PASSED_OVER, (fact,))


def controller_behind(case: Case, obstacles: list[Finding]) -> Iterator[Finding]:
    """Blame the controller if its Lease has expired, or if nothing else explains the miss."""
    evidence, facts = case.evidence, []
    if case.outstanding and (expired := evidence.lease_expired_at):
        facts.append(f"kube-controller-manager's Lease ran out at {case.show(expired)}.")
    elif _explains(obstacles) or (case.outstanding and case.now - _first_missed(case) < GRACE):
        return
    others = len(evidence.neglected) - (case.cronjob.key in evidence.neglected)
    if case.outstanding and others:
        facts.append(f"Other CronJobs that are overdue for no reason of their own: {others}.")
    if evidence.usual_delay and evidence.usual_delay > GRACE:
        facts.append(f"Jobs are typically created {span(evidence.usual_delay)} after their time.")
    if facts:
        yield Finding(Cause.CONTROLLER_BEHIND, tuple(facts), Certainty.LIKELY)
    elif not any(finding.cause is Cause.SCHEDULE_EDITED for finding in obstacles):
        fact = (
            "Nothing that can be seen now held it back, and nothing shows the controller's state."
        )
        yield Finding(Cause.CONTROLLER_BEHIND, (fact,), Certainty.POSSIBLE)


def _first_missed(case: Case) -> datetime:
    return case.schedule.next(case.since) or case.time


def deadline_passed(case: Case) -> Iterator[Finding]:
    if case.deadline_passed and (case.outstanding or not _overtaken_before_deadline(case)):
        fact = (
            f"It had {case.spec.deadline} s to start (startingDeadlineSeconds), and was due"
            f" {span(case.now - case.time)} ago. The controller drops such a run with no event."
        )
        yield Finding(Cause.DEADLINE_PASSED, (fact, *case.quote_latest("MissSchedule")))


def _overtaken_before_deadline(case: Case) -> bool:
    following, deadline = case.following, case.spec.deadline or 0
    return following is not None and (following - case.time).total_seconds() <= deadline


def passed_over(case: Case) -> Iterator[Finding]:
    if case.following is None or case.following > case.now:
        return
    if case.spec.deadline is None or _overtaken_before_deadline(case):
        fact = f"It had not started when the next run fell due, at {case.show(case.following)}."
        yield Finding(Cause.PASSED_OVER, (fact,))


_OBSTACLES = (
    suspended,
    zone_unknown_to_controller,
    refused,
    name_taken,
    blocked,
    blocker_retrying,
    blocker_unlimited,
    blocker_outlasts_interval,
    risks.interval_over_deadline,
    deadline_too_short,
    risks.clock_skew,
    gave_up,
    lost_to_clock_change,
)
