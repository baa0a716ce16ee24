"""Sharded managers on the real API server. `fleet` fails a test in which reconciles overlap."""

import asyncio
import contextvars
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from pyclientgo.clock import Clock
from pyclientgo.controller import Controller, Requeue, Watch
from pyclientgo.errors import LeadershipLost, Stopped, WaitTimeout
from pyclientgo.testing import eventually
from tests.controller.support import LEASES, MAPS, SECRETS, await_no_library_threads, holder
from tests.support.faultproxy import faults


class JumpingClock(Clock):
    """Real time that can jump, as it does for a process that was frozen."""

    jump = 0

    def monotonic(self):
        return time.monotonic() + self.jump


class Block:
    """A reconcile that blocks for one key, until `go` is set."""

    def __init__(self, key):
        self.key, self.entered, self.go = key, threading.Event(), threading.Event()

    def __call__(self, key):
        if key == self.key:
            self.entered.set()
            self.go.wait(60)


def can_write(replica):
    try:
        body = {"metadata": {"generateName": "child-"}}
        replica.client.create(SECRETS, body, namespace=replica.fleet.namespace)
    except Stopped:
        return False
    return True


def test_replicas_share_the_keys_as_they_come_and_go(fleet):
    led, leaders = [], []
    a = fleet.replica("a")
    b = fleet.replica("b", election={"on_new_leader": leaders.append})
    for replica in (a, b):
        replica.manager.add(lambda stop, name=replica.name: (led.append(name), stop.wait()))
    fleet.settle(a.start())
    fleet.settle(a, b.start())
    eventually(lambda: led)
    assert (led, a.manager.is_leader, b.manager.is_leader) == (["a"], True, False)
    assert (a.elector.is_leader, b.elector.leader) == (True, "a")
    assert sorted(b.seen) == sorted(b.owned())

    a.seen.clear(), b.seen.clear()
    for key in fleet.keys:
        fleet.admin.patch(MAPS, key, {"data": {"changed": "yes"}})
    fleet.settle(a, b)
    assert (set(a.seen), set(b.seen)) == (a.owned(), b.owned())

    a.stop()
    assert list(fleet.members()) == ["b"]  # so it need not wait for the term to expire
    fleet.settle(b)
    eventually(lambda: led == ["a", "b"] and leaders[-1:] == ["b"])
    b.stop()
    lease = fleet.admin.get(LEASES, fleet.lease)
    assert (lease.field("spec", "holderIdentity"), dict(lease.annotations)) == ("", {})
    assert leaders[0] == "a"


def test_metrics_show_who_owns_what(fleet, scrape):
    a = fleet.replica("a").start()
    fleet.settle(a)
    page = scrape()
    owned = {s.labels["shard"]: s.value for s in page.find("pyclientgo_shard_owned", name="lock")}
    assert owned == {"0": 1, "1": 1, "2": 1, "3": 1}
    assert page.value("pyclientgo_shard_members", name="lock") == 1
    assert page.value("leader_election_master_status", name="lock") == 1


def test_a_spare_replica_is_ready_only_reads_and_steps_in(fleet, proxy):
    a = fleet.replica("a", shards=1).start()
    fleet.settle(a)
    spare = fleet.replica("spare", shards=1, through=proxy).start()
    eventually(lambda: sum(r.resource == "leases" for r in proxy.requests) > 3)
    assert all("dryRun" in request.query for request in proxy.writes("leases"))
    assert spare.manager.ready and not spare.seen
    a.stop()
    fleet.settle(spare)


def test_another_count_or_none_waits_until_the_last_replica_has_gone(fleet):
    plain = fleet.replica("plain", shards=None).start()
    fleet.settle(plain)
    a, b = fleet.replica("a").start(), fleet.replica("b").start()
    fleet.await_renewals()
    assert not a.seen and not b.seen
    plain.stop()
    fleet.settle(a, b)

    seven = fleet.replica("seven", shards=7).start()
    a.stop()
    fleet.settle(b)
    assert not seven.seen
    b.stop()
    fleet.settle(seven)

    back = fleet.replica("back", shards=None).start()
    fleet.await_renewals()
    assert not back.seen
    seven.stop()
    fleet.settle(back)


def test_a_running_reconcile_keeps_only_its_own_shard_through_a_stop(fleet):
    a, b = fleet.replica("a"), fleet.replica("b")
    a.act = block = Block(fleet.keys[3])
    fleet.stack.callback(block.go.set)
    a.start()
    assert block.entered.wait(30)
    fleet.settle(a, b.start())
    a.manager.stop()
    eventually(lambda: b.owned() == set(fleet.keys[:3]), 30)
    assert fleet.members()["a"]["shards"] == [3] and block.key not in b.seen
    block.go.set()
    a.run.result(30)
    fleet.settle(b)


def test_a_busy_shard_is_drained_before_it_moves_and_a_stuck_one_goes_on_serving(fleet):
    clock = JumpingClock()
    a = fleet.replica("a", shards=2, election={"clock": clock})
    go = threading.Event()

    def block_in_both_shards(key):
        if key in fleet.keys[:2]:
            go.wait(60)

    a.act = block_in_both_shards
    a.start()
    fleet.stack.callback(go.set)
    fleet.settle(a)
    b = fleet.replica("b", shards=2).start()
    eventually(lambda: "b" in fleet.members())
    fleet.await_renewals(6)

    a.seen.clear()
    a.queue.add(fleet.keys[3])  # in shard 1 of 2, which is draining
    a.queue.add(fleet.keys[2])
    eventually(lambda: a.seen)
    fleet.await_renewals()
    assert (a.seen, b.seen) == ([fleet.keys[2]], [])
    for _ in range(3):
        clock.jump += 5.1
        fleet.await_renewals(4)
    eventually(lambda: fleet.keys[3] in a.seen)
    assert not b.seen
    go.set()
    eventually(lambda: len(b.owned()) == 2 and b.owned() == set(b.seen))


def test_work_that_outlasts_the_shutdown_keeps_its_shard_until_the_term_expires(fleet):
    a = fleet.replica("a", shutdown_timeout=0.3)
    a.act = block = Block(fleet.keys[0])
    a.start()
    assert block.entered.wait(30)
    a.manager.stop()
    assert isinstance(a.run.exception(30), WaitTimeout)
    assert 0 in fleet.members()["a"]["shards"]
    block.go.set()
    await_no_library_threads()


@pytest.mark.parametrize("change", ["update", "deletion"])
def test_the_new_owner_sees_the_last_write_of_the_old_one(fleet, proxy, change):
    a, b = fleet.replica("a").start(), fleet.replica("b", through=proxy)
    fleet.settle(a)
    secret = fleet.admin.create(SECRETS, {"metadata": {"name": "s"}}, namespace=fleet.namespace).key
    secrets, read = b.manager.informers.informer(SECRETS), {}
    b.act = lambda key: read.update({key: (found := secrets.lister.get(secret)) and found.labels})
    fleet.settle(a, b.start())
    moving = a.owned()
    with proxy.hold_events():
        if change == "update":
            fleet.admin.patch(SECRETS, secret, {"metadata": {"labels": {"new": "yes"}}})
        else:
            fleet.admin.delete(SECRETS, secret)
        proxy.clear()
        a.stop()
        eventually(lambda: any(r.query["limit"] != "1" for r in proxy.lists("secrets")))
        fleet.await_renewals()
    eventually(lambda: moving <= read.keys())
    assert [read[key] for key in moving] == [{"new": "yes"} if change == "update" else None] * 2


def test_a_replica_whose_caches_cannot_catch_up_leaves_the_shards_to_others(fleet, proxy):
    clock = JumpingClock()
    a, b = fleet.replica("a").start(), fleet.replica("b", through=proxy, election={"clock": clock})
    fleet.settle(a)
    with proxy.inject(faults.status(403), lambda r: r.query.get("limit") == "1") as rule:
        b.start()
        eventually(lambda: rule.hits)
        for _ in range(2):
            clock.jump += 5.1
            fleet.await_renewals(4)
        eventually(lambda: not fleet.members()["b"]["accepts"])
        fleet.settle(a)
        assert not b.seen
    fleet.settle(a, b)


def test_the_new_owner_serves_mapped_added_delayed_and_deleted_keys(fleet):
    mapped, added, delayed = (fleet.key_in(0, prefix) for prefix in ("mapped", "added", "delayed"))
    doomed = fleet.create(fleet.key_in(0, "doomed"))
    a, b = fleet.replica("a"), fleet.replica("b")
    a.act = lambda key: Requeue(after=3600)
    others = []
    watch = Watch(MAPS, keys=lambda obj: [mapped])
    b.manager.controller(SECRETS, name="other", watches=[watch])(others.append)
    by_hand = Controller("by-hand", others.append).watch(b.maps)
    b.manager.add(by_hand.run)
    for key in (added, ("not", "text")):
        b.queue.add(key)
    b.queue.add_after(delayed, 0.01)
    fleet.settle(a.start())
    fleet.settle(a, b.start())
    eventually(lambda: len(others) >= 2)
    assert set(others) == set(b.seen) == set(fleet.keys[2:])

    fleet.admin.delete(MAPS, doomed)
    eventually(lambda: b.maps.lister.get(doomed) is None)
    a.stop()
    eventually(lambda: set(b.seen) == {*fleet.keys, added, delayed, doomed, ("not", "text")})
    eventually(lambda: set(others) == {*fleet.keys, doomed, mapped})


def test_adding_another_replicas_key_from_a_reconcile_is_warned_of(fleet, caplog):
    a = fleet.replica("a").start()
    fleet.settle(a)
    fleet.settle(a, fleet.replica("b").start())
    ours, theirs = fleet.key_in(0, "ours"), fleet.key_in(3, "theirs")

    def add_both(key):
        if key == fleet.keys[0]:
            a.queue.add(ours)
            a.queue.add(theirs)

    a.act = add_both
    a.queue.add(fleet.keys[0])
    eventually(lambda: f"{theirs} was added to the queue, but is parked" in caplog.text)
    eventually(lambda: ours in a.seen)
    assert ours not in caplog.text and theirs not in a.seen


def test_a_leaders_thread_or_handler_that_adds_another_replicas_key_is_warned_of(fleet, caplog):
    a, go, added = fleet.replica("a"), threading.Event(), threading.Event()
    by_thread, by_handler, by_all = (fleet.key_in(3, p) for p in ("thread", "handler", "all"))
    other = a.manager.controller(SECRETS)(lambda key: None) and a.manager.controllers["secret"]

    def lead(stop):
        go.wait(30)
        a.maps.add_handler(on_add=lambda obj: other.queue.add(by_handler))
        added.wait(30)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(a.queue.add, by_thread)

    a.manager.add(lead)
    a.maps.add_handler(on_update=lambda old, new: (a.queue.add(by_all), added.set()))
    fleet.settle(a.start())
    fleet.settle(a, fleet.replica("b").start())
    go.set()
    fleet.admin.patch(MAPS, fleet.keys[0], {"data": {"changed": "yes"}})
    eventually(lambda: all(f"{key} was added" in caplog.text for key in (by_thread, by_handler)))
    assert by_all not in caplog.text


@pytest.mark.parametrize("how", ["decorator", "add"])
def test_a_leaders_function_may_not_declare_a_sharded_controller(fleet, how):
    a = fleet.replica("a")

    def declare(stop):
        if how == "add":
            a.manager.add(Controller("late", print).run)
        else:
            a.manager.controller(a.maps, name="late")(print)

    a.manager.add(declare)
    run = fleet.pool.submit(a.manager.run)
    fleet.stack.callback(a.manager.stop)
    with pytest.raises(RuntimeError, match=r"'late' .* this replica alone.*leader_only=False"):
        run.result(30)


def test_a_reconcile_may_not_run_a_controller_of_its_own(fleet, caplog):
    a = fleet.replica("a")
    a.act = lambda key: Controller("inner", print).run(stopped)
    stopped = threading.Event()
    stopped.set()
    a.start()
    eventually(lambda: "'inner' comes from a leader's function or a reconcile" in caplog.text)


def test_late_controllers_serve_every_key_or_are_warned_of(fleet, caplog):
    a, b = fleet.replica("a"), fleet.replica("b")
    go, shared, led = threading.Event(), set(), set()

    def lead(stop):
        go.wait(30)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(a.manager.controller(a.maps, name="threaded"), lambda key: None).result()
        Controller("led", led.add).watch(a.maps).run(stop)

    a.manager.add(lead)
    for replica in (a, b):
        declare = replica.manager.controller(replica.maps, name="shared")
        replica.manager.add(
            lambda stop, d=declare: go.wait(30) and d(shared.add), leader_only=False
        )
    fleet.settle(a.start())
    fleet.settle(a, b.start())
    go.set()
    eventually(lambda: led == shared == set(fleet.keys))
    assert "threaded: declared by the thread" in caplog.text
    assert "shared: declared" not in caplog.text


def test_shards_with_pending_keys_that_are_in_no_cache_stay_for_a_while(fleet, caplog):
    a = fleet.replica("a")
    gone = [fleet.create(fleet.key_in(shard, "gone")) for shard in range(4)]
    pending = set(gone)
    a.act = lambda key: Requeue(after=3600) if key in pending or key in fleet.keys else None
    fleet.settle(a.start())
    eventually(lambda: pending <= set(a.seen))
    for key in gone:
        fleet.admin.delete(MAPS, key)
    eventually(lambda: all(a.seen.count(key) == 2 for key in gone))
    b = fleet.replica("b").start()
    eventually(lambda: "b" in fleet.members())
    fleet.await_renewals(6)
    assert not b.owned()

    pending.remove(gone[0])
    a.queue.add(gone[0])
    eventually(lambda: b.owned() == {fleet.keys[0]})
    assert "pending keys" not in caplog.text
    a.stop()
    assert all(f"{key} (configmap)" in caplog.text for key in gone[1:])
    assert not any(f"{key} (" in caplog.text for key in (gone[0], *fleet.keys))


def test_a_task_from_before_a_handover_is_told_why_it_stays_fenced(fleet, caplog):
    a, contexts, key = fleet.replica("a"), [], fleet.keys[3]
    a.act = lambda seen: contexts.append(contextvars.copy_context()) if seen == key else None
    fleet.settle(a.start())
    fleet.settle(a, b := fleet.replica("b").start())
    b.stop()
    eventually(lambda: len(contexts) == 2)
    old, new = contexts
    with pytest.raises(Stopped, match=r"in shard 3, .* even if the shard returns"):
        old.run(a.client.get, MAPS, key)
    with pytest.raises(Stopped, match="in shard 3"):
        old.run(asyncio.run, a.client.aio.patch(MAPS, key, {"data": {"by": "old"}}))
    assert caplog.text.count("a reconcile in shard 3") == 1
    assert new.run(can_write, a)


def test_what_a_reconcile_leaves_behind_is_fenced_for_its_own_shard_only(fleet):
    a, contexts = fleet.replica("a"), {}
    a.act = lambda key: contexts.update({key: contextvars.copy_context()})
    fleet.settle(a.start())
    fleet.settle(a, fleet.replica("b").start())
    assert {key for key, context in contexts.items() if context.run(can_write, a)} == a.owned()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(can_write, a).result(30)


def test_after_a_pause_a_replica_writes_nothing_for_its_old_term_and_joins_again(fleet):
    clock, results, cancelled = JumpingClock(), [], threading.Event()
    a = fleet.replica("a", election={"clock": clock, "lease_duration": 60})
    waiting = threading.Event()

    async def wait_for_ever():
        waiting.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    def freeze(key):
        if key == "coroutine" and not waiting.is_set():
            return wait_for_ever()
        if key == "freeze" and not results:
            with ThreadPoolExecutor(1) as pool:
                results.append(pool.submit(can_write, a).result())
                clock.jump += 11
                results.extend([can_write(a), pool.submit(can_write, a).result(), a.owned()])
        return None

    a.act = freeze
    fleet.settle(a.start())
    a.queue.add("coroutine")
    assert waiting.wait(30)
    a.seen.clear()
    a.queue.add("freeze")
    assert cancelled.wait(30)
    fleet.settle(a)
    assert results == [True, False, False, set()]
    eventually(lambda: "coroutine" in a.seen)  # it was cut short, so it runs again
    assert a.elector.healthy and a.manager.is_leader
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(can_write, a).result(30)


def test_a_thread_left_from_a_lost_term_is_refused_and_ends_the_manager(fleet):
    clock = JumpingClock()
    a = fleet.replica("a", election={"clock": clock, "lease_duration": 60})
    with ThreadPoolExecutor(1, thread_name_prefix="left") as pool:
        a.act = lambda key: pool.submit(int).result() or None
        fleet.settle(a.start())
        eventually(lambda: not a.manager.controllers["configmap"].queue.held())
        a.seen.clear()
        clock.jump += 11
        fleet.settle(a)
        assert not pool.submit(can_write, a).result(30)
        with pytest.raises(LeadershipLost, match=r"the thread left_0, .* tried to write"):
            a.run.result(30)


@pytest.mark.parametrize("work", ["reconcile", "leader's function"])
def test_a_lost_term_whose_work_goes_on_ends_the_manager(fleet, work):
    clock, wrote, block = JumpingClock(), Future(), Block("stuck")
    a = fleet.replica("a", election={"clock": clock, "lease_duration": 10.5})

    def stuck(_):
        block("stuck")
        wrote.set_result(can_write(a))

    if work == "reconcile":
        a.act = lambda key: stuck(key) if key == fleet.keys[2] else None
    else:
        a.manager.add(stuck)
    a.start()
    assert block.entered.wait(30)
    clock.jump += 11
    with pytest.raises(LeadershipLost, match=r"a lost Lease .* not renewed within 10 s"):
        a.run.result(30)
    assert not a.elector.healthy
    block.go.set()
    assert wrote.result(30) is False
    await_no_library_threads()


def test_a_deleted_lease_is_waited_out_and_then_taken_again(fleet):
    clock = JumpingClock()
    a = fleet.replica("a", election={"clock": clock, "lease_duration": 60}).start()
    fleet.settle(a)
    fleet.admin.delete(LEASES, fleet.lease)
    eventually(lambda: "waiting" in (a.elector.leader or ""))
    assert "waiting" in holder(fleet.admin, fleet.lease) and not a.owned()
    a.seen.clear()
    clock.jump += 60
    fleet.settle(a)


def test_a_lost_answer_costs_no_shard(fleet, proxy):
    a = fleet.replica("a", through=proxy).start()
    fleet.settle(a)
    with proxy.inject(faults.lose_answer, lambda r: r.method == "PATCH", times=3) as rule:
        eventually(lambda: len(rule.hits) == 3)
    fleet.await_renewals()
    assert sorted(a.seen) == sorted(a.owned()) == sorted(fleet.keys)


def test_a_waiting_replica_that_may_not_patch_the_lease_is_not_ready(fleet, proxy, caplog):
    fleet.settle(fleet.replica("plain", shards=None).start())
    a = fleet.replica("a", through=proxy)
    with proxy.inject(faults.status(403, "Forbidden"), lambda r: r.method == "PATCH"):
        run = fleet.pool.submit(a.manager.run)
        fleet.stack.callback(run.result, 30)
        fleet.stack.callback(a.manager.stop)
        eventually(lambda: '"patch" on leases' in caplog.text)
        assert not a.manager.ready
    a.manager.wait_until_ready(30)


def test_the_generated_rights_are_enough(fleet, control_plane):
    seen = set()

    def setup(manager):
        manager.controller(MAPS)(seen.add)

    options = {"leader_election": fleet.lease, "shards": 4, "namespaces": [fleet.namespace]}
    with control_plane.running(setup, **options):
        eventually(lambda: seen == set(fleet.keys))
    assert holder(fleet.admin, fleet.lease) == ""
