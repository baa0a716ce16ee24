"""Waiting for several things at once."""

import subprocess
import sys
import threading

import pytest

from pyclientgo import SharedInformer
from pyclientgo._cancel import Cancel
from pyclientgo._waiting import StopEvent, Wakeup, as_cancel, wait_for_any
from pyclientgo.controller import Controller
from pyclientgo.testing import eventually
from tests.controller.support import MAPS

WAIT = 30


def test_a_wait_on_another_thread_tests_its_condition_only_when_woken():
    wakeup, answers, tested = Wakeup(), iter([False, False, True]), []

    def condition():
        tested.append(None)
        return next(answers)

    waiter = threading.Thread(target=wakeup.wait_for, args=[condition, None], daemon=True)
    waiter.start()
    eventually(lambda: len(tested) == 2)  # a new Wakeup starts with one wake-up pending
    waiter.join(0.3)  # longer than the main thread's period, so a poll would have ended the wait
    assert waiter.is_alive()
    wakeup.wake()
    waiter.join(WAIT)
    assert not waiter.is_alive()


@pytest.mark.parametrize("chosen", [0, 1])
def test_either_flag_ends_the_wait(chosen):
    flags, results = [Cancel(), Cancel()], []
    assert not wait_for_any(*flags, timeout=0)
    waiter = threading.Thread(target=lambda: results.append(wait_for_any(*flags)), daemon=True)
    waiter.start()
    flags[chosen].cancel()
    waiter.join(WAIT)
    assert results == [True]


def test_the_librarys_own_event_needs_no_thread():
    stop, threads = StopEvent(), set(threading.enumerate())
    with as_cancel(stop) as stopping:
        assert set(threading.enumerate()) <= threads and not stopping.cancelled
        stop.set()
        assert stopping.cancelled and stop.wait(0)


@pytest.mark.parametrize("is_set", [True, False])
def test_a_plain_event_is_followed_by_a_thread_that_ends_with_the_block(is_set):
    stop, threads = threading.Event(), set(threading.enumerate())
    with as_cancel(stop) as stopping:
        if is_set:
            stop.set()
            assert wait_for_any(stopping, timeout=WAIT)
    assert stopping.cancelled == is_set
    assert set(threading.enumerate()) <= threads


def test_the_librarys_own_event_can_be_cleared_and_used_again(script, start):
    stop, controller = StopEvent(), Controller("test", script)
    stop.set()
    stop.clear()
    with as_cancel(stop) as stopping:
        assert not stopping.cancelled
    controller.queue.add("a")
    run = start(controller, stop)
    assert script.step() == "a"
    stop.set()
    run.result(WAIT)


def test_an_event_that_cannot_be_waited_on_ends_the_run_with_its_error(script, start):
    class Disconnected(threading.Event):
        """Like the proxy of a `multiprocessing.Manager` whose process has died."""

        def wait(self, timeout=None):
            raise EOFError

    controller = Controller("test", script)
    try:
        assert isinstance(start(controller, Disconnected()).exception(WAIT), EOFError)
    finally:
        controller.queue.shutdown()


def test_a_stop_that_only_a_worker_saw_still_ends_the_run(script, start):
    class Brief(threading.Event):
        """Like a `multiprocessing.Event` that is cleared again before its waiters have woken."""

        def is_set(self):
            return "worker" in threading.current_thread().name

    controller = Controller("test", script)
    controller.queue.add("a")
    assert start(controller, Brief()).result(WAIT) is None


FORKING = """
import asyncio, os, signal
from pyclientgo import Manager, Resource, SharedInformer
from pyclientgo.testing import FakeSource, eventually

source = FakeSource()
manager = Manager(source, sync_timeout=None)
informer = SharedInformer(source, Resource("v1", "ConfigMap"))
manager.controller(informer)(print)
manager.add(lambda stop: manager.stop())
if child := os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
signal.alarm(30)

checks, unsynced = [], manager._caches.unsynced
manager._caches.unsynced = lambda: [unsynced(), checks.append(None)][0]

async def main():
    serving = asyncio.create_task(manager.serve())
    await asyncio.to_thread(eventually, lambda: len(checks) >= 2)  # so that it needs a wake-up
    informer.start()
    await serving

with informer:
    asyncio.run(main())
"""


def test_a_manager_that_was_made_before_a_fork_is_woken_when_its_caches_sync():
    result = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_controller_says_that_it_waits_for_an_informer_that_nobody_starts(
    source, caplog, monkeypatch
):
    monkeypatch.setattr("pyclientgo.controller._startup._RETRY_SECONDS", 0.01)
    controller, stop = Controller("idle", print), threading.Event()
    with SharedInformer(source, MAPS) as informer:
        thread = threading.Thread(target=controller.watch(informer).run, args=[stop])
        thread.start()
        try:
            eventually(lambda: "idle: waiting for informer ConfigMap: call start()" in caplog.text)
        finally:
            stop.set()
            thread.join()
