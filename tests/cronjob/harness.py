"""Creates CronJobs and Jobs on a real API server, and runs the controller against them."""

import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

from kubernetes.client import CoreV1Event, V1CronJob, V1Job, V1Namespace

from examples.cronjob import __main__ as program
from examples.cronjob.controller import COMPONENT, setup
from examples.cronjob.facts import SCHEDULED_AT, Status
from examples.cronjob.rules import job_name
from examples.cronjob.zones import rfc3339
from pyclientgo import Manager, SharedInformerFactory
from pyclientgo.controller import _flags
from pyclientgo.testing import FakeClock, eventually

ROOT = Path(__file__).parents[2]
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
UNTHROTTLED = ["--kube-api-qps=2000", "--kube-api-burst=2000"]
POD = {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]}}


def daily_at(time):
    """A schedule, for UTC, whose only time within a day either way is this one."""
    return f"{time.minute} {time.hour} * * *"


def two_hours_ago():
    return datetime.now(UTC).replace(second=0, microsecond=0) - 2 * HOUR


class CronNamespace:
    """One new namespace. There is no Job controller, so the tests write Jobs' statuses."""

    def __init__(self, client):
        self.client = client
        self.namespace = client.create(V1Namespace, {"metadata": {"generateName": "cron-"}}).name

    def key(self, name):
        return f"{self.namespace}/{name}"

    def cronjob(self, name="hello", schedule="0 * * * *", *, last=None, metadata=None, **spec):
        spec = {"timeZone": "Etc/UTC", "jobTemplate": {"spec": {"template": POD}}, **spec}
        body = {
            "metadata": {"name": name, **(metadata or {})},
            "spec": {"schedule": schedule, **spec},
        }
        cronjob = self.client.create(V1CronJob, body, namespace=self.namespace)
        return self.set_status(name, lastScheduleTime=rfc3339(last)) if last else cronjob

    def job(self, owner, due, outcome=None, *, listed=False, name=None, spec=None, **finish):
        """The Job that `owner`, if there is one, started for the time `due`."""
        metadata = {"name": name or job_name(owner.name, due)}
        if owner is not None:
            metadata["ownerReferences"] = [owner.controller_reference()]
        if name is None:
            metadata["annotations"] = {SCHEDULED_AT: rfc3339(due)}
        body = {"metadata": metadata, "spec": {"template": POD, **(spec or {})}}
        job = self.client.create(V1Job, body, namespace=self.namespace)
        if due is not None:
            job = self.set_progress(job.name, due, outcome, **finish)
        if listed:
            self.list_as_active(owner.name, job.name, job.uid)
        return job

    def set_progress(self, name, started, outcome=None, took=MINUTE, reason=None, **status):
        status["startTime"] = rfc3339(started)
        ended = rfc3339(started + took)
        if outcome:
            interim = {"Complete": "SuccessCriteriaMet", "Failed": "FailureTarget"}[outcome]
            status["conditions"] = [
                {"type": kind, "status": "True", "reason": reason, "lastTransitionTime": ended}
                for kind in (interim, outcome)
            ]
        if outcome == "Complete":
            status["completionTime"] = ended
        return self.client.patch(V1Job, self.key(name), {"status": status}, subresource="status")

    def list_as_active(self, name, job, uid):
        entry = {"apiVersion": "batch/v1", "kind": "Job", "namespace": self.namespace}
        active = self.get(name).field("status", "active", default=[])
        self.set_status(name, active=[*active, {**entry, "name": job, "uid": uid}])

    def set_status(self, name, **status):
        body = {"status": status}
        return self.client.patch(V1CronJob, self.key(name), body, subresource="status")

    def edit(self, name="hello", **spec):
        return self.client.patch(V1CronJob, self.key(name), {"spec": spec})

    def get(self, name="hello"):
        return self.client.get(V1CronJob, self.key(name))

    def status(self, name="hello"):
        return Status.of(self.get(name))

    def active(self, name="hello"):
        return [entry.name for entry in self.status(name).active]

    def cronjobs(self):
        return self.client.list(V1CronJob, namespace=self.namespace)

    def jobs(self):
        return self.client.list(V1Job, namespace=self.namespace)

    def job_names(self):
        return [job.name for job in self.jobs()]

    def events(self):
        return self.client.list(CoreV1Event, namespace=self.namespace)

    def reasons(self, name="hello"):
        about = (e for e in self.events() if e.field("involvedObject", "name") == name)
        return {event.field("reason") for event in about}


class SteppedClock(FakeClock):
    """A fake clock that moves only between reconciles.

    If it jumped after a reconcile had worked out a delay but before the timer was set, the timer
    would be late by the whole jump.
    """

    def __init__(self, now):
        super().__init__(now)
        self.still = threading.Lock()  # held while the time must not change

    def advance(self, seconds):
        with self.still:
            super().advance(seconds)


class CountingManager(Manager):
    """A manager that counts the reconciles that have ended.

    Its informers always use real time, so the only timers on `clock` are the controller's.
    """

    def __init__(self, client, informers, recorded=None, **options):
        super().__init__(client, name=COMPONENT, **options)
        self.real_time_informers, self.recorded = informers, recorded
        self._counting = threading.Lock()
        self._passes = Counter()

    @property
    def informers(self):
        return self.real_time_informers

    @property
    def recorder(self):
        return super().recorder if self.recorded is None else self.recorded

    def controller(self, *arguments, **options):
        register = super().controller(*arguments, **options)

        def counted(reconcile, key):
            if isinstance(self.clock, SteppedClock):
                with self.clock.still:
                    if result := reconcile(key):
                        self.controllers["cronjob"].queue.add_after(key, result.after)
                        result = None
            else:
                result = reconcile(key)
            with self._counting:
                self._passes[key.partition("/")[2]] += 1
            return result

        return lambda reconcile: register(lambda key: counted(reconcile, key))

    @property
    def passes(self):
        with self._counting:
            return self._passes.copy()

    def cached(self, kind):
        return self.informers.informer(kind).lister


@contextmanager
def running(client, namespace, clock=None, **options):
    with (
        SharedInformerFactory(client, namespaces=[namespace]) as informers,
        ThreadPoolExecutor(1) as thread,
    ):
        manager = CountingManager(client, informers, clock=clock, **options)
        setup(manager)
        informers.start()
        informers.wait_for_sync(timeout=60)
        run = thread.submit(manager.run)
        try:
            eventually(lambda: manager.ready or run.done())
            yield manager
        finally:
            manager.stop()
            run.result()


@contextmanager
def process(kubeconfig, *arguments, log=None):
    command = [sys.executable, ROOT / "examples/cronjob", "--kubeconfig", kubeconfig, *arguments]
    with subprocess.Popen(command, cwd=ROOT.anchor, stderr=log) as child:
        try:
            yield child
        finally:
            child.kill()


class FakeRecorder(list):
    """Stands in for the event recorder, and keeps the reasons. A warning's ends in `!`."""

    def normal(self, obj, reason, message):
        self.append(reason)

    def warning(self, obj, reason, message):
        self.append(f"{reason}!")


def lease_and_namespaces(words):
    """Return the Lease (None without an election) and the namespaces that `words` lead to."""
    parsed = []

    def run_operator(setup, name, parser, args, **_):
        parsed.append(_flags.parse(name, parser, args).flags)

    with patch.object(program, "run_operator", run_operator):
        assert program.main(words) == 0
    [flags] = parsed
    return flags.lease if _flags.has_election(flags) else None, flags.namespaces
