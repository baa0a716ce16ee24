"""Entry points to the modules that need the `webhooks` extra, imported only on first use."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from pyclientgo.client import Client
from pyclientgo.clock import Clock
from pyclientgo.webhooks._installation import Installation
from pyclientgo.webhooks._settings import WebhookSettings

if TYPE_CHECKING:
    from pyclientgo.webhooks._replica import Replica

_PACKAGES = ("aiohttp", "cryptography", "jsonpatch", "jsonpointer")


def new_replica(
    client: Client, installation: Installation, settings: WebhookSettings, clock: Clock
) -> "Replica":
    """Return the webhooks of one replica of an operator, ready to be served."""
    with _naming_the_extra():
        from pyclientgo.webhooks._replica import Replica
    return Replica(client, installation, settings, clock)


def replica_on_loopback(
    admin: Client, installation: Installation, install_crds: Callable[..., object]
) -> AbstractContextManager["Replica"]:
    """Like `new_replica`, for a test whose API server runs on this machine. See `on_loopback`."""
    with _naming_the_extra():
        from pyclientgo.webhooks._loopback import on_loopback
    return on_loopback(admin, installation, install_crds)


@contextmanager
def _naming_the_extra() -> Iterator[None]:
    """Turn the `ImportError` for a package of the extra into one that says what to install."""
    try:
        yield
    except ImportError as error:
        if (package := (error.name or "").partition(".")[0]) not in _PACKAGES:
            raise
        raise ImportError(
            f"webhooks need {package}: pip install 'pyclientgo[webhooks]'", name=package
        ) from error
