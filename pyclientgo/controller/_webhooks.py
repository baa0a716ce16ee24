"""A Manager's webhooks: when they run, and what they mean for its readiness."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from pyclientgo._cancel import Cancel, ambient
from pyclientgo._waiting import wait_for_any
from pyclientgo.client import Client
from pyclientgo.clock import Clock
from pyclientgo.controller._bridge import Bridge
from pyclientgo.controller._lifecycle import Lifecycle
from pyclientgo.errors import Stopped
from pyclientgo.informers import SharedInformer
from pyclientgo.webhooks import WebhookSettings
from pyclientgo.webhooks._internal import (
    Environment,
    Installation,
    Registry,
    new_replica,
    replica_on_loopback,
)

if TYPE_CHECKING:
    from pyclientgo.webhooks._internal import Replica

_PATIENCE = 10  # real seconds, for a cache that may need this replica's converter
_LAST_CHANCE = 5


class Webhooks:
    """Serves a manager's webhooks. With no handler, it does nothing and imports nothing heavy."""

    def __init__(
        self,
        client: Client,
        name: str,
        lease: str | None,
        namespaces: tuple[str, ...],
        settings: WebhookSettings | None,
        clock: Clock,
    ) -> None:
        if not isinstance(settings, WebhookSettings | None):
            raise TypeError(f"webhooks must be a WebhookSettings, not {type(settings).__name__}")
        self.registry = Registry()
        self.settings = settings or WebhookSettings()
        self.replica: Replica | None = None
        self.is_served = True  # false for a run on a laptop, which no API server can reach
        self._client = client
        self._name = name
        self._lease = lease
        self._namespaces = namespaces
        self._clock = clock
        self._began = time.monotonic()

    def installation(self, namespace: str | None = None) -> Installation:
        """The input for the manifests. Raises `ConfigError` if a converter is missing."""
        namespace = namespace or self.settings.namespace or self._client.namespace
        url, watched = self.settings.url, self._namespaces
        return Installation(
            self.registry, self._name, namespace, url, self._lease, namespaces=watched
        )

    @contextmanager
    def on_loopback(self, admin: Client, install_crds: Callable[..., object]) -> Iterator[None]:
        """For a test: a local API server calls the manager that is run inside this block."""
        installation = self.installation()
        if not self.registry.has_handlers:
            if crds := installation.crds():
                install_crds(*crds)
            yield
            return
        with replica_on_loopback(admin, installation, install_crds) as self.replica:
            yield

    @contextmanager
    def serving(self, lifecycle: Lifecycle, bridge: Bridge) -> Iterator[Bridge]:
        """Serve during the block, which gets a bridge for the rest of the manager's work.

        Closing that bridge leaves the event loop running, as the webhooks still need it.
        """
        self.registry.closed = True
        self.registry.check()
        if not (self.registry.has_handlers and self.is_served):
            yield bridge
            return
        if self.replica is None:
            self.replica = new_replica(
                self._client, self.installation(), self.settings, self._clock
            )
        with ExitStack() as stack:
            loop = bridge.running_loop()
            stack.callback(bridge.close, _LAST_CHANCE)
            for_the_rest = Bridge(loop)
            stack.enter_context(bridge.on_cancel(for_the_rest.cancel))

            def result(value: Any) -> Any:
                own = Bridge(loop)
                with _cancellation().calling(own.cancel):
                    return own.result(value)

            environment = Environment(result, partial(_wait_for_caches, lifecycle))
            stack.enter_context(self.replica.serving(environment))
            self._began = time.monotonic()
            lifecycle.webhooks = self.replica
            yield for_the_rest

    def must_wait_for(self, informer: SharedInformer[Any]) -> bool:
        """Whether this informer should make /readyz fail, which takes the Pod out of its Service.

        An informer that has synced once should not: it would go stale on all replicas at once, and
        then every write that needs a webhook would fail. Nor should one whose list may need our own
        converter, since the API server can reach that only through a replica that is ready.
        """
        health, resource = informer.health(), informer.resource
        if health.synced:
            return False
        is_late = health.last_error is not None or time.monotonic() - self._began > _PATIENCE
        return not (is_late and self.registry.converts(resource.group, resource.kind))


def _wait_for_caches(lifecycle: Lifecycle) -> None:
    if not lifecycle.started:
        wait_for_any(lifecycle.end_of_start, _cancellation())
    if not lifecycle.started:
        raise Stopped("the caches have not been filled")


def _cancellation() -> Cancel:
    return ambient.get() or Cancel()
