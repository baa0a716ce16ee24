"""What the transport needs to know, wherever it came from."""

import ssl
from dataclasses import dataclass, field
from typing import Protocol

from pyclientgo._cancel import Cancel

Headers = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Identity:
    """What one attempt presents to the server.

    Header names may repeat, and values are ready to be encoded as Latin-1. `tls` is None for plain
    HTTP; a new context object means new certificates, so connections made with the old one must not
    be used again. `proxy_tls` is set if the proxy itself is reached over TLS.
    """

    headers: Headers = field(repr=False)
    tls: ssl.SSLContext | None
    proxy_tls: ssl.SSLContext | None = None


class Credentials(Protocol):
    """A source of identities that follows rotation. Safe to share between threads."""

    def current(self, cancel: Cancel) -> Identity:
        """The identity for the next attempt: cheap, unless a plugin has to run.

        Raises `CredentialError`, or `Stopped` if cancelled while waiting.
        """

    def rejected(self, identity: Identity) -> None:
        """Report a 401 or a TLS failure, so that the next `current` reloads. Never blocks."""


@dataclass(frozen=True)
class Config:
    """One cluster and one user.

    `server` has no trailing slash and may have a path prefix. `proxy` is already resolved against
    the environment; it has a scheme, and may hold a password.
    """

    server: str
    namespace: str
    credentials: Credentials
    tls_server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    compression: bool = True
    proxy_headers: Headers = field(default=(), repr=False)
