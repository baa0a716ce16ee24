"""What no current API server or controller can be made to do, explained from built objects."""

import json
import random
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from kubernetes.client import V1CronJob, V1Job

from examples.cronjob import explain
from examples.cronjob.explain import Cause, Certainty, Evidence, Verdict
from examples.cronjob.explain.causes import REMEDIES
from examples.cronjob.explain.evidence import Event
from examples.cronjob.facts import Job
from examples.cronjob.rules import job_name, new_job
from examples.cronjob.zones import rfc3339
from pyclientgo import Object
from tests.cronjob.harness import DAY, HOUR, MINUTE, POD
from tests.cronjob.tables import NEXT_TIMES, utc

TEN, ELEVEN, NOON = (utc(f"2025-01-02 {hour}:00") for hour in (10, 11, 12))
SECOND = timedelta(seconds=1)
LONG_AGO = utc("2015-01-01")


def cronjob(schedule="0 * * * *", last=TEN, created=LONG_AGO, active=(), **spec):
    metadata = {"name": "hello", "namespace": "default", "uid": "u", "generation": 1}
    spec = {"timeZone": "UTC", "jobTemplate": {"spec": {"template": POD}}, **spec}
    body = {
        "metadata": {**metadata, "creationTimestamp": rfc3339(created)},
        "spec": {"schedule": schedule, "successfulJobsHistoryLimit": 3, **spec},
        "status": {
            "lastScheduleTime": last and rfc3339(last),
            "active": [{"name": job_name("hello", time), "uid": str(time)} for time in active],
        },
    }
    return Object.of(V1CronJob, body)


def job(due, outcome="Complete", delay=timedelta(0), took=MINUTE):
    body = new_job(cronjob(), due)
    body["metadata"] |= {
        "namespace": "default",
        "ownerReferences": [cronjob().controller_reference()],
    }
    body["metadata"] |= {"uid": str(due), "creationTimestamp": rfc3339(due + delay)}
    ended = rfc3339(due + delay + took)
    body["status"] = {
        "startTime": rfc3339(due + delay),
        "completionTime": ended if outcome == "Complete" else None,
        "conditions": [{"type": outcome, "status": "True", "lastTransitionTime": ended}]
        * bool(outcome),
    }
    return Job.of(Object.of(V1Job, body))


def event(reason, message="", time=ELEVEN):
    return Event("u", reason, message, time)


def explained(subject, now=ELEVEN + 5 * MINUTE, at=None, **evidence):
    return explain.explain(Evidence(now, [subject], **evidence), subject, at)


def found(findings):
    return {finding.cause: finding.certainty for finding in findings}


def test_the_polling_controller_gave_up_after_100_misses():
    explanation = explained(cronjob(last=TEN - 9 * DAY), events=[event("FailedNeedsStart")])
    assert found(explanation.causes) == {Cause.TOO_MANY_MISSED: Certainty.CERTAIN}


def test_a_deadline_below_the_usual_delay():
    jobs = [job(TEN - hours * HOUR, delay=20 * SECOND) for hours in range(3)]
    explanation = explained(cronjob(startingDeadlineSeconds=15), jobs=jobs)
    assert found(explanation.causes)[Cause.DEADLINE_TOO_SHORT] is Certainty.LIKELY


def test_a_job_created_long_after_its_time():
    explanation = explained(cronjob(), TEN + 30 * MINUTE, jobs=[job(TEN, delay=9 * MINUTE)])
    assert explanation.verdict is Verdict.RAN
    assert found(explanation.causes) == {Cause.CONTROLLER_BEHIND: Certainty.LIKELY}


def test_a_start_that_waited_for_the_run_before_is_not_the_controllers_fault():
    jobs = [job(TEN, took=70 * MINUTE), job(ELEVEN, delay=10 * MINUTE)]
    subject = cronjob(last=ELEVEN, concurrencyPolicy="Forbid")
    explanation = explained(subject, ELEVEN + 30 * MINUTE, jobs=jobs)
    assert list(found(explanation.causes)) == [Cause.OUTLASTS_INTERVAL]


def test_a_creation_in_the_future_is_clock_skew():
    explanation = explained(cronjob(last=None, created=NOON + DAY))
    assert Cause.CLOCK_SKEW in found([*explanation.causes, *explanation.risks])


def test_too_many_misses_for_its_age_is_clock_skew():
    young = cronjob(last=None, created=TEN + MINUTE)
    assert Cause.CLOCK_SKEW in found(explained(young, events=[event("TooManyMissedTimes")]).causes)


@pytest.mark.parametrize(("text", "zone", "after", "times"), NEXT_TIMES[-3:])
def test_a_run_that_kubernetes_loses_to_an_unusual_clock_change(text, zone, after, times):
    explanation = explained(cronjob(text, utc(after), timeZone=zone), utc(times[0]) + HOUR)
    assert (explanation.verdict, explanation.time) == (Verdict.MISSED, utc(times[0]))
    assert explanation.causes[0].cause is Cause.NOT_SCHEDULED
    assert "can overlook" in explanation.causes[0].evidence[0]


@pytest.mark.parametrize(
    ("spec", "events", "verdict"),
    [
        ({"schedule": "nonsense"}, [], Verdict.MISSED),
        ({"timeZone": "Mars/Olympus"}, [event("UnknownTimeZone")], Verdict.MISSED),
        ({"timeZone": "Asia/Tokyo"}, [event("UnknownTimeZone", "Asia/Tokyo")], Verdict.MISSED),
        ({"timeZone": "Mars/Olympus"}, [], Verdict.UNKNOWN),  # only this machine may lack it
    ],
)
def test_a_schedule_or_zone_that_cannot_be_used(spec, events, verdict):
    explanation = explained(cronjob(**spec), events=events)
    assert explanation.verdict is verdict
    assert list(found(explanation.causes)) == [Cause.INVALID_SCHEDULE]


def test_a_run_that_is_only_just_due_is_not_called_missed():
    assert explained(cronjob(), ELEVEN + 2 * SECOND).verdict is Verdict.NOT_YET
    assert explained(cronjob(), at=NOON).verdict is Verdict.NOT_YET


def test_with_no_evidence_the_controller_is_only_a_possibility():
    assert found(explained(cronjob()).causes) == {Cause.CONTROLLER_BEHIND: Certainty.POSSIBLE}


def edited(subject, when, name="hello", field="schedule"):
    body = subject.to_dict()
    body["metadata"] |= {"generation": 2, "name": name, "managedFields": []}
    if when:
        entry = {"manager": "kubectl", "fieldsV1": {"f:spec": {f"f:{field}": {}}}}
        body["metadata"]["managedFields"].append(entry | {"time": rfc3339(when)})
    return Object.of(V1CronJob, body)


@pytest.mark.parametrize(
    ("subject", "when", "field"),
    [
        (cronjob("0 11 * * *"), NOON, "schedule"),
        (cronjob("0 10,11 * * *"), NOON, "schedule"),  # the last run fits both
        (cronjob("0 11 * * *", last=None, created=TEN), NOON, "schedule"),
        (cronjob("0 20 * * *", timeZone="Asia/Tokyo"), NOON, "timeZone"),
        (cronjob("@every 100m"), NOON, "schedule"),
        (cronjob("0 11 * * *"), None, "schedule"),  # something strips managedFields
    ],
)
def test_a_schedule_edited_to_a_past_time_is_not_the_controllers_fault(subject, when, field):
    subject = edited(subject, when, field=field)
    twin = edited(subject, NOON, "twin")
    explanation = explain.explain(Evidence(NOON + 5 * MINUTE, [subject, twin]), subject)
    assert explanation.verdict is Verdict.MISSED
    assert found(explanation.causes) == {Cause.SCHEDULE_EDITED: Certainty.LIKELY}


def test_an_edit_does_not_excuse_a_time_that_came_after_it():
    explanation = explained(edited(cronjob("0 11 * * *"), ELEVEN - MINUTE))
    assert list(found(explanation.causes)) == [Cause.CONTROLLER_BEHIND]


def test_an_edit_of_who_knows_what_does_not_hide_a_controller_that_is_down():
    subject, other = edited(cronjob(), ELEVEN + MINUTE, "edited"), cronjob()
    explanation = explain.explain(Evidence(ELEVEN + 5 * MINUTE, [subject, other]), subject)
    assert found(explanation.causes) == {
        Cause.SCHEDULE_EDITED: Certainty.POSSIBLE,
        Cause.CONTROLLER_BEHIND: Certainty.LIKELY,
    }


def test_an_edit_after_the_deadline_may_as_well_have_been_a_resume():
    explanation = explained(edited(cronjob(startingDeadlineSeconds=60), ELEVEN + 2 * MINUTE))
    assert found(explanation.causes) == {
        Cause.SCHEDULE_EDITED: Certainty.POSSIBLE,
        Cause.DEADLINE_PASSED: Certainty.CERTAIN,
    }


def test_an_edit_that_cannot_be_told_from_a_resume_names_both_and_says_so():
    body = edited(cronjob(startingDeadlineSeconds=60), ELEVEN + 2 * MINUTE).to_dict()
    body["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"]["f:suspend"] = {}
    causes = explained(Object.of(V1CronJob, body)).causes
    assert found(causes) == {
        Cause.SCHEDULE_EDITED: Certainty.POSSIBLE,
        Cause.SUSPENDED: Certainty.POSSIBLE,
        Cause.DEADLINE_PASSED: Certainty.CERTAIN,
    }
    remedies = " ".join(finding.remedy for finding in causes)
    assert "cannot be told from a resume" in remedies and "Nothing is broken" not in remedies


@pytest.mark.parametrize(
    ("delay", "also_owns", "causes"),
    [
        (2 * MINUTE, {}, {Cause.SUSPENDED: Certainty.LIKELY}),
        (2 * MINUTE, {"f:concurrencyPolicy": {}}, None),  # it may have edited that instead
        (10 * SECOND, {}, None),  # the controller still had time to start the run
    ],
)
def test_a_resume_after_the_deadline_is_not_the_controllers_fault(delay, also_owns, causes):
    subject = cronjob(startingDeadlineSeconds=60)
    body = edited(subject, ELEVEN + delay, field="suspend").to_dict()
    body["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"] |= also_owns
    subject, twin = Object.of(V1CronJob, body), edited(subject, ELEVEN + delay, "twin", "suspend")
    explanation = explain.explain(Evidence(ELEVEN + 130 * SECOND, [subject, twin]), subject)
    in_doubt = dict.fromkeys([Cause.SUSPENDED, Cause.CONTROLLER_BEHIND], Certainty.POSSIBLE)
    passed = {Cause.DEADLINE_PASSED: Certainty.CERTAIN}
    assert found(explanation.causes) == (causes or in_doubt) | passed


def test_a_cronjob_that_was_just_resumed_is_not_evidence_of_a_slow_controller():
    resumed = edited(cronjob(), ELEVEN + MINUTE, field="suspend")
    assert Evidence(ELEVEN + 2 * MINUTE, [resumed]).neglected == set()


@pytest.mark.parametrize(
    ("reason", "message", "causes", "ending"),
    [
        ("SawCompletedJob", "Saw completed job: {}, condition: Failed", "certain", "It failed."),
        ("SawCompletedJob", "Job {} has finished: Failed", "certain", "It failed."),
        ("SawCompletedJob", "Saw completed job: {}, status: Complete", None, "It succeeded."),
        ("MissingJob", "Active job went missing: {}", "possible", "shows how it ended."),
        ("SuccessfulDelete", "Deleted job {}", None, "shows how it ended."),
    ],
)
def test_a_later_success_does_not_hide_how_a_deleted_job_ended(reason, message, causes, ending):
    body, name = cronjob(last=ELEVEN).to_dict(), job_name("hello", TEN)
    body["status"]["lastSuccessfulTime"] = rfc3339(ELEVEN + MINUTE)
    events = [event("SuccessfulCreate", f"Created job {name}"), event(reason, message.format(name))]
    explanation = explained(Object.of(V1CronJob, body), at=TEN, jobs=[job(ELEVEN)], events=events)
    assert explanation.verdict is Verdict.RAN and explanation.basis.endswith(ending)
    assert found(explanation.causes) == ({Cause.JOB_FAILED: causes} if causes else {})


def test_a_past_time_that_starts_after_an_edit_is_not_a_slow_controller():
    subject = edited(cronjob("0 11 * * *", last=ELEVEN, startingDeadlineSeconds=3000), NOON)
    jobs = [job(ELEVEN, delay=2 * HOUR), job(TEN)]
    explanation = explained(subject, NOON + 2 * HOUR, jobs=jobs)
    assert found(explanation.causes) == {Cause.SCHEDULE_EDITED: Certainty.LIKELY}
    assert explanation.risks == ()


def test_a_run_beyond_the_history_limit_cannot_be_told_unless_an_event_names_it():
    jobs = [job(TEN - hours * HOUR) for hours in range(3)]
    earlier = TEN - 3 * HOUR
    assert explained(cronjob(), at=earlier, jobs=jobs).verdict is Verdict.UNKNOWN
    seen = event("SawCompletedJob", f"Saw completed job: {job_name('hello', earlier)}, status: x")
    assert explained(cronjob(), at=earlier, jobs=jobs, events=[seen]).verdict is Verdict.RAN


def test_a_gap_in_a_history_that_has_room_is_a_missed_run():
    explanation = explained(cronjob(last=NOON), NOON + MINUTE, ELEVEN, jobs=[job(TEN), job(NOON)])
    assert explanation.verdict is Verdict.MISSED
    assert found(explanation.causes)[Cause.PASSED_OVER] is Certainty.LIKELY
    assert "may still have run if its Job was deleted by hand" in explanation.basis


def test_a_gap_is_no_missed_run_if_the_controller_saw_its_job_go():
    gone = event("MissingJob", f"Active job went missing: {job_name('hello', ELEVEN)}", NOON)
    explanation = explained(
        cronjob(last=NOON), NOON + MINUTE, ELEVEN, jobs=[job(TEN), job(NOON)], events=[gone]
    )
    assert explanation.verdict is Verdict.RAN


def test_the_controllers_zone_is_an_assumption_that_is_stated_and_checked():
    subject = cronjob("0 19 * * *", timeZone=None)
    assert "--controller-zone" in explained(subject).caveats[-1]
    corrected = explained(subject, controller_zone=ZoneInfo("Asia/Tokyo"))
    assert (corrected.verdict, len(corrected.caveats)) == (Verdict.RAN, 1)


def test_an_events_text_cannot_steer_the_terminal():
    text = explain.as_text(explained(cronjob(), events=[event("FailedCreate", "no\x1b[2Jway")]))
    assert "no [2Jway" in text


def test_every_cause_has_a_remedy():
    assert REMEDIES.keys() == set(Cause)


def test_any_state_gets_an_answer_and_every_miss_a_reason():
    rng, verdicts = random.Random(6), set()
    schedules = ["* * * * *", "@hourly", "0,1 10 * * *", "0 0 29 2 *", "@every 90m", "0 0 31 2 *"]
    reasons = ["JobAlreadyActive", "FailedCreate", "TooManyMissedTimes", "SuccessfulDelete"]

    def some_time():
        return TEN + rng.randint(-9, 3) * rng.choice([MINUTE, HOUR, HOUR, 400 * DAY])

    for _ in range(400):
        times = {some_time() for _ in range(rng.randrange(4))}
        subject = cronjob(
            rng.choice(schedules),
            last=rng.choice([None, some_time(), some_time()]),
            created=rng.choice([LONG_AGO, some_time()]),
            active=[time for time in sorted(times) if rng.random() < 0.5],
            timeZone=rng.choice([None, "UTC", "Africa/Cairo"]),
            suspend=rng.random() < 0.1,
            concurrencyPolicy=rng.choice(["Allow", "Forbid", "Replace"]),
            startingDeadlineSeconds=rng.choice([None, None, 0, 5, 600, 2**63 - 1]),
        )
        explanation = explained(
            subject,
            at=rng.choice([None, some_time()]),
            jobs=[job(time, rng.choice([None, "Complete", "Failed"])) for time in sorted(times)],
            events=[event(reason, "x", some_time()) for reason in rng.sample(reasons, k=1)],
        )
        verdicts.add(explanation.verdict)
        assert explanation.causes or explanation.verdict is not Verdict.MISSED
        assert json.loads(json.dumps(explain.as_json(explanation)))["basis"]
        assert explain.as_text(explanation)
        assert explain.as_table([explanation])
    assert verdicts == set(Verdict)
