"""One HTTP/1.1 connection, which another thread can abort at any time."""

import errno
import math
import os
import socket
import time
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import SplitResult, unquote, urlsplit

from pyclientgo._fork import on_fork
from pyclientgo.client import _socks, _wire
from pyclientgo.client._dial import dial
from pyclientgo.client._head import Head, Malformed, printable, read_head, request_head
from pyclientgo.client._route import ServerRoute, TlsContexts, address


class Connection:
    """One connection. Only one thread may use it at a time, but any thread may call `abort`.

    Its methods raise `OSError`. Once it is open, `wire` sends and receives its bytes, and `tcp`
    holds the timeout and the deadline.
    """

    tcp: _wire.Tcp
    wire: _wire.Wire

    def __init__(self, route: ServerRoute, tls: TlsContexts) -> None:
        self.tls = tls
        self.is_open = False
        self.aborted = False
        self._route = route
        self._server = urlsplit(route.server)
        self._proxy = urlsplit(route.proxy) if route.proxy else None
        self._prefix = ""  # put in front of every request's target
        self._headers = {"Host": _authority(self._server)}  # sent with every request
        self._socket: socket.socket | None = None
        self._pid = os.getpid()
        # Closing a forked child's copy of the socket leaves the connection open for the parent.
        on_fork(self, Connection.close)

    def open(self, timeout: float, deadline: float = math.inf) -> None:
        """Connect, through the proxy if there is one, and do the TLS handshake."""
        server, proxy = self._server, self._proxy
        first_wait = min(timeout, deadline - time.monotonic())
        if first_wait <= 0:
            raise TimeoutError
        self._socket = dial(*address(proxy or server), first_wait, lambda: self.aborted)
        if self.aborted:  # `abort` ran before there was a socket for it to shut down
            raise OSError(errno.ECONNABORTED, "aborted")
        self.wire = self.tcp = _wire.Tcp(self._socket, timeout, deadline)
        if proxy is not None and proxy.scheme.startswith("socks"):
            _socks.tunnel(self.wire, *address(server), *_login(proxy))
        elif proxy is not None:
            self._use_http_proxy(proxy)
        if self.tls.server is not None:
            name = self._route.tls_server_name or address(server)[0]
            self.wire = _wire.Tls(self.wire, self.tls.server, name)
        self.is_open = True

    def _use_http_proxy(self, proxy: SplitResult) -> None:
        """Set up the connection to the server through an HTTP or HTTPS proxy."""
        if self.tls.proxy is not None:
            self.wire = _wire.Tls(self.wire, self.tls.proxy, address(proxy)[0])
        headers = dict(self._route.proxy_headers)
        if proxy.username:
            login = b64encode(":".join(_login(proxy)).encode()).decode()
            headers["Proxy-Authorization"] = f"Basic {login}"
        # As in Go, plain HTTP needs no tunnel: the proxy forwards each request.
        if self._server.scheme == "http":
            self._prefix = f"http://{_authority(self._server)}"
            self._headers |= headers
            return
        target = _joined(*address(self._server))
        self.wire.send(request_head("CONNECT", target, ({"Host": target} | headers).items()))
        head, rest = read_head(self.wire.receive)
        if not 200 <= head.status < 300:
            raise OSError(f"it refused a tunnel: {head.status} {printable(head.reason, 100)}")
        if rest:
            raise Malformed("it sent data into the tunnel before the server could have")

    @property
    def is_reusable(self) -> bool:
        """Whether the connection can take another request.

        It cannot if the peer has closed it, responded before the whole request was sent, or sent
        data that we did not ask for.
        """
        return not self.aborted and self.tcp.has_sent_all and not self.wire.has_input()

    def exchange(
        self, method: str, target: str, headers: Iterable[tuple[str, str]], body: bytes | None
    ) -> tuple[Head, bytes]:
        """Send a request. Returns the response's head, and any bytes that arrived after it."""
        all_headers = [*self._headers.items(), *headers]
        if body is not None:
            all_headers.append(("Content-Length", str(len(body))))
        self.wire.send(request_head(method, self._prefix + target, all_headers) + (body or b""))
        return read_head(self.wire.receive)

    def abort(self) -> None:
        """Make the call that is blocked on this connection fail, and all later calls too.

        It never blocks.
        """
        self.aborted = True
        # In a forked child, a shutdown would also end the parent's connection.
        if self._socket is not None and self._pid == os.getpid():
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.aborted = True
        if self._socket is not None:
            with suppress(OSError):
                self._socket.close()


def _joined(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _authority(url: SplitResult) -> str:
    return url.netloc if url.netloc.isascii() else _joined(*address(url))


def _login(url: SplitResult) -> tuple[str, str]:
    return unquote(url.username or ""), unquote(url.password or "")
