"""The small HTTP server behind /healthz, /readyz and /metrics."""

import logging
import re
import selectors
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

from pyclientgo.errors import ConfigError

_log = logging.getLogger("pyclientgo.manager")

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^\[\]]+)\]|(?P<host>[^:/\[\]\s]*)):(?P<port>[0-9]{1,5})")
_JOIN_TIMEOUT = 0.5
_MAX_CONNECTIONS = 64  # each takes a thread and a descriptor, which the operator needs too
_CLIENT_TIMEOUT = 5.0  # seconds to send the whole request, and as many to read the response


class Reply(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


Page = Callable[[str], Reply]
"""Answers a GET, given its Accept header."""


class Address(NamedTuple):
    host: str
    port: int

    @staticmethod
    def parse(setting: str, text: object) -> "Address":
        if not isinstance(text, str):
            raise TypeError(f"{setting} must be a string such as ':8080', not {text!r}")
        match = _ADDRESS.fullmatch(text)
        if match is None or int(match["port"]) > 65535:
            raise ValueError(
                f"{setting} must be like ':8080', '127.0.0.1:8080' or '[::1]:8080', not {text!r}"
            )
        return Address(match["ipv6"] or match["host"], int(match["port"]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def metrics_page(accept: str) -> Reply:
    from prometheus_client import REGISTRY
    from prometheus_client.exposition import choose_encoder

    encode, content_type = choose_encoder(accept)
    return Reply(HTTPStatus.OK, encode(REGISTRY), content_type)


class HttpServers:
    """Pages by address, served during a `with` block. Pages of one address share a server."""

    def __init__(self) -> None:
        self._pages: dict[Address, dict[str, Page]] = {}
        self._lock = threading.Lock()  # guards _servers
        self._servers: dict[Address | None, _Server] = {}

    def add(self, address: Address, pages: Mapping[str, Page]) -> None:
        self._pages.setdefault(address, {}).update(pages)

    def bound(self, address: Address | None) -> str | None:
        """Where `address` is being served, with the real port in place of 0."""
        with self._lock:
            server = self._servers.get(address)
        return None if server is None else str(server.address)

    def __enter__(self) -> None:
        try:
            for address, pages in self._pages.items():
                server = _Server(address, pages)
                with self._lock:
                    self._servers[address] = server
                _log.info("serving %s on %s", ", ".join(pages), server.address)
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exc_info: object) -> None:
        with self._lock:
            servers, self._servers = self._servers, {}
        for server in servers.values():
            server.close()


@dataclass
class _Connection:
    """One open connection."""

    thread: threading.Thread
    waiting_since: float | None  # for the client to send or to read; None while a page is made
    dropped: bool = False


class _Server(socketserver.TCPServer):
    """Serves `pages` from construction until `close`, with a thread for each request.

    Slow clients cannot crowd out a probe: when the connections run out, the one that has kept us
    waiting longest is dropped to make room.

    An empty host means every interface, over IPv6 as well where the machine has it.
    """

    allow_reuse_address = sys.platform != "win32"  # on Windows, two servers could share a port
    request_queue_size = socket.SOMAXCONN  # a connection that waits there takes no descriptor
    timeout = 0  # `handle_request` must not wait for a connection that has gone again

    def __init__(self, address: Address, pages: Mapping[str, Page]) -> None:
        self.pages = pages
        self._lock = threading.Lock()  # guards _connections and their fields
        self._connections: dict[socket.socket, _Connection] = {}
        self._dual_stack = not address.host and socket.has_dualstack_ipv6()
        if self._dual_stack or ":" in address.host:
            self.address_family = socket.AF_INET6
        try:
            super().__init__(address, _Handler)
        except OSError as error:
            raise ConfigError(f"cannot serve {', '.join(pages)} on {address}: {error}") from error
        self.address = Address(address.host, self.socket.getsockname()[1])
        self._stop_reader, self._stop_writer = socket.socketpair()
        self._thread = threading.Thread(target=self._serve, name="pyclientgo-http", daemon=True)
        self._thread.start()

    def server_bind(self) -> None:
        if self._dual_stack:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        super().server_bind()

    def process_request(self, request: Any, client_address: Any) -> None:
        if not self._make_room():
            self.shutdown_request(request)
            return
        thread = threading.Thread(
            target=self._answer,
            args=(request, client_address),
            name="pyclientgo-http-request",
            daemon=True,
        )
        with self._lock:
            thread.start()
            self._connections[request] = _Connection(thread, time.monotonic())

    def _serve(self) -> None:
        """Like `serve_forever`, which would poll for `shutdown`."""
        with selectors.DefaultSelector() as selector:
            selector.register(self.socket, selectors.EVENT_READ)
            selector.register(self._stop_reader, selectors.EVENT_READ)
            while True:
                ready = {key.fileobj for key, _ in selector.select(self._drop_slow_clients())}
                if self._stop_reader in ready:
                    return
                if ready:
                    self.handle_request()

    def _drop_slow_clients(self) -> float | None:
        """Returns the seconds until the next check is due, or None if nobody is connected."""
        now, longest_wait = time.monotonic(), 0.0
        for since, connection in self._waiting():
            if now - since >= _CLIENT_TIMEOUT:
                self._drop(connection)
            else:
                longest_wait = max(longest_wait, now - since)
        with self._lock:
            return _CLIENT_TIMEOUT - longest_wait if self._connections else None

    @contextmanager
    def making_page(self, connection: socket.socket) -> Iterator[None]:
        """The time inside the block does not count towards the client's timeout."""
        with self._lock:
            state = self._connections.get(connection)
            # A drop ends the input, so half a request would be parsed as a complete one.
            if state is None or state.dropped:
                raise ConnectionAbortedError
            state.waiting_since = None
        try:
            yield
        finally:
            with self._lock:
                state.waiting_since = time.monotonic()

    def _waiting(self) -> list[tuple[float, socket.socket]]:
        """The connections on which we are waiting for the client, and since when."""
        with self._lock:
            self._connections = {c: v for c, v in self._connections.items() if v.thread.is_alive()}
            return [
                (state.waiting_since, connection)
                for connection, state in self._connections.items()
                if state.waiting_since is not None
            ]

    def _make_room(self) -> bool:
        waiting = self._waiting()
        with self._lock:
            if len(self._connections) < _MAX_CONNECTIONS:
                return True
        return bool(waiting) and self._drop(min(waiting, key=lambda item: item[0])[1])

    def _drop(self, connection: socket.socket) -> bool:
        """Close the connection, and return whether the connection's thread has ended."""
        with self._lock:
            state = self._connections[connection]
            state.dropped = True
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        state.thread.join(_JOIN_TIMEOUT)
        return not state.thread.is_alive()

    def _answer(self, request: socket.socket, client_address: Any) -> None:
        try:
            self.finish_request(request, client_address)
        except OSError:
            _log.debug("a client of %s hung up", self.address, exc_info=True)
        finally:
            with self._lock:  # so that `_drop` never meets a descriptor that has been reused
                self.shutdown_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        _log.exception("could not answer a request on %s", self.address)

    def close(self) -> None:
        self._stop_writer.send(b"x")
        self._thread.join()
        self._stop_writer.close()
        self._stop_reader.close()
        self.server_close()
        with self._lock:
            connections = list(self._connections)
        for connection in connections:
            self._drop(connection)


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        with self.server.making_page(self.connection):
            reply = self._reply(self.path.partition("?")[0])
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(reply.body)

    do_HEAD = do_GET

    def _reply(self, path: str) -> Reply:
        page = self.server.pages.get(path)
        if page is None:
            return Reply(HTTPStatus.NOT_FOUND, f"try {', '.join(self.server.pages)}\n".encode())
        try:
            return page(self.headers.get("Accept", ""))
        except Exception:
            _log.exception("could not serve %s", path)
            return Reply(HTTPStatus.INTERNAL_SERVER_ERROR, b"failed: see the log\n")

    def version_string(self) -> str:
        return "pyclientgo"

    def log_message(self, format: str, *args: Any) -> None:
        _log.debug("HTTP %r", format % args)
