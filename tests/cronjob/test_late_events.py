"""The running controller comes to the same end however late its watches' events are."""

from contextlib import ExitStack

import pytest
from kubernetes.client import V1CronJob, V1Job

from examples.cronjob.rules import job_name
from pyclientgo.testing import FakeClock, eventually
from tests.cronjob.harness import HOUR, MINUTE, FakeRecorder, running
from tests.cronjob.tables import utc
from tests.support.faultproxy import FaultProxy

TEN, ELEVEN, NOON = (utc(f"2025-01-02 {hour}:00") for hour in (10, 11, 12))
AT_ELEVEN = job_name("hello", ELEVEN)
LATE = [("cronjobs",), ("jobs",), ("cronjobs", "jobs")]


class Lagging:
    """A controller that has been through `hello` once, at ten, behind a proxy."""

    def __init__(self, ns, proxy, manager):
        self.ns, self.proxy, self.manager = ns, proxy, manager
        eventually(lambda: manager.passes and len(proxy.open_watches()) == 2)

    def holding(self, *resources):
        return self.proxy.hold_events(lambda request: request.resource in resources)

    def wake_at(self, time):
        clock = self.manager.clock
        clock.advance((time - clock.now()).total_seconds())
        self.manager.controllers["cronjob"].queue.add(self.ns.key("hello"))

    def wait_until_taken(self):
        """Until a worker has the key, and so has either started on it or set it aside."""
        eventually(lambda: not len(self.manager.controllers["cronjob"].queue))

    def catch_up(self):
        """Until a whole reconcile has seen the cluster as it is."""
        ns, manager = self.ns, self.manager

        def versions(objects):
            return {obj.resource_version for obj in objects}

        eventually(lambda: versions(manager.cached(V1CronJob)) == versions(ns.cronjobs()))
        eventually(lambda: versions(manager.cached(V1Job)) == versions(ns.jobs()))
        for _ in range(2):  # the first may have begun earlier
            before = manager.passes["hello"]
            self.wake_at(manager.clock.now())
            eventually(lambda before=before: manager.passes["hello"] > before)

    def calls(self):
        single = (r for r in self.proxy.requests if not r.is_watch and not r.is_list)
        return [(r.method, r.resource) for r in single if r.resource in ("cronjobs", "jobs")]


@pytest.fixture
def recorded():
    return FakeRecorder()


@pytest.fixture
def start(ns, control_plane, recorded):
    with ExitStack() as stack:

        def start():
            proxy = stack.enter_context(FaultProxy(control_plane))
            client = stack.enter_context(proxy.client())
            manager = running(client, ns.namespace, FakeClock(TEN), recorded=recorded)
            return Lagging(ns, proxy, stack.enter_context(manager))

        yield start


@pytest.mark.parametrize("late", LATE)
def test_our_own_start_costs_no_read_no_warning_and_no_conflict(ns, start, recorded, late):
    ns.cronjob(last=TEN, concurrencyPolicy="Replace")
    ours = start()
    with ours.holding(*late):
        ours.wake_at(ELEVEN)
        assert eventually(ns.active) == [AT_ELEVEN]
        ours.wake_at(ELEVEN + MINUTE)
        ours.wait_until_taken()
    ours.catch_up()
    assert (ns.active(), recorded) == ([AT_ELEVEN], ["SuccessfulCreate"])
    assert ours.calls() == [("POST", "jobs"), ("PATCH", "cronjobs")]


@pytest.mark.parametrize("late", LATE)
def test_a_job_that_ends_and_is_pruned_at_once_is_not_started_again(ns, start, recorded, late):
    ns.cronjob(last=TEN, successfulJobsHistoryLimit=0)
    ours = start()
    with ours.holding(*late):
        ours.wake_at(ELEVEN)
        eventually(ns.active)
        ns.set_progress(AT_ELEVEN, ELEVEN, "Complete")
        ours.wake_at(ELEVEN + 2 * MINUTE)
        ours.wait_until_taken()
    eventually(lambda: ns.status().last_success == ELEVEN + MINUTE)
    ours.catch_up()
    assert (ns.jobs(), ns.active(), recorded) == (
        [],
        [],
        ["SuccessfulCreate", "SuccessfulDelete"],
    )
    assert [method for method, _ in ours.calls()] == ["POST", "PATCH", "DELETE", "PATCH"]


@pytest.mark.parametrize("late", LATE)
def test_forbid_holds_against_a_job_that_the_caches_have_not_seen(ns, start, recorded, late):
    ns.cronjob(last=TEN, concurrencyPolicy="Forbid")
    ours = start()
    with ours.holding(*late):
        ours.wake_at(NOON - MINUTE)
        eventually(ns.active)
        ours.wake_at(NOON)
        ours.wait_until_taken()
    ours.catch_up()
    assert ns.job_names() == ns.active() == [AT_ELEVEN]
    assert set(recorded) == {"SuccessfulCreate", "JobAlreadyActive"}


@pytest.mark.parametrize("late", LATE)
def test_another_controllers_start_is_neither_doubled_nor_forgotten(ns, start, recorded, late):
    cronjob = ns.cronjob(last=TEN, concurrencyPolicy="Replace")
    ours = start()
    with ours.holding(*late):
        theirs = ns.job(cronjob, ELEVEN, listed=True)
        before = ns.set_status("hello", lastScheduleTime="2025-01-02T11:00:00Z")
        if "cronjobs" not in late:
            ours.manager.informers.informer(V1CronJob).wait_for(before, timeout=30)
        ours.wake_at(ELEVEN)
        eventually(lambda: ("GET", "jobs") in ours.calls())
    ours.catch_up()
    assert (ns.get(), ns.jobs()) == (before, [theirs])
    assert set(recorded) <= {"UnexpectedJob!"}


def test_forbid_holds_against_another_controllers_job_before_its_status_shows(ns, start, recorded):
    cronjob = ns.cronjob(last=TEN, concurrencyPolicy="Forbid")
    ours = start()
    with ours.holding("cronjobs"):
        theirs = ns.job(cronjob, ELEVEN, listed=True)
        ours.manager.informers.informer(V1Job).wait_for(theirs, timeout=30)
        ours.wake_at(NOON)
        eventually(lambda: "JobAlreadyActive" in recorded)
    ours.catch_up()
    assert ns.job_names() == ns.active() == [AT_ELEVEN]


@pytest.mark.parametrize("replaced", [False, True])
def test_a_cronjob_that_is_gone_ends_quietly(ns, start, recorded, replaced):
    job = ns.job(ns.cronjob(last=TEN), TEN, listed=True)
    ours = start()
    with ours.holding("cronjobs"):
        ns.client.delete(V1CronJob, ns.key("hello"))
        successor = [ns.cronjob(last=TEN + HOUR / 2)] if replaced else []
        ns.set_progress(job.name, TEN, "Complete")
        eventually(lambda: any(request.status for request in ours.proxy.writes("cronjobs")))
    ours.catch_up()
    assert (ns.cronjobs(), ns.job_names()) == (successor, [job.name])
    assert set(recorded) == {"SawCompletedJob"}
