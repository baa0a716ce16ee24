import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from pyclientgo.controller import Controller, Requeue
from pyclientgo.errors import Conflict
from pyclientgo.testing import eventually
from pyclientgo.workqueue import ExponentialRateLimiter
from tests.controller.support import MAPS, body
from tests.support.switches import frequent_switches  # noqa: F401

NAMES, ROUNDS = "abcdef", 100


def test_under_churn_and_failures_each_key_has_one_worker_and_ends_up_current(
    source, factory, start
):
    informer, chance = factory.informer(MAPS), random.Random(1)
    running = {f"ns/{name}": threading.Lock() for name in NAMES}
    overlaps, reconciled = [], {}

    def reconcile(key):
        if not running[key].acquire(blocking=False):
            overlaps.append(key)
            return None
        try:
            labels = informer.lister.get(key).labels
            time.sleep(0)
            if (roll := chance.random()) < 0.2:
                raise Conflict("modified")
            if roll < 0.4:
                return Requeue(after=0.001)
            reconciled[key] = labels.get("round")
        finally:
            running[key].release()

    def churn(name):
        obj = source.add(MAPS, body(name))
        for number in range(1, ROUNDS + 1):
            obj.model["metadata"]["labels"] = {"round": str(number)}
            obj = source.update(obj)
            informer.wait_for(obj, 30)

    limiter = ExponentialRateLimiter(base=0.0001, cap=0.01)
    start(Controller("test", reconcile, workers=8, rate_limiter=limiter).watch(informer))
    with ThreadPoolExecutor(len(NAMES)) as pool:
        list(pool.map(churn, NAMES))
    eventually(lambda: reconciled == dict.fromkeys(running, str(ROUNDS)))
    assert overlaps == []
