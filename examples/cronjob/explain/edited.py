"""Detects a time that had passed before the schedule was edited or the CronJob was resumed."""

from collections.abc import Iterator

from examples.cronjob.explain.case import Case
from examples.cronjob.explain.causes import Cause, Certainty, Finding
from examples.cronjob.explain.evidence import last_write
from examples.cronjob.schedule import Calendar

CANNOT_TELL = (
    "The cluster records when the spec was edited but not what changed, so a new schedule cannot be"
    " told from a resume or another edit. Look in the audit log or the manifest's history. To run"
    " it now, use `kubectl create job --from=cronjob/NAME JOB`."
)
IF_RESUMED = "It is not suspended now. If it was then, start the run by hand if it matters."


def edits_since(case: Case) -> list[Finding]:
    """Return the findings about edits to the spec that were made after the run was due."""
    findings = list(schedule_edited(case))
    if all(finding.certainty is Certainty.POSSIBLE for finding in findings):
        findings += _resumed(case, may_be_another_edit=bool(findings))
    return findings


def schedule_edited(case: Case) -> Iterator[Finding]:
    """Yield findings about such an edit. None is certain, as the cluster keeps no earlier spec."""
    if case.cronjob.generation <= 1:
        return
    manager, written = last_write(case.cronjob, "schedule", "timeZone")
    misfit = list(_misfit(case))
    if written is None and misfit:
        facts = ["The spec has been edited, at a time that is not recorded.", *misfit]
    elif written is not None and written >= case.time:
        when = f"at {case.show(written)}, after this time"
        facts = [
            f"The spec was edited by {manager}, which set the schedule or zone, {when}.",
            *misfit,
        ]
    else:
        return
    # After any other kind of edit, a working controller would have started the missed run.
    by_elimination = case.outstanding and not case.deadline_passed and not case.evidence.neglected
    if misfit:
        yield Finding(Cause.SCHEDULE_EDITED, tuple(facts), Certainty.LIKELY)
        return
    facts.append("If that edit was to something else, it was suspended, or the controller down.")
    if by_elimination:
        yield Finding(Cause.SCHEDULE_EDITED, tuple(facts), Certainty.LIKELY)
        return
    yield Finding(Cause.SCHEDULE_EDITED, tuple(facts), Certainty.POSSIBLE, CANNOT_TELL)


def _resumed(case: Case, may_be_another_edit: bool) -> Iterator[Finding]:
    resumer, resumed = last_write(case.cronjob, "suspend")
    if case.spec.suspend or case.cronjob.generation <= 1 or resumed is None or resumed < case.time:
        return
    # A resume explains the miss only if it came too late for the controller to start the run.
    deadline, delay = case.spec.deadline, (resumed - case.time).total_seconds()
    is_overtaken = case.following is not None and resumed >= case.following
    too_late = is_overtaken or (deadline is not None and delay >= deadline)
    is_likely = too_late and not may_be_another_edit and _owns_only_suspend(case, resumer)
    fact = f"{resumer} set spec.suspend, and may have resumed it at {case.show(resumed)}."
    certainty = Certainty.LIKELY if is_likely else Certainty.POSSIBLE
    yield Finding(Cause.SUSPENDED, (fact,), certainty, IF_RESUMED)


def _owns_only_suspend(case: Case, manager: str | None) -> bool:
    entries = case.cronjob.field("metadata", "managedFields")
    owned = [entry.get("fieldsV1") for entry in entries if entry.get("manager", "") == manager]
    return owned == [{"f:spec": {"f:suspend": {}}}]


def _misfit(case: Case) -> Iterator[str]:
    """Yield a fact if the previous run, or a later one, does not match today's schedule."""
    if not isinstance(case.schedule, Calendar):
        return
    runs = sorted(filter(None, [case.status.last_schedule, *(job.scheduled for job in case.jobs)]))
    earlier = [time for time in runs if time < case.time]
    for time in [*earlier[-1:], *runs[len(earlier) :]]:
        if not case.schedule.matches(time.astimezone(case.zone)):
            yield f"The run of {case.show(time)} does not fit today's schedule."
            return
