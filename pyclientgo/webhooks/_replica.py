"""Runs the webhooks of one replica. Importing this module needs the `webhooks` extra."""

import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import Context, copy_context
from pathlib import Path

from pyclientgo._cancel import Cancel
from pyclientgo.client import Client
from pyclientgo.client._internal import exempt_context, role
from pyclientgo.clock import Clock
from pyclientgo.errors import ConfigError
from pyclientgo.webhooks._admission import Admission
from pyclientgo.webhooks._calling import Environment, log
from pyclientgo.webhooks._certificates import CertificateFolder, Certificates
from pyclientgo.webhooks._conversion import Conversion
from pyclientgo.webhooks._drain import Drain
from pyclientgo.webhooks._installation import Installation
from pyclientgo.webhooks._registry import CONVERSION_PATH, Registry
from pyclientgo.webhooks._rotation import SharedSecret
from pyclientgo.webhooks._routes import Route
from pyclientgo.webhooks._server import Server
from pyclientgo.webhooks._settings import WebhookSettings

_MAX_ADMISSION = 8 << 20  # a review holds two objects, and the API server allows 3 MiB for each
_MAX_CONVERSION = 128 << 20  # a review may hold a whole list
_CONVERSION_TIMEOUT = 30
_SHUTDOWN_DELAY = 5


class Replica:
    """The HTTPS server and its certificate. If given a `listener`, it closes that when it stops."""

    def __init__(
        self,
        client: Client,
        installation: Installation,
        settings: WebhookSettings,
        clock: Clock,
        listener: socket.socket | None = None,
        certificates: Certificates | None = None,
    ) -> None:
        self._client = client
        self._installation = installation
        self._settings = settings
        self._clock = clock
        self._listener = listener
        self._certificates = certificates
        self._server: Server | None = None
        delay = settings.shutdown_delay
        if delay is None:
            delay = _SHUTDOWN_DELAY if installation.url is None else 0
        self._drain = Drain(delay, Clock())
        self.port: int | None = None

    @contextmanager
    def serving(self, environment: Environment) -> Iterator[None]:
        """Listen during the block. Calls are answered as soon as there is a certificate."""
        with ExitStack() as stack:
            listener = self._listener or listen(self._settings.host, self._settings.port)
            stack.enter_context(listener)
            self.port = listener.getsockname()[1]
            certificates = self._certificates = self._certificates or self._new_certificates(stack)
            stop = Cancel()
            refresher = threading.Thread(
                target=exempt_context().run,
                args=(certificates.run, stop),
                name="pyclientgo-certificates",
                daemon=True,
            )
            refresher.start()
            stack.callback(refresher.join)
            stack.callback(stop.cancel)
            routes = _routes(self._installation.registry, environment)
            self._server = Server(listener, routes, certificates, self._drain)
            stack.callback(self._server.close)
            log.info("serving webhooks on port %d", self.port)
            yield

    @property
    def has_failed(self) -> bool:
        return not (self._server is None or self._server.is_running or self._drain.has_begun)

    @property
    def why_not_ready(self) -> str | None:
        if self._server is None or not self._server.is_running:
            return "not serving"
        if self._certificates is None or not self._certificates.trusted:
            return "the API server cannot trust their certificate yet"
        return None

    def begin_drain(self) -> None:
        self._drain.begin()

    def finish_drain(self) -> bool:
        """Stop accepting connections if the drain is over. Does not block.

        Returns True once the drain is over and no request is in flight. The caller may then leave
        the `serving` block.
        """
        if self._server is None:
            return True
        # A replica that was never ready gets no traffic from the Service, so it need not wait.
        if self.why_not_ready is None and not self._drain.is_over:
            return False
        self._server.stop_accepting()
        return self._server.is_idle

    def _new_certificates(self, stack: ExitStack) -> Certificates:
        if self._settings.cert_dir is not None:
            return CertificateFolder(Path(self._settings.cert_dir), self._clock)
        client = stack.enter_context(self._client.clone(timeout=10))  # a clone is not throttled
        return SharedSecret(client, self._installation, self._clock)


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket. An empty `host` means every interface, with IPv6 if available."""
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024, dualstack_ipv6=both)
    except OSError as error:
        raise ConfigError(f"cannot serve webhooks on {host}:{port}: {error}") from error


def _routes(registry: Registry, environment: Environment) -> Iterator[Route]:
    context = _for_every_replica()
    for hook in registry.hooks():
        answer = Admission(hook, registry, environment).answer
        yield Route(hook.path, answer, context, timeout=hook.timeout, max_bytes=_MAX_ADMISSION)
    if registry.converted():
        answer, limit = Conversion(registry, environment).answer, _MAX_CONVERSION
        yield Route(CONVERSION_PATH, answer, context, timeout=_CONVERSION_TIMEOUT, max_bytes=limit)


def _for_every_replica() -> Context:
    """Return the context for handlers, in which writes are allowed without holding the Lease."""
    context = copy_context()
    context.run(role.set, "exempt")
    return context
