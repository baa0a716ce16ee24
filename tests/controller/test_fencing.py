"""Once a leader has lost its Lease, none of its threads can start a write."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from pyclientgo.clock import Clock
from pyclientgo.controller import LeaderElector, Manager
from pyclientgo.errors import LeadershipLost, Stopped, WaitTimeout
from pyclientgo.testing import eventually
from tests.controller.support import LEASES, MAPS, await_no_library_threads, holder
from tests.support.faultproxy import faults

CHILD = {"metadata": {"generateName": "child-"}}


class Term:
    """A manager that leads with `client`, and can be deposed through another client."""

    def __init__(self, client, admin, namespace, **options):
        self.client, self.admin, self.namespace = client, admin, namespace
        self.lease = f"{namespace}/lock"
        elector = LeaderElector(client, self.lease, **{"retry_period": 0.1} | options)
        self.manager = Manager(client, leader_election=elector)
        self.entered, self.resume = threading.Event(), threading.Event()

    def write(self, client=None):
        """Create a ConfigMap. Returns False if the fence refused the write."""
        try:
            (client or self.client).create(MAPS, CHILD, namespace=self.namespace)
        except Stopped:
            return False
        return True

    def stuck(self, stop=None):
        self.entered.set()
        self.resume.wait(60)

    def depose(self):
        assert self.entered.wait(30)
        self.admin.patch(LEASES, self.lease, {"spec": {"holderIdentity": "rival"}})

    def written(self):
        return len(self.admin.list(MAPS, namespace=self.namespace))

    def finish(self):
        self.resume.set()
        eventually(lambda: not self.manager._lifecycle._running())


@pytest.fixture
def term(client, kube_client, kube_namespace, start):
    term = Term(client, kube_client, kube_namespace)
    yield term
    term.finish()


def on_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result(30)


def test_a_pool_that_a_reconcile_started_writes_no_more(term, start):
    results = Future()

    @term.manager.controller(term.manager.informers.informer(MAPS, namespaces=["kube-node-lease"]))
    def reconcile(key):
        with ThreadPoolExecutor(4) as pool, term.client.clone() as clone:
            before = pool.submit(term.write).result()
            term.stuck()
            results.set_result([before, *pool.map(term.write, [term.client, clone] * 5)])

    term.manager.controllers["configmap"].queue.add("a")
    run = start(term.manager)
    term.depose()
    assert isinstance(run.exception(30), LeadershipLost)
    assert (term.write(), on_new_thread(term.write)) == (False, False)
    assert term.client.list(MAPS, namespace=term.namespace)  # reads do no harm
    term.resume.set()
    assert (results.result(30), term.written()) == ([True] + [False] * 10, 1)
    term.finish()
    await_no_library_threads()
    assert (term.write(), on_new_thread(term.write)) == (True, True)


def test_jobs_that_the_work_left_on_a_pool_are_refused_until_a_new_term(term, start):
    with ThreadPoolExecutor(1) as pool:
        jobs = []
        term.manager.add(lambda stop: jobs.extend(map(pool.submit, (term.stuck, term.write))))
        run = start(term.manager)
        term.depose()
        assert isinstance(run.exception(30), LeadershipLost)
        term.finish()
        assert jobs[1].result(30) is False
        successor = Manager(term.client)
        start(successor)
        successor.wait_until_ready(30)
        eventually(lambda: pool.submit(term.write).result(30))


def test_the_thread_that_called_run_and_the_functions_for_every_replica_may_write(term):
    everywhere = Future()

    def farewell(stop):
        eventually(lambda: term.manager._lifecycle.fence.cut.cancelled)
        everywhere.set_result(term.write())

    term.manager.add(term.stuck)
    term.manager.add(farewell, leader_only=False)
    term.manager.add(lambda stop: term.depose(), leader_only=False)
    with pytest.raises(LeadershipLost):
        term.manager.run()
    assert (term.write(), everywhere.result(30), on_new_thread(term.write)) == (True, True, False)
    assert asyncio.run(term.client.aio.create(MAPS, CHILD, namespace=term.namespace))


def test_under_serve_the_program_keeps_its_executor_and_what_was_left_there_is_refused(
    client, kube_client, kube_namespace
):
    async def main():
        term, left_behind = Term(client, kube_client, kube_namespace), Future()
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        idle = term.manager.informers.informer(MAPS, namespaces=["kube-node-lease"])

        def job():
            term.stuck()
            left_behind.set_result(term.write())

        @term.manager.controller(idle)
        async def reconcile(key):
            await loop.run_in_executor(None, job)

        term.manager.controllers["configmap"].queue.add("a")
        term.manager.add(lambda stop: term.depose(), leader_only=False)
        with pytest.raises(LeadershipLost):
            await asyncio.create_task(term.manager.serve())
        while term.manager._lifecycle._running():
            await asyncio.sleep(0.01)
        term.resume.set()
        return await asyncio.wrap_future(left_behind), await asyncio.to_thread(term.write)

    assert asyncio.run(main()) == (False, True)


def test_an_orderly_stop_leaves_no_fence(term, start):
    with ThreadPoolExecutor(1) as pool:
        term.manager.add(lambda stop: pool.submit(term.entered.set))
        run = start(term.manager)
        assert term.entered.wait(30)
        term.manager.stop()
        run.result(30)
        assert (pool.submit(term.write).result(30), holder(term.admin, term.lease)) == (True, "")


def test_work_that_outlasts_the_drain_is_fenced_too(client, kube_client, kube_namespace, start):
    term = Term(client, kube_client, kube_namespace)
    term.manager = Manager(client, shutdown_timeout=0)
    term.manager.add(term.stuck)
    run = start(term.manager)
    assert term.entered.wait(30)
    term.manager.stop()
    assert isinstance(run.exception(30), WaitTimeout)
    assert not on_new_thread(term.write)
    term.finish()


class JumpingClock(Clock):
    """Real time that can jump ahead without waking sleepers, as it does for a paused process."""

    def __init__(self):
        self.jump, self.sleepers = 0, set()

    def wait_until(self, condition, deadline):
        seconds = max(deadline - self.monotonic(), 0)
        self.sleepers.add(threading.current_thread())  # a jump from now on cannot shorten the wait
        condition.wait(seconds)

    def monotonic(self):
        return super().monotonic() + self.jump


def test_the_fence_reads_the_clock(client, kube_client, kube_namespace, start):
    clock, results = JumpingClock(), Future()
    timings = {"lease_duration": 90, "renew_deadline": 60, "retry_period": 40}
    term = Term(client, kube_client, kube_namespace, clock=clock, **timings)

    @term.manager.add
    def work(stop):
        before = term.write()
        eventually(lambda: len(clock.sleepers) == 2)  # for the next renewal, and for the deadline
        clock.jump = 60
        results.set_result([before, on_new_thread(term.write), term.write(), stop.is_set()])

    run = start(term.manager)
    assert results.result(30) == [True, False, False, False]
    term.manager.stop()
    assert isinstance(run.exception(30), LeadershipLost)


@pytest.mark.parametrize("wait", ["429", "throttle"])
def test_a_write_that_has_waited_is_checked_again(proxy, kube_client, kube_namespace, start, wait):
    clock = JumpingClock()
    timings = {"lease_duration": 90, "renew_deadline": 60, "retry_period": 40}

    async def refuse_and_pause(exchange):
        clock.jump = 60
        await faults.status(429, retry_after=0)(exchange)

    def pause_in_throttle(item):
        clock.jump = 60
        return 0.01

    with proxy.client(qps=100) as client:
        term = Term(client, kube_client, kube_namespace, clock=clock, **timings)
        term.manager.add(term.stuck)
        run = start(term.manager)
        assert term.entered.wait(30)
        if wait == "throttle":
            client._dispatcher.backend._throttle.when = pause_in_throttle
        with proxy.inject(refuse_and_pause, lambda r: r.resource == "configmaps", times=1):
            assert not on_new_thread(term.write)
        assert len(proxy.writes("configmaps")) == (1 if wait == "429" else 0)
        term.finish()
        term.manager.stop()
        assert isinstance(run.exception(30), LeadershipLost)


PROGRAM = """
import os, signal, sys
from concurrent.futures import ThreadPoolExecutor
from pyclientgo import Client, Manager, Resource
from pyclientgo.controller import LeaderElector

client = Client.from_kubeconfig(sys.argv[1])
timings = {"lease_duration": 3, "renew_deadline": 2, "retry_period": 0.2}
manager = Manager(client, leader_election=LeaderElector(client, f"{sys.argv[2]}/lock", **timings))

def write():
    body = {"metadata": {"generateName": "child-"}}
    client.create(Resource("v1", "ConfigMap"), body, namespace=sys.argv[2])

def pause_and_write():
    write()
    sys.setswitchinterval(1)  # so that this thread runs before the elector's after the pause
    signal.raise_signal(signal.SIGSTOP)
    write()

@manager.add
def work(stop):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(pause_and_write).result()

manager.run()
"""


def test_no_write_begins_after_sigstop_and_sigcont(control_plane, kube_client, kube_namespace):
    command = [sys.executable, "-c", PROGRAM, control_plane.kubeconfig, kube_namespace]
    with subprocess.Popen(command, text=True, stderr=subprocess.PIPE) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            successor = LeaderElector(kube_client, f"{kube_namespace}/lock", retry_period=0.2)
            successor.run(lambda ended: None, threading.Event())
            process.send_signal(signal.SIGCONT)
            errors = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert "LeadershipLost" in errors.splitlines()[-1]
    assert len(kube_client.list(MAPS, namespace=kube_namespace)) == 1
