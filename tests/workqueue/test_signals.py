import itertools
import signal
import sys
import threading

import pytest

from pyclientgo.testing import eventually
from pyclientgo.workqueue import RateLimitingQueue, ShutDown

pytestmark = pytest.mark.timeout(60)


def get_with_a_handler_at(step):
    """Call `shutdown` inside `get` before its nth line, as a signal's handler might.

    Returns the function that was interrupted. If `get` falls asleep first, that is the last step.
    """
    queue = RateLimitingQueue(name="interrupted")
    queue.add_after("later", 3600)
    lines, interrupted = itertools.count(), []

    def trace(frame, event, arg):
        if event == "line" and next(lines) == step:
            interrupted.append(frame.f_code.co_qualname)
            queue.shutdown()
        return trace

    previous = sys.gettrace()
    with pytest.raises(ShutDown):
        sys.settrace(trace)
        try:
            queue.get()
        finally:
            sys.settrace(previous)
    return interrupted[0]


def test_shutdown_is_heard_wherever_it_interrupts_get(monkeypatch):
    monkeypatch.setattr("pyclientgo.workqueue._queue._MAIN_THREAD_NAP", 0.001)
    interrupted = {get_with_a_handler_at(step) for step in range(100)}
    assert {"Queue.get", "DelayingQueue._catch_up_locked", "Condition.wait"} <= interrupted


def signal_once_asleep(number):
    main = threading.main_thread().ident

    def is_asleep():
        frame = sys._current_frames()[main]
        return frame.f_back.f_code.co_qualname == "_Condition.wait"

    eventually(is_asleep)
    signal.pthread_kill(main, number)


def test_a_real_signal_handler_can_shut_the_queue_down(pool):
    queue = RateLimitingQueue()
    previous = signal.signal(signal.SIGUSR1, lambda *_: queue.shutdown())
    try:
        pool.submit(signal_once_asleep, signal.SIGUSR1)
        with pytest.raises(ShutDown):
            queue.get()
    finally:
        signal.signal(signal.SIGUSR1, previous)


@pytest.mark.parametrize("block", [lambda q: q.get(), lambda q: q.shutdown(drain=True)])
def test_ctrl_c_interrupts_a_blocking_call_and_leaves_the_queue_usable(block, pool):
    queue = RateLimitingQueue()
    queue.add("a")
    queue.get()
    queue.add("a")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            pool.submit(signal_once_asleep, signal.SIGINT)
            block(queue)
    finally:
        signal.signal(signal.SIGINT, previous)
    pool.submit(queue.done, "a").result(30)
    assert queue.get(0) == "a"
