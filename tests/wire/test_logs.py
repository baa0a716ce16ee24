"""Logs, against a mock server. `make test-cluster` tests them on running Pods."""

import asyncio
import gc
import json
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from itertools import chain, islice, pairwise, repeat
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyclientgo import Duration, Resource, errors
from pyclientgo._cancel import Cancel, ambient
from pyclientgo.client import _logs
from pyclientgo.testing import eventually
from tests.credentials.servers import read_request
from tests.wire.test_answers import message

PODS = Resource("v1", "Pod", plural="pods", namespaced=True)
HOLD, DROP = "hold", "drop"


def pod(state="terminated", restarts=0, uid="1"):
    status = {"name": "main", "restartCount": restarts, "state": {state: {}}}
    body = {"metadata": {"name": "a", "uid": uid}, "status": {"containerStatuses": [status]}}
    return message(json.dumps({"apiVersion": "v1", "kind": "Pod", **body}).encode())


def logging(*steps, pods=(), endless=b""):
    """A mock log. Each step is bytes to send, or an event to wait for.

    The log then ends normally, unless a step is HOLD or DROP.
    """
    answers = chain(pods, repeat(pods[-1] if pods else pod()))

    def serve(server, sock):
        while True:
            url = urlsplit(read_request(sock)[0].split()[1])
            if not url.path.endswith("/log"):
                sock.sendall(next(answers))
                continue
            server.seen.append((url.path, dict(parse_qsl(url.query))))
            sock.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for step in chain(steps, repeat(endless) if endless else ()):
                if step == HOLD:
                    try:
                        sock.recv(1)
                    finally:
                        server.seen.append("closed")
                if step in (HOLD, DROP):
                    return
                if isinstance(step, threading.Event):
                    step.wait(60)
                else:
                    sock.sendall(b"%x\r\n%b\r\n" % (len(step), step))
            sock.sendall(b"0\r\n\r\n")

    return serve


@pytest.mark.parametrize(
    ("options", "query"),
    [
        ({}, {}),
        ({"container": "a&b", "tail": 0}, {"container": "a&b", "tailLines": "0"}),
        ({"previous": True, "timestamps": True}, {"previous": "true", "timestamps": "true"}),
        ({"since": 0.2}, {"sinceSeconds": "1"}),
        ({"since": Duration("1m")}, {"sinceSeconds": "60"}),
        ({"since": timedelta(minutes=1)}, {"sinceSeconds": "60"}),
        (
            {"since": datetime(2030, 1, 1, 2, 0, 0, 999, timezone(timedelta(hours=2)))},
            {"sinceTime": "2030-01-01T00:00:00Z"},
        ),
    ],
)
def test_a_whole_log(served_by, options, query):
    client, server = served_by(logging(b"caf\xc3", b"\xa9\n\xff"))
    assert client.logs("ns/a", **options) == "café\n\ufffd"
    assert asyncio.run(client.aio.logs("ns/a", **options)) == "café\n\ufffd"
    assert server.seen == [("/api/v1/namespaces/ns/pods/a/log", query)] * 2


@pytest.mark.parametrize(
    "options",
    [
        {"tail": -1},
        {"tail": "1"},
        {"since": 0},
        {"since": "1h"},
        {"since": datetime.fromisoformat("2030-01-01")},
        {"container": ""},
        {"tail_lines": 1},
    ],
    ids=str,
)
def test_a_bad_option_is_named(served_by, options):
    client, server = served_by(logging())
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        client.logs("a", follow=True, **options)
    assert server.seen == []


@given(st.lists(st.sampled_from(["\n", "\r", "\u2028", "é", "😀", "abc"])).map("".join), st.data())
def test_lines_do_not_depend_on_how_the_bytes_arrive(text, data):
    wire = text.encode()
    cuts = sorted({0, len(wire), *data.draw(st.sets(st.integers(0, len(wire))))})
    splitter = _logs._Splitter()
    lines = [line for a, b in pairwise(cuts) for line in splitter.feed(wire[a:b])]
    expected = text.removesuffix("\n").split("\n") if text else []
    assert lines + splitter.finish() == expected


def test_a_huge_log_is_refused_whole_but_can_be_streamed(served_by):
    client, _ = served_by(logging(endless=b"x" * 60_000))
    with pytest.raises(errors.DecodeError, match="32 MiB: pass stream=True"):
        client.logs("a")
    tracemalloc.start()
    try:
        with client.logs("a", stream=True) as lines:
            assert {len(line) for line in islice(lines, 40)} == {2**20}
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
    finally:
        tracemalloc.stop()


def test_a_quiet_log_does_not_time_out(served_by):
    later = threading.Event()
    client, _ = served_by(logging(b"one\ntw", later, b"o"), timeout=0.5)
    with client.logs("a", follow=True) as lines:
        assert next(lines) == "one"
        threading.Timer(1, later.set).start()
        assert list(lines) == ["two"]


def test_a_dropped_connection_is_not_the_end(served_by):
    client, _ = served_by(logging(b"one\nhalf", DROP))
    with pytest.raises(errors.TransportError, match="cut short"):
        client.logs("a")
    lines = client.logs("a", follow=True)
    assert next(lines) == "one"
    for _ in range(2):
        with pytest.raises(errors.TransportError, match="cut short"):
            next(lines)


def test_a_log_that_ends_while_its_container_still_runs_raises(served_by, monkeypatch):
    monkeypatch.setattr(_logs, "_STATUS_LAG", 0.3)
    client, _ = served_by(logging(b"one\n", pods=[pod("running")]))
    with pytest.raises(errors.TransportError, match="still running"):
        list(client.logs("a", follow=True))


@pytest.mark.parametrize(
    "last",
    [pod(), pod("running", restarts=1), pod("running", uid="2"), message(b"", 403)],
    ids=["stopped", "restarted", "replaced", "forbidden"],
)
def test_the_status_may_follow_the_end_late(served_by, last):
    client, _ = served_by(logging(b"one\n", pods=[pod("running"), pod("running"), last]))
    assert list(client.logs("a", follow=True)) == ["one"]


@pytest.mark.parametrize("way", ["lines", "client", "fence"])
def test_another_thread_can_stop_the_wait(served_by, way):
    client, server = served_by(logging(HOLD))
    token = ambient.set(fence := Cancel())
    lines = client.logs("a", follow=True)
    ambient.reset(token)
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(list, lines)
        eventually(reading.running)
        {"lines": lines.close, "client": client.close, "fence": fence.cancel}[way]()
        if way == "lines":
            assert reading.result(10) == []
        else:
            assert isinstance(reading.exception(10), errors.Stopped)
    eventually(lambda: "closed" in server.seen)


def test_a_deadline_ends_it(served_by):
    client, _ = served_by(logging(HOLD))
    with client.deadline(0.3), pytest.raises(errors.TransportError, match="timed out"):
        list(client.logs("a", follow=True))


def test_lines_that_are_dropped_release_their_connection(served_by):
    client, server = served_by(logging(b"one\n", HOLD))
    assert next(client.logs("a", follow=True)) == "one"
    gc.collect()
    eventually(lambda: "closed" in server.seen)


def test_many_followed_logs_hold_up_no_other_call(served_by):
    later = threading.Event()
    client, server = served_by(logging(b"one\n", later, b"two\n"))

    async def follow():
        return [line async for line in client.aio.logs("a", follow=True)]

    async def main():
        tasks = [asyncio.create_task(follow()) for _ in range(20)]
        await asyncio.to_thread(eventually, lambda: len(server.seen) == 20)
        assert (await client.aio.get(PODS, "a")).name == "a"
        later.set()
        return await asyncio.gather(*tasks)

    assert asyncio.run(main()) == [["one", "two"]] * 20


def test_cancelling_a_task_closes_the_log_and_does_not_pass_for_its_end(served_by):
    client, server = served_by(logging(b"one\n", HOLD))

    async def main():
        async with await client.aio.logs("a", follow=True) as lines:
            assert await anext(lines) == "one"
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(lines), 0.1)
            await asyncio.to_thread(eventually, lambda: "closed" in server.seen)
            with pytest.raises(errors.Stopped):
                await anext(lines)

    asyncio.run(main())


def test_the_real_servers_refusals(kube_client, kube_namespace):
    containers = [{"name": name, "image": "none"} for name in "ab"]
    body = {"metadata": {"name": "a"}, "spec": {"containers": containers}}
    key = kube_client.create(PODS, body, namespace=kube_namespace).key
    # The log is empty, because the Pod has no node yet.
    assert kube_client.logs(key, container="a", tail=1, since=5) == ""
    with pytest.raises(errors.BadRequest, match="container name must be specified"):
        kube_client.logs(key, follow=True)
    with pytest.raises(errors.NotFound):
        kube_client.logs(f"{key}-gone", follow=True)
    with pytest.raises(errors.BadRequest, match="does not have a host"):
        kube_client.exec(key, ["ls"], container="a")
    with pytest.raises(errors.NotFound):
        kube_client.exec(f"{key}-gone", ["ls"], stdin="a")
