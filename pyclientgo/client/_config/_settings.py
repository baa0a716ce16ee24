"""What the transport needs to know, wherever it came from."""

import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from pyclientgo._cancel import Cancel
from pyclientgo.client._config._errands import Errands

Headers = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Tls:
    """A context for each hop that uses TLS.

    A new object means new certificates, so connections made with the old one are not used again.
    """

    server: ssl.SSLContext | None
    proxy: ssl.SSLContext | None


@dataclass(frozen=True)
class Identity:
    """What one attempt presents. Header names may repeat; values are to be encoded as Latin-1."""

    headers: Headers = field(repr=False)
    tls: Tls


class Credentials(Protocol):
    """A source of identities that follows rotation. Safe to share between threads."""

    def current(self, cancel: Cancel, errands: Errands) -> Identity:
        """The identity for the next attempt: cheap, unless a plugin has to run.

        Raises `CredentialError`, `Stopped` if cancelled while waiting, or `TransportError` at the
        deadline. A plugin runs as one of `errands`, so it goes on for the next caller.
        """

    def anonymous(self, route: "Route") -> Identity:
        """For another host: it trusts the same authorities, and presents nothing."""

    def rejected(self, identity: Identity) -> None:
        """Report a 401 or a TLS failure, so that the next `current` reloads. Never blocks."""


@dataclass(frozen=True, kw_only=True)
class Route:
    """The way to a server.

    `server` has no trailing slash and may have a path prefix. `proxy` is already resolved against
    the environment; it has a scheme, and may hold a password.
    """

    server: str
    tls_server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    proxy_headers: Headers = field(default=(), repr=False)


@dataclass(frozen=True, kw_only=True)
class Config(Route):
    """One cluster and one user."""

    namespace: str
    credentials: Credentials
    proxy_for: Callable[[str], str | None] = field(repr=False)  # any server, after a redirect
    compression: bool = True
