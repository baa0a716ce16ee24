"""Detects a time that matches today's schedule, but had passed before the schedule was edited."""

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
    resumer, resumed = last_write(case.cronjob, "suspend")
    if not case.spec.suspend and resumed is not None and resumed >= case.time:
        fact = f"{resumer} set spec.suspend, and may have resumed it at {case.show(resumed)}."
        yield Finding(Cause.SUSPENDED, (fact,), Certainty.POSSIBLE, IF_RESUMED)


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
