"""Exec, against a mock server. `make test-cluster` tests it on running Pods."""

import asyncio
import io
import json
import random
import subprocess
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from urllib.parse import parse_qsl, urlsplit

import pytest
from wsproto import ConnectionType, WSConnection, events

from pyclientgo import Resource, errors
from pyclientgo._cancel import Cancel, ambient
from pyclientgo.client import _exec
from pyclientgo.client._fence import Fence, role
from pyclientgo.client._journal import journal
from pyclientgo.testing import FakeCluster, eventually
from tests.credentials.servers import read_request
from tests.wire.test_answers import MAPS, OBJECT, answering, message


class Container:
    """The mock server's side of one exec session."""

    def __init__(self, sock, line, headers, protocol=None):
        self.sock = sock
        self.query = parse_qsl(urlsplit(line.split()[1]).query, keep_blank_values=True)
        self.protocol = protocol or headers["Sec-WebSocket-Protocol"]
        self.pings = 0
        self.ended = False
        self._ws = WSConnection(ConnectionType.SERVER)
        pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
        self._ws.initiate_upgrade_connection(pairs, line.split()[1])
        next(self._ws.events())
        self.emit(
            events.AcceptConnection(extra_headers=[("Sec-WebSocket-Protocol", self.protocol)])
        )
        self.send(1, b"")

    def emit(self, event):
        self.sock.sendall(self._ws.send(event))

    def send(self, channel, data):
        self.emit(events.BytesMessage(bytes([channel]) + data))

    def events(self):
        while data := self.sock.recv(65536):
            self._ws.receive_data(data)
            yield from self._ws.events()

    def stdin(self):
        whole = b""
        for event in self.events():
            whole += event.data
            if event.message_finished:
                if whole == b"\xff\x00":
                    return
                assert whole[0] == 0
                yield whole[1:]
                whole = b""

    def exit(self, code=0):
        status = {"status": "Success"}
        if code:
            causes = [{"reason": "ExitCode", "message": str(code)}]
            status = {
                "status": "Failure",
                "reason": "NonZeroExitCode",
                "details": {"causes": causes},
            }
        self.send(3, json.dumps(status).encode())
        self.emit(events.CloseConnection(1000))

    def hang(self):
        try:
            while self.sock.recv(65536):
                pass
        finally:
            self.ended = True


def running(program, **options):
    def serve(server, sock):
        line, headers, _ = read_request(sock)
        if "/exec?" not in line:
            return sock.sendall(message(OBJECT, headers=b"Connection: close\r\n"))
        server.seen.append(container := Container(sock, line, headers, **options))
        return program(container)

    return serve


def chatty(container):
    container.send(1, b"caf\xc3")
    container.send(2, b"oops")
    container.emit(events.BytesMessage(b"", message_finished=False))
    container.emit(events.BytesMessage(b"\x01\xa9", message_finished=False))
    container.emit(events.BytesMessage(b"\x02"))
    container.exit(42)


def cat(container):
    for piece in container.stdin():
        container.send(1, piece)
    container.exit()


def endless(container):
    while True:
        container.send(1, b"y" * 60_000)


def test_the_result_is_that_of_subprocess(served_by):
    client, server = served_by(running(chatty))
    command = ["sh", "", "a b&tty=true"]
    result = client.exec("a", command, container="main")
    assert vars(result) == vars(
        subprocess.CompletedProcess(command, 42, b"caf\xc3\xa9\x02", b"oops")
    )
    assert server.seen[0].query == [
        *{"stdout": "true", "stderr": "true", "container": "main"}.items(),
        *(("command", word) for word in command),
    ]
    assert asyncio.run(client.aio.exec("a", command, text=True)).stdout == "café\x02"
    with pytest.raises(subprocess.CalledProcessError) as caught:
        client.exec("a", command, check=True)
    assert (caught.value.returncode, caught.value.stderr) == (42, b"oops")


def test_version_5_is_asked_for_only_to_end_the_input(served_by):
    client, server = served_by(running(Container.exit))
    for stdin in (None, b""):
        client.exec("a", ["true"], stdin=stdin)
    assert {container.protocol for container in server.seen} == {"v4.channel.k8s.io"}
    client, server = served_by(running(cat))
    assert client.exec("a", ["cat"], stdin="é", text=True).stdout == "é"
    assert server.seen[0].protocol == "v5.channel.k8s.io"


@pytest.mark.parametrize("tls", [True, False])
def test_much_input_and_output_do_not_block_each_other(served_by, tls):
    client, _ = served_by(running(cat), tls=tls)
    data, copy = random.Random(1).randbytes(12_000_000), io.BytesIO()
    result = client.exec("a", ["cat"], stdin=io.BytesIO(data), stdout=copy, timeout=60)
    assert (result.returncode, result.stdout, copy.getvalue() == data) == (0, b"", True)


def test_a_file_that_takes_a_little_at_a_time_gets_everything(served_by):
    class Narrow(io.RawIOBase):
        taken = b""

        def write(self, data):
            self.taken += data[:1000]
            return min(len(data), 1000)

    client, _ = served_by(running(cat))
    data, narrow = random.Random(1).randbytes(100_000), Narrow()
    client.exec("a", ["cat"], stdin=data, stdout=narrow)
    assert narrow.taken == data


def test_files_that_would_lose_data_are_refused(served_by):
    class Asynchronous:
        async def write(self, data): ...

    class Wrapped:
        def write(self, data):
            return Asynchronous().write(data)

    class NotReady:
        def read(self, size):
            return None

    client, _ = served_by(running(chatty))
    for files in ({"stdout": Asynchronous()}, {"stderr": Wrapped()}, {"stdin": NotReady()}):
        with pytest.raises(TypeError, match=r"pass an? (ordinary|blocking)"):
            client.exec("a", ["cat"], **files)


def test_input_is_read_no_faster_than_it_is_taken(served_by):
    class Zeros:
        given = 0

        def read(self, size):
            self.given += size
            return bytes(size)

    done, zeros = threading.Event(), Zeros()
    client, _ = served_by(running(lambda container: done.wait(60)))
    with pytest.raises(errors.WaitTimeout):
        client.exec("a", ["sleep"], stdin=zeros, timeout=1)
    done.set()
    assert 0 < zeros.given < 20_000_000  # no more than the socket buffers hold


def test_endless_output_is_cut_off_or_streamed(served_by):
    class Enough(OSError):
        size = 0

        def write(self, data):
            self.size += len(data)
            if self.size > 50_000_000:
                raise self

    client, _ = served_by(running(endless))
    with pytest.raises(errors.DecodeError, match=r"stdout is larger than the limit of 32 MiB"):
        client.exec("a", ["yes"])
    tracemalloc.start()
    try:
        with pytest.raises(Enough):  # the file's own exception is passed on unchanged
            client.exec("a", ["yes"], stdout=Enough())
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "program",
    [
        lambda container: None,
        lambda container: container.emit(events.CloseConnection(1000)),
        lambda container: container.send(3, b'{"status": "Succ'),
        lambda container: container.send(3, b"{}"),
        lambda container: container.sock.sendall(b"\xff" * 20),
        lambda container: container.emit(events.TextMessage("hello")),
    ],
    ids=["dropped", "closed", "half a status", "empty status", "garbage", "text"],
)
def test_a_missing_status_raises_and_nothing_is_sent_again(served_by, program):
    client, server = served_by(running(program))
    with pytest.raises(errors.TransportError, match="no exit code") as caught:
        client.exec("a", ["true"])
    assert (caught.value.maybe_applied, len(server.seen)) == (True, 1)


def test_a_command_that_cannot_start(served_by):
    status = b'{"status": "Failure", "reason": "InternalError", "message": "no such file"}'
    client, _ = served_by(running(lambda container: container.send(3, status)))
    with pytest.raises(errors.ServerError, match="failed: no such file"):
        client.exec("a", ["typo"])


@pytest.mark.parametrize(
    ("serve", "error", "problem"),
    [
        (lambda s, sock: s.seen.append(read_request(sock)), errors.TransportError, "may have run"),
        (answering(b"", 503, b"Retry-After: 0\r\n"), errors.ServerError, "503"),
        (answering(b"", 302, b"Location: /elsewhere\r\n"), errors.ApiError, "did not follow"),
        (answering(b"<html>"), errors.TransportError, "does not open a WebSocket"),
        (answering(b"", 101), errors.TransportError, "does not open a WebSocket"),
        (answering(b"", 403), errors.Forbidden, "stdin needs Kubernetes 1.30"),
        (running(Container.hang, protocol="channel.k8s.io"), errors.TransportError, "not for v5"),
    ],
    ids=range(7),
)
def test_a_failed_handshake_is_not_repeated(served_by, serve, error, problem):
    client, server = served_by(serve)
    with pytest.raises(error, match=problem):
        client.exec("a", ["cat"], stdin="a")
    assert eventually(lambda: len(server.seen)) == 1


def test_pings_keep_a_silent_command_alive_and_find_a_dead_server(served_by, monkeypatch):
    def patient(container):
        container.emit(events.Ping(b"there?"))
        incoming = container.events()
        assert next(incoming).payload == b"there?"
        for _ in range(10):
            container.emit(next(incoming).response())
        container.exit(7)

    monkeypatch.setattr(_exec, "_PING_SECONDS", 0.1)
    assert served_by(running(patient), timeout=0.6)[0].exec("a", ["sleep"]).returncode == 7
    with pytest.raises(errors.TransportError, match="has not answered 6 pings"):
        served_by(running(Container.hang))[0].exec("a", ["sleep"])


@pytest.mark.parametrize("program", [Container.hang, endless])
def test_a_timeout_and_a_deadline(served_by, program):
    class Nowhere:
        write = len

    client, _ = served_by(running(program))
    with pytest.raises(errors.WaitTimeout, match="may still be running"):
        client.exec("a", ["sleep"], stdout=Nowhere(), timeout=0.2)
    with client.deadline(0.2), pytest.raises(errors.TransportError, match="timed out"):
        client.exec("a", ["sleep"], stdout=Nowhere(), timeout=100)


@pytest.mark.parametrize("way", ["close", "fence"])
def test_it_stops_with_its_client_or_its_owner(served_by, way):
    client, server = served_by(running(Container.hang))
    fence = Cancel()
    with ThreadPoolExecutor(initializer=ambient.set, initargs=[fence]) as pool:
        call = pool.submit(client.exec, "a", ["sleep"])
        eventually(lambda: server.seen)
        (client.close if way == "close" else fence.cancel)()
        assert isinstance(call.exception(5), errors.Stopped)
        assert isinstance(pool.submit(client.exec, "a", ["rm"]).exception(5), errors.Stopped)
    assert len(server.seen) == 1


def test_long_commands_hold_up_no_other_call_and_end_when_cancelled(served_by):
    client, server = served_by(running(Container.hang))

    async def main():
        tasks = [asyncio.create_task(client.aio.exec("a", ["sleep"])) for _ in range(20)]
        await asyncio.to_thread(eventually, lambda: len(server.seen) == 20)
        assert (await client.aio.get(MAPS, "a")).name == "a"
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    asyncio.run(main())
    eventually(lambda: all(container.ended for container in server.seen), 5)


@pytest.mark.parametrize(
    ("command", "options", "problem"),
    [
        ("ls -l", {}, "list of strings"),
        ([], {}, "must begin with the program"),
        (["sleep", 1], {}, "not a int"),
        (["a\0"], {}, "NUL"),
        (["ls"], {"stdin": io.StringIO()}, "stdin is bytes, text or a binary file"),
        (["ls"], {"stdout": subprocess.PIPE}, "stdout is a binary file"),
        (["ls"], {"timeout": -1}, "timeout must not be negative"),
        (["ls"], {"tty": True}, "no option tty"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(served_by, command, options, problem):
    client, server = served_by(running(Container.exit))
    with pytest.raises((TypeError, ValueError), match=problem):
        client.exec("a", command, **options)
    assert server.seen == []


def test_a_leader_may_run_commands_until_its_lease_expires(served_by):
    client, server = served_by(running(cat))
    lapsed, context = [], Context()
    context.run(role.set, Fence(lambda: bool(lapsed)))
    context.run(journal.set, lambda server, request: lambda writes: None)  # as in a reconcile
    assert context.run(client.exec, "a", ["cat"], stdin="a").stdout == b"a"
    lapsed.append(True)
    with pytest.raises(errors.Stopped, match="lost its Lease"):
        context.run(client.exec, "a", ["cat"], stdin="a")
    assert len(server.seen) == 1


def test_a_fake_cluster_says_that_it_has_no_containers():
    with FakeCluster().client() as client:
        spec = {"containers": [{"name": "a", "image": "a"}]}
        client.create(Resource("v1", "Pod"), {"metadata": {"name": "a"}, "spec": spec})
        with pytest.raises(NotImplementedError, match="'exec'"):
            client.exec("a", ["ls"])
        for follow in (False, True):
            with pytest.raises(NotImplementedError, match="'log'"):
                client.logs("a", follow=follow)
