import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from prometheus_client import CollectorRegistry, generate_latest

from pyclientgo import metrics
from pyclientgo.controller import Manager
from pyclientgo.informers import SharedInformerFactory
from pyclientgo.testing import FakeSource
from tests.controller.rig import Rig
from tests.controller.support import Scrape
from tests.support.faultproxy import FaultProxy


@pytest.fixture
def proxy(control_plane):
    with FaultProxy(control_plane) as proxy:
        yield proxy


@pytest.fixture
def client(proxy):
    with proxy.client() as client:
        yield client


@pytest.fixture
def rig(proxy, client, kube_client, kube_namespace, fake_clock, start):
    rig = Rig(proxy, client, kube_client, kube_namespace, fake_clock, start)
    rig.manager.wait_until_ready(30)
    yield rig
    rig.manager.stop()
    rig.run.result(30)
    assert rig.extra_reconciles == 0


@pytest.fixture
def scrape():
    registry = CollectorRegistry()
    metrics.enable(registry)
    return lambda: Scrape(generate_latest(registry).decode())


@pytest.fixture
def source():
    return FakeSource()


@pytest.fixture
def factory(source):
    with SharedInformerFactory(source) as factory:
        factory.start()
        yield factory


@pytest.fixture
def start(factory):
    """`start(runner)` runs a Controller or Manager until the test ends, and returns a future."""
    with ThreadPoolExecutor(4) as pool, ExitStack() as stack:

        def start(runner, stop=None):
            if isinstance(runner, Manager):
                stack.callback(runner.stop)
                return pool.submit(runner.run)
            stop = stop or threading.Event()
            stack.callback(stop.set)
            return pool.submit(runner.run, stop)

        yield start


class Script:
    """A reconcile function whose calls block until the test says what to return or raise."""

    def __init__(self):
        self._calls = queue.Queue()
        self._answers = []
        self._over = False

    def __call__(self, key):
        answer = queue.Queue()
        self._answers.append(answer)
        self._calls.put((key, answer))
        result = None if self._over else answer.get(timeout=60)
        if isinstance(result, BaseException):
            raise result
        return result

    def hold(self):
        """Wait for the next call. Returns its key, and a function that ends it with a result."""
        key, answer = self._calls.get(timeout=30)
        return key, lambda result=None: answer.put(result)

    def step(self, result=None):
        """Wait for the next call, end it with `result`, and return its key."""
        key, finish = self.hold()
        finish(result)
        return key

    @property
    def unanswered(self):
        return self._calls.qsize()

    def release(self):
        self._over = True
        for answer in self._answers:
            answer.put(None)


@pytest.fixture
def script(start):
    script = Script()
    yield script
    script.release()
