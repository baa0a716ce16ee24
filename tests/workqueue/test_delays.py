import gc
import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyclientgo.errors import WaitTimeout
from pyclientgo.testing import FakeClock, eventually
from pyclientgo.workqueue import ExponentialRateLimiter, RateLimitingQueue, ShutDown
from tests.workqueue.test_queue import take_all


@pytest.fixture
def queue(fake_clock, pool):
    queue = RateLimitingQueue(ExponentialRateLimiter(base=1), clock=fake_clock)
    yield queue
    queue.shutdown()


@pytest.mark.parametrize("delay", [0, -5])
def test_no_delay_adds_now(queue, delay):
    queue.add_after("a", delay)
    assert take_all(queue) == "a"


def test_items_join_when_due_earliest_first_and_before_later_adds(queue, fake_clock):
    for item, delay in {"a": 3, "b": 1, "c": 2, "d": 9}.items():
        queue.add_after(item, delay)
    assert len(queue) == 0
    fake_clock.advance(3)
    queue.add("e")
    assert take_all(queue) == "bcae"


@pytest.mark.parametrize("delays", [(1, 5), (5, 1)])
def test_an_item_has_one_timer_and_the_earlier_wins(queue, fake_clock, delays):
    for delay in delays:
        queue.add_after("a", delay)
    fake_clock.advance(1)
    queue.done(queue.get(0))
    fake_clock.advance(10)
    assert len(queue) == 0


def test_merged_timers_keep_the_highest_priority(queue, fake_clock):
    queue.add("b", 1)
    queue.add_after("a", 5, priority=2)
    queue.add_after("a", 1)
    fake_clock.advance(1)
    assert take_all(queue) == "ab"


def test_a_plain_add_leaves_the_timer_alone(queue, fake_clock):
    queue.add_after("a", 5)
    queue.add("a")
    queue.done(queue.get(0))
    fake_clock.advance(5)
    assert take_all(queue) == "a"


def test_shutdown_discards_pending_timers_but_not_those_already_due(queue, fake_clock):
    queue.add_after("a", 1)
    queue.add_after("b", 2)
    fake_clock.advance(1)
    queue.shutdown()
    queue.add_after("c", 0)
    fake_clock.advance(10)
    assert queue.get() == "a"
    with pytest.raises(ShutDown):
        queue.get()


def test_a_sleeping_getter_learns_of_an_earlier_timer(queue, fake_clock, pool):
    queue.add_after("late", 50)
    getter = pool.submit(queue.get)
    fake_clock.wait_for_sleepers()
    queue.add_after("early", 5)
    fake_clock.advance(5)
    assert getter.result(30) == "early"


def test_a_getter_that_leaves_hands_the_next_timer_to_another(queue, fake_clock, pool):
    getters = [pool.submit(queue.get, 1000) for _ in range(3)]
    fake_clock.wait_for_sleepers(3)
    for delay in (1, 2, 3):
        queue.add_after(delay, delay)
    for count in (1, 2, 3):
        fake_clock.advance(1)
        eventually(lambda count=count: sum(getter.done() for getter in getters) == count)
    assert sorted(getter.result() for getter in getters) == [1, 2, 3]


def test_a_getter_that_times_out_hands_the_timer_over_too(queue, fake_clock, pool):
    impatient = pool.submit(queue.get, 1)
    fake_clock.wait_for_sleepers(1)
    patient = pool.submit(queue.get, 1000)
    fake_clock.wait_for_sleepers(2)
    queue.add_after("a", 5)
    fake_clock.advance(1)
    assert isinstance(impatient.exception(30), WaitTimeout)
    fake_clock.advance(4)
    assert patient.result(30) == "a"


def test_timers_work_on_the_real_clock():
    queue = RateLimitingQueue()
    queue.add_rate_limited("a")
    assert queue.get(timeout=30) == "a"


def test_superseded_timers_do_not_pile_up(queue):
    class Key:
        __hash__ = lambda self: 0  # noqa: E731
        __eq__ = lambda self, other: True  # noqa: E731

    alive = weakref.WeakValueDictionary()
    for delay in range(5000, 0, -1):
        alive[delay] = key = Key()
        queue.add_after(key, delay)
    gc.collect()
    assert len(alive) < 100


def test_each_failure_waits_longer_until_it_is_forgotten(queue, fake_clock):
    for delay in (1, 2, 4):
        queue.add_rate_limited("a")
        fake_clock.advance(delay - 0.5)
        assert len(queue) == 0
        fake_clock.advance(0.5)
        queue.done(queue.get(0))
    assert queue.num_requeues("a") == 3
    queue.forget("a")
    assert queue.num_requeues("a") == 0


def test_forget_neither_removes_nor_releases_an_item(queue, fake_clock):
    queue.add("a")
    queue.get()
    queue.add_rate_limited("a")
    queue.forget("a")
    fake_clock.advance(1)
    assert len(queue) == 0
    queue.done("a")
    assert take_all(queue) == "a"


class Model:
    """The rules on plain lists, with timers that fire the moment the clock moves."""

    def __init__(self):
        self.now, self.waiting, self.held, self.again, self.timers = 0, {}, set(), {}, {}

    def add(self, item, priority):
        if item in self.held:
            self.again[item] = max(priority, self.again.get(item, priority))
        elif item not in self.waiting or priority > self.waiting[item]:
            self.waiting.pop(item, None)
            self.waiting[item] = priority

    def add_after(self, item, delay, priority):
        if delay <= 0:
            self.add(item, priority)
            return
        due, known = self.timers.get(item, (float("inf"), priority))
        if self.now + delay < due:
            self.timers.pop(item, None)
        self.timers[item] = (min(due, self.now + delay), max(priority, known))

    def advance(self, seconds):
        self.now += seconds
        for item, (due, priority) in sorted(self.timers.items(), key=lambda pair: pair[1][0]):
            if due <= self.now:
                del self.timers[item]
                self.add(item, priority)

    def get(self):
        item = max(self.waiting, key=self.waiting.get)
        del self.waiting[item]
        self.held.add(item)
        return item

    def done(self, item):
        self.held.discard(item)
        if item in self.again:
            self.add(item, self.again.pop(item))


ITEMS, PRIORITIES, SECONDS = st.sampled_from("abcd"), st.integers(-1, 1), st.integers(0, 3)
STEPS = st.one_of(
    st.tuples(st.just("add"), ITEMS, PRIORITIES),
    st.tuples(st.just("add_after"), ITEMS, SECONDS, PRIORITIES),
    st.tuples(st.just("advance"), SECONDS),
    st.tuples(st.just("get")),
    st.tuples(st.just("done"), ITEMS),
)


@given(st.lists(STEPS, min_size=30, max_size=80))
def test_any_sequence_of_calls_agrees_with_a_simple_model(steps):
    clock, model = FakeClock(), Model()
    queue = RateLimitingQueue(clock=clock)
    for name, *args in [*steps, ("advance", 3), *(("done", item) for item in "abcd")]:
        if name != "get" or model.waiting:
            real = clock if name == "advance" else queue
            assert getattr(real, name)(*args) == getattr(model, name)(*args)
    assert take_all(queue) == "".join(model.get() for _ in list(model.waiting))
