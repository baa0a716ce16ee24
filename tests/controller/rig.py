"""A manager behind the fault proxy, whose one key runs whatever function the test hands it."""

import queue
from concurrent.futures import Future

from pyclientgo.controller import Manager
from pyclientgo.objects import Resource
from pyclientgo.testing import eventually
from tests.controller.support import MAPS, body

KEY = "key"
SERVICE_ACCOUNTS = Resource("v1", "ServiceAccount")


class Rig:
    """Time stands still for the controller, so only a cache's progress can release the key."""

    def __init__(self, proxy, client, admin, namespace, clock, start):
        self.proxy, self.client, self.admin = proxy, client, admin
        self.namespace, self.clock = namespace, clock
        self.manager = Manager(client, clock=clock)
        self.others = []  # the other keys that have been reconciled
        self.spare = 0  # reconciles of the key that the test did not ask for
        self._jobs = queue.SimpleQueue()
        # Nothing wakes the controller but the test.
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
        """The only worker gets to the marker only after it has dealt with the key."""
        seen = len(self.others)
        self.queue.add("marker", -1000)
        eventually(lambda: "marker" in self.others[seen:])
        return not future.done()

    def read_after(self, write, read):
        """What the reconcile after `write` reads. It must not start while events are held."""
        with self.proxy.hold_events():
            self.reconcile(write)
            reading = self.submit(read)
            assert self.is_held(reading)
        return reading.result(30)

    def is_free_after(self, write):
        with self.proxy.hold_events():
            self.reconcile(write)
            return not self.is_held(self.submit(lambda: None))

    def _reconcile(self, key):
        if key != KEY:
            self.others.append(key)
            return None
        if self._jobs.empty():
            self.spare += 1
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
