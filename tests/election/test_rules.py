"""The election's rules: a fake clock for the timing, and a real server for the Lease."""

import _thread
import asyncio
import math
import re
import socket
import threading
from contextlib import ExitStack

import prometheus_client
import pytest

from pyclientgo import Client, Resource, metrics
from pyclientgo.controller import EventRecorder, LeaderElector
from pyclientgo.errors import LeadershipLost, TransportError
from pyclientgo.testing import eventually
from tests.election.candidates import LEASES, WAIT, Candidate, Tap, failing

START = "2025-01-01T00:00:00.000000Z"


class Harness:
    def __init__(self, client, namespace, clock, stack):
        self.client, self.namespace, self.clock, self.stack = client, namespace, clock, stack
        self.name = f"lock-{namespace}"
        self.key = f"{namespace}/{self.name}"
        self.tap = Tap(client)

    def start(self, **options):
        candidate = Candidate(self.tap, self.key, identity="us", clock=self.clock, **options)
        self.stack.callback(candidate.finish)
        return candidate

    def leader(self, **options):
        candidate = self.start(**options)
        assert candidate.leading.wait(WAIT)
        self.clock.wait_for_sleepers(2, WAIT)  # the renewal, and the deadline
        return candidate

    def follower(self, **options):
        candidate = self.start(**options)
        self.clock.wait_for_sleepers(1, WAIT)
        return candidate

    def run_until(self, time, *, sleepers):
        """Move the clock from one wake-up to the next, letting each attempt finish."""
        while self.clock.monotonic() < time:
            self.clock.advance(min(self.clock.next_deadline, time) - self.clock.monotonic())
            self.clock.wait_for_sleepers(sleepers, WAIT)

    def write(self, holder, seconds=15, **spec):
        spec |= {"holderIdentity": holder, "leaseDurationSeconds": seconds}
        body = {"metadata": {"namespace": self.namespace, "name": self.name}, "spec": spec}
        self.client.apply(LEASES, body, field_manager="rival", force=True)

    def annotate(self, value):
        self.client.patch(LEASES, self.key, {"metadata": {"annotations": {"note": value}}})

    def hang(self):
        """Make requests block in a way that not even closing the client interrupts."""
        entered, resume = threading.Event(), threading.Event()
        self.tap.before = lambda verb: (entered.set(), resume.wait())
        self.stack.callback(resume.set)
        return entered, resume

    @property
    def spec(self):
        return self.client.get(LEASES, self.key).field("spec")


@pytest.fixture
def harness(kube_client, kube_namespace, fake_clock):
    with ExitStack() as stack:
        yield Harness(kube_client, kube_namespace, fake_clock, stack)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"lease_duration": 10}, ValueError, "lease_duration .* must exceed renew_deadline"),
        ({"retry_period": 9}, ValueError, r"must exceed 1.2 \* retry_period"),
        ({"retry_period": 0}, ValueError, "retry_period must be above zero"),
        ({"renew_deadline": math.nan}, ValueError, "renew_deadline must be finite"),
        ({"lease_duration": 2**31}, ValueError, "lease_duration must fit"),
        ({"lease_duration": "15s"}, TypeError, "lease_duration must be an int or a float"),
        ({"identity": ""}, ValueError, "identity"),
        ({"lease": "ns/My_Lock"}, ValueError, "'My_Lock' is not a valid name"),
        ({"lease": "a/b/c"}, ValueError, "'b/c' is not a valid name"),
        ({"lease": "/lock"}, ValueError, "not a valid namespace"),
        ({"lease": ""}, ValueError, "not a valid name"),
        ({"lease": None}, TypeError, "namespace/name"),
        ({"on_new_leader": "print"}, TypeError, "on_new_leader"),
        ({"recorder": print}, TypeError, "must be an EventRecorder"),
    ],
)
def test_bad_settings_raise_at_construction(kube_client, options, error, message):
    with pytest.raises(error, match=message):
        LeaderElector(kube_client, **{"lease": "ns/lock", **options})


def test_a_coroutine_cannot_be_the_work(kube_client):
    async def lead(ended): ...

    with pytest.raises(TypeError, match="async def"):
        LeaderElector(kube_client, "ns/lock").run(lead, threading.Event())


def test_an_asyncio_event_cannot_be_the_stop(kube_client):
    with pytest.raises(TypeError, match=r"must be a threading\.Event"):
        LeaderElector(kube_client, "ns/lock").run(print, asyncio.Event())


def test_default_identities_name_the_host_and_differ(kube_client):
    one, other = (LeaderElector(kube_client, "ns/lock").identity for _ in range(2))
    assert one != other
    assert re.fullmatch(re.escape(socket.gethostname()) + "_[-0-9a-f]{36}", one)


def test_a_bare_name_is_in_the_clients_namespace(harness, control_plane):
    with Client.from_kubeconfig(
        control_plane.kubeconfig_for(namespace=harness.namespace)
    ) as client:
        LeaderElector(client, harness.name).run(lambda ended: None, threading.Event())
    assert harness.spec["leaseTransitions"] == 0


def test_the_first_candidate_creates_the_lease(harness):
    elector = harness.leader().elector
    assert (elector.is_leader, elector.leader, elector.healthy) == (True, "us", True)
    assert harness.spec == {
        "holderIdentity": "us",
        "leaseDurationSeconds": 15,
        "acquireTime": START,
        "renewTime": START,
        "leaseTransitions": 0,
    }


def test_a_fractional_duration_is_rounded_up_so_that_rivals_wait_long_enough(harness):
    harness.leader(lease_duration=10.5, renew_deadline=10.2)
    assert harness.spec["leaseDurationSeconds"] == 11


def test_a_renewal_is_one_write_that_moves_only_the_renew_time(harness):
    harness.leader()
    before = harness.spec
    harness.tap.verbs.clear()
    harness.run_until(20, sleepers=2)
    assert harness.tap.verbs == ["update"] * 10
    assert harness.spec == before | {"renewTime": "2025-01-01T00:00:20.000000Z"}


def test_a_renewal_keeps_what_others_put_on_the_lease_and_is_counted_as_slow(harness):
    registry = prometheus_client.CollectorRegistry()
    metrics.enable(registry)
    labels = {"name": harness.name}
    us = harness.leader()
    harness.annotate("kept")
    harness.run_until(2, sleepers=2)
    assert harness.spec["renewTime"] == "2025-01-01T00:00:02.000000Z"
    assert harness.client.get(LEASES, harness.key).annotations == {"note": "kept"}
    assert registry.get_sample_value("leader_election_slowpath_total", labels) == 1
    assert registry.get_sample_value("leader_election_master_status", labels) == 1
    us.finish()
    assert registry.get_sample_value("leader_election_master_status", labels) == 0


@pytest.mark.parametrize("renewed", ["1999-01-01T00:00:00.000000Z", "2999-01-01T00:00:00.000000Z"])
def test_a_newcomer_waits_the_records_own_duration_whatever_its_timestamps_say(harness, renewed):
    harness.write("them", 21, renewTime=renewed, leaseTransitions=4)
    us = harness.follower()
    harness.run_until(20.5, sleepers=1)
    assert (us.elector.is_leader, us.elector.leader, us.elector.healthy) == (False, "them", True)
    assert set(harness.tap.verbs) == {"get"}
    assert 9 <= len(harness.tap.verbs) <= 11  # every 2 to 2.4 s
    harness.clock.advance(0.5)
    assert us.leading.wait(WAIT)
    assert harness.spec["leaseTransitions"] == 5
    assert harness.spec["acquireTime"] == "2025-01-01T00:00:21.000000Z"


def test_a_holder_that_keeps_renewing_is_never_replaced(harness):
    harness.write("them")
    harness.follower()
    for second in range(10, 50, 10):
        harness.run_until(second, sleepers=1)
        harness.write("them", renewTime=f"2025-01-01T00:00:{second}.000000Z")
    assert set(harness.tap.verbs) == {"get"}


def test_metadata_changes_do_not_keep_a_dead_holders_lease_alive(harness):
    harness.write("them")
    us = harness.follower()
    harness.annotate("changed")
    harness.run_until(14, sleepers=1)
    harness.clock.advance(1)
    assert us.leading.wait(WAIT)


@pytest.mark.parametrize(("holder", "transitions"), [("", 4), ("us", 3)])
def test_a_lease_that_is_free_or_already_ours_is_taken_at_once(harness, holder, transitions):
    harness.write(holder, leaseTransitions=3)
    harness.leader()
    assert (harness.spec["holderIdentity"], harness.spec["leaseTransitions"]) == ("us", transitions)


@pytest.mark.parametrize("exists", [False, True])
def test_the_loser_of_a_race_does_not_lead(harness, exists):
    if exists:
        harness.write("")
    harness.tap.before = lambda verb: verb == "get" or harness.write("them")
    us = harness.follower()
    assert (us.elector.is_leader, us.elector.leader) == (False, "them")
    assert harness.spec["holderIdentity"] == "them"


def test_deleting_the_lease_does_not_let_a_follower_in_early(harness):
    harness.write("them")
    us = harness.follower()
    harness.client.delete(LEASES, harness.key)
    harness.run_until(14, sleepers=1)
    assert set(harness.tap.verbs) == {"get"}
    harness.clock.advance(1)
    assert us.leading.wait(WAIT)


def test_the_leader_puts_a_deleted_lease_back(harness):
    us = harness.leader()
    harness.client.delete(LEASES, harness.key)
    harness.run_until(2, sleepers=2)
    assert us.elector.is_leader
    assert harness.spec["holderIdentity"] == "us"


def test_an_outage_shorter_than_the_deadline_costs_nothing_and_is_logged_once(harness, caplog):
    us = harness.leader()
    harness.tap.before = failing(TransportError("no route"))
    harness.run_until(9, sleepers=2)
    harness.tap.before = lambda verb: None
    harness.run_until(12, sleepers=2)
    assert us.elector.is_leader
    first, summary = caplog.messages
    assert first == f"could not renew Lease {harness.key}: no route"
    assert summary.startswith(first) and "more times" in summary


def test_failed_renewals_end_the_term_at_the_deadline_and_name_the_cause(harness):
    us = harness.leader()
    us.may_return.clear()
    harness.tap.before = failing(TransportError("no route"))
    harness.run_until(9.75, sleepers=2)
    assert us.elector.is_leader
    harness.tap.before = lambda verb: verb == "get" or failing(TransportError("no route"))(verb)
    harness.clock.advance(0.25)
    with pytest.raises(LeadershipLost, match="not renewed within 10 s: no route"):
        us.outcome.result(WAIT)  # although the work has not returned
    assert us.told_to_end.wait(WAIT)
    assert not us.elector.healthy
    assert (us.elector.is_leader, us.elector.healthy) == (False, False)
    assert "get" not in harness.tap.verbs[1:], "a release was tried while the work still ran"


def test_a_request_that_hangs_cannot_delay_the_loss(harness):
    us = harness.leader()
    entered, _ = harness.hang()
    harness.clock.advance(2)
    assert entered.wait(WAIT)
    harness.clock.advance(8)
    assert not us.elector.is_leader
    assert us.told_to_end.wait(WAIT)
    assert isinstance(us.outcome.exception(WAIT), LeadershipLost)


def test_the_deadline_counts_from_the_sending_of_a_renewal_not_from_its_answer(harness):
    harness.tap.after = lambda verb: verb == "create" and harness.clock.advance(1.5)
    harness.leader()
    entered, _ = harness.hang()
    harness.clock.advance(0.5)
    assert entered.wait(WAIT)
    assert eventually(lambda: harness.clock.next_deadline) == 10


def test_a_success_that_arrives_after_the_deadline_does_not_revive_the_term(harness):
    us = harness.leader()
    harness.tap.after = lambda verb: harness.clock.advance(8)
    harness.clock.advance(2)
    assert isinstance(us.outcome.exception(WAIT), LeadershipLost)


def test_a_win_that_is_learnt_too_late_starts_no_work(harness):
    harness.tap.after = lambda verb: verb == "create" and harness.clock.advance(10)
    us = harness.follower()
    assert not us.leading.is_set()
    assert us.elector.healthy
    harness.clock.advance(2.4)
    assert us.leading.wait(WAIT)


@pytest.mark.parametrize(("holder", "shown"), [("them", "them"), ("", "nobody")])
def test_a_leader_that_finds_another_holder_stops_at_once(harness, holder, shown):
    us = harness.leader()
    harness.write(holder)
    harness.clock.advance(2)
    with pytest.raises(LeadershipLost, match=f"now names {shown}"):
        us.outcome.result(WAIT)
    assert harness.spec["holderIdentity"] == holder


def test_a_stop_renews_until_the_work_returns_and_then_releases(harness):
    harness.write("", leaseTransitions=6)
    us = harness.leader()
    us.may_return.clear()
    us.stop.set()
    assert us.told_to_end.wait(WAIT)
    harness.run_until(20, sleepers=2)
    assert us.elector.is_leader
    assert harness.spec["holderIdentity"] == "us"
    assert us.finish() is None
    assert harness.spec == {
        "holderIdentity": "",
        "leaseDurationSeconds": 1,
        "acquireTime": "2025-01-01T00:00:20.000000Z",
        "renewTime": "2025-01-01T00:00:20.000000Z",
        "leaseTransitions": 7,
    }
    assert (us.elector.is_leader, us.elector.leader, us.elector.healthy) == (False, None, True)


def test_a_release_can_be_turned_off(harness):
    assert harness.leader(release=False).finish() is None
    assert harness.spec["holderIdentity"] == "us"


def test_a_release_spares_a_successor_even_one_that_arrives_between_read_and_write(harness):
    us = harness.leader()
    harness.tap.before = lambda verb: verb == "update" and harness.write("them")
    assert us.finish() is None
    assert harness.spec["holderIdentity"] == "them"


def test_a_release_is_tried_again_after_a_conflict(harness):
    us = harness.leader()
    harness.tap.before = lambda verb: verb == "update" and harness.annotate("once")
    assert us.finish() is None
    assert harness.tap.verbs[-4:] == ["get", "update", "get", "update"]
    assert harness.spec["holderIdentity"] == ""


def test_a_failed_release_is_logged_and_the_stop_is_still_orderly(harness, caplog):
    us = harness.leader()
    harness.tap.before = failing(TransportError("no route"))
    assert us.finish() is None
    assert "could not release" in caplog.text


def test_a_claim_whose_answer_was_lost_is_released_on_stop(harness):
    harness.tap.after = failing(TransportError("cut short", maybe_applied=True), "create")
    us = harness.follower()
    assert harness.spec["holderIdentity"] == "us"
    assert us.finish() is None
    assert harness.spec["holderIdentity"] == ""


def test_a_follower_stops_without_leading_or_writing(harness):
    harness.write("them")
    us = harness.follower()
    assert us.finish() is None
    assert not us.leading.is_set()
    assert harness.tap.verbs == ["get"]
    with pytest.raises(RuntimeError, match="already run"):
        us.elector.run(print, threading.Event())


def test_what_the_work_raises_comes_out_of_run_after_the_release(harness):
    us = harness.start(lead=lambda ended: 1 / 0)
    assert isinstance(us.outcome.exception(WAIT), ZeroDivisionError)
    assert harness.spec["holderIdentity"] == ""


def test_work_that_fails_after_a_loss_is_logged(harness, caplog):
    harness.start(lead=lambda ended: ended.wait() / 0)
    harness.clock.wait_for_sleepers(2, WAIT)
    harness.clock.advance(10)
    assert eventually(lambda: "ZeroDivisionError" in caplog.text)


def test_ctrl_c_lets_the_work_finish_and_releases(harness):
    holders = []

    def lead(ended):
        harness.clock.wait_for_sleepers(2, WAIT)
        _thread.interrupt_main()
        harness.clock.advance(2)  # wakes the main thread, which no real signal does here
        ended.wait(WAIT)
        holders.append(harness.spec["holderIdentity"])

    elector = LeaderElector(harness.client, harness.key, identity="us", clock=harness.clock)
    with pytest.raises(KeyboardInterrupt):
        elector.run(lead, threading.Event())
    assert [*holders, harness.spec["holderIdentity"]] == ["us", ""]


def test_each_new_holder_is_announced_in_order_and_the_callback_cannot_hurt(harness, caplog):
    seen, unblock = [], threading.Event()

    def on_new_leader(holder):
        unblock.wait(WAIT)
        seen.append(holder)
        raise RuntimeError("a faulty callback")

    harness.write("them", 4)
    us = harness.follower(on_new_leader=on_new_leader)
    harness.run_until(3, sleepers=1)
    harness.clock.advance(1)
    assert us.leading.wait(WAIT)
    unblock.set()
    assert us.finish() is None
    assert eventually(lambda: seen == ["them", "us", ""])
    assert "a faulty callback" in caplog.text


def test_a_term_is_reported_in_events_on_the_lease(harness):
    with EventRecorder(harness.client, "test") as recorder:
        harness.leader(recorder=recorder).finish()
        assert recorder.flush(WAIT)
    events = harness.client.list(Resource("v1", "Event"), namespace=harness.namespace)
    assert [(e.field("reason"), e.field("message")) for e in events] == [
        ("LeaderElection", "us became leader"),
        ("LeaderElection", "us stopped leading"),
    ]
    assert events[0].field("involvedObject", "name") == harness.name


def test_missing_rights_are_logged_with_the_servers_reason(harness, control_plane, caplog):
    kubeconfig = control_plane.kubeconfig_for(f"{harness.namespace}/nobody")
    with Client.from_kubeconfig(kubeconfig) as client:
        harness.tap = client
        us = harness.follower()
        harness.run_until(70, sleepers=1)
        assert len(caplog.messages) == 2  # once a minute
        us.finish()
    assert 'cannot get resource "leases"' in caplog.messages[0]
