"""One HTTP/1.1 connection, which another thread can abort at any stage."""

import errno
import http.client
import os
import selectors
import socket
import ssl
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from urllib.parse import unquote

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig
from urllib3.util import Url, parse_url

from pyclientgo.client._config import Config

NETWORK_ERRORS = (OSError, http.client.HTTPException, urllib3.exceptions.HTTPError)

_DIAL_SLICE = 0.1  # not every system lets a shutdown interrupt a connect
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 3}


class _Dialled(HTTPConnection):
    dial: Callable[[], socket.socket]

    def _new_conn(self) -> socket.socket:
        return self.dial()


class _DialledTls(_Dialled, HTTPSConnection):
    pass


class Connection:
    """Used by one thread at a time, but for `abort`. Its methods raise `NETWORK_ERRORS`."""

    def __init__(self, config: Config, tls: ssl.SSLContext | None) -> None:
        self.tls = tls
        self.is_open = False
        self.aborted = False
        self._config = config
        self._server = parse_url(config.server)
        self._proxy = parse_url(config.proxy) if config.proxy else None
        self._http: _Dialled | None = None
        self._response: http.client.HTTPResponse | None = None
        # A duplicate of the TCP socket. TLS takes the original over and HTTP closes it at will,
        # so only this one can be shut down safely from outside.
        self._handle: socket.socket | None = None

    def open(self, timeout: float) -> None:
        """Connect, through the proxy if there is one, and shake hands."""
        hop = self._proxy or self._server
        self._http = self._make_http(hop, timeout)
        self._http.dial = lambda: self._dial(hop, timeout)
        self._http.connect()
        self._http.auto_open = 0
        del self._http.dial
        self._socket = self._http.sock
        self.is_open = True

    def _make_http(self, hop: Url, timeout: float) -> _Dialled:
        http_: _Dialled
        if self._server.scheme == "https":
            http_ = _DialledTls(
                *_address(hop),
                timeout=timeout,
                ssl_context=self.tls,
                server_hostname=self._config.tls_server_name,
                proxy=self._proxy,
                proxy_config=ProxyConfig(None, False, None, None) if self._proxy else None,
            )
        else:
            http_ = _Dialled(*_address(hop), timeout=timeout)
        if self._proxy:
            auth = self._proxy.auth and unquote(self._proxy.auth)
            headers = urllib3.make_headers(proxy_basic_auth=auth)
            http_.set_tunnel(*_address(self._server), headers, self._proxy.scheme or "http")
        return http_

    def _dial(self, hop: Url, timeout: float) -> socket.socket:
        *others, last = socket.getaddrinfo(*_address(hop), type=socket.SOCK_STREAM)
        for family, _, _, _, address in others:
            with suppress(OSError):
                return self._dial_one(family, address, timeout / (len(others) + 1))
        return self._dial_one(last[0], last[4], timeout)

    def _dial_one(self, family: int, address: tuple[object, ...], timeout: float) -> socket.socket:
        with socket.socket(family) as sock, selectors.DefaultSelector() as selector:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in _KEEPALIVE.items():
                with suppress(AttributeError, OSError):
                    sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
            sock.setblocking(False)
            with suppress(BlockingIOError):
                sock.connect(address)
            selector.register(sock, selectors.EVENT_WRITE)
            deadline = time.monotonic() + timeout
            while not self.aborted and not selector.select(_DIAL_SLICE):
                if time.monotonic() >= deadline:
                    raise TimeoutError("timed out")
            if code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                raise OSError(code, os.strerror(code))
            sock.settimeout(timeout)
            self._handle = sock.dup()
            if self.aborted:
                raise OSError(errno.ECONNABORTED, "aborted")
            return sock.dup()

    @property
    def is_reusable(self) -> bool:
        """False if the peer has closed it, or has sent something unasked."""
        return not self.aborted and self._http is not None and self._http.is_connected

    def set_timeout(self, seconds: float) -> None:
        if self._socket.gettimeout() != seconds:
            self._socket.settimeout(seconds)

    def exchange(
        self, method: str, target: str, headers: Iterable[tuple[str, str]], body: bytes | None
    ) -> http.client.HTTPResponse:
        """Send a request and read the response's headers."""
        assert self._http is not None
        self._http.putrequest(method, (self._server.path or "") + target, True, True)
        self._http.putheader("Host", self._server.netloc or "")
        for name, value in headers:
            self._http.putheader(name, value)
        if body is not None:
            self._http.putheader("Content-Length", str(len(body)))
        self._http.endheaders(body)
        # The standard response: urllib3's wrapper costs more per chunk than decoding an event.
        self._response = http.client.HTTPConnection.getresponse(self._http)
        return self._response

    def abort(self) -> None:
        """Make the blocked call, and every later one, fail. Never blocks."""
        self.aborted = True
        if self._handle is not None:
            with suppress(OSError):
                self._handle.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        for part in (self._response, self._http, self._handle):
            if part is not None:
                with suppress(OSError):
                    part.close()


def explain(error: BaseException) -> str:
    """A network error's cause, in words that suggest the remedy."""
    match error:
        case ssl.SSLCertVerificationError():
            return (
                f"TLS verification failed: {error.verify_message}; check the kubeconfig's "
                "certificate-authority and tls-server-name"
            )
        case ssl.SSLError():
            return f"TLS failed: {error.reason or error}"
        case socket.gaierror():
            return f"the host name does not resolve: {error.strerror}"
        case TimeoutError():
            return "timed out"
        case OSError(strerror=str(text)):
            return text.lower()
    return str(error) or type(error).__name__


def _address(url: Url) -> tuple[str, int]:
    return (url.host or "").strip("[]"), url.port or (443 if url.scheme == "https" else 80)
