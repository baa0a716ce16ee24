"""How a key waits for its writes, and how the wait ends if no cache ever shows them."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest

from pyclientgo.controller import Controller, Manager
from pyclientgo.errors import TransportError
from pyclientgo.informers import SharedInformer
from pyclientgo.testing import eventually
from tests.controller.rig import KEY
from tests.controller.support import MAPS, body
from tests.support.faultproxy import faults


def is_write(request):
    return request.is_write


def create(rig, name="a"):
    return lambda: rig.client.create(MAPS, rig.body(name))


def test_a_waiting_key_keeps_its_priority_and_is_reconciled_once(rig):
    informer, entered, leave = rig.watching(), threading.Event(), threading.Event()
    reconcile = rig._reconcile

    def others_blocking(key):
        if key == "blocker":
            entered.set()
            leave.wait(30)
        return reconcile(key)

    rig.controller._reconcile = others_blocking
    with rig.proxy.hold_events():
        written = rig.reconcile(create(rig))
        reading = rig.submit(lambda: list(rig.others), priority=5)
        assert rig.is_held(reading)
        rig.queue.add(KEY, -5)
        assert rig.is_held(reading)
        rig.queue.add("blocker")
        assert entered.wait(30)
        rig.queue.add("ordinary")
    informer.wait_for(written, 30)
    leave.set()
    assert "ordinary" not in reading.result(30)


def test_a_long_wait_is_logged_and_counted_and_then_lapses(scrape, rig, caplog):
    informer = rig.watching()

    def counts():
        names = ("waiting_keys", "slow_waits_total", "lapses_total")
        page = scrape()
        return [page.value(f"pyclientgo_own_write_{n}", controller=rig.namespace) for n in names]

    def queue_metric(name):
        return sum(s.value for s in scrape().find(f"workqueue_{name}", name=rig.namespace))

    with rig.proxy.hold_events():
        written = rig.reconcile(create(rig))
        reading = rig.submit(informer.lister.keys)
        assert rig.is_held(reading)
        assert (counts(), queue_metric("depth")) == ([1, 0, 0], 1)
        assert queue_metric("queue_duration_seconds_count") == 2  # the write and the marker
        rig.clock.advance(10)
        eventually(lambda: f"{KEY} has waited 10 s for the informer {informer.name}" in caplog.text)
        rig.clock.advance(289)
        assert rig.is_held(reading)
        assert counts() == [1, 1, 0]
        rig.clock.advance(1)
        assert reading.result(30) == []
    assert counts() == [0, 1, 1]
    last = caplog.records[-1]
    assert f"no longer waits for the informer {informer.name}" in last.message
    assert (written.key in last.message, last.controller, last.key) == (True, rig.namespace, KEY)


def test_nothing_lapses_while_the_informer_is_unhealthy(rig, caplog):
    informer = rig.watching()
    with rig.proxy.inject(faults.status(500), when=lambda request: not request.is_write):
        informer.relist()
        eventually(lambda: not informer.health().healthy)
        rig.reconcile(create(rig))
        reading = rig.submit(informer.lister.keys)
        assert rig.is_held(reading)
        rig.clock.advance(3600)
        assert rig.is_held(reading)
        assert "the informer is unhealthy: injected" in caplog.text
    informer.relist()
    assert len(reading.result(30)) == 1


def test_an_informer_that_the_program_stops_is_waited_for_no_longer(rig):
    informer = rig.watching()
    with rig.proxy.hold_events():
        rig.reconcile(create(rig))
        reading = rig.submit(lambda: None)
        assert rig.is_held(reading)
        informer.stop()
        reading.result(30)


def test_a_check_that_fails_costs_neither_the_worker_nor_the_key(rig, monkeypatch, caplog):
    rig.watching()
    rig.reconcile(create(rig))
    monkeypatch.setattr(
        "pyclientgo.informers._visibility.AwaitedWrite.visibility", lambda self: 1 / 0
    )
    assert [rig.reconcile(lambda: "ran") for _ in range(2)] == ["ran", "ran"]
    assert caplog.text.count(f"cannot tell whether the writes for {KEY} show") == 1


def test_an_informer_that_is_still_filling_is_waited_for(rig):
    with rig.proxy.inject(faults.hang, when=lambda request: request.is_list):
        informer = rig.informer()
        eventually(lambda: rig.proxy.lists("configmaps"))
        rig.reconcile(create(rig))
        reading = rig.submit(informer.lister.keys)
        assert rig.is_held(reading)
    informer.relist()
    assert len(reading.result(30)) == 1


@pytest.mark.parametrize("ending", ["reset", "gateway", "cancelled"])
def test_a_create_with_no_answer_holds_the_key_for_a_minute(rig, ending):
    informer = rig.watching()

    async def cancelled():
        task = asyncio.create_task(rig.client.aio.create(MAPS, rig.body("a")))
        await asyncio.to_thread(eventually, informer.lister.keys)
        task.cancel()

    fault = {
        "reset": faults.lose_answer,
        "gateway": faults.status(504),
        "cancelled": faults.withhold_answer,
    }[ending]
    with rig.proxy.inject(fault, is_write):
        rig.submit(cancelled if ending == "cancelled" else create(rig)).exception(30)
    eventually(lambda: not rig.controller._own_writes._in_flight)
    reading = rig.submit(lambda: None)
    rig.clock.advance(59)
    assert rig.is_held(reading)
    rig.clock.advance(1)
    reading.result(30)


@pytest.mark.parametrize("verb", ["update", "delete"])
def test_an_update_or_a_delete_with_no_answer_is_awaited_only_until_it_shows(rig, verb):
    informer = rig.watching()
    obj = rig.admin.create(MAPS, rig.body("a"))
    informer.wait_for(obj, 30)
    obj.model["data"] = {"a": "b"}

    def write():
        with rig.proxy.inject(faults.lose_answer, is_write), pytest.raises(TransportError):
            rig.client.update(obj) if verb == "update" else rig.client.delete(MAPS, obj.key)

    seen = rig.read_after(write, lambda: [o.field("data") for o in informer.lister.list()])
    assert seen == ([{"a": "b"}] if verb == "update" else [])


def test_a_write_that_outlives_its_reconcile_is_awaited(rig):
    informer, passing = rig.watching(), threading.Event()

    async def when_told(exchange):
        while not passing.is_set():
            await asyncio.sleep(0.01)
        await exchange.forward()

    def leave_running():
        writing = pool.submit(copy_context().run, create(rig))
        eventually(rig.proxy.writes)
        return [writing]

    with ThreadPoolExecutor(1) as pool, rig.proxy.inject(when_told, is_write):
        with rig.proxy.hold_events():
            (writing,) = rig.reconcile(leave_running)
            reading = rig.submit(informer.lister.keys)
            held_in_flight = rig.is_held(reading)
            passing.set()
            writing.result(30)
            assert (held_in_flight, rig.is_held(reading)) == (True, True)
        assert len(reading.result(30)) == 1


def test_a_task_that_never_stops_writing_does_not_starve_its_key(rig):
    other = rig.watching(label_selector="late")
    rig.watching(label_selector="!late")
    context = rig.reconcile(copy_context)
    with rig.proxy.hold_events(lambda request: request.query.get("labelSelector") == "late"):
        with rig.proxy.hold_events():
            context.run(create(rig))
            reading = rig.submit(other.lister.keys)
            assert rig.is_held(reading)
            rig.clock.advance(11)
            context.run(rig.client.create, MAPS, rig.body("b", labels={"late": ""}))
        assert reading.result(30) == []
        following = rig.submit(other.lister.keys)
        assert rig.is_held(following)  # the late write holds up the following reconcile
    assert len(following.result(30)) == 1


def test_keys_that_never_return_do_not_pile_up(rig):
    informer, own_writes = rig.watching(), rig.controller._own_writes
    key = rig.admin.create(MAPS, rig.body("a")).key

    def write(reconciled_key):
        informer.wait_for(rig.client.patch(MAPS, key, {"data": {"by": reconciled_key}}), 30)
        rig.others.append(reconciled_key)

    rig.controller._reconcile = write
    for number in range(200):
        rig.queue.add(str(number))
    eventually(lambda: len(rig.others) == 200, 60)
    progress = informer._cache.progress
    assert len(own_writes._pending) <= 65
    assert (own_writes._in_flight, own_writes._waits, progress._by_key) == ({}, {}, {})


def test_a_controller_without_a_manager_waits_for_what_it_watches(
    proxy, client, kube_namespace, start
):
    counts, stop = [], threading.Event()

    def reconcile(key):
        if key == "marker":
            counts.append(key)
        elif key == "a":
            counts.append(len(maps.lister))
            client.apply(MAPS, body("child", kube_namespace), field_manager="test")

    with SharedInformer(client, MAPS, namespaces=[kube_namespace]) as maps:
        maps.start()
        controller = Controller("alone", reconcile).watch(maps, when=lambda old, new: False)
        run = start(controller, stop)
        with proxy.hold_events():
            controller.queue.add("a")
            eventually(lambda: counts)
            controller.queue.add("a")
            controller.queue.add("marker", -1)
            eventually(lambda: "marker" in counts)
        eventually(lambda: len(counts) == 3)
        stop.set()
        run.result(30)
    assert counts == [0, "marker", 1]


@pytest.mark.parametrize(("default", "own", "result"), [(False, None, False), (False, True, True)])
def test_the_managers_setting_is_the_default(source, default, own, result):
    manager = Manager(source, consistent=default)
    manager.controller(MAPS, consistent=own)(print)
    assert manager.controllers["configmap"]._consistent is result
    with pytest.raises(TypeError, match="consistent must be True or False"):
        Manager(source, consistent="no")


@pytest.mark.parametrize("deleted", [True, False])
def test_a_key_is_reconciled_again_if_a_relist_skips_the_whole_life_of_its_child(rig, deleted):
    informer = rig.watching()
    with rig.proxy.hold_events():
        child = rig.reconcile(create(rig))
        if deleted:
            rig.admin.delete(MAPS, child.key)
        last = rig.admin.create(MAPS, rig.body("last"))
        informer.relist()
        informer.wait_for(last, 30)
        rig.queue.add("marker", -1000)
        eventually(lambda: "marker" in rig.others)
    assert rig.extra_reconciles == deleted  # no event mentions a child that the relist skipped
    rig.extra_reconciles -= deleted  # it was expected, and the fixture allows no other
