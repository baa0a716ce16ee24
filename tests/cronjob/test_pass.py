"""One pass at a time, against a real API server, at a time that the test chooses."""

from datetime import timedelta

import pytest
from kubernetes.client import V1CronJob, V1Job, V1Namespace
from prometheus_client import REGISTRY

from examples.cronjob import rules
from examples.cronjob.facts import SCHEDULED_AT, Spec, Status
from examples.cronjob.reconciler import Pass
from examples.cronjob.rules import job_name
from pyclientgo import Object
from pyclientgo.errors import Conflict, Forbidden
from pyclientgo.testing import FakeClock, eventually
from tests.cronjob.stage import HOUR, MINUTE, POD, Notes
from tests.cronjob.tables import DUE, utc
from tests.support.faultproxy import FaultProxy, faults

TEN, ELEVEN, NOON = (utc(f"2025-01-02 {hour}:00") for hour in (10, 11, 12))
AT_TEN, AT_ELEVEN = "hello-28930200", "hello-28930260"
SKEW = "cronjob_controller_job_creation_skew_duration_seconds"


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
def proxy(control_plane):
    with FaultProxy(control_plane) as proxy:
        yield proxy


@pytest.fixture
def run(stage, notes, proxy):
    """Runs a pass. `cronjob` and `jobs` stand for the cache, which by default is up to date."""
    with proxy.client() as client:

        def run(now=ELEVEN, cronjob=None, jobs=None):
            cronjob = cronjob or stage.get()
            if jobs is None:
                jobs = [
                    job
                    for job in stage.jobs()
                    if job.controller and job.controller.uid == cronjob.uid
                ]
            notes.clear()
            proxy.clear()
            return Pass(client, notes, FakeClock(now), cronjob.original(), jobs).run()

        yield run


def refusing(proxy, method):
    return proxy.inject(faults.status(403), lambda r: (r.method, r.resource) == (method, "jobs"))


def altered(cronjob, **spec):
    """With values that the API server would reject."""
    body = cronjob.to_dict()
    body["spec"].update(spec)
    return Object.of(V1CronJob, body)


def started():
    return REGISTRY.get_sample_value(f"{SKEW}_count")


@pytest.mark.parametrize(("text", "last", "now", "deadline", "due", "missed"), DUE)
def test_only_the_due_time_is_started(stage, run, notes, text, last, now, deadline, due, missed):
    stage.cronjob(schedule=text, last=utc(f"2025-{last}"), startingDeadlineSeconds=deadline)
    assert run(utc(f"2025-{now}")) > utc(f"2025-{now}")
    assert stage.job_names() == ([job_name("hello", utc(f"2025-{due}"))] if due else [])
    assert stage.status().last_schedule == utc(f"2025-{due or last}")
    assert notes == ["TooManyMissedTimes!"] * (missed > 100) + ["SuccessfulCreate"] * bool(due)


def test_the_job_is_the_template_with_an_owner_and_its_time(stage, run, proxy):
    metadata = {"name": "ignored", "labels": {"team": "a"}, "annotations": {"note": "b"}}
    template = {"metadata": metadata, "spec": {"backoffLimit": 2, "template": POD}}
    cronjob = stage.cronjob(last=TEN, timeZone="Asia/Tokyo", jobTemplate=template)
    assert run(ELEVEN + MINUTE) == NOON
    [job] = stage.jobs()
    assert (job.name, job.labels, job.spec.backoff_limit) == (AT_ELEVEN, {"team": "a"}, 2)
    assert job.annotations == {"note": "b", SCHEDULED_AT: "2025-01-02T20:00:00+09:00"}
    assert job.metadata.owner_references == [cronjob.controller_reference()]
    entry = {"apiVersion": "batch/v1", "kind": "Job", "namespace": stage.namespace}
    entry |= {"name": AT_ELEVEN, "uid": job.uid, "resourceVersion": job.resource_version}
    expected = {"active": [entry], "lastScheduleTime": "2025-01-02T11:00:00Z"}
    assert stage.get().field("status") == expected
    assert [request.method for request in proxy.writes()] == ["POST", "PATCH"]


def test_a_first_run_counts_from_creation(stage, run):
    created = stage.cronjob(schedule="@every 1h").creation_timestamp
    assert run(created + 59 * MINUTE) == created + HOUR
    assert stage.jobs() == []
    run(created + HOUR)
    assert stage.status().last_schedule == created + HOUR


def test_with_nothing_to_do_the_cluster_is_not_called(stage, run, proxy):
    stage.job(stage.cronjob(last=TEN), TEN, listed=True)
    assert run(TEN + MINUTE) == ELEVEN
    assert proxy.requests == []


def test_the_skew_of_each_new_job_is_recorded(stage, run):
    stage.cronjob(last=TEN)
    count, total = started(), REGISTRY.get_sample_value(f"{SKEW}_sum")
    run()
    skew = (stage.jobs()[0].creation_timestamp - ELEVEN).total_seconds()
    assert (started(), REGISTRY.get_sample_value(f"{SKEW}_sum")) == (count + 1, total + skew)
    [metric] = [metric for metric in REGISTRY.collect() if metric.name == SKEW]
    bounds = [float(sample.labels["le"]) for sample in metric.samples if sample.labels]
    assert bounds == [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, float("inf")]


@pytest.mark.parametrize(
    ("spec", "events"),
    [
        ({"suspend": True}, []),
        ({"suspend": True, "schedule": "nonsense"}, []),
        ({"suspend": True, "timeZone": "Mars/Olympus"}, ["UnknownTimeZone!"]),
        ({"schedule": "nonsense"}, ["UnparseableSchedule!"]),
        ({"schedule": "TZ=UTC"}, ["UnsupportedSchedule!", "UnparseableSchedule!"]),
        ({"schedule": "0 0 31 2 *"}, ["InvalidSchedule!"]),
    ],
)
def test_a_gate_leaves_no_job_and_no_timer(stage, run, notes, spec, events):
    assert run(cronjob=altered(stage.cronjob(last=TEN), **spec)) is None
    assert (stage.jobs(), notes) == ([], events)


def test_a_cronjob_that_is_being_deleted_starts_nothing(stage, run, notes):
    cronjob = stage.cronjob(last=TEN, metadata={"finalizers": ["example.com/keep"]})
    stage.client.delete(V1CronJob, cronjob.key)
    assert run() is None
    assert (stage.jobs(), notes) == ([], [])


def test_a_zone_in_the_schedule_wins_with_a_warning(stage, run, notes):
    run(cronjob=altered(stage.cronjob(last=TEN), schedule="TZ=Asia/Tokyo 0 20 * * *"))
    assert stage.jobs()[0].annotations[SCHEDULED_AT] == "2025-01-02T11:00:00Z"
    assert notes == ["UnsupportedSchedule!", "SuccessfulCreate"]


def test_a_time_past_its_deadline_is_too_late():
    late = ELEVEN + timedelta(seconds=61)
    action = rules.decide("hello", Spec("@hourly", deadline=60), Status(), ELEVEN, late)
    assert action is rules.Action.TOO_LATE


@pytest.mark.parametrize(
    ("policy", "jobs", "last", "events"),
    [
        ("Allow", [AT_TEN, AT_ELEVEN], ELEVEN, ["SuccessfulCreate"]),
        ("Forbid", [AT_TEN], TEN, ["JobAlreadyActive"]),
        ("Replace", [AT_ELEVEN], ELEVEN, ["SuccessfulDelete", "SuccessfulCreate"]),
    ],
)
def test_the_policy_decides_about_a_running_job(stage, run, notes, policy, jobs, last, events):
    stage.job(stage.cronjob(last=TEN, concurrencyPolicy=policy), TEN, listed=True)
    assert run() == NOON
    assert stage.job_names() == stage.active() == jobs
    assert (stage.status().last_schedule, notes) == (last, events)


def test_a_time_whose_job_is_active_is_skipped_silently(stage, run, notes):
    stage.job(stage.cronjob(last=TEN, concurrencyPolicy="Replace"), ELEVEN, listed=True)
    assert run() == NOON
    assert (stage.active(), notes) == ([AT_ELEVEN], [])


def test_replace_deletes_in_the_background_and_does_not_mind_a_missing_job(
    stage, run, notes, proxy
):
    cronjob = stage.cronjob(last=TEN, concurrencyPolicy="Replace")
    cached = [stage.job(cronjob, time, listed=True) for time in (TEN - HOUR, TEN)]
    stage.client.delete(V1Job, cached[0].key, propagation="Background")
    run(jobs=cached)
    [delete] = [request for request in proxy.writes() if request.method == "DELETE"]
    assert delete.json()["propagationPolicy"] == "Background"
    assert (stage.active(), notes) == ([AT_ELEVEN], ["SuccessfulDelete", "SuccessfulCreate"])


@pytest.mark.parametrize(("method", "event"), [("GET", "FailedGet!"), ("DELETE", "FailedDelete!")])
def test_replace_starts_nothing_while_the_old_job_stays(stage, run, notes, proxy, method, event):
    stage.job(stage.cronjob(last=TEN, concurrencyPolicy="Replace"), TEN, listed=True)
    with refusing(proxy, method), pytest.raises(Forbidden):
        run()
    assert (stage.job_names(), stage.active(), notes) == ([AT_TEN], [AT_TEN], [event])


def test_status_is_kept_up_while_suspended(stage, run, notes):
    cronjob = stage.cronjob(last=TEN, suspend=True)
    stage.job(cronjob, TEN - HOUR, "Complete", listed=True)
    stage.job(cronjob, TEN, "Failed", listed=True)
    run()
    assert stage.status() == Status((), TEN, TEN - HOUR + MINUTE)
    assert notes == ["SawCompletedJob"] * 2


def test_the_last_success_counts_unlisted_jobs_and_never_falls(stage, run):
    cronjob = stage.cronjob(last=ELEVEN)
    older, newer = (stage.job(cronjob, time, "Complete") for time in (TEN - HOUR, TEN))
    run(jobs=[older, newer])
    run(jobs=[older])
    assert stage.status().last_success == TEN + MINUTE


def test_a_running_job_that_is_not_listed_is_reported_and_not_adopted(stage, run, notes):
    stage.job(stage.cronjob(last=ELEVEN), None, name="by-hand")
    run()
    assert (stage.active(), notes) == ([], ["UnexpectedJob!"])


def test_only_the_server_can_say_that_an_active_job_is_missing(stage, run, notes):
    job = stage.job(stage.cronjob(last=ELEVEN), ELEVEN, listed=True)
    run(jobs=[])
    assert (stage.active(), notes) == ([AT_ELEVEN], [])
    stage.client.delete(V1Job, job.key, propagation="Background")
    run(jobs=[])
    assert (stage.active(), notes) == ([], ["MissingJob"])


def test_losing_to_another_controller_neither_doubles_a_job_nor_overwrites_status(stage, run):
    stale = stage.cronjob(last=TEN, concurrencyPolicy="Replace")
    run()
    before = stage.get(), stage.jobs()
    with pytest.raises(Conflict):
        run(cronjob=stale, jobs=[])
    assert (stage.get(), stage.jobs()) == before


def test_our_own_unrecorded_job_is_recorded_with_no_event_or_metric(stage, run, notes):
    stage.job(stage.cronjob(last=TEN), ELEVEN)
    count = started()
    assert run(jobs=[]) == NOON
    assert (stage.active(), stage.status().last_schedule) == ([AT_ELEVEN], ELEVEN)
    assert (notes, started()) == ([], count)


def test_under_forbid_an_unrecorded_job_blocks_and_one_started_by_hand_does_not(stage, run):
    cronjob = stage.cronjob(last=TEN, concurrencyPolicy="Forbid")
    stage.job(cronjob, None, name="by-hand")
    stage.job(cronjob, ELEVEN)
    run(NOON)
    assert stage.job_names() == ["by-hand", AT_ELEVEN]
    stage.set_progress(AT_ELEVEN, ELEVEN, "Complete")
    run(NOON)
    assert stage.active() == [job_name("hello", NOON)]


def test_a_foreign_job_with_the_name_is_left_alone_and_the_timer_is_set(stage, run, notes):
    before = stage.cronjob(last=TEN)
    stage.job(None, None, name=AT_ELEVEN)
    assert run() == NOON
    assert (stage.get(), notes) == (before, [])


def test_status_is_written_even_if_the_create_fails(stage, run, notes, proxy):
    stage.job(stage.cronjob(last=TEN), TEN, "Complete", listed=True)
    with refusing(proxy, "POST"), pytest.raises(Forbidden):
        run()
    assert stage.status() == Status((), TEN, TEN + MINUTE)
    assert notes == ["SawCompletedJob", "FailedCreate!"]


def test_a_terminating_namespace_gives_a_retry_but_no_event(stage, run, notes):
    stage.cronjob(last=TEN)
    stage.client.delete(V1Namespace, stage.namespace)

    def refused():  # admission learns of the deletion a moment later
        try:
            stage.client.create(
                V1Job,
                {"metadata": {"generateName": "probe-"}, "spec": {"template": POD}},
                namespace=stage.namespace,
            )
        except Forbidden:
            return True

    eventually(refused)
    with pytest.raises(Forbidden):
        run()
    assert notes == []


@pytest.mark.parametrize(
    ("limit", "kept"), [(0, ""), (1, "a"), (2, "ac"), (3, "abc"), (None, "abcd")]
)
def test_history_goes_by_start_time_then_name(stage, run, limit, kept):
    cronjob = stage.cronjob(last=ELEVEN)
    starts = {"d": TEN - HOUR, "c": TEN, "b": TEN, "a": TEN}
    jobs = [stage.job(cronjob, time, "Failed", name=name) for name, time in starts.items()]
    unstarted = jobs.pop().to_dict()
    del unstarted["status"]["startTime"]  # which newer servers do not allow
    stage.job(cronjob, TEN - 9 * HOUR, "Complete", name="success")
    jobs += [Object.of(V1Job, unstarted), stage.client.get(V1Job, stage.key("success"))]
    run(cronjob=altered(stage.get(), failedJobsHistoryLimit=limit), jobs=jobs)
    assert stage.job_names() == [*kept, "success"]


def test_a_failure_to_trim_does_not_hold_up_the_start(stage, run, notes, proxy):
    stage.job(stage.cronjob(last=TEN, successfulJobsHistoryLimit=0), TEN, "Complete")
    with refusing(proxy, "DELETE"):
        assert run() == NOON
    assert notes == ["FailedDelete!", "SuccessfulCreate"]


def test_trimming_a_job_that_is_gone_is_silent(stage, run, notes):
    cronjob = stage.cronjob(last=ELEVEN, successfulJobsHistoryLimit=0)
    job = stage.job(cronjob, TEN, "Complete", listed=True)
    stage.client.delete(V1Job, job.key, propagation="Background")
    run(jobs=[job])
    assert (stage.active(), notes) == ([], [])


def test_the_jobs_that_are_started_and_deleted_are_logged(stage, run, caplog):
    cronjob = stage.cronjob(last=TEN, concurrencyPolicy="Replace", failedJobsHistoryLimit=0)
    failed = stage.job(cronjob, TEN - HOUR, "Failed")
    stage.job(cronjob, TEN, listed=True)
    with caplog.at_level("INFO", "cronjob"):
        run()
    assert caplog.messages == [
        f"deleted Job {failed.key}: it is beyond the history limit",
        f"deleted Job {stage.key(AT_TEN)}: the next run replaces it",
        f"started Job {stage.key(AT_ELEVEN)} for 2025-01-02T11:00:00Z",
    ]
