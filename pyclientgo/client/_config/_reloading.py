"""Credentials that are reloaded when their files change or their token expires."""

import ssl
import threading
from collections.abc import Callable
from dataclasses import replace

from pyclientgo._cancel import Cancel
from pyclientgo._fork import on_fork
from pyclientgo.client._config._background import BackgroundTasks
from pyclientgo.client._config._files import ReloadLog
from pyclientgo.client._config._login import Grant, Login
from pyclientgo.client._config._settings import Identity
from pyclientgo.client._config._tls import TlsMaterial, build_context
from pyclientgo.client._route import Headers, ServerRoute, TlsContexts
from pyclientgo.clock import Clock
from pyclientgo.errors import CredentialError, TransportError

_RECHECK_SECONDS = 1.0


class TlsContextCache:
    """Keeps the TLS contexts, and rebuilds them only when their certificates change.

    Not thread-safe: `ReloadingCredentials` serialises the calls of `current`.

    An HTTPS proxy's certificate may be signed by the cluster's authority, as with kubectl, or by
    one of the system's authorities.
    """

    def __init__(
        self,
        read: Callable[[], TlsMaterial],
        server: str,
        proxy: str | None,
        proxy_context: ssl.SSLContext | None = None,
    ) -> None:
        self._read = read
        self._route = ServerRoute(server=server, proxy=proxy)
        self._proxy_context = proxy_context
        self._reload_log = ReloadLog()
        self._material = read()
        self._contexts = self._build(self._material, self._route)

    def current(self, grant: Grant) -> TlsContexts:
        material = self._read()
        if grant.certificate:
            material = replace(material, certificate=grant.certificate, key=grant.key)
        try:
            if material != self._material:
                self._material, self._contexts = material, self._build(material, self._route)
        except CredentialError as error:
            # A certificate and its key are two files, which cannot be replaced at the same instant,
            # so keep the old contexts for now. A plugin returns both together, so a new certificate
            # from a plugin has to work.
            if grant.certificate and grant.certificate != self._material.certificate:
                raise
            self._reload_log.failed(error)
        else:
            self._reload_log.succeeded()
        return self._contexts

    def anonymous(self, route: ServerRoute) -> TlsContexts:
        """Build new contexts that have no client certificate. This method is thread-safe."""
        return self._build(replace(self._material, certificate="", key=""), route)

    def _build(self, material: TlsMaterial, route: ServerRoute) -> TlsContexts:
        server = build_context(material) if route.server.startswith("https:") else None
        if not (route.proxy or "").startswith("https:"):
            return TlsContexts(server, None)
        return TlsContexts(server, self._proxy_context or build_context(material, also_system=True))


class ReloadingCredentials:
    """Caches the current identity, and reloads it when a request needs a newer one.

    That is when the identity is more than a second old, has expired, or was rejected. One thread
    reloads, while the others wait for its result.
    """

    def __init__(
        self, login: Login, contexts: TlsContextCache, headers: Headers, clock: Clock
    ) -> None:
        self._login = login
        self._contexts = contexts
        self._headers = headers
        self._clock = clock
        # Guards the fields below. It is re-entrant because a signal handler may cancel a call, and
        # so run `_wake`, on the thread that holds it.
        self._changed = threading.Condition(threading.RLock())
        self._identity: Identity | None = None
        self._grant = Grant()
        self._recheck_at = 0.0
        self._rejected = False
        self._reloader: object | None = None
        on_fork(self, ReloadingCredentials._forget_reloader)

    def _forget_reloader(self) -> None:
        self._reloader = None

    def current(self, cancel: Cancel, background: BackgroundTasks) -> Identity:
        with self._changed:
            if identity := self._fresh_locked():
                return identity
        ticket = object()
        try:
            with cancel.calling(self._wake), self._changed:
                timeout = min(cancel.time_left(), threading.TIMEOUT_MAX)
                self._changed.wait_for(lambda: self._reloader is None or cancel.cancelled, timeout)
                cancel.check()
                if self._reloader is not None:
                    raise TransportError("timed out, waiting for new credentials")
                if identity := self._fresh_locked():
                    return identity
                self._reloader, self._recheck_at = ticket, float("-inf")
                rejected, self._rejected = self._rejected, False
            return self._reload(cancel, background, rejected)
        finally:
            with self._changed:
                if self._reloader is ticket:
                    self._reloader = None
                    self._changed.notify_all()

    def anonymous(self, route: ServerRoute) -> Identity:
        return Identity((), self._contexts.anonymous(route))

    def rejected(self, identity: Identity) -> None:
        with self._changed:
            # Many running requests may report the same identity, some of them after it has been
            # replaced. Ignore those late reports.
            self._rejected |= identity == self._identity

    def _fresh_locked(self) -> Identity | None:
        due = self._rejected or self._clock.monotonic() >= self._recheck_at
        return None if due or self._grant.expired(self._clock.now()) else self._identity

    def _reload(self, cancel: Cancel, background: BackgroundTasks, rejected: bool) -> Identity:
        grant = self._login(cancel, background, rejected)
        authorization = (("Authorization", grant.authorization),) if grant.authorization else ()
        identity = Identity(authorization + self._headers, self._contexts.current(grant))
        with self._changed:
            if identity != self._identity:
                self._rejected = False
            self._identity, self._grant = identity, grant
            self._recheck_at = self._clock.monotonic() + _RECHECK_SECONDS
        return identity

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
