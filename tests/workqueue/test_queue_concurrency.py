import random
import threading
import time
from collections import Counter

import pytest

from pyclientgo.testing import eventually
from pyclientgo.workqueue import ExponentialRateLimiter, RateLimitingQueue, ShutDown
from tests.support.switches import frequent_switches  # noqa: F401


@pytest.mark.parametrize("seed", range(3))
def test_no_key_has_two_workers_and_no_add_is_lost(seed, pool):
    """Each add follows a change, and some worker must start on that key after the change."""
    queue = RateLimitingQueue(ExponentialRateLimiter(1e-5, 1e-3), name=f"stress-{seed}")
    lock = threading.Lock()
    written, seen, holders, overlaps = Counter(), Counter(), Counter(), []

    def produce(rng):
        for _ in range(1500):
            # A few hot keys collide often. The many cold ones get no later add to hide a loss.
            key = rng.randrange(rng.choice([4, 2000]))
            with lock:
                written[key] += 1
            priority = rng.randint(-1, 1)
            match rng.randrange(4):
                case 0:
                    queue.add_after(key, rng.random() / 200, priority)
                case 1:
                    queue.add_rate_limited(key, priority)
                case _:
                    queue.add(key, priority)

    def work():
        with pytest.raises(ShutDown):
            while True:
                with queue.processing() as key:
                    with lock:
                        seen[key] = written[key]
                        holders[key] += 1
                        if holders[key] > 1:
                            overlaps.append(key)
                    time.sleep(0)
                    with lock:
                        holders[key] -= 1

    def caught_up():
        with lock:
            return seen == written

    workers = [pool.submit(work) for _ in range(8)]
    try:
        for producer in [pool.submit(produce, random.Random(f"{seed}/{n}")) for n in range(4)]:
            producer.result(60)
        eventually(caught_up)
        queue.shutdown(drain=True, timeout=30)
    finally:
        queue.shutdown()
    for worker in workers:
        worker.result(30)
    assert overlaps == []
    assert written.total() == 6000


def test_an_add_racing_with_done_is_never_lost(pool):
    queue = RateLimitingQueue()

    def worker():
        for _ in range(2000):
            with queue.processing(timeout=30):
                replies.add("taken")

    replies = RateLimitingQueue()
    working = pool.submit(worker)
    for _ in range(2000):
        queue.add("key")
        replies.done(replies.get(timeout=30))
    working.result(30)
    assert len(queue) == 0


def test_a_limiter_counts_every_failure_from_many_threads(pool):
    limiter = ExponentialRateLimiter()
    list(pool.map(lambda _: [limiter.when("a") for _ in range(500)], range(8)))
    assert limiter.num_requeues("a") == 4000
