"""The timers of a controller's queue, as its idle workers see them."""

import pytest

from pyclientgo.testing import eventually
from pyclientgo.workqueue import ExponentialRateLimiter, ShutDown
from pyclientgo.workqueue._internal import KeyQueue

IDLE_WORKERS = 3


@pytest.fixture
def queue(fake_clock, pool):
    """It asks for `pool` so that it is shut down first, which ends the pool's workers."""
    queue = KeyQueue(ExponentialRateLimiter(1, 10), name="keys", clock=fake_clock)
    yield queue
    queue.shutdown()


@pytest.mark.parametrize(("step", "next_timer"), [("start", 60), ("set_aside", 30)])
def test_no_worker_sleeps_until_a_timer_that_was_cancelled(
    queue, fake_clock, pool, step, next_timer
):
    queue.add_after("a", 10)
    queue.add_after("b", 60)
    queue.add("a")
    assert queue.offer() == "a"
    workers = [pool.submit(queue.offer) for _ in range(IDLE_WORKERS)]
    fake_clock.wait_for_sleepers(IDLE_WORKERS)
    assert fake_clock.next_deadline == 10

    if step == "start":
        queue.start("a")
    else:
        queue.set_aside("a", 30)
    eventually(lambda: fake_clock.next_deadline == next_timer)

    fake_clock.advance(next_timer)
    [woken] = eventually(lambda: [worker for worker in workers if worker.done()])
    assert woken.result() == ("b" if step == "start" else "a")
    queue.shutdown()
    assert all(isinstance(w.exception(), ShutDown) for w in workers if w is not woken)
