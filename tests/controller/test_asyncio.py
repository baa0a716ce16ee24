import asyncio
import contextvars
import signal
import threading
from concurrent.futures import Future

import pytest

from pyclientgo.controller import LeaderElector, Manager, Requeue
from pyclientgo.errors import LeadershipLost, Stopped, TerminalError, WaitTimeout
from tests.controller.support import LEASES, MAPS, await_no_library_threads, body, holder


def run(main):
    return asyncio.run(asyncio.wait_for(main(), 60))


def test_coroutines_run_side_by_side_on_the_serving_loop_in_its_context(source):
    manager, seen, variable = Manager(source), [], contextvars.ContextVar("variable")
    together = asyncio.Barrier(3)
    for name in "abc":
        source.add(MAPS, body(name))

    @manager.controller(MAPS, workers=3)
    async def reconcile(key):
        await together.wait()
        seen.append((asyncio.get_running_loop(), variable.get(), signal.getsignal(signal.SIGTERM)))
        manager.stop()

    async def main():
        variable.set("inherited")
        expected = (asyncio.get_running_loop(), "inherited", signal.getsignal(signal.SIGTERM))
        await manager.serve()
        assert seen == [expected] * 3

    run(main)


def test_results_and_errors_of_coroutines_count_as_usual(source):
    manager, gave_up = Manager(source), []
    terminal = TerminalError("hopeless")
    outcomes = [Requeue(after=0), OSError(), SystemExit(), asyncio.CancelledError(), terminal]
    source.add(MAPS, body("a"))

    async def give_up(key, error):
        gave_up.append((key, error))
        manager.stop()

    @manager.controller(MAPS, on_give_up=give_up)
    async def reconcile(key):
        if isinstance(outcome := outcomes.pop(0), BaseException):
            raise outcome
        return outcome

    run(manager.serve)
    assert (outcomes, gave_up) == ([], [("ns/a", terminal)])


def test_stop_lets_a_coroutine_finish(source):
    manager, finished = Manager(source), []
    source.add(MAPS, body("a"))

    @manager.controller(MAPS)
    async def reconcile(key):
        manager.stop()
        while not manager.controllers["configmap"].queue.is_shut_down:
            await asyncio.sleep(0.01)
        finished.append(key)

    run(manager.serve)
    assert finished == ["ns/a"]


def test_the_loop_stays_free_while_a_cancelled_serve_drains_a_blocking_reconcile(source, script):
    manager = Manager(source)
    manager.controller(MAPS)(script)
    source.add(MAPS, body("a"))

    async def main():
        serving = asyncio.create_task(manager.serve())
        _, finish = await asyncio.to_thread(script.hold)
        serving.cancel()
        while not manager.controllers["configmap"].queue.is_shut_down:
            await asyncio.sleep(0.01)
        assert not serving.done()
        finish()
        with pytest.raises(asyncio.CancelledError):
            await serving

    run(main)


def test_a_second_cancellation_skips_the_drain(source, script):
    manager = Manager(source, shutdown_timeout=None)
    manager.controller(MAPS)(script)
    source.add(MAPS, body("a"))

    async def main():
        serving = asyncio.create_task(manager.serve())
        _, finish = await asyncio.to_thread(script.hold)
        for _ in range(2):
            serving.cancel()
            await asyncio.sleep(0)
        with pytest.raises(asyncio.CancelledError):
            await serving
        return finish

    run(main)()
    await_no_library_threads()


@pytest.mark.parametrize("ending", [asyncio.CancelledError, LeadershipLost])
def test_cancellation_or_a_lost_lease_unwinds_the_running_coroutine(
    kube_client, kube_namespace, ending, caplog
):
    lease = f"{kube_namespace}/lock"
    elector = LeaderElector(kube_client, lease, identity="us", retry_period=0.1)
    manager = Manager(kube_client, leader_election=elector)
    entered, unwound = asyncio.Event(), []
    for name in "ab":
        kube_client.create(MAPS, body(name, kube_namespace))

    @manager.controller(manager.informers.informer(MAPS, namespaces=[kube_namespace]))
    async def reconcile(key):
        try:
            entered.set()
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            unwound.append(key)

    async def main():
        before = asyncio.all_tasks()
        serving = asyncio.create_task(manager.serve())
        await entered.wait()
        if ending is LeadershipLost:
            rival = {"spec": {"holderIdentity": "rival"}}
            await asyncio.to_thread(kube_client.patch, LEASES, lease, rival)
        else:
            serving.cancel()
        with pytest.raises(ending):
            await serving
        assert (len(unwound), asyncio.all_tasks()) == (1, before)

    run(main)
    assert (holder(kube_client, lease) or None) == ("rival" if ending is LeadershipLost else None)
    assert "attempt" not in caplog.text


def test_a_deposed_coroutine_cannot_write_through_a_thread(kube_client, kube_namespace):
    lease, late = f"{kube_namespace}/lock", body("late", kube_namespace)
    elector = LeaderElector(kube_client, lease, retry_period=0.1)
    manager = Manager(kube_client, leader_election=elector)
    deposed, outcome = threading.Event(), Future()

    def write():
        kube_client.patch(LEASES, lease, {"spec": {"holderIdentity": "rival"}})
        deposed.wait(60)
        return kube_client.create(MAPS, late)

    def report():
        try:
            outcome.set_result(write())
        except Exception as error:
            outcome.set_exception(error)

    @manager.controller(manager.informers.informer(MAPS, namespaces=[kube_namespace]))
    async def reconcile(key):
        await asyncio.to_thread(report)

    async def main():
        manager.controllers["configmap"].queue.add("a")
        try:
            with pytest.raises(LeadershipLost):
                await manager.serve()
        finally:
            deposed.set()

    run(main)
    assert isinstance(outcome.exception(30), Stopped)
    assert kube_client.list(MAPS, namespace=kube_namespace) == []


def test_under_run_a_cancelled_coroutine_keeps_the_lease_until_its_thread_returns(
    kube_client, kube_namespace
):
    lease, finish = f"{kube_namespace}/lock", threading.Event()
    manager = Manager(kube_client, leader_election=lease, shutdown_timeout=0)

    def backup():
        manager.stop()
        finish.wait(60)

    @manager.controller(manager.informers.informer(MAPS, namespaces=[kube_namespace]))
    async def reconcile(key):
        await asyncio.to_thread(backup)

    manager.controllers["configmap"].queue.add("a")
    try:
        with pytest.raises(WaitTimeout, match="controller configmap did not stop"):
            manager.run()
        assert holder(kube_client, lease)  # so no other replica starts the same work yet
    finally:
        finish.set()
        await_no_library_threads()


def test_run_gives_all_coroutines_one_loop_of_its_own(source):
    manager, loops, both = Manager(source), [], threading.Barrier(2, timeout=30)
    source.add(MAPS, body("a"))

    async def reconcile(key):
        loops.append(asyncio.get_running_loop())
        await asyncio.to_thread(both.wait)
        manager.stop()

    for name in ("one", "two"):
        manager.controller(MAPS, name=name)(reconcile)
    manager.run()
    assert loops[0] is loops[1] and loops[0].is_closed()


def test_run_on_an_event_loop_points_to_serve(source):
    async def main():
        with pytest.raises(RuntimeError, match=r"await manager\.serve"):
            Manager(source).run()

    run(main)
