"""Waiting for several things at once."""

import threading

import pytest

from pyclientgo._cancel import Cancel
from pyclientgo._waiting import StopEvent, Wakeup, as_cancel, wait_for_any
from pyclientgo.testing import eventually

WAIT = 30


def test_a_wait_on_another_thread_tests_its_condition_only_when_woken():
    wakeup, answers, tested = Wakeup(), iter([False, False, True]), []

    def condition():
        tested.append(None)
        return next(answers)

    waiter = threading.Thread(target=wakeup.wait_for, args=[condition, None], daemon=True)
    waiter.start()
    eventually(lambda: len(tested) == 2)  # a new Wakeup starts with one wake-up pending
    waiter.join(0.3)  # longer than any of the library's periods for polling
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
