"""The server with bad requests, slow clients and blocked handlers, and while it stops."""

import gc
import json
import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from kubernetes.client import V1ConfigMap, V1Secret
from prometheus_client import CollectorRegistry

from pyclientgo import metrics
from pyclientgo.clock import Clock
from pyclientgo.errors import ApiError
from pyclientgo.testing import eventually
from pyclientgo.webhooks import WebhookSettings, _connections, _pki, _routes
from pyclientgo.webhooks._certificates import Certificates
from pyclientgo.webhooks._drain import Drain
from pyclientgo.webhooks._installation import Installation
from pyclientgo.webhooks._registry import Registry
from pyclientgo.webhooks._replica import Replica
from tests.webhooks.rig import NO_MANAGER, Caller, installed, listening, post, review

QUICK, BLOCKED = "/validate/configmap/quick", "/validate/configmap/blocked"


@pytest.fixture
def registry():
    registry = Registry()
    registry.entered, registry.release = [], threading.Event()

    @registry.admission("validate", V1ConfigMap, {"timeout": 30})
    def blocked(request):
        registry.entered.append(request)
        registry.release.wait()

    registry.admission("validate", V1ConfigMap, {"name": "quick"})(lambda request: None)
    yield registry
    registry.release.set()


def begin(caller, length, sent=b""):
    connection = caller.connect()
    connection.putrequest("POST", QUICK)
    connection.putheader("Content-Length", length)
    connection.endheaders(sent)
    return closing(connection)


def test_a_bad_request_gets_an_error_and_is_not_logged(registry, caplog):
    caplog.set_level(logging.DEBUG)
    no_object, deep = review(), b"[" * 100_000
    no_object["request"]["object"] = None
    bodies = [b"", b"hunter2", b"\xff", deep, [], {"request": "hunter2"}, no_object]
    bodies += [review("Secret", data="hunter2"), review(metadata="hunter2")]
    with listening(registry) as caller:
        assert [caller.post(QUICK, body).status for body in bodies] == [400] * len(bodies)
        assert caller.post("/other", review()).status == 404
        with closing(caller.connect()) as connection:
            connection.connect()
            connection.send(b"POST / HTTP/1.1\r\nhunter2\r\n\r\n")
            assert b" 400 " in connection.sock.recv(100)
        assert caller.post(QUICK, review()).body == {"uid": "1", "allowed": True}
    assert "answered 400" in caplog.text and "hunter2" not in caplog.text


def test_an_oversized_review_is_refused_before_it_has_arrived(registry):
    with listening(registry) as caller:
        with begin(caller, 1 << 30) as connection:
            assert connection.getresponse().status == 413
        with closing(caller.connect()) as connection:
            # The length is not given, and only the last byte is over the limit. So the server
            # cannot answer and hang up while the client still has much to send.
            connection.request("POST", QUICK, iter([b" " * (1 << 20)] * 8 + [b" "]))
            assert connection.getresponse().status == 413


def test_slow_clients_give_way(registry, monkeypatch):
    monkeypatch.setattr(_connections, "connection_limit", lambda: 8)
    with listening(registry) as caller, ExitStack() as stack:
        server = stack.enter_context(closing(caller.connect()))
        assert post(server, QUICK, review()).status == 200
        address = ("127.0.0.1", caller.replica.port)
        silent = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(20)]
        for _ in range(10):
            stack.enter_context(begin(caller, 100, b"{"))
        assert caller.post(QUICK, review()).status == 200
        assert post(server, QUICK, review()).status == 200  # its connection was kept open
        assert {sock.recv(1) for sock in silent} == {b""}


def test_unfinished_bodies_are_bounded(registry, monkeypatch):
    monkeypatch.setattr(_connections, "MAX_BUFFERED", 10_000)
    with listening(registry) as caller, begin(caller, 20_000, b" " * 9_990) as large:
        connections = caller.replica._server._connections.open
        eventually(lambda: any(c.buffered == 9_990 for c in list(connections.values())))
        assert caller.post(QUICK, review()).status == 200
        with pytest.raises(OSError):
            large.getresponse()


def test_a_blocked_handler_holds_up_no_other(registry, monkeypatch):
    monkeypatch.setattr(_routes, "THREADS", 3)
    metrics.enable(measured := CollectorRegistry())

    def value(name, **labels):
        return measured.get_sample_value(
            f"controller_runtime_webhook_{name}", {"webhook": BLOCKED} | labels
        )

    with listening(registry) as caller, ThreadPoolExecutor(6) as pool:
        calls = [pool.submit(caller.post, BLOCKED, review()) for _ in range(6)]
        try:
            eventually(lambda: value("requests_in_flight") == 6 and len(registry.entered) == 3)
            assert caller.post(QUICK, review()).status == 200 and len(registry.entered) == 3
            before = value("requests_total", code="200")
        finally:
            registry.release.set()
        assert [call.result().status for call in calls] == [200] * 6
        assert value("requests_total", code="200") == before + 6 <= value("latency_seconds_count")


def test_a_blocked_handler_cannot_take_every_connection(registry, monkeypatch):
    monkeypatch.setattr(_connections, "connection_limit", lambda: 3)
    with listening(registry) as caller, ExitStack() as stack:
        stack.callback(registry.release.set)
        for count in range(1, 6):
            stack.enter_context(closing(caller.connect())).request(
                "POST", BLOCKED, json.dumps(review())
            )
            eventually(lambda count=count: len(registry.entered) == count)
        assert caller.post(QUICK, review()).status == 200


def test_a_timeout_follows_the_failure_policy(control_plane, kube_client, kube_namespace):
    registry, release = Registry(), threading.Event()
    for policy in ("Fail", "Ignore"):
        options = {"failure_policy": policy, "timeout": 1, "label_selector": f"policy={policy}"}
        options["namespace_selector"] = f"kubernetes.io/metadata.name={kube_namespace}"
        registry.admission("validate", V1ConfigMap, options)(lambda request: release.wait())

    def create(policy, namespace=kube_namespace):
        body = {"metadata": {"name": "a", "labels": {"policy": policy}}}
        return kube_client.create(V1ConfigMap, body, namespace=namespace, dry_run=True)

    with installed(control_plane, registry):
        try:
            with pytest.raises(ApiError, match="failed calling webhook"):
                create("Fail")
            assert create("Ignore") and create("Fail", "kube-public")
        finally:
            release.set()


def test_a_drain_ends_connections_with_an_answer_and_waits_for_the_last(
    registry, fake_clock, monkeypatch
):
    monkeypatch.setattr("pyclientgo.webhooks._replica.Clock", lambda: fake_clock)
    with listening(registry) as caller, closing(caller.connect()) as kept:
        replica = caller.replica
        assert not post(kept, QUICK, review()).closes
        replica.begin_drain()
        assert not replica.finish_drain()
        answer = post(kept, QUICK, review())
        assert answer.status == 200 and answer.closes

        kept.request("POST", BLOCKED, json.dumps(review()))  # on a new connection
        eventually(lambda: registry.entered)
        fake_clock.advance(5)
        assert not replica.finish_drain()
        registry.release.set()
        assert kept.getresponse().status == 200
        eventually(replica.finish_drain)


def test_a_call_that_comes_before_the_certificate_waits_for_it(registry):
    serving, authority = _pki.issue(["127.0.0.1"], Clock().now())
    certificates, settings = Certificates(Clock()), WebhookSettings(host="127.0.0.1", port=0)
    installation = Installation(registry, "operator", "default")
    replica = Replica(None, installation, settings, Clock(), None, certificates)
    caller = Caller(replica, authority)
    with replica.serving(NO_MANAGER), closing(caller.connect()) as connection:
        with socket.create_connection(("127.0.0.1", replica.port), 30) as early:
            certificates._serve(serving)
            connection.sock = caller.tls.wrap_socket(early, server_hostname="127.0.0.1")
        assert post(connection, QUICK, review()).status == 200


def test_closing_ends_connections_in_every_state(registry):
    with ExitStack() as clients:
        with listening(registry) as caller:
            address = ("127.0.0.1", caller.replica.port)
            silent = clients.enter_context(socket.create_connection(address, 30))
            unfinished = clients.enter_context(begin(caller, 100, b"{"))
            idle = clients.enter_context(closing(caller.connect()))
            assert post(idle, QUICK, review()).status == 200
            connections = caller.replica._server._connections.open
            assert len(connections) == 3
        assert connections == {}
        assert [sock.recv(1) for sock in (silent, unfinished.sock, idle.sock)] == [b""] * 3


def test_a_connection_that_arrives_together_with_the_stop_is_not_leaked(registry, caplog):
    together = threading.Barrier(2, timeout=30)

    def hold_the_loop():
        together.wait()
        together.wait()

    with ExitStack() as clients, listening(registry) as caller:
        assert caller.post(QUICK, review()).status == 200  # the server now waits for the next
        server = caller.replica._server
        server._loop.call_soon_threadsafe(hold_the_loop)
        together.wait()
        clients.enter_context(socket.create_connection(("127.0.0.1", caller.replica.port), 30))
        server.stop_accepting()
        together.wait()
    gc.collect()  # a socket that nobody closed causes a warning, which fails the test
    assert caplog.text == ""


def test_a_drain_lasts_while_requests_come_but_not_for_ever(fake_clock):
    quiet, busy = Drain(5, fake_clock), Drain(5, fake_clock)
    fake_clock.advance(100)
    assert not quiet.is_over
    ended = {}
    for second in range(20):
        for drain in (quiet, busy):
            drain.begin()
            if drain is busy or second < 7:
                drain.note_request()
            if drain.is_over:
                ended.setdefault(drain, second)
        fake_clock.advance(1)
    assert ended == {quiet: 7, busy: 15}


def test_an_error_about_a_secret_is_not_quoted_to_the_writer():
    registry = Registry()
    registry.admission("validate", V1Secret, {"name": "a"})(lambda r: int(r.object.model.data["k"]))
    with listening(registry) as caller:
        status = caller.post("/validate/secret/a", review("Secret", data={"k": "aGkh"})).body[
            "status"
        ]
    assert status["message"] == "the validator 'a' of Secret failed with ValueError"
