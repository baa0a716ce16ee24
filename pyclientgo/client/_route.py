"""What a connection needs to know: the server's address, the proxy and the TLS contexts."""

import ssl
from dataclasses import dataclass, field
from urllib.parse import SplitResult

Headers = tuple[tuple[str, str], ...]

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


@dataclass(frozen=True, kw_only=True)
class ServerRoute:
    """A server's address, and the proxy through which to reach it.

    `server` has no trailing slash, and may have a path prefix: `https://example.com/k8s/c-1`.
    `proxy` is the final choice, made after reading `HTTPS_PROXY` and `NO_PROXY`. It has a scheme,
    and may contain a password.
    """

    server: str
    tls_server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    proxy_headers: Headers = field(default=(), repr=False)


@dataclass(frozen=True)
class TlsContexts:
    """The SSL contexts for the server and for the proxy. Each is None if that peer uses no TLS.

    A new instance is made whenever the certificates change. The connection pool compares instances
    by identity, and does not reuse a connection that was made with an older one.
    """

    server: ssl.SSLContext | None
    proxy: ssl.SSLContext | None


def address(url: SplitResult) -> tuple[str, int]:
    """The URL's host in ASCII, and its port, which defaults to that of its scheme."""
    return (url.hostname or "").encode("idna").decode(), url.port or _PORTS[url.scheme]
