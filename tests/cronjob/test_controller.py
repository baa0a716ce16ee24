"""What wakes the running controller: changes, and timers on a fake clock."""

import re
from datetime import timedelta
from urllib.request import urlopen

import pytest
from kubernetes.client import V1CronJob, V1Job

from examples.cronjob.facts import SCHEDULED_AT
from examples.cronjob.rules import job_name
from pyclientgo.testing import FakeClock, FakeSource, eventually
from tests.cronjob.stage import HOUR, MINUTE, Notes, Stage, SteppedClock, running
from tests.cronjob.tables import NEXT_TIMES, utc
from tests.support.faultproxy import FaultProxy, faults

TEN, ELEVEN = utc("2025-01-02 10:00"), utc("2025-01-02 11:00")


def timer(clock):
    """When the controller will next wake."""
    deadline = clock.next_deadline
    return deadline and clock.now() + timedelta(seconds=deadline - clock.monotonic())


def wait_for_timer(clock, time):
    slack = timedelta(milliseconds=100)

    def is_set():
        if abs((timer(clock) or TEN) - time - slack) < slack / 100:
            return True
        # An idle worker may still be waiting for a timer that has since been cancelled.
        for _, condition in clock._sleepers.copy().values():
            with condition:
                condition.notify_all()
        return False

    eventually(is_set)


def run_until(clock, time):
    """Jumps to the timer, which must be set for `time`."""
    wait_for_timer(clock, time)
    clock.advance((time - clock.now()).total_seconds() + 0.2)


@pytest.mark.parametrize(
    ("text", "zone", "after", "times"), [row for row in NEXT_TIMES if row[1] != "UTC"]
)
def test_timers_follow_clock_changes(stage, text, zone, after, times):
    stage.cronjob(schedule=text, timeZone=zone, last=utc(after))
    clock = SteppedClock(utc(after))
    with running(stage.client, stage.namespace, clock):
        for time in map(utc, times):
            run_until(clock, time)
            eventually(lambda time=time: stage.status().last_schedule == time)
    assert stage.job_names() == [job_name("hello", utc(time)) for time in times]


def test_a_repeated_hour_gives_two_jobs_that_can_be_told_apart(stage):
    start = utc("2025-11-02 05:00")
    stage.cronjob(schedule="30 1 * * *", timeZone="America/New_York", last=start)
    clock = SteppedClock(start + 31 * MINUTE)
    with running(stage.client, stage.namespace, clock):
        run_until(clock, start + 90 * MINUTE)
        eventually(lambda: len(stage.active()) == 2)
    stamps = [job.annotations[SCHEDULED_AT] for job in stage.jobs()]
    assert stamps == ["2025-11-02T01:30:00-04:00", "2025-11-02T01:30:00-05:00"]


def test_waiting_costs_two_watches_and_nothing_else(stage, control_plane):
    stage.cronjob(last=TEN)
    clock = FakeClock(TEN)
    with FaultProxy(control_plane) as proxy, proxy.client() as client:
        with running(client, stage.namespace, clock) as controller:
            wait_for_timer(clock, ELEVEN)
            eventually(lambda: len(proxy.open_watches()) == 2)
            assert controller.passes == {"hello": 1}
            run_until(clock, ELEVEN)
            eventually(stage.active)
        assert sorted(request.resource for request in proxy.lists()) == ["cronjobs", "jobs"]


def test_a_forbidden_run_starts_as_soon_as_the_earlier_job_ends(stage):
    job = stage.job(stage.cronjob(last=TEN, concurrencyPolicy="Forbid"), TEN, listed=True)
    with running(stage.client, stage.namespace, FakeClock(ELEVEN + 90 * MINUTE)):
        eventually(lambda: "JobAlreadyActive" in stage.reasons())
        stage.set_progress(job.name, TEN, "Complete")
        eventually(lambda: stage.active() == [job_name("hello", ELEVEN + HOUR)])
    assert {event.field("source", "component") for event in stage.events()} == {
        "cronjob-controller"
    }


def test_deleting_a_job_wakes_its_cronjob(stage):
    job = stage.job(stage.cronjob(last=TEN), TEN, listed=True)
    with running(stage.client, stage.namespace, FakeClock(TEN)) as controller:
        eventually(lambda: controller.passes)
        stage.client.delete(V1Job, job.key, propagation="Background")
        eventually(lambda: "MissingJob" in stage.reasons() and not stage.active())


def test_a_relist_wakes_only_the_cronjob_whose_job_went_unseen(stage, control_plane):
    jobs = {name: stage.job(stage.cronjob(name, last=TEN), TEN, listed=True) for name in "ab"}
    with (
        FaultProxy(control_plane) as proxy,
        proxy.client() as client,
        running(client, stage.namespace, FakeClock(TEN)) as controller,
    ):
        eventually(lambda: set(controller.passes) == set(jobs))
        before = controller.passes["a"]
        with proxy.hold_events(lambda request: request.resource == "jobs"):
            stage.client.delete(V1Job, jobs["b"].key, propagation="Background")
            controller.informers.informer(V1Job).relist()
            eventually(lambda: "MissingJob" in stage.reasons("b") and not stage.active("b"))
    assert controller.passes["a"] == before


def test_a_job_that_changes_owner_wakes_both(stage):
    first, second = (stage.cronjob(name, last=TEN) for name in ("first", "second"))
    job = stage.job(first, TEN, "Complete")
    with running(stage.client, stage.namespace, FakeClock(TEN)) as controller:
        eventually(lambda: stage.status("first").last_success and controller.passes["first"] > 1)
        before = controller.passes["first"]
        owners = {"metadata": {"ownerReferences": [second.controller_reference()]}}
        stage.client.patch(V1Job, job.key, owners)
        eventually(lambda: stage.status("second").last_success)
        eventually(lambda: controller.passes["first"] > before)


def test_the_jobs_of_an_earlier_cronjob_with_the_name_are_not_ours(stage):
    earlier = stage.cronjob()
    job = stage.job(earlier, TEN, "Complete")
    stage.client.delete(V1CronJob, earlier.key)
    stage.cronjob(last=TEN, successfulJobsHistoryLimit=0)
    with running(stage.client, stage.namespace, FakeClock(ELEVEN)):
        eventually(stage.active)
    assert job.name in stage.job_names()
    assert stage.status().last_success is None


def test_resuming_starts_the_latest_missed_time_at_once(stage):
    stage.cronjob(last=TEN, suspend=True)
    clock = FakeClock(ELEVEN + 150 * MINUTE)
    with running(stage.client, stage.namespace, clock) as controller:
        eventually(lambda: controller.passes)
        assert (stage.jobs(), timer(clock)) == ([], None)
        stage.edit(suspend=False)
        assert eventually(stage.active) == [job_name("hello", ELEVEN + 2 * HOUR)]


@pytest.mark.parametrize("change", [{"schedule": "30 10,11 * * *"}, {"timeZone": "Asia/Kolkata"}])
def test_a_new_schedule_waits_for_its_next_time(stage, change):
    stage.cronjob(schedule="0 16,17 * * *", last=TEN)
    clock = FakeClock(ELEVEN)
    with running(stage.client, stage.namespace, clock):
        wait_for_timer(clock, TEN + 6 * HOUR)
        stage.edit(**change)  # by which 10:30 was due
        run_until(clock, ELEVEN + 30 * MINUTE)
        eventually(stage.active)
    assert stage.job_names() == [job_name("hello", ELEVEN + 30 * MINUTE)]


def test_a_refused_create_is_retried_after_a_back_off(stage, control_plane):
    stage.cronjob(last=TEN)
    clock = FakeClock(ELEVEN)
    with (
        FaultProxy(control_plane) as proxy,
        proxy.inject(faults.status(403), lambda r: r.is_write and r.resource == "jobs", times=3),
        proxy.client() as client,
        running(client, stage.namespace, clock),
    ):
        for delay in (0.005, 0.01, 0.02):
            wait = eventually(lambda: clock.next_deadline) - clock.monotonic()
            assert wait == pytest.approx(delay)
            clock.advance(delay * 1.01)
        eventually(lambda: stage.active() and "FailedCreate" in stage.reasons())


def test_a_date_that_never_comes_does_not_stall_the_others(stage):
    stage.cronjob("born-bad", "0 0 31 2 *", last=TEN)
    stage.cronjob("gone-bad", "@yearly", last=TEN)
    stage.cronjob(last=TEN)
    with running(stage.client, stage.namespace, FakeClock(ELEVEN)) as controller:
        eventually(lambda: stage.active() and controller.passes["gone-bad"])
        stage.edit("gone-bad", schedule="0 0 30 2 *")
        for name in ("born-bad", "gone-bad"):
            eventually(lambda name=name: stage.reasons(name) == {"InvalidSchedule"})


def test_the_manager_serves_the_skew_and_the_queue_by_their_usual_names(stage):
    stage.cronjob(last=TEN)
    with running(stage.client, stage.namespace, FakeClock(ELEVEN), metrics="127.0.0.1:0") as it:
        eventually(stage.active)
        with urlopen(f"http://{it.metrics_address}/metrics", timeout=30) as response:
            page = response.read().decode()
    assert 'cronjob_controller_job_creation_skew_duration_seconds_bucket{le="512.0"}' in page
    assert re.search(r'^workqueue_adds_total{.*name="cronjob"', page, re.MULTILINE)


def test_other_namespaces_are_left_alone(stage):
    other = Stage(stage.client)
    for each in (other, stage):
        each.cronjob(last=TEN)
    with running(stage.client, stage.namespace, FakeClock(ELEVEN)) as controller:
        eventually(stage.active)
        assert len(controller.cached(V1CronJob)) == 1
    assert other.jobs() == []


@pytest.mark.parametrize(
    ("change", "event", "passes"),
    [
        ({"schedule": "nonsense"}, "UnParseableCronJobSchedule!", 1),
        ({"timeZone": "Mars/Olympus"}, "UnknownTimeZone!", 2),
    ],
)
def test_an_edit_that_the_server_should_have_rejected_gets_an_event(change, event, passes):
    source, notes = FakeSource(), Notes()
    metadata = {"name": "hello", "namespace": "default", "generation": 1}
    metadata["creationTimestamp"] = "2025-01-02T09:00:00Z"
    body = {"metadata": metadata, "spec": {"schedule": "@yearly", "jobTemplate": {}}}
    cronjob = source.add(V1CronJob, body)
    with running(source, "default", FakeClock(TEN), notes=notes) as controller:
        eventually(lambda: controller.passes)
        cronjob.metadata.generation = 2
        cronjob.spec = cronjob.spec.model_validate(body["spec"] | change)
        source.update(cronjob)
        assert eventually(lambda: notes) == [event]
    assert controller.passes == {"hello": passes}
