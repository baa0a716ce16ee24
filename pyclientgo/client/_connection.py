"""One HTTP/1.1 connection, which another thread can abort at any stage."""

import errno
import http.client
import os
import socket
import ssl
from base64 import b64encode
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Literal
from urllib.parse import SplitResult, unquote, urlsplit

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig
from urllib3.util import Url

from pyclientgo._fork import on_fork
from pyclientgo.client import _socks
from pyclientgo.client._dial import dial

if TYPE_CHECKING:  # the OIDC login in that package makes connections too
    from pyclientgo.client._config import Route, Tls

NETWORK_ERRORS = (OSError, http.client.HTTPException, urllib3.exceptions.HTTPError)

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}

# By the verification codes of OpenSSL.
_REMEDIES = {
    **dict.fromkeys((9, 10), "check this machine's clock, and the certificate's dates"),
    **dict.fromkeys((62, 64), "check the address, or set tls-server-name to a name that it has"),
}
_WRONG_AUTHORITY = "it is not signed by the certificate-authority in use; was the cluster rebuilt?"
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG")
_REFUSALS = ("CERTIFICATE", "UNKNOWN_CA", "DECRYPT_ERROR", "ACCESS_DENIED")


class _Dialled(HTTPConnection):
    dial: Callable[[], socket.socket]

    def _new_conn(self) -> socket.socket:
        return self.dial()


class _DialledTls(_Dialled, HTTPSConnection):
    pass


class Connection:
    """Used by one thread at a time, but for `abort`. Its methods raise `NETWORK_ERRORS`."""

    def __init__(self, route: "Route", tls: "Tls") -> None:
        self.tls = tls
        self.is_open = False
        self.aborted = False
        self._route = route
        self._server = urlsplit(route.server)
        self._proxy = urlsplit(route.proxy) if route.proxy else None
        self._prefix = self._server.path  # of every request's target
        self._headers = {"Host": _authority(self._server)}  # of every request
        self._http: _Dialled | None = None
        self._response: http.client.HTTPResponse | None = None
        # A duplicate of the TCP socket. TLS takes the original over and HTTP closes it at will,
        # so only this one can be shut down safely from outside.
        self._handle: socket.socket | None = None
        self._pid = os.getpid()
        on_fork(self, Connection._disown)

    def _disown(self) -> None:
        """In a forked child, leave the connection to the parent."""
        self.aborted = True
        if self._handle is not None:
            self._handle.close()

    def open(self, timeout: float) -> None:
        """Connect, through the proxy if there is one, and shake hands."""
        self._http = self._make_http(timeout)
        self._http.dial = lambda: self._dial(timeout)
        self._http.connect()
        self._http.auto_open = 0
        del self._http.dial
        self._socket = self._http.sock
        self.receive: Callable[[int], bytes] = self._socket.recv
        self.is_open = True

    def _make_http(self, timeout: float) -> _Dialled:
        server, proxy, name = self._server, self._proxy, self._route.tls_server_name
        if proxy is None or proxy.scheme.startswith("socks"):
            return _speaking_to(server, timeout, self.tls.server, name)
        headers = dict(self._route.proxy_headers)
        if proxy.username:
            login = b64encode(":".join(_login(proxy)).encode()).decode()
            headers["Proxy-Authorization"] = f"Basic {login}"
        if server.scheme == "http":  # as in Go, the proxy forwards such requests, with no tunnel
            self._prefix = f"http://{_authority(server)}{server.path}"
            self._headers |= headers
            return _speaking_to(proxy, timeout, self.tls.proxy)
        tunnelled = _DialledTls(
            *_address(proxy),
            timeout=timeout,
            ssl_context=self.tls.server,
            server_hostname=name,
            assert_hostname=_name_check(self.tls.server),
            proxy=Url(proxy.scheme, None, *_address(proxy)),
            proxy_config=ProxyConfig(self.tls.proxy, False, _name_check(self.tls.proxy), None),
        )
        tunnelled.set_tunnel(*_address(server), headers, proxy.scheme)
        return tunnelled

    def _dial(self, timeout: float) -> socket.socket:
        hop = self._proxy or self._server
        self._handle = dial(*_address(hop), timeout, lambda: self.aborted)
        if self.aborted:  # it came too early to find the handle
            raise OSError(errno.ECONNABORTED, "aborted")
        self._handle.settimeout(timeout)
        if hop.scheme.startswith("socks"):
            _socks.tunnel(self._handle, *_address(self._server), *_login(hop))
        return self._handle.dup()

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
        self._http.putrequest(method, self._prefix + target, True, True)
        for name, value in (*self._headers.items(), *headers):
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
        if self._handle is not None and self._pid == os.getpid():  # else it is the parent's too
            with suppress(OSError):
                self._handle.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        for part in (self._response, self._http, self._handle):
            if part is not None:
                with suppress(OSError):
                    part.close()


def _speaking_to(
    url: SplitResult, timeout: float, tls: ssl.SSLContext | None, name: str | None = None
) -> _Dialled:
    if tls is None:
        return _Dialled(*_address(url), timeout=timeout)
    return _DialledTls(
        *_address(url),
        timeout=timeout,
        ssl_context=tls,
        server_hostname=name,
        assert_hostname=_name_check(tls),
    )


def _name_check(tls: ssl.SSLContext | None) -> Literal[False] | None:
    """Left to itself, urllib3 checks the host name even where the context says not to."""
    return False if tls is not None and not tls.check_hostname else None


def refuses_certificate(error: BaseException) -> bool:
    """Whether the peer ended the handshake over our certificate, and so read no request.

    Under TLS 1.3 we learn that only when we wait for the response.
    """
    reason = (isinstance(error, ssl.SSLError) and getattr(error, "reason", None)) or ""
    return "ALERT" in reason and any(word in reason for word in _REFUSALS)


def explain(error: BaseException) -> str:
    """A network error's cause, in words that suggest the remedy."""
    match error:
        case ssl.SSLCertVerificationError():
            remedy = _REMEDIES.get(error.verify_code, _WRONG_AUTHORITY)
            return f"TLS verification failed: {error.verify_message.rstrip('.')}; {remedy}"
        case ssl.SSLError() if refuses_certificate(error):
            return f"TLS failed: the client certificate is missing or refused ({error.reason})"
        case ssl.SSLError(reason=reason) if reason in _NOT_TLS:
            return "TLS failed: the peer does not speak TLS; check the port, and http or https"
        case ssl.SSLEOFError():
            return "the peer closed the TLS connection without a word"
        case ssl.SSLError():
            return f"TLS failed: {getattr(error, 'reason', None) or error}"
        case socket.gaierror():
            return f"the host name does not resolve: {error.strerror}"
        case TimeoutError():
            return "timed out"
        case OSError(strerror=str(text)):
            return text.lower()
    return str(error) or type(error).__name__


def _address(url: SplitResult) -> tuple[str, int]:
    return (url.hostname or "").encode("idna").decode(), url.port or _PORTS[url.scheme]


def _authority(url: SplitResult) -> str:
    return url.netloc if url.netloc.isascii() else "{}:{}".format(*_address(url))


def _login(url: SplitResult) -> tuple[str, str]:
    return unquote(url.username or ""), unquote(url.password or "")
