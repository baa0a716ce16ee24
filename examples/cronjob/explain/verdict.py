"""Decides whether a run happened. The reasons come from `missed`, `started` and `risks`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from enum import StrEnum
from itertools import islice

from kubernetes.client import V1CronJob

from examples.cronjob.due import next_time
from examples.cronjob.explain.case import Case, span
from examples.cronjob.explain.causes import Cause, Certainty, Finding
from examples.cronjob.explain.evidence import Evidence
from examples.cronjob.explain.missed import why_missed
from examples.cronjob.explain.risks import standing_risks
from examples.cronjob.explain.started import what_went_wrong
from examples.cronjob.explain.unscheduled import not_scheduled
from examples.cronjob.facts import Spec, Status
from examples.cronjob.grammar import ScheduleError, schedule_of
from examples.cronjob.rules import job_name
from examples.cronjob.schedule import MINUTE, Calendar, Every, Schedule
from examples.cronjob.zones import UnknownZone
from pyclientgo import Object

COMING_TIMES = 3


class Verdict(StrEnum):
    RAN = "ran"  # a Job was started; the causes say if it then went wrong
    MISSED = "did-not-run"
    NOT_YET = "not-due-yet"
    UNKNOWN = "cannot-tell"


@dataclass(frozen=True, slots=True)
class Explanation:
    key: str
    schedule: str
    zone: tzinfo
    time: datetime | None  # the run that is explained; None if the schedule has no times
    verdict: Verdict
    basis: str
    causes: tuple[Finding, ...] = ()  # why this run was missed or went wrong
    risks: tuple[Finding, ...] = ()  # what threatens future runs
    next_times: tuple[datetime, ...] = ()
    caveats: tuple[str, ...] = ()


def explain(
    evidence: Evidence, cronjob: Object[V1CronJob], at: datetime | None = None
) -> Explanation:
    """Explain the run at `at`, by default the latest. A naive time is in the CronJob's zone."""
    spec, status = Spec.of(cronjob), Status.of(cronjob)
    since = status.since(cronjob)
    try:
        schedule = schedule_of(spec.schedule, spec.time_zone, evidence.controller_zone)
    except (ScheduleError, UnknownZone) as error:
        return _unusable(evidence, cronjob, at, error)
    zone = schedule.zone if isinstance(schedule, Calendar) else evidence.controller_zone
    coming = tuple(islice(_times_after(schedule, since, evidence.now), COMING_TIMES))
    if not coming and schedule.next(since) is None:
        never = ScheduleError(f"{spec.schedule!r} names no time in the next five years")
        return _unusable(evidence, cronjob, at, never)

    if at is None:
        time = schedule.latest(since, evidence.now) or status.last_schedule or coming[0]
        if time > evidence.now and status.last_schedule:
            time = _before_now(schedule, since, evidence.now) or time
    else:
        time = _nearest(schedule, since, _in_utc(at, zone))
    case = Case(evidence, cronjob, spec, status, schedule, zone, time)
    verdict, basis, causes = _judge(case)
    named = {finding.cause for finding in causes}
    risks = [finding for finding in standing_risks(case) if finding.cause not in named]
    return Explanation(
        key=cronjob.key,
        schedule=spec.schedule,
        zone=zone,
        time=time,
        verdict=verdict,
        basis=basis,
        causes=tuple(causes),
        risks=tuple(risks),
        next_times=coming,
        caveats=(*_doubts_about_zone(case), *_gaps(evidence)),
    )


def survey(evidence: Evidence, at: datetime | None = None) -> list[Explanation]:
    """Explain the CronJobs that are overdue or at risk, and with `at`, those that missed it."""
    explanations = (explain(evidence, cronjob, at) for cronjob in evidence.cronjobs)
    return sorted(filter(_is_troubled, explanations), key=lambda explanation: explanation.key)


def _is_troubled(explanation: Explanation) -> bool:
    beside_the_point = [finding.cause for finding in explanation.causes] == [Cause.NOT_SCHEDULED]
    return bool(explanation.risks) or (bool(explanation.causes) and not beside_the_point)


def _judge(case: Case) -> tuple[Verdict, str, list[Finding]]:
    if case.proof_of_start:
        basis = f"{case.proof_of_start.removesuffix('.')}.{_progress(case)}"
        return Verdict.RAN, basis, what_went_wrong(case)
    if not case.is_scheduled and not _interval_may_have_shifted(case):
        return Verdict.MISSED, "No run is scheduled for that time.", [not_scheduled(case)]
    if case.time > case.now:
        return Verdict.NOT_YET, f"It is due in {span(case.time - case.now)}.", []
    causes = why_missed(case)
    last = case.status.last_schedule
    if case.outstanding:
        if not causes:
            return Verdict.NOT_YET, "It fell due moments ago, and nothing holds it back.", []
        since = f"since {case.show(last)}" if last else "yet"
        return Verdict.MISSED, f"No Job has been started {since}.", causes
    if case.since > case.now:
        causes = [finding for finding in causes if finding.cause is Cause.CLOCK_SKEW]
        if causes:
            return (
                Verdict.MISSED,
                "It has no Job, and the controller waits for a later time.",
                causes,
            )
    if case.is_scheduled and (case.blockers or _history_would_show_it(case)):
        basis = "A later run was started. This one has no Job, and pruning does not explain that."
        if case.blockers:
            return Verdict.MISSED, basis, causes
        basis += (
            " It may still have run if its Job was deleted by hand, or if the history limits were"
            " lower then. Rule that out before you repeat it."
        )
        return Verdict.MISSED, basis, [_at_most_likely(finding) for finding in causes]
    basis = (
        "A later run was started, which proves nothing about this one. If it had a Job, that may"
        " have been pruned, and no event names it (events last an hour by default)."
    )
    traces = (Cause.BLOCKED, Cause.JOB_REFUSED, Cause.NAME_TAKEN, Cause.NOT_SCHEDULED)
    hints = [Finding(f.cause, f.evidence, Certainty.POSSIBLE) for f in causes if f.cause in traces]
    return Verdict.UNKNOWN, basis, hints


def _at_most_likely(finding: Finding) -> Finding:
    is_certain = finding.certainty is Certainty.CERTAIN
    return replace(finding, certainty=Certainty.LIKELY) if is_certain else finding


def _progress(case: Case) -> str:
    outcome = case.job.outcome if case.job else case.reported_outcome
    if outcome:
        return " It succeeded." if outcome == "Complete" else " It failed."
    return " It has not finished." if case.job else " No Job or event shows how it ended."


def _interval_may_have_shifted(case: Case) -> bool:
    """Whether a past `@every` time is unknown, because a missed deadline can shift the series."""
    earlier = case.created < case.time < case.since
    return earlier and isinstance(case.schedule, Every) and case.spec.deadline is not None


def _history_would_show_it(case: Case) -> bool:
    """Whether this run's Job would still exist, whatever its outcome, unless deleted by hand."""
    expires = case.cronjob.field("spec", "jobTemplate", "spec", "ttlSecondsAfterFinished")
    if not case.evidence.could_read("Jobs") or expires is not None or case.spec.policy == "Replace":
        return False
    if not any(job.scheduled == case.status.last_schedule for job in case.jobs):
        return False  # something other than the history limits removes Jobs
    later = [job.outcome for job in case.jobs if case.began(job) > case.time]
    limits = case.spec.history_limits.items()
    return all(limit is None or later.count(outcome) < limit for outcome, limit in limits)


def _unusable(
    evidence: Evidence, cronjob: Object[V1CronJob], at: datetime | None, error: ValueError
) -> Explanation:
    """Explain a CronJob whose schedule or zone is invalid, or whose date never comes."""
    reasons = ("UnparseableSchedule", "UnParseableCronJobSchedule", "InvalidSchedule")
    events = evidence.events_on(cronjob.uid, *reasons, "UnknownTimeZone")[:1]
    facts = [f"The schedule cannot be used: {error}."]
    facts += [f"Event {event.reason}: {event.message}" for event in events]
    zone = evidence.controller_zone
    time = _in_utc(at, zone) if at else None
    verdict, basis, certainty = Verdict.MISSED, "The schedule yields no times.", Certainty.CERTAIN
    last = Status.of(cronjob).last_schedule
    if not events and UnknownZone in (type(error), type(error.__cause__)):
        facts.append("The API server accepted it, so this machine's zone database may be at fault.")
        verdict, certainty = Verdict.UNKNOWN, Certainty.POSSIBLE
    elif time and last and time < last:
        verdict, basis = Verdict.UNKNOWN, "The schedule worked then, but what it was is not known."
    finding = (Finding(Cause.INVALID_SCHEDULE, tuple(facts), certainty),)
    names = [job.name for job in evidence.jobs_of(cronjob)]
    if time and (time == last or job_name(cronjob.name, time) in names):
        verdict, basis = Verdict.RAN, "It was started before the schedule broke."
    return Explanation(
        key=cronjob.key,
        schedule=cronjob.field("spec", "schedule"),
        zone=zone,
        time=time,
        verdict=verdict,
        basis=basis,
        causes=() if verdict is Verdict.RAN else finding,
        risks=finding if verdict is Verdict.RAN else (),
        caveats=tuple(_gaps(evidence)),
    )


def _times_after(schedule: Schedule, since: datetime, now: datetime) -> Iterator[datetime]:
    time = next_time(schedule, since, now)
    while time is not None:
        yield time
        time = schedule.next(time)


def _before_now(schedule: Schedule, since: datetime, now: datetime) -> datetime | None:
    """Return the latest scheduled time that has passed, when `since` is in the future."""
    if isinstance(schedule, Every):
        return since + (now - since) // schedule.interval * schedule.interval
    return schedule.latest(now - timedelta(days=366), now)


def _in_utc(at: datetime, zone: tzinfo) -> datetime:
    return (at if at.tzinfo else at.replace(tzinfo=zone)).astimezone(UTC).replace(microsecond=0)


def _nearest(schedule: Schedule, since: datetime, at: datetime) -> datetime:
    """Match `at` to a run. Users give a minute, but an `@every` run can be at any second of it."""
    minute = at.replace(second=0)
    if isinstance(schedule, Calendar):
        return minute
    run = minute + (since - minute) % schedule.interval
    is_a_run = (at - since) % schedule.interval == timedelta(0)
    return run if run - minute < MINUTE and not is_a_run else at


def _doubts_about_zone(case: Case) -> Iterator[str]:
    if isinstance(case.schedule, Every) or case.spec.time_zone or "TZ" in case.spec.schedule:
        return
    yield f"spec.timeZone is not set, so the controller's zone applies, taken to be {case.zone}."
    last = case.status.last_schedule
    if last and not case.schedule.matches(last.astimezone(case.zone)):
        yield (
            f"The last run, {case.show(last)}, does not fit the schedule in that zone. If the"
            " schedule has not changed, give the right zone with --controller-zone."
        )


def _gaps(evidence: Evidence) -> Iterator[str]:
    for what, why in evidence.unreadable:
        yield f"Could not read {what}: {why}"
