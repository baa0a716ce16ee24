"""The settings that the transport needs, in one form for every source of configuration."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from pyclientgo._cancel import Cancel
from pyclientgo.client._config._background import BackgroundTasks
from pyclientgo.client._route import Headers, ServerRoute, TlsContexts


@dataclass(frozen=True)
class Identity:
    """The headers and the TLS contexts with which one attempt at a request authenticates.

    Header names may repeat. Header values must be encoded as Latin-1 when they are sent.
    """

    headers: Headers = field(repr=False)
    tls: TlsContexts


class Credentials(Protocol):
    """Supplies the current identity, also after credentials are rotated. Thread-safe."""

    def current(self, cancel: Cancel, background: BackgroundTasks) -> Identity:
        """Return the identity for the next attempt. This is fast, unless a plugin has to run.

        Raises `CredentialError` if there is no usable credential, `Stopped` if `cancel` is set
        while it waits, and `TransportError` when the deadline passes. A plugin runs in
        `background`, so it keeps running for the next caller if this one gives up.
        """

    def anonymous(self, route: ServerRoute) -> Identity:
        """An identity for a redirect to another host: the same authorities, but no credentials."""

    def rejected(self, identity: Identity) -> None:
        """Report a 401 or a TLS failure, so that the next `current` reloads. Never blocks."""


@dataclass(frozen=True, kw_only=True)
class Config(ServerRoute):
    """The settings for talking to one cluster as one user."""

    namespace: str
    credentials: Credentials
    # Chooses the proxy for another host, after a redirect.
    proxy_for: Callable[[str], str | None] = field(repr=False)
    compression: bool = True
