"""A manager behind the fault proxy. Each reconcile of `KEY` runs a function from the test."""

import queue
from concurrent.futures import Future

from pyclientgo.controller import Manager
from pyclientgo.objects import Resource
from pyclientgo.testing import eventually
from tests.controller.support import MAPS, body

KEY = "key"
SERVICE_ACCOUNTS = Resource("v1", "ServiceAccount")


class Rig:
    """For testing when a key waits for its own writes.

    The controller has a fake clock. So unless the test advances that, a key that is waiting is
    reconciled only when a cache catches up. `client` goes through the proxy, and `admin` does not.
    """

    def __init__(self, proxy, client, admin, namespace, clock, start):
        self.proxy, self.client, self.admin = proxy, client, admin
        self.namespace, self.clock = namespace, clock
        self.manager = Manager(client, clock=clock)
        self.others = []  # the other keys that have been reconciled
        self.extra_reconciles = 0  # reconciles of the key that the test did not ask for
        self._jobs = queue.SimpleQueue()
        # This informer selects nothing, so only the test queues keys.
        idle = self.informer(SERVICE_ACCOUNTS, label_selector="never")
        self.manager.controller(idle, name=namespace, max_retries=0)(self._reconcile)
        self.controller = self.manager.controllers[namespace]
        self.queue = self.controller.queue
        self.run = start(self.manager)

    def informer(self, kind=MAPS, **options):
        options = {"namespaces": [self.namespace]} | options
        return self.manager.informers.informer(kind, **options)

    def watching(self, kind=MAPS, **options):
        """An informer of the manager that the controller does not watch."""
        informer = self.informer(kind, **options)
        eventually(lambda: informer.health().healthy)
        return informer

    def body(self, name, **metadata):
        return body(name, self.namespace, **metadata)

    def submit(self, job, priority=0):
        """Have the key's next reconcile call `job`."""
        future = Future()
        self._jobs.put((job, future))
        self.queue.add(KEY, priority)
        return future

    def reconcile(self, job):
        return self.submit(job).result(30)

    def is_held(self, future):
        """Whether the reconcile that `submit` asked for is waiting for a cache.

        This queues a marker with a low priority. There is one worker, so when the marker is
        reconciled, the key has either been reconciled or been put back to wait.
        """
        seen = len(self.others)
        self.queue.add("marker", -1000)
        eventually(lambda: "marker" in self.others[seen:])
        return not future.done()

    def read_after(self, write, read):
        """Run `write` in one reconcile and `read` in the next, and return what `read` returns.

        It asserts that the second reconcile does not start while watch events are held back.
        """
        with self.proxy.hold_events():
            self.reconcile(write)
            reading = self.submit(read)
            assert self.is_held(reading)
        return reading.result(30)

    def is_free_after(self, write):
        """Whether the reconcile after `write` starts although watch events are held back."""
        with self.proxy.hold_events():
            self.reconcile(write)
            return not self.is_held(self.submit(lambda: None))

    def _reconcile(self, key):
        if key != KEY:
            self.others.append(key)
            return None
        if self._jobs.empty():
            self.extra_reconciles += 1
            return None
        job, future = self._jobs.get_nowait()
        try:
            result = job()
        except Exception as error:
            future.set_exception(error)
            raise
        if hasattr(result, "__await__"):
            return self._await(result, future)
        future.set_result(result)
        return None

    async def _await(self, awaitable, future):
        try:
            future.set_result(await awaitable)
        except Exception as error:
            future.set_exception(error)
