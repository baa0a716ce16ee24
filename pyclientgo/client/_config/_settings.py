"""What the transport needs to know, wherever it came from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from pyclientgo._cancel import Cancel
from pyclientgo.client._config._background import BackgroundTasks
from pyclientgo.client._route import Headers, ServerRoute, TlsContexts


@dataclass(frozen=True)
class Identity:
    """What one attempt presents. Header names may repeat; values are to be encoded as Latin-1."""

    headers: Headers = field(repr=False)
    tls: TlsContexts


class Credentials(Protocol):
    """A source of identities that follows rotation. Safe to share between threads."""

    def current(self, cancel: Cancel, background: BackgroundTasks) -> Identity:
        """The identity for the next attempt: cheap, unless a plugin has to run.

        Raises `CredentialError`, `Stopped` if cancelled while waiting, or `TransportError` at the
        deadline. A plugin runs as one of `background`, so it goes on for the next caller.
        """

    def anonymous(self, route: ServerRoute) -> Identity:
        """For another host: it trusts the same authorities, and presents nothing."""

    def rejected(self, identity: Identity) -> None:
        """WriteTracker a 401 or a TLS failure, so that the next `current` reloads. Never blocks."""


@dataclass(frozen=True, kw_only=True)
class Config(ServerRoute):
    """One cluster and one user."""

    namespace: str
    credentials: Credentials
    proxy_for: Callable[[str], str | None] = field(repr=False)  # any server, after a redirect
    compression: bool = True
