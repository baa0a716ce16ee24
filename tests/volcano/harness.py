"""The two sides of an end-to-end test: a user of one namespace, and the running controllers."""

import os
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

from kubernetes.client import CoreV1Event

from examples.volcano.flags import parse_flags
from examples.volcano.manager import build_manager, builtin_controllers, connect
from examples.volcano.models import JOB_FLOWS, JOB_TEMPLATES, JOBS
from pyclientgo import Manager
from pyclientgo.testing import eventually
from tests.volcano import build

ROOT = Path(__file__).parents[2]
MANIFESTS = ROOT / "examples/volcano/manifests"
CRDS = Path(os.environ.get("VOLCANO_CRDS") or MANIFESTS / "crds.yaml").absolute()
SERVICE_ACCOUNT = "volcano-system/pyclientgo-volcano"


def call(method, resource):
    """Picks out requests for the proxy. A watch or a list counts as WATCH or LIST, not as GET."""

    def matches(request):
        verb = "WATCH" if request.is_watch else "LIST" if request.is_list else request.method
        return (verb, request.resource) == (method, resource)

    return matches


def rights_in(documents):
    return {
        (group, resource, verb)
        for document in documents
        for rule in document.get("rules", [])
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


class User:
    """Acts in one namespace as an administrator, straight against the server."""

    def __init__(self, client, namespace):
        self.client, self.namespace = client, namespace

    def key(self, name):
        return f"{self.namespace}/{name}"

    def create(self, kind, body):
        return self.client.create(kind, body, namespace=self.namespace)

    def get(self, kind, name):
        return self.client.get(kind, self.key(name))

    def find(self, kind, name):
        return self.client.get(kind, self.key(name), missing_ok=True)

    def wait_for(self, kind, name):
        return eventually(lambda: self.get(kind, name))

    def list(self, kind):
        return self.client.list(kind, namespace=self.namespace)

    def names(self, kind):
        return sorted(obj.name for obj in self.list(kind))

    def patch(self, kind, name, **body):
        return self.client.patch(kind, self.key(name), body)

    def set_status(self, kind, name, **status):
        return self.client.patch(kind, self.key(name), {"status": status}, subresource="status")

    def delete(self, kind, name, **options):
        self.client.delete(kind, self.key(name), **options)

    def events(self, reason=None):
        return [e.model for e in self.list(CoreV1Event) if reason in (None, e.field("reason"))]

    def templates(self, *names, **spec):
        for name in names:
            self.create(JOB_TEMPLATES, build.template(name, **spec))

    def flow(self, *steps, **fields):
        return self.create(JOB_FLOWS, build.flow(*steps, **fields))

    def flow_phase(self, name="f"):
        return self.get(JOB_FLOWS, name).field("status", "state", "phase")

    def move(self, job, phase, at=None, **status):
        """Do the part of Volcano's job controller, as soon as the vcjob exists."""
        state = {"phase": phase, "lastTransitionTime": build.stamp(at or datetime.now(UTC))}
        return eventually(lambda: self.set_status(JOBS, job, state=state, **status))


class Operator:
    """The manager on a thread, as the command line `argv` would run it. It notes each reconcile."""

    def __init__(self, proxy, user, argv, *, registry=None, clock=None):
        self._proxy, self._user = proxy, user
        flags = parse_flags(
            registry or builtin_controllers(),
            [f"--kubeconfig={proxy.kubeconfig}", "--leader-elect=false", *argv],
        )
        self._lock = threading.Lock()  # guards the counters
        self._begun, self._ended = Counter(), Counter()
        declare = Manager.controller

        def counting(*args, **options):
            return lambda reconcile: declare(*args, **options)(self._counted(reconcile))

        self._client = connect(flags)
        with patch.object(Manager, "controller", counting):
            self.manager = build_manager(self._client, flags, clock)
        self.controllers = self.manager.controllers
        self._pool = ThreadPoolExecutor(1)
        self.outcome = self._pool.submit(self.manager.run)

    def stop(self):
        self.manager.stop()
        self._pool.shutdown()
        self._client.close()
        self.outcome.result()

    def queue(self, name):
        return self.controllers[name].queue

    def relist(self, kind):
        self.manager.informers.informer(kind, optional=True).relist()

    def passes(self, key):
        """How many reconciles of `key` have ended."""
        with self._lock:
            return self._ended[key]

    def wait_until_working(self):
        def working():
            if self.outcome.done():
                raise RuntimeError("the manager has ended") from self.outcome.exception()
            return all(self.workers(name) for name in self.controllers)

        eventually(working)

    def workers(self, name):
        return sum(f"worker-{name}-" in thread.name for thread in threading.enumerate())

    def settle(self, *, lagging=()):
        """Wait until all that has happened was seen and acted on, timers apart.

        After this, a test may assert that something did not happen. The informers of the
        `lagging` kinds are not waited for.
        """

        def at_rest():
            before = self._activity()
            informers = [i for i in self.manager.informers if i.resource.kind not in lagging]
            assert all(map(self._has_caught_up, informers))
            assert not any(len(self.queue(name)) for name in self.controllers)
            assert self.manager.recorder.flush(0)
            begun, ended = after = self._activity()
            return before == after and begun == ended

        eventually(lambda: at_rest() and at_rest())

    def fail_times(self, name, key, count, clock):
        """Move `clock` from retry to retry until `key` has failed and been requeued so often."""
        queue = self.queue(name)
        for failures in range(1, count + 1):
            eventually(lambda n=failures: queue.num_requeues(key) == n and clock.next_deadline)
            if failures < count:
                clock.advance(clock.next_deadline - clock.monotonic() + 1e-9)

    @contextmanager
    def lagging(self, resource):
        """The cache of `resource` sees nothing of what happens during the block, until it ends."""
        with self._proxy.hold_events(call("WATCH", resource)):
            yield

    def _has_caught_up(self, informer):
        stored = self._user.list(informer.resource)
        cached = informer.lister.list(namespace=self._user.namespace)
        return _versions(stored) == _versions(cached) and not informer.health().backlog

    def _activity(self):
        with self._lock:
            return self._begun.total(), self._ended.total()

    def _counted(self, reconcile):
        def counted(key):
            with self._lock:
                self._begun[key] += 1
            try:
                return reconcile(key)
            finally:
                with self._lock:
                    self._ended[key] += 1

        return counted


def _versions(objects):
    return {obj.key: obj.resource_version for obj in objects}
