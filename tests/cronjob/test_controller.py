"""What wakes the running controller: changes, and timers on a fake clock."""

import re
from datetime import timedelta
from urllib.request import urlopen

import pytest
from kubernetes.client import V1CronJob, V1Job

from examples.cronjob.facts import SCHEDULED_AT
from examples.cronjob.rules import job_name
from pyclientgo.testing import FakeClock, FakeSource, eventually
from tests.cronjob.harness import HOUR, MINUTE, CronNamespace, FakeRecorder, SteppedClock, running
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
def test_timers_follow_clock_changes(ns, text, zone, after, times):
    ns.cronjob(schedule=text, timeZone=zone, last=utc(after))
    clock = SteppedClock(utc(after))
    with running(ns.client, ns.namespace, clock):
        for time in map(utc, times):
            run_until(clock, time)
            eventually(lambda time=time: ns.status().last_schedule == time)
    assert ns.job_names() == [job_name("hello", utc(time)) for time in times]


def test_a_repeated_hour_gives_two_jobs_that_can_be_told_apart(ns):
    start = utc("2025-11-02 05:00")
    ns.cronjob(schedule="30 1 * * *", timeZone="America/New_York", last=start)
    clock = SteppedClock(start + 31 * MINUTE)
    with running(ns.client, ns.namespace, clock):
        run_until(clock, start + 90 * MINUTE)
        eventually(lambda: len(ns.active()) == 2)
    stamps = [job.annotations[SCHEDULED_AT] for job in ns.jobs()]
    assert stamps == ["2025-11-02T01:30:00-04:00", "2025-11-02T01:30:00-05:00"]


def test_waiting_costs_two_watches_and_nothing_else(ns, control_plane):
    ns.cronjob(last=TEN)
    clock = FakeClock(TEN)
    with FaultProxy(control_plane) as proxy, proxy.client() as client:
        with running(client, ns.namespace, clock) as controller:
            wait_for_timer(clock, ELEVEN)
            eventually(lambda: len(proxy.open_watches()) == 2)
            assert controller.passes == {"hello": 1}
            run_until(clock, ELEVEN)
            eventually(ns.active)
        assert sorted(request.resource for request in proxy.lists()) == ["cronjobs", "jobs"]


def test_a_forbidden_run_starts_as_soon_as_the_earlier_job_ends(ns):
    job = ns.job(ns.cronjob(last=TEN, concurrencyPolicy="Forbid"), TEN, listed=True)
    with running(ns.client, ns.namespace, FakeClock(ELEVEN + 90 * MINUTE)):
        eventually(lambda: "JobAlreadyActive" in ns.reasons())
        ns.set_progress(job.name, TEN, "Complete")
        eventually(lambda: ns.active() == [job_name("hello", ELEVEN + HOUR)])
    assert {event.field("source", "component") for event in ns.events()} == {"cronjob-controller"}


def test_deleting_a_job_wakes_its_cronjob(ns):
    job = ns.job(ns.cronjob(last=TEN), TEN, listed=True)
    with running(ns.client, ns.namespace, FakeClock(TEN)) as controller:
        eventually(lambda: controller.passes)
        ns.client.delete(V1Job, job.key, propagation="Background")
        eventually(lambda: "MissingJob" in ns.reasons() and not ns.active())


def test_a_relist_wakes_only_the_cronjob_whose_job_went_unseen(ns, control_plane):
    jobs = {name: ns.job(ns.cronjob(name, last=TEN), TEN, listed=True) for name in "ab"}
    with (
        FaultProxy(control_plane) as proxy,
        proxy.client() as client,
        running(client, ns.namespace, FakeClock(TEN)) as controller,
    ):
        eventually(lambda: set(controller.passes) == set(jobs))
        before = controller.passes["a"]
        with proxy.hold_events(lambda request: request.resource == "jobs"):
            ns.client.delete(V1Job, jobs["b"].key, propagation="Background")
            controller.informers.informer(V1Job).relist()
            eventually(lambda: "MissingJob" in ns.reasons("b") and not ns.active("b"))
    assert controller.passes["a"] == before


def test_a_job_that_changes_owner_wakes_both(ns):
    first, second = (ns.cronjob(name, last=TEN) for name in ("first", "second"))
    job = ns.job(first, TEN, "Complete")
    with running(ns.client, ns.namespace, FakeClock(TEN)) as controller:
        eventually(lambda: ns.status("first").last_success and controller.passes["first"] > 1)
        before = controller.passes["first"]
        owners = {"metadata": {"ownerReferences": [second.controller_reference()]}}
        ns.client.patch(V1Job, job.key, owners)
        eventually(lambda: ns.status("second").last_success)
        eventually(lambda: controller.passes["first"] > before)


def test_the_jobs_of_an_earlier_cronjob_with_the_name_are_not_ours(ns):
    earlier = ns.cronjob()
    job = ns.job(earlier, TEN, "Complete")
    ns.client.delete(V1CronJob, earlier.key)
    ns.cronjob(last=TEN, successfulJobsHistoryLimit=0)
    with running(ns.client, ns.namespace, FakeClock(ELEVEN)):
        eventually(ns.active)
    assert job.name in ns.job_names()
    assert ns.status().last_success is None


def test_resuming_starts_the_latest_missed_time_at_once(ns):
    ns.cronjob(last=TEN, suspend=True)
    clock = FakeClock(ELEVEN + 150 * MINUTE)
    with running(ns.client, ns.namespace, clock) as controller:
        eventually(lambda: controller.passes)
        assert (ns.jobs(), timer(clock)) == ([], None)
        ns.edit(suspend=False)
        assert eventually(ns.active) == [job_name("hello", ELEVEN + 2 * HOUR)]


@pytest.mark.parametrize("change", [{"schedule": "30 10,11 * * *"}, {"timeZone": "Asia/Kolkata"}])
def test_a_new_schedule_waits_for_its_next_time(ns, change):
    ns.cronjob(schedule="0 16,17 * * *", last=TEN)
    clock = FakeClock(ELEVEN)
    with running(ns.client, ns.namespace, clock):
        wait_for_timer(clock, TEN + 6 * HOUR)
        ns.edit(**change)  # by which 10:30 was due
        run_until(clock, ELEVEN + 30 * MINUTE)
        eventually(ns.active)
    assert ns.job_names() == [job_name("hello", ELEVEN + 30 * MINUTE)]


def test_a_refused_create_is_retried_after_a_back_off(ns, control_plane):
    ns.cronjob(last=TEN)
    clock = FakeClock(ELEVEN)
    with (
        FaultProxy(control_plane) as proxy,
        proxy.inject(faults.status(403), lambda r: r.is_write and r.resource == "jobs", times=3),
        proxy.client() as client,
        running(client, ns.namespace, clock),
    ):
        for delay in (0.005, 0.01, 0.02):
            wait = eventually(lambda: clock.next_deadline) - clock.monotonic()
            assert wait == pytest.approx(delay)
            clock.advance(delay * 1.01)
        eventually(lambda: ns.active() and "FailedCreate" in ns.reasons())


def test_a_date_that_never_comes_does_not_stall_the_others(ns):
    ns.cronjob("born-bad", "0 0 31 2 *", last=TEN)
    ns.cronjob("gone-bad", "@yearly", last=TEN)
    ns.cronjob(last=TEN)
    with running(ns.client, ns.namespace, FakeClock(ELEVEN)) as controller:
        eventually(lambda: ns.active() and controller.passes["gone-bad"])
        ns.edit("gone-bad", schedule="0 0 30 2 *")
        for name in ("born-bad", "gone-bad"):
            eventually(lambda name=name: ns.reasons(name) == {"InvalidSchedule"})


def test_the_manager_serves_the_skew_and_the_queue_by_their_usual_names(ns):
    ns.cronjob(last=TEN)
    with running(ns.client, ns.namespace, FakeClock(ELEVEN), metrics="127.0.0.1:0") as it:
        eventually(ns.active)
        with urlopen(f"http://{it.metrics_address}/metrics", timeout=30) as response:
            page = response.read().decode()
    assert 'cronjob_controller_job_creation_skew_duration_seconds_bucket{le="512.0"}' in page
    assert re.search(r'^workqueue_adds_total{.*name="cronjob"', page, re.MULTILINE)


def test_other_namespaces_are_left_alone(ns):
    other = CronNamespace(ns.client)
    for each in (other, ns):
        each.cronjob(last=TEN)
    with running(ns.client, ns.namespace, FakeClock(ELEVEN)) as controller:
        eventually(ns.active)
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
    source, recorded = FakeSource(), FakeRecorder()
    metadata = {"name": "hello", "namespace": "default", "generation": 1}
    metadata["creationTimestamp"] = "2025-01-02T09:00:00Z"
    body = {"metadata": metadata, "spec": {"schedule": "@yearly", "jobTemplate": {}}}
    cronjob = source.add(V1CronJob, body)
    with running(source, "default", FakeClock(TEN), recorded=recorded) as controller:
        eventually(lambda: controller.passes)
        cronjob.metadata.generation = 2
        cronjob.spec = cronjob.spec.model_validate(body["spec"] | change)
        source.update(cronjob)
        assert eventually(lambda: recorded) == [event]
    assert controller.passes == {"hello": passes}
