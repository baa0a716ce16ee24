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
from tests.cronjob.harness import HOUR, MINUTE, POD, FakeRecorder
from tests.cronjob.tables import DUE, utc
from tests.support.faultproxy import FaultProxy, faults

TEN, ELEVEN, NOON = (utc(f"2025-01-02 {hour}:00") for hour in (10, 11, 12))
AT_TEN, AT_ELEVEN = "hello-28930200", "hello-28930260"
SKEW = "cronjob_controller_job_creation_skew_duration_seconds"


@pytest.fixture
def recorded():
    return FakeRecorder()


@pytest.fixture
def proxy(control_plane):
    with FaultProxy(control_plane) as proxy:
        yield proxy


@pytest.fixture
def run(ns, recorded, proxy):
    """Runs a pass. `cronjob` and `jobs` stand for the cache, which by default is up to date."""
    with proxy.client() as client:

        def run(now=ELEVEN, cronjob=None, jobs=None):
            cronjob = cronjob or ns.get()
            if jobs is None:
                jobs = [
                    job for job in ns.jobs() if job.controller and job.controller.uid == cronjob.uid
                ]
            recorded.clear()
            proxy.clear()
            return Pass(client, recorded, FakeClock(now), cronjob.original(), jobs).run()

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
def test_only_the_due_time_is_started(ns, run, recorded, text, last, now, deadline, due, missed):
    ns.cronjob(schedule=text, last=utc(f"2025-{last}"), startingDeadlineSeconds=deadline)
    assert run(utc(f"2025-{now}")) > utc(f"2025-{now}")
    assert ns.job_names() == ([job_name("hello", utc(f"2025-{due}"))] if due else [])
    assert ns.status().last_schedule == utc(f"2025-{due or last}")
    assert recorded == ["TooManyMissedTimes!"] * (missed > 100) + ["SuccessfulCreate"] * bool(due)


def test_the_job_is_the_template_with_an_owner_and_its_time(ns, run, proxy):
    metadata = {"name": "ignored", "labels": {"team": "a"}, "annotations": {"note": "b"}}
    template = {"metadata": metadata, "spec": {"backoffLimit": 2, "template": POD}}
    cronjob = ns.cronjob(last=TEN, timeZone="Asia/Tokyo", jobTemplate=template)
    assert run(ELEVEN + MINUTE) == NOON
    [job] = ns.jobs()
    assert (job.name, job.labels, job.spec.backoff_limit) == (AT_ELEVEN, {"team": "a"}, 2)
    assert job.annotations == {"note": "b", SCHEDULED_AT: "2025-01-02T20:00:00+09:00"}
    assert job.metadata.owner_references == [cronjob.controller_reference()]
    entry = {"apiVersion": "batch/v1", "kind": "Job", "namespace": ns.namespace}
    entry |= {"name": AT_ELEVEN, "uid": job.uid, "resourceVersion": job.resource_version}
    expected = {"active": [entry], "lastScheduleTime": "2025-01-02T11:00:00Z"}
    assert ns.get().field("status") == expected
    assert [request.method for request in proxy.writes()] == ["POST", "PATCH"]


def test_a_first_run_counts_from_creation(ns, run):
    created = ns.cronjob(schedule="@every 1h").creation_timestamp
    assert run(created + 59 * MINUTE) == created + HOUR
    assert ns.jobs() == []
    run(created + HOUR)
    assert ns.status().last_schedule == created + HOUR


def test_with_nothing_to_do_the_cluster_is_not_called(ns, run, proxy):
    ns.job(ns.cronjob(last=TEN), TEN, listed=True)
    assert run(TEN + MINUTE) == ELEVEN
    assert proxy.requests == []


def test_the_skew_of_each_new_job_is_recorded(ns, run):
    ns.cronjob(last=TEN)
    count, total = started(), REGISTRY.get_sample_value(f"{SKEW}_sum")
    run()
    skew = (ns.jobs()[0].creation_timestamp - ELEVEN).total_seconds()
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
def test_a_gate_leaves_no_job_and_no_timer(ns, run, recorded, spec, events):
    assert run(cronjob=altered(ns.cronjob(last=TEN), **spec)) is None
    assert (ns.jobs(), recorded) == ([], events)


def test_a_cronjob_that_is_being_deleted_starts_nothing(ns, run, recorded):
    cronjob = ns.cronjob(last=TEN, metadata={"finalizers": ["example.com/keep"]})
    ns.client.delete(V1CronJob, cronjob.key)
    assert run() is None
    assert (ns.jobs(), recorded) == ([], [])


def test_a_zone_in_the_schedule_wins_with_a_warning(ns, run, recorded):
    run(cronjob=altered(ns.cronjob(last=TEN), schedule="TZ=Asia/Tokyo 0 20 * * *"))
    assert ns.jobs()[0].annotations[SCHEDULED_AT] == "2025-01-02T11:00:00Z"
    assert recorded == ["UnsupportedSchedule!", "SuccessfulCreate"]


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
def test_the_policy_decides_about_a_running_job(ns, run, recorded, policy, jobs, last, events):
    ns.job(ns.cronjob(last=TEN, concurrencyPolicy=policy), TEN, listed=True)
    assert run() == NOON
    assert ns.job_names() == ns.active() == jobs
    assert (ns.status().last_schedule, recorded) == (last, events)


def test_a_time_whose_job_is_active_is_skipped_silently(ns, run, recorded):
    ns.job(ns.cronjob(last=TEN, concurrencyPolicy="Replace"), ELEVEN, listed=True)
    assert run() == NOON
    assert (ns.active(), recorded) == ([AT_ELEVEN], [])


def test_replace_deletes_in_the_background_and_does_not_mind_a_missing_job(
    ns, run, recorded, proxy
):
    cronjob = ns.cronjob(last=TEN, concurrencyPolicy="Replace")
    cached = [ns.job(cronjob, time, listed=True) for time in (TEN - HOUR, TEN)]
    ns.client.delete(V1Job, cached[0].key, propagation="Background")
    run(jobs=cached)
    [delete] = [request for request in proxy.writes() if request.method == "DELETE"]
    assert delete.json()["propagationPolicy"] == "Background"
    assert (ns.active(), recorded) == ([AT_ELEVEN], ["SuccessfulDelete", "SuccessfulCreate"])


@pytest.mark.parametrize(("method", "event"), [("GET", "FailedGet!"), ("DELETE", "FailedDelete!")])
def test_replace_starts_nothing_while_the_old_job_stays(ns, run, recorded, proxy, method, event):
    ns.job(ns.cronjob(last=TEN, concurrencyPolicy="Replace"), TEN, listed=True)
    with refusing(proxy, method), pytest.raises(Forbidden):
        run()
    assert (ns.job_names(), ns.active(), recorded) == ([AT_TEN], [AT_TEN], [event])


def test_status_is_kept_up_while_suspended(ns, run, recorded):
    cronjob = ns.cronjob(last=TEN, suspend=True)
    ns.job(cronjob, TEN - HOUR, "Complete", listed=True)
    ns.job(cronjob, TEN, "Failed", listed=True)
    run()
    assert ns.status() == Status((), TEN, TEN - HOUR + MINUTE)
    assert recorded == ["SawCompletedJob"] * 2


def test_the_last_success_counts_unlisted_jobs_and_never_falls(ns, run):
    cronjob = ns.cronjob(last=ELEVEN)
    older, newer = (ns.job(cronjob, time, "Complete") for time in (TEN - HOUR, TEN))
    run(jobs=[older, newer])
    run(jobs=[older])
    assert ns.status().last_success == TEN + MINUTE


def test_a_running_job_that_is_not_listed_is_reported_and_not_adopted(ns, run, recorded):
    ns.job(ns.cronjob(last=ELEVEN), None, name="by-hand")
    run()
    assert (ns.active(), recorded) == ([], ["UnexpectedJob!"])


def test_only_the_server_can_say_that_an_active_job_is_missing(ns, run, recorded):
    job = ns.job(ns.cronjob(last=ELEVEN), ELEVEN, listed=True)
    run(jobs=[])
    assert (ns.active(), recorded) == ([AT_ELEVEN], [])
    ns.client.delete(V1Job, job.key, propagation="Background")
    run(jobs=[])
    assert (ns.active(), recorded) == ([], ["MissingJob"])


def test_losing_to_another_controller_neither_doubles_a_job_nor_overwrites_status(ns, run):
    stale = ns.cronjob(last=TEN, concurrencyPolicy="Replace")
    run()
    before = ns.get(), ns.jobs()
    with pytest.raises(Conflict):
        run(cronjob=stale, jobs=[])
    assert (ns.get(), ns.jobs()) == before


def test_our_own_unrecorded_job_is_recorded_with_no_event_or_metric(ns, run, recorded):
    ns.job(ns.cronjob(last=TEN), ELEVEN)
    count = started()
    assert run(jobs=[]) == NOON
    assert (ns.active(), ns.status().last_schedule) == ([AT_ELEVEN], ELEVEN)
    assert (recorded, started()) == ([], count)


def test_under_forbid_an_unrecorded_job_blocks_and_one_started_by_hand_does_not(ns, run):
    cronjob = ns.cronjob(last=TEN, concurrencyPolicy="Forbid")
    ns.job(cronjob, None, name="by-hand")
    ns.job(cronjob, ELEVEN)
    run(NOON)
    assert ns.job_names() == ["by-hand", AT_ELEVEN]
    ns.set_progress(AT_ELEVEN, ELEVEN, "Complete")
    run(NOON)
    assert ns.active() == [job_name("hello", NOON)]


def test_a_foreign_job_with_the_name_is_left_alone_and_the_timer_is_set(ns, run, recorded):
    before = ns.cronjob(last=TEN)
    ns.job(None, None, name=AT_ELEVEN)
    assert run() == NOON
    assert (ns.get(), recorded) == (before, [])


def test_status_is_written_even_if_the_create_fails(ns, run, recorded, proxy):
    ns.job(ns.cronjob(last=TEN), TEN, "Complete", listed=True)
    with refusing(proxy, "POST"), pytest.raises(Forbidden):
        run()
    assert ns.status() == Status((), TEN, TEN + MINUTE)
    assert recorded == ["SawCompletedJob", "FailedCreate!"]


def test_a_terminating_namespace_gives_a_retry_but_no_event(ns, run, recorded):
    ns.cronjob(last=TEN)
    ns.client.delete(V1Namespace, ns.namespace)

    def refused():  # admission learns of the deletion a moment later
        try:
            ns.client.create(
                V1Job,
                {"metadata": {"generateName": "probe-"}, "spec": {"template": POD}},
                namespace=ns.namespace,
            )
        except Forbidden:
            return True

    eventually(refused)
    with pytest.raises(Forbidden):
        run()
    assert recorded == []


@pytest.mark.parametrize(
    ("limit", "kept"), [(0, ""), (1, "a"), (2, "ac"), (3, "abc"), (None, "abcd")]
)
def test_history_goes_by_start_time_then_name(ns, run, limit, kept):
    cronjob = ns.cronjob(last=ELEVEN)
    starts = {"d": TEN - HOUR, "c": TEN, "b": TEN, "a": TEN}
    jobs = [ns.job(cronjob, time, "Failed", name=name) for name, time in starts.items()]
    unstarted = jobs.pop().to_dict()
    del unstarted["status"]["startTime"]  # which newer servers do not allow
    ns.job(cronjob, TEN - 9 * HOUR, "Complete", name="success")
    jobs += [Object.of(V1Job, unstarted), ns.client.get(V1Job, ns.key("success"))]
    run(cronjob=altered(ns.get(), failedJobsHistoryLimit=limit), jobs=jobs)
    assert ns.job_names() == [*kept, "success"]


def test_a_failure_to_trim_does_not_hold_up_the_start(ns, run, recorded, proxy):
    ns.job(ns.cronjob(last=TEN, successfulJobsHistoryLimit=0), TEN, "Complete")
    with refusing(proxy, "DELETE"):
        assert run() == NOON
    assert recorded == ["FailedDelete!", "SuccessfulCreate"]


def test_trimming_a_job_that_is_gone_is_silent(ns, run, recorded):
    cronjob = ns.cronjob(last=ELEVEN, successfulJobsHistoryLimit=0)
    job = ns.job(cronjob, TEN, "Complete", listed=True)
    ns.client.delete(V1Job, job.key, propagation="Background")
    run(jobs=[job])
    assert (ns.active(), recorded) == ([], [])


def test_the_jobs_that_are_started_and_deleted_are_logged(ns, run, caplog):
    cronjob = ns.cronjob(last=TEN, concurrencyPolicy="Replace", failedJobsHistoryLimit=0)
    failed = ns.job(cronjob, TEN - HOUR, "Failed")
    ns.job(cronjob, TEN, listed=True)
    with caplog.at_level("INFO", "cronjob"):
        run()
    assert caplog.messages == [
        f"deleted Job {failed.key}: it is beyond the history limit",
        f"deleted Job {ns.key(AT_TEN)}: the next run replaces it",
        f"started Job {ns.key(AT_ELEVEN)} for 2025-01-02T11:00:00Z",
    ]
