import math
import threading
from datetime import timedelta

import pytest

from pyclientgo.errors import WaitTimeout
from pyclientgo.workqueue import DelayingQueue, Queue, RateLimitingQueue, ShutDown


@pytest.fixture(params=[Queue, DelayingQueue, RateLimitingQueue])
def queue(request, fake_clock, pool):
    queue = request.param(clock=fake_clock)
    yield queue
    queue.shutdown()


def add(queue, items, priority=0):
    for item in items:
        queue.add(item, priority)


def take_all(queue):
    return "".join(queue.get(timeout=0) for _ in range(len(queue)))


def test_adding_a_waiting_item_changes_nothing(queue):
    add(queue, "abcab")
    assert take_all(queue) == "abc"


def test_items_need_only_be_hashable(queue):
    items = [None, 0, "", ("a", 1), frozenset()]
    add(queue, items)
    assert [queue.get() for _ in items] == items


def test_an_unhashable_item_is_refused_and_harms_nothing(queue):
    queue.add("a")
    with pytest.raises(TypeError, match="unhashable"):
        queue.add([])
    assert take_all(queue) == "a"


def test_adds_while_held_requeue_once_at_the_tail_on_done(queue):
    queue.add("a")
    queue.get()
    add(queue, "aaab")
    assert len(queue) == 1
    queue.done("a")
    assert take_all(queue) == "ba"
    queue.done("a")
    assert len(queue) == 0


def test_done_on_an_item_that_is_not_held_has_no_effect(queue):
    queue.add("a")
    queue.done("a")
    queue.done("z")
    assert take_all(queue) == "a"


def test_higher_priorities_come_first_and_equal_ones_in_order(queue):
    add(queue, "ab", -100)
    add(queue, "cd")
    add(queue, "ef", 1)
    assert take_all(queue) == "efcdab"


def test_a_raised_priority_goes_last_in_its_level_and_a_lower_one_is_ignored(queue):
    queue.add("a", -1)
    add(queue, "bc")
    queue.add("a")
    queue.add("b", -5)
    assert take_all(queue) == "bca"


def test_a_held_item_is_skipped_and_returns_with_the_highest_priority_asked_for(queue):
    queue.add("a")
    queue.get()
    add(queue, "bc", 1)
    for priority in (0, 5, -1):
        queue.add("a", priority)
    assert queue.get() == "b"
    queue.done("a")
    assert take_all(queue) == "ac"


def test_processing_releases_the_item_even_when_the_block_raises(queue):
    queue.add("a")
    with pytest.raises(ZeroDivisionError), queue.processing() as item:
        queue.add(item)
        assert len(queue) == 0
        raise ZeroDivisionError
    assert take_all(queue) == "a"


def test_a_blocked_getter_wakes_for_an_add_and_for_a_requeue(queue, fake_clock, pool):
    for wake in (lambda: queue.add("a"), lambda: (queue.add("a"), queue.done("a"))):
        getter = pool.submit(queue.get, 60)
        fake_clock.wait_for_sleepers()
        wake()
        assert getter.result(30) == "a"


def test_get_times_out_on_the_queues_clock(queue, fake_clock, pool):
    getter = pool.submit(queue.get, 60)
    fake_clock.wait_for_sleepers()
    fake_clock.advance(60)
    assert isinstance(getter.exception(30), WaitTimeout)


def test_shutdown_wakes_every_getter(queue, fake_clock, pool):
    getters = [pool.submit(queue.get, 60) for _ in range(3)]
    fake_clock.wait_for_sleepers(3)
    queue.shutdown()
    assert all(isinstance(getter.exception(30), ShutDown) for getter in getters)


def test_after_shutdown_adds_are_ignored_but_earlier_ones_come_out(queue):
    add(queue, "ab")
    queue.get()
    queue.add("a")
    assert not queue.is_shut_down
    queue.shutdown()
    assert queue.is_shut_down
    queue.add("c")
    queue.done("a")
    assert take_all(queue) == "ba"
    with pytest.raises(ShutDown):
        queue.get()


def test_a_drain_waits_for_waiting_and_held_items_alike(queue, fake_clock, pool):
    queue.add("a")
    with pytest.raises(WaitTimeout, match="1 waiting and 0 held"):
        queue.shutdown(drain=True, timeout=0)
    queue.get()
    with pytest.raises(WaitTimeout, match="0 waiting and 1 held"):
        queue.shutdown(drain=True, timeout=0)
    drains = [pool.submit(queue.shutdown, drain=True, timeout=60) for _ in range(2)]
    fake_clock.wait_for_sleepers(2)
    queue.done("a")
    assert [drain.result(30) for drain in drains] == [None, None]


def test_a_plain_shutdown_releases_a_drain(queue, fake_clock, pool):
    queue.add("a")
    drain = pool.submit(queue.shutdown, drain=True, timeout=60)
    fake_clock.wait_for_sleepers()
    queue.shutdown()
    assert drain.result(30) is None
    assert len(queue) == 1


def test_a_queue_starts_no_thread():
    before = set(threading.enumerate())
    queue = RateLimitingQueue(name="threadless")
    queue.add_after("a", 60)
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda q: q.get(-1), ValueError, "timeout"),
        (lambda q: q.get(math.nan), ValueError, "timeout"),
        (lambda q: q.get("1"), TypeError, "timeout"),
        (lambda q: q.get(True), TypeError, "timeout"),
        (lambda q: q.shutdown(drain=True, timeout=-1), ValueError, "timeout"),
        (lambda q: q.add("a", 0.5), TypeError, "priority"),
        (lambda q: q.add_after("a", 1, None), TypeError, "priority"),
        (lambda q: q.add_rate_limited("a", "high"), TypeError, "priority"),
        (lambda q: q.add_after("a", math.nan), ValueError, "delay"),
        (lambda q: q.add_after("a", math.inf), ValueError, "delay"),
        (lambda q: q.add_after("a", timedelta(seconds=1)), TypeError, "delay.*timedelta"),
        (lambda q: Queue(name=""), ValueError, "name"),
        (lambda q: Queue(name=3), TypeError, "name"),
        (lambda q: Queue(clock=3), TypeError, "clock"),
        (lambda q: RateLimitingQueue("jobs"), TypeError, "rate_limiter"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(call, error, cause):
    queue = RateLimitingQueue()
    queue.add("z")
    with pytest.raises(error, match=cause):
        call(queue)
    assert (len(queue), queue.num_requeues("a"), queue.is_shut_down) == (1, 0, False)
