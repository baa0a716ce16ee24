"""Finds what went wrong with a run for which a Job was started."""

from collections.abc import Iterator

from examples.cronjob.explain.case import Case, final_condition, span
from examples.cronjob.explain.causes import Cause, Certainty, Finding
from examples.cronjob.explain.edited import schedule_edited
from examples.cronjob.explain.evidence import GRACE
from examples.cronjob.explain.jobs import troubles_of
from examples.cronjob.facts import Job

PODS_ARE_GONE = (
    "Read the logs of its Pods, if they still exist. To keep failed Jobs and their Pods for longer,"
    " raise failedJobsHistoryLimit and any ttlSecondsAfterFinished."
)


def what_went_wrong(case: Case) -> list[Finding]:
    if case.job is None:
        return list(vanished(case))
    troubles = troubles_of(case, [case.job])
    if case.job.outcome == "Failed":
        troubles = [failed(case, case.job, troubles)]
    return [*troubles, *started_late(case, case.job)]


def failed(case: Case, job: Job, troubles: list[Finding]) -> Finding:
    condition = final_condition(job)
    details = ": ".join(filter(None, (condition.get("reason"), condition.get("message"))))
    facts = (
        f"Job {job.name} failed ({details or 'no reason given'}).",
        *(fact for trouble in troubles for fact in trouble.evidence),
        *_evidence_lost(case, job),
        _last_success(case),
    )
    return Finding(Cause.JOB_FAILED, facts, advice=troubles[0].advice if troubles else None)


def _evidence_lost(case: Case, job: Job) -> Iterator[str]:
    restarts = job.source.field("spec", "template", "spec", "restartPolicy") == "OnFailure"
    if restarts and case.evidence.could_read("Pods") and not case.evidence.pods_of(job):
        yield "It deleted its Pods and their logs. With restartPolicy Never, failed Pods are kept."


def started_late(case: Case, job: Job) -> Iterator[Finding]:
    created = job.source.creation_timestamp
    if created is None or created - max(case.time, case.created) <= GRACE:
        return
    late = f"Job {job.name} was created {span(created - case.time)} after its time."
    for other in case.jobs if case.spec.policy == "Forbid" else ():
        ended = case.ended(other)
        if ended and case.began(other) < case.time < ended <= created:
            fact = f"It waited for Job {other.name}, which ended at {case.show(ended)}."
            yield Finding(Cause.OUTLASTS_INTERVAL, (late, fact))
            return
    if waited := case.quote_latest("JobAlreadyActive"):
        yield Finding(Cause.BLOCKED, (late, *waited))
    elif refusal := case.quote_latest("FailedCreate"):
        yield Finding(Cause.JOB_REFUSED, (late, *refusal))
    elif edit := next(schedule_edited(case), None):
        yield Finding(edit.cause, (late, *edit.evidence), edit.certainty)
    elif case.cronjob.generation > 1:
        doubt = "The spec has been edited, so it may instead have been suspended then."
        yield Finding(Cause.CONTROLLER_BEHIND, (late, doubt), Certainty.POSSIBLE)
    else:
        yield Finding(Cause.CONTROLLER_BEHIND, (late,), Certainty.LIKELY)


def vanished(case: Case) -> Iterator[Finding]:
    """Explain a deleted Job, from the events that name it or else from the CronJob's status."""
    if case.reported_outcome == "Complete":
        return
    if case.reported_outcome == "Failed":
        quote = case.quote(case.events_naming_job("SawCompletedJob")[0])
        yield Finding(Cause.JOB_FAILED, (quote, _last_success(case)), advice=PODS_ARE_GONE)
        return
    gone = f"Job {case.job_name} is gone, so it failed or was deleted before it finished."
    if missing := case.events_naming_job("MissingJob"):
        # A Job with a very short TTL can also vanish before the controller sees that it succeeded.
        yield Finding(Cause.JOB_FAILED, (gone, case.quote(missing[0])), Certainty.POSSIBLE)
        return
    # If no run has succeeded since its time, this one did not either.
    succeeded = case.status.last_success
    if (succeeded and succeeded >= case.time) or not case.evidence.could_read("Jobs"):
        return
    if any(entry.name == case.job_name for entry in case.status.active):
        return  # the controller has yet to see how it ended
    deletions = case.events_naming_job("SuccessfulDelete")
    if case.spec.policy == "Replace" and deletions and case.since > case.time:
        fact = "concurrencyPolicy is Replace, so a Job that is still running is deleted."
        facts = (case.quote(deletions[0]), fact, _last_success(case))
        yield Finding(Cause.OUTLASTS_INTERVAL, facts, Certainty.LIKELY)
    else:
        yield Finding(Cause.JOB_FAILED, (gone, _last_success(case)), Certainty.POSSIBLE)


def _last_success(case: Case) -> str:
    time = case.status.last_success
    return f"The last success was at {case.show(time)}." if time else "No run has ever succeeded."
