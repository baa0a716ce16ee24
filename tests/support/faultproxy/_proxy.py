"""The proxy itself: its listener, its request log, and the methods that turn faults on."""

import asyncio
import base64
import socket
import ssl
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import urlsplit

from pyclientgo import _yaml
from pyclientgo.testing import ControlPlane
from pyclientgo.testing._pki import Authority
from tests.support.faultproxy._connection import Connection
from tests.support.faultproxy._exchange import Exchange, Request, Streams
from tests.support.faultproxy.faults import Fault

if TYPE_CHECKING:
    from pyclientgo.client import Client

T = TypeVar("T")
When = Callable[[Request], object]


@dataclass(eq=False)
class Rule:
    fault: Fault
    when: When | None
    times: int | None
    hits: list[Request] = field(default_factory=list)  # the requests that it was applied to


@dataclass(eq=False)
class _Delay:
    seconds: float | None
    when: When | None
    lifted: asyncio.Event = field(default_factory=asyncio.Event)


class FaultProxy:
    """Terminates TLS on loopback and relays HTTP/1.1 to the control plane. Use it in a `with`.

    Clients act as the identity in `kubeconfig`, which must use a token. By default they act as the
    administrator. The proxy does all its work on one thread, which also calls the faults and each
    `when` predicate.
    """

    def __init__(self, plane: ControlPlane, kubeconfig: Path | None = None) -> None:
        self._config = _yaml.load((kubeconfig or plane.kubeconfig).read_text())
        cluster = self._config["clusters"][0]["cluster"]
        trusted = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self._upstream_tls = ssl.create_default_context(cadata=trusted)
        self._upstream_port = urlsplit(plane.server).port
        self.connections = 0  # accepted so far
        # Only the loop's thread changes these.
        self._log: list[Request] = []
        self._rules: list[Rule] = []
        self._delays: list[_Delay] = []
        self._open: dict[asyncio.Task[None], Connection] = {}
        self._black_holes: list[object] = []
        self._bugs: list[BaseException] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="faultproxy-")))
            self._loop = asyncio.new_event_loop()
            stack.callback(self._loop.close)
            thread = threading.Thread(target=self._loop.run_forever, name="proxy", daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._loop.call_soon_threadsafe, self._loop.stop)
            self._socket = _bind(0)
            self._port: int = self._socket.getsockname()[1]
            self.server = f"https://127.0.0.1:{self._port}"
            self.kubeconfig = self._write_files(folder)
            self._call(self._listen)
            stack.callback(lambda: self._await(self._shut_down()))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._stack.close()
        if self._bugs:
            raise RuntimeError("the proxy, or a fault, raised") from self._bugs[0]

    def client(self, **options: Any) -> "Client":
        """Return a new client that goes through the proxy. The caller must close it."""
        from pyclientgo.client import Client

        return Client.from_kubeconfig(self.kubeconfig, **options)

    @property
    def requests(self) -> list[Request]:
        """Every request since the start or `clear`, oldest first."""
        return self._call(self._log.copy)

    def writes(self, resource: str | None = None) -> list[Request]:
        return [r for r in self.requests if r.is_write and resource in (None, r.resource)]

    def watches(self, resource: str | None = None) -> list[Request]:
        return [r for r in self.requests if r.is_watch and resource in (None, r.resource)]

    def lists(self, resource: str | None = None) -> list[Request]:
        return [r for r in self.requests if r.is_list and resource in (None, r.resource)]

    def open_watches(self, resource: str | None = None) -> list[Request]:
        return [r for r in self.watches(resource) if r.status == 200 and not r.finished]

    def clear(self) -> None:
        self._call(self._log.clear)

    def reset(self) -> None:
        """Reset every open connection. New connections work normally."""
        self._await(self._reset())

    def silence(self) -> None:
        """Stop sending on every open connection, but keep it open. New ones work normally."""
        self._call(self._silence)

    @contextmanager
    def cut_off(self) -> Iterator[None]:
        """Reset every connection, and refuse new ones during the block."""
        self._await(self._refuse())
        try:
            yield
        finally:
            self._call(self._listen)

    @contextmanager
    def black_hole(self) -> Iterator[None]:
        """Silence every open connection. During the block, new ones hang in the TLS handshake."""
        with self._member(self._black_holes, object()):
            self.silence()
            yield

    def inject(
        self, fault: Fault, when: When | None = None, *, times: int | None = None
    ) -> AbstractContextManager[Rule]:
        """During the block, pass new requests that match `when` to `fault`, at most `times` times.

        If several rules match a request, the oldest one is used.
        """
        return self._member(self._rules, Rule(fault, when, times))

    @contextmanager
    def hold_requests(self, when: When, then: Fault = Exchange.forward) -> Iterator[Rule]:
        """Hold matching requests until the block ends, then pass each of them to `then`."""
        released = asyncio.Event()

        async def hold(exchange: Exchange) -> None:
            await released.wait()
            await then(exchange)

        try:
            with self.inject(hold, when) as rule:
                yield rule
        finally:
            self._call(released.set)

    @contextmanager
    def delay_events(self, seconds: float | None, when: When | None = None) -> Iterator[None]:
        """During the block, delay each event of matching watches, open or new, by `seconds`."""
        with self._member(self._delays, _Delay(seconds, when)) as delay:
            try:
                yield
            finally:
                self._call(delay.lifted.set)

    def hold_events(self, when: When | None = None) -> AbstractContextManager[None]:
        """Hold back the events of matching watches until the block ends."""
        return self.delay_events(None, when)

    @contextmanager
    def _member(self, items: list[T], item: T) -> Iterator[T]:
        self._call(lambda: items.append(item))
        try:
            yield item
        finally:
            self._call(lambda: items.remove(item))

    def _call(self, function: Callable[[], T]) -> T:
        async def call() -> T:
            return function()

        return self._await(call())

    def _await(self, work: Awaitable[T]) -> T:
        async def wait() -> T:
            return await work

        return asyncio.run_coroutine_threadsafe(wait(), self._loop).result(60)

    def _write_files(self, folder: Path) -> Path:
        authority = Authority()
        pair = authority.serving("localhost")
        (folder / "serving.pem").write_bytes(pair.certificate + pair.key)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(folder / "serving.pem")
        self._config["clusters"][0]["cluster"] = {
            "server": self.server,
            "certificate-authority-data": base64.b64encode(authority.certificate).decode(),
        }
        (folder / "kubeconfig").write_text(_yaml.dump(self._config))
        return folder / "kubeconfig"

    # The methods below run on the proxy's loop.

    def _listen(self) -> None:
        self._socket.listen(128)
        self._loop.add_reader(self._socket, self._accept)

    async def _refuse(self) -> None:
        self._loop.remove_reader(self._socket)
        self._socket.close()
        # A socket that is bound but not listening refuses connections, and keeps the port ours.
        self._socket = _bind(self._port)
        await self._reset()

    async def _shut_down(self) -> None:
        await self._refuse()
        self._socket.close()
        await self._loop.shutdown_asyncgens()

    async def _reset(self) -> None:
        tasks = list(self._open)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for _ in range(3):  # an aborted TLS transport needs a few loop iterations to close
            await asyncio.sleep(0)

    def _silence(self) -> None:
        for connection in self._open.values():
            connection.silent = True

    def _accept(self) -> None:
        try:
            sock, _ = self._socket.accept()
        except (BlockingIOError, ConnectionError):
            return
        sock.setblocking(False)
        self.connections += 1
        connection = Connection(self.connections, sock, self._dial)
        connection.silent = bool(self._black_holes)
        task = self._loop.create_task(
            connection.serve(self._tls, partial(self._handle, connection))
        )
        self._open[task] = connection
        task.add_done_callback(self._closed)

    def _closed(self, task: asyncio.Task[None]) -> None:
        self._open.pop(task).close()
        error = None if task.cancelled() else task.exception()
        if error is not None and not isinstance(error, OSError):
            self._bugs.append(error)

    async def _dial(self) -> Streams:
        return await asyncio.open_connection(
            "127.0.0.1", self._upstream_port, ssl=self._upstream_tls
        )

    async def _handle(self, connection: Connection, request: Request) -> None:
        self._log.append(request)
        exchange = Exchange(request, connection.write, connection.upstream, self._await_turn)
        for rule in [] if connection.silent else self._rules:
            if len(rule.hits) != rule.times and (rule.when is None or rule.when(request)):
                rule.hits.append(request)
                return await rule.fault(exchange)
        return await exchange.forward()

    async def _await_turn(self, request: Request, arrived: float) -> None:
        for delay in [d for d in self._delays if d.when is None or d.when(request)]:
            left = None if delay.seconds is None else arrived + delay.seconds - time.monotonic()
            try:
                async with asyncio.timeout(left):
                    await delay.lifted.wait()
            except TimeoutError:
                continue


def _bind(port: int) -> socket.socket:
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.bind(("127.0.0.1", port))
    sock.setblocking(False)
    return sock
