"""Forks, the drain, slow clients of the probes, and informers that die."""

import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress

import psutil
import pytest

from pyclientgo.controller import Controller, Manager, _server
from pyclientgo.errors import Stopped, WaitTimeout
from pyclientgo.informers import SharedInformer
from pyclientgo.testing import eventually
from tests.controller.support import MAPS, fetch

FORKING = """
import multiprocessing, os, signal, time
from pyclientgo import Manager
from pyclientgo.testing import FakeSource

manager = Manager(FakeSource())
fork = multiprocessing.get_context("fork")

@manager.add
def work(stop):
    with fork.Pool(2) as pool:
        pool.apply_async(time.sleep, [60])
        assert pool.apply(signal.getsignal, [signal.SIGINT]) is signal.default_int_handler
    for _ in range(20):  # the signal comes before the child has run any Python
        child = fork.Process(target=time.sleep, args=[60], daemon=True)
        child.start()
        child.terminate()
        child.join(30)
        if child.exitcode != -signal.SIGTERM:
            child.kill()
            raise AssertionError("a child ignored SIGTERM")
    assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])
    os.kill(os.getpid(), signal.SIGTERM)  # the parent still drains
    stop.wait()
    print("drained")

manager.run()
"""


def test_a_forked_child_ends_on_sigterm():
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", FORKING]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.stdout, result.stderr, result.returncode) == ("drained\n", "", 0)


@pytest.mark.parametrize("made_by", ["manager", "hand"])
def test_no_reconcile_starts_while_a_function_for_every_replica_is_slow_to_stop(
    source, script, start, made_by
):
    manager, unstick = Manager(source, shutdown_timeout=None), threading.Event()
    manager.add(lambda stop: unstick.wait(60), leader_only=False)
    if made_by == "manager":
        manager.controller(MAPS)(script)
        controller = manager.controllers["configmap"]
    else:
        controller = Controller("by-hand", script)
        manager.add(lambda stop: controller.run(stop))
    for key in "ab":
        controller.queue.add(key)
    run = start(manager)
    try:
        _, finish = script.hold()
        manager.stop()
        finish()
        eventually(lambda: not len(controller.queue) and not controller.queue._held)
    finally:
        unstick.set()
    run.result(30)
    assert script.unanswered == 0


def test_a_stuck_function_for_every_replica_leaves_the_leaders_functions_time_to_stop(
    source, start
):
    manager, unstick, running = Manager(source, shutdown_timeout=4), threading.Event(), []
    manager.add(lambda stop: unstick.wait(60), leader_only=False)

    @manager.add
    def flush(stop):
        running.append(True)
        stop.wait(60)

    run = start(manager)
    try:
        eventually(lambda: running)
        manager.stop()
        with pytest.raises(WaitTimeout, match=r"^<lambda> did not stop"):
            run.result(30)
    finally:
        unstick.set()


@pytest.fixture
def probes(source, start):
    manager = Manager(source, probes="127.0.0.1:0")
    start(manager)
    manager.wait_until_ready(30)
    return manager.probes_address


def half_a_request(stack, address):
    host, port = address.split(":")
    connection = stack.enter_context(socket.create_connection((host, int(port)), 30))
    with suppress(ConnectionError):
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX-Slow: ")
    return connection


def test_slow_clients_take_few_descriptors_and_the_probe_gets_through(probes, monkeypatch):
    monkeypatch.setattr(_server, "_CLIENT_TIMEOUT", 600)
    before, count = psutil.Process().num_fds(), 300
    with ExitStack() as stack:
        for _ in range(count):
            half_a_request(stack, probes)
        assert fetch(probes, "/healthz") == (200, "ok\n")
        assert psutil.Process().num_fds() - before - count <= 64


def test_a_client_that_trickles_is_dropped_without_an_answer(probes, monkeypatch):
    monkeypatch.setattr(_server, "_CLIENT_TIMEOUT", 0.2)
    with ExitStack() as stack:
        connection = half_a_request(stack, probes)
        connection.settimeout(0.02)

        def is_dropped():
            try:
                connection.sendall(b"x")
                return connection.recv(1) == b""
            except TimeoutError:
                return False
            except ConnectionError:
                return True

        eventually(is_dropped)


def test_a_slow_check_does_not_count_towards_the_clients_timeout(source, start, monkeypatch):
    monkeypatch.setattr(_server, "_CLIENT_TIMEOUT", 600)
    manager = Manager(source, probes="127.0.0.1:0")
    start(manager)
    manager.wait_until_ready(30)

    def outlast_a_later_client():
        # The timeout is short only during the check, so the probe itself has time to send and read.
        with ExitStack() as stack, monkeypatch.context() as patch:
            patch.setattr(_server, "_CLIENT_TIMEOUT", 0.1)
            return half_a_request(stack, manager.probes_address).recv(1) == b""

    manager.add_check("slow", outlast_a_later_client)
    assert fetch(manager.probes_address, "/readyz") == (200, "ok\n")


@pytest.mark.parametrize("whose", ["the manager's", "late", "borrowed"])
def test_an_informer_that_stops_by_itself_ends_the_run(control_plane, kube_namespace, start, whose):
    with control_plane.client() as client, ExitStack() as stack:
        manager, options = Manager(client), {"namespaces": [kube_namespace], "name": "doomed"}
        if whose == "borrowed":
            informer = stack.enter_context(SharedInformer(client, MAPS, **options))
            informer.start()
            manager.controller(informer)(print)
        elif whose != "late":
            manager.informers.informer(MAPS, **options)
        run = start(manager)
        manager.wait_until_ready(30)
        if whose == "late":
            manager.informers.informer(MAPS, **options).wait_for_sync(30)
        client.close()
        with pytest.raises(Stopped, match="doomed has stopped for good"):
            run.result(30)


def test_an_informer_that_the_program_stops_does_not_end_the_run(
    control_plane, kube_namespace, start
):
    with control_plane.client() as client:
        manager, closed = Manager(client), threading.Event()
        stopped = manager.informers.informer(MAPS, namespaces=[kube_namespace])
        other = manager.informers.informer(MAPS, namespaces=["kube-node-lease"])
        manager.add(lambda stop: closed.wait(30))
        run = start(manager)
        manager.wait_until_ready(30)
        stopped.stop()
        assert manager.is_leader
        manager.stop()
        client.close()  # during the drain
        eventually(lambda: other.health().last_error)
        closed.set()
        run.result(30)
