"""Programs that fork, for `test_fork`.

Each runs in its own process: `python -m tests.fork.programs NAME KUBECONFIG NAMESPACE`.
"""

import asyncio
import ctypes
import faulthandler
import os
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

from pyclientgo import Client, Resource, SharedInformer, SharedInformerFactory, _instruments
from pyclientgo.errors import Stopped
from pyclientgo.testing import eventually

MAPS = Resource("v1", "ConfigMap")


def start_child(work, fork=os.fork):
    if pid := fork():
        return pid
    threading.Timer(40, os._exit, [3]).start()  # a child that hangs must not outlive the test
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def join(*pids):
    assert [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids] == [0] * len(pids)


def put(client, namespace, name):
    return client.create(MAPS, {"metadata": {"name": name}}, namespace=namespace)


def ports():
    return {connection.laddr.port for connection in psutil.Process().net_connections()}


@contextmanager
def held_by_another_thread(*locks):
    held, release = threading.Event(), threading.Event()

    def hold():
        with ExitStack() as stack:
            for lock in locks:
                stack.enter_context(lock)
            held.set()
            release.wait()

    thread = threading.Thread(target=hold)
    thread.start()
    held.wait()
    try:
        yield
    finally:
        release.set()
        thread.join()


def each_process_gets_its_own_answers(client, namespace, fork=os.fork):
    def read(name):
        for _ in range(30):
            assert client.get(MAPS, f"{namespace}/{name}").name == name

    def in_child(name):
        read(name)
        assert not ports() & before

    for name in "abcd":
        put(client, namespace, name)
    before = ports()
    children = [start_child(lambda name=name: in_child(name), fork) for name in "abc"]
    read("d")
    join(*children)
    assert ports() == before


def a_fork_that_python_is_not_told_of(client, namespace):
    each_process_gets_its_own_answers(client, namespace, ctypes.PyDLL(None).fork)


def locks_that_were_held(client, namespace):
    key = put(client, namespace, "a").key
    asyncio.run(client.aio.get(MAPS, key))
    dispatcher = client._dispatcher
    backend = dispatcher.backend

    def work():
        assert client.get(MAPS, key).name == "a"
        assert asyncio.run(client.aio.get(MAPS, key)).name == "a"
        with SharedInformer(client, MAPS, namespaces=[namespace]) as informer:
            informer.start()
            informer.wait_for(put(client, namespace, "b"), 30)
        client.close()

    with held_by_another_thread(
        dispatcher.discovery._lock,
        dispatcher._closed._lock,
        backend._pool._lock,
        backend._throttle._lock,
        backend.config.credentials._changed,
        client._pools.calls._lock,
        _instruments._lock,
    ):
        child = start_child(work)
    join(child)


def a_child_that_ends_everything_leaves_the_parent_alone(client, namespace):
    with SharedInformerFactory(client) as factory:
        informer = factory.informer(MAPS, namespaces=[namespace])
        factory.start()
        informer.wait_for_sync(30)
        informer.wait_for(put(client, namespace, "a"), 30)
        informer.wait_for(put(client, namespace, "b"), 30)  # now the watch is open
        before = ports()
        if not (child := os.fork()):
            informer.relist()
            assert informer.stop() and factory.stop()
            client.close()
            sys.exit(0)  # runs the `with` blocks' exits, the finalizers and the exit handlers
        join(child)
        informer.wait_for(put(client, namespace, "c"), 30)
        # Had the child shut a connection down, the parent would have replaced it with a new port.
        assert before and before <= ports()


def an_inherited_informer_says_that_it_is_frozen(client, namespace):
    written = put(client, namespace, "a")
    factory = SharedInformerFactory(client)
    informer = factory.informer(MAPS, namespaces=[namespace])
    stuck = threading.Event()
    handler = informer.add_handler(on_add=lambda obj: stuck.wait())
    unstarted = SharedInformer(client, MAPS, namespaces=[namespace])
    factory.start()
    informer.wait_for(written, 30)
    eventually(lambda: informer.health().healthy)

    def work():
        health = informer.health()
        assert not health.healthy and "forked" in str(health.last_error)
        assert informer.lister.get(written.key).uid == written.uid
        later = put(client, namespace, "b")
        for call in (
            informer.start,
            informer.events,
            informer.wait_for_sync,
            factory.wait_for_sync,
            lambda: asyncio.run(informer.synced()),
            lambda: informer.wait_for(later),
            lambda: informer.add_handler(on_add=print),
            lambda: factory.informer(MAPS, namespaces=[namespace]),
        ):
            with pytest.raises(Stopped, match="make a new one after the fork"):
                call()
        with pytest.raises(Stopped):
            handler.wait_for_sync()
        assert factory.stop()
        unstarted.start()
        unstarted.wait_for(later, 30)

    cache = informer._cache
    with held_by_another_thread(
        factory._lock, informer._core._lock, cache.lock, cache.store._lock, handler._inbox._lock
    ):
        child = start_child(work)
    join(child)
    assert informer.health().healthy
    stuck.set()
    factory.stop()


def a_plugin_that_is_running(client, namespace):
    """The plugin's first run waits for the file `go`."""
    folder = Path(sys.argv[2]).parent

    def work():
        client.resolve(MAPS)
        client.close()

    with ThreadPoolExecutor() as pool:
        call = pool.submit(client.resolve, MAPS)
        eventually((folder / "once").exists)
        try:
            join(start_child(work))
        finally:
            (folder / "go").touch()
        assert call.result(30).plural == "configmaps"


if __name__ == "__main__":
    faulthandler.enable()
    with Client.from_kubeconfig(sys.argv[2], qps=1000) as shared:
        globals()[sys.argv[1]](shared, sys.argv[3])
