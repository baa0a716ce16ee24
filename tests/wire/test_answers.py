"""Responses that are large, early, slow, compressed or broken."""

import gzip
import json
import threading
import tracemalloc

import pytest

from pyclientgo import Resource, SharedInformer, errors
from pyclientgo.client import _transport
from pyclientgo.informers._settings import Settings
from tests.credentials.servers import read_request
from tests.support.faultproxy import FaultProxy, faults

MAPS = Resource("v1", "ConfigMap", plural="configmaps", namespaced=True)
OBJECT = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}).encode()
GZIP = b"Content-Encoding: gzip\r\n"


def message(body, code=200, headers=b""):
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n%b\r\n%b" % (code, len(body), headers, body)


def answering(*args, **options):
    wire = message(*args, **options)

    def serve(server, sock):
        server.seen.append(read_request(sock))
        sock.sendall(wire)

    return serve


def large(size=12_000_000):
    return {"metadata": {"name": "a"}, "data": {"text": "x" * size}}


def test_a_write_that_draws_many_warnings_succeeds(kube_client, kube_namespace, caplog):
    body = {"metadata": {"name": "a"}} | {f"w{number}": 1 for number in range(99)}
    assert kube_client.create(MAPS, body, namespace=kube_namespace).name == "a"
    assert caplog.text.count("unknown field") == 99
    body["metadata"]["name"] = "b"
    kube_client.create(MAPS, body, namespace=kube_namespace)
    assert caplog.text.count("unknown field") == 99  # the repeats are counted, not logged


def test_warnings_of_any_number_and_length_do_not_flood_the_log(served_by, caplog):
    headers = "Warning: 299 - café\x1b[2J{}\r\n".format("x" * 1_000_000).encode()
    headers += b"".join(b"Warning: 299 - number %d\r\n" % number for number in range(20_000))
    client, _ = served_by(answering(OBJECT, headers=headers))
    assert client.create(MAPS, large(1)).name == "a"
    assert "café [2J" in caplog.text and "and 19801 more" in caplog.text
    assert len(caplog.text) < 50_000


@pytest.mark.parametrize("tls", [True, False])
@pytest.mark.parametrize("then", ["close", "stop reading"])
@pytest.mark.parametrize("code", [401, 403, 413, 429])
def test_an_answer_that_comes_while_we_are_sending(served_by, code, then, tls):
    done = threading.Event()

    def serve(server, sock):
        sock.recv(1000)
        sock.sendall(message(b"not so much", code))
        if then == "close":  # closing with unread data resets the connection
            server.reset(sock)
        else:
            done.wait(60)

    client, _ = served_by(serve, tls=tls)
    try:
        # The second request must not be sent into the unfinished body of the first.
        for _ in range(2):
            with pytest.raises(errors.ApiError, match="not so much") as caught:
                client.create(MAPS, large(6_000_000))
            assert caught.value.code == code
    finally:
        done.set()


def test_a_write_that_is_throttled_early_is_sent_again_whole(served_by):
    def serve(server, sock):
        if not server.seen:
            server.seen.append(sock.recv(1000))
            sock.sendall(message(b"", 429, b"Retry-After: 0\r\n"))
        else:
            answering(OBJECT)(server, sock)

    client, server = served_by(serve)
    client.create(MAPS, large())
    assert json.loads(server.seen[1][2])["data"] == large()["data"]


def test_the_real_server_refuses_a_large_body_in_its_own_words(kube_client, kube_namespace):
    with pytest.raises(errors.ApiError, match="limit is 3145728") as caught:
        kube_client.create(MAPS, large(40_000_000), namespace=kube_namespace)
    assert caught.value.code == 413


@pytest.mark.parametrize(
    ("code", "error", "problem"),
    [(200, errors.DecodeError, "limit of 32 MiB"), (500, errors.ServerError, "500")],
)
def test_a_gzip_bomb_is_stopped_in_bounded_memory(served_by, code, error, problem):
    client, _ = served_by(answering(gzip.compress(b" " * 2**24) * 25, code, GZIP))
    tracemalloc.start()
    try:
        with pytest.raises(error, match=problem):
            client.get(MAPS, "a")
        assert tracemalloc.get_traced_memory()[1] < 40 * 2**20
    finally:
        tracemalloc.stop()


def test_gzip_may_come_in_several_members(served_by):
    parts = (b" " * 2**18, OBJECT[:9], b"", OBJECT[9:])
    client, _ = served_by(answering(b"".join(map(gzip.compress, parts)), headers=GZIP))
    assert client.get(MAPS, "a").name == "a"


@pytest.mark.parametrize("missing", [1, 8, 30])
def test_gzip_that_is_cut_short_is_an_error(served_by, missing):
    client, _ = served_by(answering(gzip.compress(OBJECT)[:-missing], headers=GZIP))
    with pytest.raises(errors.TransportError, match="cut short") as caught:
        client.create(MAPS, large(1))
    assert caught.value.maybe_applied


@pytest.mark.parametrize("body", [OBJECT, gzip.compress(OBJECT) + b"and more"], ids=range(2))
def test_what_is_not_gzip_is_an_error(served_by, body):
    client, _ = served_by(answering(body, headers=GZIP))
    with pytest.raises(errors.DecodeError, match="not gzip"):
        client.get(MAPS, "a")


@pytest.mark.parametrize("body", [b"plain", gzip.compress(b"no")[:-4], b""], ids=range(3))
def test_a_refusal_keeps_its_code_when_its_body_is_broken(served_by, body):
    client, _ = served_by(answering(body, 403, GZIP))
    with pytest.raises(errors.Forbidden):
        client.create(MAPS, large(1))


def test_a_deadline_bounds_headers_that_trickle(served_by):
    def serve(server, sock):
        read_request(sock)
        sock.sendall(b"HTTP/1.1 200 OK\r\nA: ")
        while not threading.Event().wait(0.01):
            sock.sendall(b"a")

    client, _ = served_by(serve)
    with client.deadline(0.3), pytest.raises(errors.TransportError, match="timed out"):
        client.get(MAPS, "a")


def test_a_list_may_be_slower_to_start_than_a_get(control_plane, kube_namespace, monkeypatch):
    assert 60 < _transport._SLOW_TIMEOUT <= Settings.parse(MAPS, {}).idle_timeout
    monkeypatch.setattr(_transport, "_TIMEOUT", 0.2)
    with FaultProxy(control_plane) as proxy, proxy.client() as client:
        with proxy.inject(faults.slow(0.6)):
            with pytest.raises(errors.TransportError, match="timed out"):
                client.get(MAPS, "a")
            assert client.list(MAPS, namespace=kube_namespace) == []
            with SharedInformer(client, MAPS, namespaces=[kube_namespace]) as informer:
                informer.start()
                informer.wait_for_sync(30)
        assert len(proxy.lists()) == 2
