"""Webhooks while a Manager starts, runs and stops."""

import asyncio
import http.client
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
from kubernetes.client import V1ConfigMap

from pyclientgo import Manager, Resource, manifests
from pyclientgo.errors import ApiError, ConfigError, Forbidden
from pyclientgo.testing import eventually
from pyclientgo.webhooks import Denied, WebhookSettings
from pyclientgo.webhooks._installation import CRDS
from tests.support.crds import crd
from tests.webhooks.rig import add_converters, databases
from tests.webhooks.test_certificates import apply, writing


@contextmanager
def running(manager):
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(manager.run)
        try:
            yield run
        finally:
            manager.stop()
            run.result()


def is_routable(manager):
    if (address := manager.probes_address) is None:
        return False
    with suppress(OSError), closing(http.client.HTTPConnection(address)) as connection:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    return False


@pytest.fixture
def local(control_plane, kube_client):
    return lambda manager: manager._webhooks.on_loopback(kube_client, control_plane.install_crds)


@pytest.fixture
def create(kube_client, kube_namespace):
    def create(name="a"):
        body = {"metadata": {"name": name, "labels": {"test": kube_namespace}}}
        return kube_client.create(V1ConfigMap, body, namespace=kube_namespace)

    return create


class Service:
    """Imitates a Service: a new connection goes to the first of `endpoints`, and stays with it."""

    def __init__(self, stack):
        self.endpoints = []
        self._listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.url = f"https://127.0.0.1:{self._listener.getsockname()[1]}"
        self._sockets, self._threads = [], []
        self._spawn(self._accept)
        stack.callback(self._close)

    def _spawn(self, target, *args):
        self._threads.append(thread := threading.Thread(target=target, args=args))
        thread.start()

    def _accept(self):
        with suppress(OSError):
            while True:
                self._sockets.append(near := self._listener.accept()[0])
                try:
                    port = self.endpoints[0]._webhooks.replica.port
                    self._sockets.append(far := socket.create_connection(("127.0.0.1", port)))
                except (IndexError, OSError):
                    near.close()
                else:
                    self._spawn(self._pump, near, far)
                    self._spawn(self._pump, far, near)

    def _pump(self, source, sink):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    def _close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._threads[0].join()
        for sock in self._sockets:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()
        for sock in self._sockets:
            sock.close()


def test_a_first_start_and_a_rolling_restart(
    control_plane, kube_client, kube_namespace, fake_clock, monkeypatch
):
    # The drain is timed on this clock, so it lasts until the test has switched the Service over.
    monkeypatch.setattr("pyclientgo.webhooks._replica.Clock", lambda: fake_clock)
    dbs, answered = databases(), set()
    control_plane.install_crds(dbs.only_v2)
    body = {"metadata": {"name": "early"}, "spec": {"size": 1}}
    early = kube_client.create(dbs.v2, body, namespace=kube_namespace)

    def replica(name, delay):
        settings = WebhookSettings(
            host="127.0.0.1",
            port=0,
            namespace=kube_namespace,
            url=service.url,
            shutdown_delay=delay,
        )
        lease = f"{kube_namespace}/db"
        manager = Manager(
            kube_client, leader_election=lease, probes="127.0.0.1:0", webhooks=settings
        )
        manager.define(dbs.crd)
        add_converters(manager.converter, dbs)
        cache = manager.informers.informer(dbs.v1, min_backoff=0.1, max_backoff=0.2)

        @manager.validator(dbs.v2)
        async def check(request):
            assert cache.lister.get(early.key).spec.count == 1
            answered.add(name)

        return manager

    def write(number):
        body = {"metadata": {"name": f"db-{number}"}, "spec": {"count": 1}}
        kube_client.create(dbs.v1, body, namespace=kube_namespace)

    with ExitStack() as stack:
        service = Service(stack)
        old, new = replica("old", delay=5), replica("new", delay=0)
        installation = old._webhooks.installation()
        for configuration in installation.configurations():
            made = apply(kube_client, configuration)
            stack.callback(kube_client.delete, made.resource, made.key)
        control_plane.install_crds(*installation.crds())
        stack.callback(kube_client.delete, CRDS, dbs.crd["metadata"]["name"])

        old_run = stack.enter_context(running(old))
        eventually(lambda: is_routable(old))
        assert not old.ready  # its cache needs conversions, but the Service has no endpoint yet
        service.endpoints = [old]
        old.wait_until_ready(60)

        with writing(write) as some_more:
            stack.enter_context(running(new))
            eventually(lambda: is_routable(new))
            old.stop()
            assert not is_routable(old)
            some_more()  # the Service still routes to the stopping replica
            service.endpoints = [new]
            some_more()
            assert not old_run.done()
            fake_clock.advance(5)
            old_run.result(30)
            some_more()
        assert answered == {"old", "new"}
        kube_client.delete_collection(dbs.v2, namespace=kube_namespace)


def test_admission_and_readiness_wait_for_other_caches(
    control_plane, kube_client, kube_namespace, local, create
):
    manager, group = Manager(kube_client, probes="127.0.0.1:0"), f"{kube_namespace}.example.com"
    late = manager.informers.informer(
        Resource(f"{group}/v1", "Late"), min_backoff=0.1, max_backoff=0.2
    )
    seen = []
    manager.validator(V1ConfigMap, label_selector=f"test={kube_namespace}", timeout=30)(
        lambda request: seen.append(late.health().synced)
    )
    with local(manager), running(manager), ThreadPoolExecutor(1) as pool:
        write = pool.submit(create)
        eventually(
            lambda: late.health().last_error and not manager._webhooks.replica._server.is_idle
        )
        assert not is_routable(manager)
        control_plane.install_crds(crd("Late", group))
        assert write.result() and seen == [True]
        eventually(lambda: is_routable(manager))

        kube_client.delete(CRDS, f"lates.{group}")
        eventually(lambda: not manager.ready)
        assert is_routable(manager)  # a stale cache does not take it out of the Service
    assert create("b") and seen == [True]


def test_async_handlers_run_on_the_managers_loop_and_end_with_their_timeout(
    kube_client, kube_namespace, local, create
):
    manager, selector = Manager(kube_client), f"test={kube_namespace}"
    entered, cancelled = threading.Event(), threading.Event()

    def update_reaches_the_handler():
        """On a busy machine, a call can time out before its handler has started."""
        with pytest.raises(ApiError, match="failed calling webhook"):
            kube_client.patch(V1ConfigMap, f"{kube_namespace}/a", {"data": {"a": "b"}})
        return entered.is_set()

    async def main():
        loop = asyncio.get_running_loop()

        @manager.mutator(V1ConfigMap, operations=["CREATE"], label_selector=selector, timeout=30)
        async def mark(request):
            request.object.set_label("here", str(asyncio.get_running_loop() is loop))

        @manager.mutator(V1ConfigMap, operations=["UPDATE"], label_selector=selector, timeout=1)
        async def hang(request):
            entered.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        with local(manager):
            serving = asyncio.create_task(manager.serve())
            try:
                assert (await asyncio.to_thread(create)).labels["here"] == "True"
                await asyncio.to_thread(eventually, update_reaches_the_handler)
                assert await asyncio.to_thread(cancelled.wait, 30)
            finally:
                serving.cancel()
                with pytest.raises(asyncio.CancelledError):
                    await serving

    asyncio.run(main())


def test_webhooks_answer_until_the_work_has_stopped(kube_client, kube_namespace, local, create):
    manager, outcomes = Manager(kube_client), []

    @manager.validator(V1ConfigMap, label_selector=f"test={kube_namespace}")
    async def refuse(request):
        raise Denied("still here")

    def work(stop):
        stop.wait()
        eventually(lambda: manager._webhooks.replica._drain.has_begun)
        with pytest.raises(Forbidden, match="still here"):
            create()
        outcomes.append("refused")

    manager.add(work)
    with local(manager), running(manager):
        manager.wait_until_ready(30)
        with pytest.raises(RuntimeError, match="before the manager runs"):
            manager.mutator(V1ConfigMap)(refuse)
    assert outcomes == ["refused"]


def test_a_bad_start_is_explained(kube_client):
    manager, dbs = Manager(kube_client), databases()
    manager.define(dbs.crd)
    with pytest.raises(ConfigError, match="no converter from v1 to v2"):
        manager.run()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = WebhookSettings(host="127.0.0.1", port=taken.getsockname()[1])
        manager = Manager(kube_client, webhooks=settings)
        manager.validator(V1ConfigMap)(lambda request: None)
        with pytest.raises(ConfigError, match=r"cannot serve webhooks on 127\.0\.0\.1"):
            manager.run()


def test_the_extra_is_needed_only_to_serve():
    program = """
import sys
from pyclientgo import Manager, Resource
from pyclientgo.testing import FakeCluster
from pyclientgo.webhooks import WebhookSettings

manager = Manager(FakeCluster().client(), webhooks=WebhookSettings(host="127.0.0.1", port=0))
manager.validator(Resource("v1", "Pod"))(print)
assert manager._webhooks.installation().configurations()
assert not {"aiohttp", "cryptography", "jsonpatch", "kubernetes"} & set(sys.modules)
sys.modules["jsonpatch"] = None
manager.run()
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=60
    )
    assert "webhooks need jsonpatch: pip install 'pyclientgo[webhooks]'" in done.stderr


def test_a_generated_crd_with_two_versions(kube_client, kube_namespace, local):
    manager, dbs = Manager(kube_client), databases()
    manager.define(manifests.crd(dbs.v2, dbs.v1, dbs.beta))
    add_converters(manager.converter, dbs)
    manager.mutator(dbs.v2)(lambda request: setattr(request.object.spec, "tier", "gold"))
    with local(manager), running(manager):
        for kind, spec in [(dbs.v1, {"count": 2, "hosts": ["a"]}), (dbs.v2, {"size": 3})]:
            body = {"metadata": {"name": "a", "labels": {"a": "b"}}, "spec": spec}
            db = kube_client.apply(kind, body, namespace=kube_namespace, field_manager="user")
        assert db.field("spec") == {"size": 3, "engine": "postgres", "tier": "gold"}
        assert db.annotations == {}
        kube_client.delete(CRDS, dbs.crd["metadata"]["name"])
        eventually(lambda: not kube_client.get(CRDS, dbs.crd["metadata"]["name"], missing_ok=True))
