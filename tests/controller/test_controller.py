import asyncio
import logging
import math
import threading
from datetime import timedelta

import pytest

from pyclientgo.controller import Controller, Requeue
from pyclientgo.errors import Conflict, TerminalError, WaitTimeout
from pyclientgo.informers import SharedInformer
from pyclientgo.testing import eventually
from pyclientgo.workqueue import BucketRateLimiter, ExponentialRateLimiter
from tests.controller.support import MAPS, SECRETS, body


@pytest.fixture
def running(script, start, fake_clock):
    """A started controller whose queue holds the key "a"."""

    def running(**options):
        controller = Controller("test", script, clock=fake_clock, **options)
        controller.queue.add("a")
        start(controller)
        return controller

    return running


@pytest.fixture
def next_delay(script, fake_clock):
    """Wait until the only worker is idle. Returns the seconds until its next timer, or None."""

    def next_delay(controller):
        # The distant timer makes the worker sleep on the clock even if there is no other. The
        # worker takes the marker only after it has dealt with the last result.
        controller.queue.add_after("distant", 10**6)
        controller.queue.add("marker", -1000)
        assert script.step() == "marker"
        delay = eventually(lambda: fake_clock.next_deadline) - fake_clock.monotonic()
        return None if delay > 10**5 else pytest.approx(delay)

    return next_delay


def test_an_error_is_retried_with_doubling_delays_which_success_resets(
    running, script, fake_clock, next_delay, caplog
):
    controller = running()
    for delay in (0.005, 0.01, 0.02):
        assert script.step(OSError("disk on fire")) == "a"
        assert next_delay(controller) == delay
        fake_clock.advance(delay)
    script.step()
    assert next_delay(controller) is None
    assert controller.queue.num_requeues("a") == 0
    assert "attempt 3 at a failed" in caplog.text
    assert "OSError: disk on fire" in caplog.text


def test_requeue_after_forgets_failures_and_waits_that_long(
    running, script, fake_clock, next_delay
):
    controller = running(rate_limiter=ExponentialRateLimiter(base=0))
    script.step(OSError())
    script.step(Requeue(after=60))
    assert next_delay(controller) == 60
    assert controller.queue.num_requeues("a") == 0
    fake_clock.advance(60)
    assert script.step() == "a"


def test_a_bare_requeue_backs_off_without_being_a_failure(running, script, fake_clock, next_delay):
    controller = running(max_retries=0)
    for delay in (0.005, 0.01):
        assert script.step(Requeue()) == "a"
        assert next_delay(controller) == delay
        fake_clock.advance(delay)


@pytest.mark.parametrize(("result", "delay"), [(None, None), (Requeue(after=500), 500)])
def test_the_latest_reconcile_replaces_the_keys_timer(running, script, next_delay, result, delay):
    controller = running()
    script.step(Requeue(after=60))
    controller.queue.add("a")
    assert script.step(result) == "a"
    assert next_delay(controller) == delay


def test_a_terminal_error_gives_up_until_the_next_change(running, script, next_delay):
    gave_up, error = [], TerminalError("bad spec")
    controller = running(
        rate_limiter=ExponentialRateLimiter(base=0), on_give_up=lambda *args: gave_up.append(args)
    )
    script.step(OSError())
    script.step(error)
    assert next_delay(controller) is None
    assert (gave_up, controller.queue.num_requeues("a")) == ([("a", error)], 1)
    controller.queue.add("a")
    assert script.step() == "a"


@pytest.mark.parametrize("limiter", [ExponentialRateLimiter(base=0), BucketRateLimiter()])
def test_the_retry_limit_holds_with_any_limiter_and_starts_afresh(
    running, script, next_delay, limiter
):
    gave_up = []
    controller = running(
        max_retries=2, rate_limiter=limiter, on_give_up=lambda key, e: gave_up.append(str(e))
    )
    for series in "xy":
        if series == "y":
            controller.queue.add("a")
        assert [script.step(OSError(f"{series}{n}")) for n in (1, 2, 3)] == ["a"] * 3
        assert next_delay(controller) is None
    assert (gave_up, controller.queue.num_requeues("a")) == (["x3", "y3"], 0)


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (SystemExit(3), "SystemExit"),
        (asyncio.CancelledError(), "CancelledError"),
        (30, "must return None or a Requeue, not int"),
    ],
)
def test_an_odd_outcome_is_a_failure_and_the_worker_lives_on(
    running, script, next_delay, caplog, result, cause
):
    controller = running()
    script.step(result)
    assert next_delay(controller) == 0.005
    assert cause in caplog.text


def test_a_failing_on_give_up_is_reported(running, script, next_delay, caplog):
    controller = running(max_retries=0, on_give_up=lambda key, error: 1 / 0)
    script.step(OSError())
    assert next_delay(controller) is None
    assert "on_give_up failed for a" in caplog.text


def test_a_failing_limiter_loses_no_key(running, script, next_delay, caplog):
    class Broken(ExponentialRateLimiter):
        def when(self, item):
            raise KeyError("broken limiter")

    controller = running(rate_limiter=Broken())
    script.step(OSError())
    assert next_delay(controller) == 10
    assert "broken limiter" in caplog.text


def test_conflicts_are_logged_as_errors_only_when_they_persist(running, script, next_delay, caplog):
    caplog.set_level(logging.INFO, "pyclientgo.controller")
    controller = running(rate_limiter=ExponentialRateLimiter(base=0))
    for _ in range(6):
        script.step(Conflict("modified"))
    script.step()
    assert next_delay(controller) is None
    levels = [record.levelname for record in caplog.records if "modified" in record.message]
    assert levels == ["INFO"] * 5 + ["ERROR"]


@pytest.mark.parametrize("result", [OSError(), Requeue(), Requeue(after=0)])
def test_a_requeue_keeps_its_priority(running, script, result):
    controller = running(rate_limiter=ExponentialRateLimiter(base=0))
    _, finish = script.hold()
    controller.queue.add("urgent", 5)
    controller.queue.add("b")
    finish()
    assert [script.step(result), script.step(), script.step()] == ["urgent", "urgent", "b"]


def test_workers_take_different_keys_at_once_but_never_the_same(running, script):
    controller = running(workers=2)
    _, finish = script.hold()
    for key in "ab":
        controller.queue.add(key)
    assert script.hold()[0] == "b"
    finish()
    assert script.step() == "a"


def test_a_stop_finishes_the_running_reconcile_and_starts_no_other(script, start):
    controller, stop = Controller("test", script), threading.Event()
    for key in "ab":
        controller.queue.add(key)
    run = start(controller, stop)
    _, finish = script.hold()
    stop.set()
    eventually(lambda: controller.queue.is_shut_down)
    assert not run.done()
    finish()
    run.result(30)
    assert script.unanswered == 0
    with pytest.raises(RuntimeError, match="already run"):
        controller.run(stop)


def test_no_worker_starts_before_every_informer_has_synced(source, factory, script, start):
    source.add(MAPS, body("a"))
    late = SharedInformer(source, SECRETS)
    factory.informer(MAPS).wait_for_sync(30)  # so that the short timeout is spent on `late`
    controller = Controller("test", script, sync_timeout=0.1)
    controller.watch(factory.informer(MAPS)).watch(late).queue.add("by-hand")
    with pytest.raises(WaitTimeout, match=r"(?i)'test' could not start.*secret"):
        start(controller).result(30)
    assert script.unanswered == 0


def test_a_stop_ends_the_wait_for_sync(source, script, start):
    stop = threading.Event()
    run = start(Controller("test", script).watch(SharedInformer(source, MAPS)), stop)
    stop.set()
    assert run.result(30) is None


def test_a_coroutine_runs_without_a_manager(start):
    loops, done = set(), threading.Semaphore(0)

    async def reconcile(key):
        await asyncio.sleep(0)
        loops.add(asyncio.get_running_loop())
        done.release()

    controller, stop = Controller("test", reconcile, workers=2), threading.Event()
    for key in "ab":
        controller.queue.add(key)
    run = start(controller, stop)
    assert done.acquire(timeout=30) and done.acquire(timeout=30)
    stop.set()
    run.result(30)
    assert [loop.is_closed() for loop in loops] == [True]


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda: Controller("", print), ValueError, "name"),
        (lambda: Controller(print, "x"), TypeError, "name"),
        (lambda: Controller("x", None), TypeError, "reconcile"),
        (lambda: Controller("x", print, workers=0), ValueError, "workers"),
        (lambda: Controller("x", print, workers="4"), TypeError, "workers"),
        (lambda: Controller("x", print, max_retries=-1), ValueError, "max_retries"),
        (lambda: Controller("x", print, on_give_up=1), TypeError, "on_give_up"),
        (lambda: Controller("x", print, sync_timeout=math.nan), ValueError, "sync_timeout"),
        (lambda: Controller("x", print).watch(MAPS), TypeError, "factory.informer"),
        (lambda: Controller("x", print).run(asyncio.Event()), TypeError, "threading.Event"),
        (lambda: Requeue(after=-1), ValueError, "after"),
        (lambda: Requeue(after=math.nan), ValueError, "after"),
        (lambda: Requeue(after=timedelta(1)), TypeError, "after"),
    ],
)
def test_a_bad_setting_is_named_at_once(build, error, cause):
    with pytest.raises(error, match=cause):
        build()
