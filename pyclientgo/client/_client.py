"""The client: its constructors, its settings and its life. The verbs are in `_verbs`."""

import math
import os
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypedDict, Unpack, final

from pyclientgo._checks import check_count, check_positive, check_seconds
from pyclientgo._version import __version__
from pyclientgo.client import _config, _deadline
from pyclientgo.client._aio import AsyncClient, ThreadPools
from pyclientgo.client._backend import Backend
from pyclientgo.client._config import Config
from pyclientgo.client._dispatch import Dispatcher
from pyclientgo.client._transport import Transport
from pyclientgo.client._verbs import Verbs
from pyclientgo.client._writer import FieldValidation, Writer
from pyclientgo.workqueue import BucketRateLimiter

if TYPE_CHECKING:
    from kubernetes.client import ApiClient


class _Options(TypedDict, total=False):
    timeout: float
    qps: float | None
    burst: int | None
    user_agent: str | None
    field_validation: FieldValidation | None


@final
class Client(Verbs):
    """A thread-safe connection to one cluster. Calls block, and raise from `pyclientgo.errors`.

    `Client(api_client)` borrows the settings of an official client and never changes or closes
    it. A forked child can go on using a client, with connections of its own. Every constructor
    takes these options:

    - `timeout`: the longest silence, in seconds, while waiting for a response. By default 30,
      and 65 for a list, which the server may take a minute to start.
    - `qps`, `burst` (twice `qps`): throttle requests. By default only the server does.
    - `user_agent`: by default the program's name, which also names it in `managedFields`.
    - `field_validation`: the default for the writes' option of that name.

    A key is `namespace/name`; a bare name means the client's `namespace` for namespaced kinds.
    A body is a model or a dict in wire form, which may hold models, datetimes and quantities.

    With `dry_run=True`, a write is checked and answered but not stored. With
    `field_validation="Strict"`, the server refuses a field that it does not know, where by
    default it drops the field with a warning.
    """

    def __init__(
        self, api_client: "ApiClient | Config | Dispatcher", **options: Unpack[_Options]
    ) -> None:
        # Users pass an `ApiClient`. The other two types are private: `from_environment` and
        # `from_kubeconfig` pass a `Config`, and `clone` and `client_on` pass a `Dispatcher`.
        if isinstance(api_client, Dispatcher):
            self._dispatcher = api_client
        elif isinstance(api_client, Config):
            self._dispatcher = Dispatcher(_transport(api_client, options))
        else:
            self._dispatcher = Dispatcher(_transport(_config.from_api_client(api_client), options))
        self._writer = Writer(self._dispatcher, options.get("field_validation"))
        self._pools = ThreadPools()

    @classmethod
    def from_environment(
        cls,
        *,
        kubeconfig: str | os.PathLike[str] | None = None,
        context: str | None = None,
        **options: Unpack[_Options],
    ) -> Self:
        """Use `kubeconfig`, else `KUBECONFIG`, else `~/.kube/config`, else the Pod's account.

        The two arguments take the values of kubectl's flags of those names, or None.
        """
        if kubeconfig is not None:
            return cls.from_kubeconfig(kubeconfig, context=context, **options)
        return cls(_config.from_environment(context), **options)

    @classmethod
    def from_kubeconfig(
        cls,
        path: str | os.PathLike[str],
        *,
        context: str | None = None,
        **options: Unpack[_Options],
    ) -> Self:
        """Use one kubeconfig file, and its current context unless another is named."""
        return cls(_config.from_kubeconfig(path, context), **options)

    def clone(self, *, timeout: float | None = None) -> Self:
        """A client with the same credentials, connections of its own, and no throttle."""
        dispatcher = self._dispatcher.clone(_check_timeout(timeout))
        return type(self)(dispatcher, field_validation=self._writer.field_validation)

    @property
    def server(self) -> str:
        return self._dispatcher.backend.server

    @property
    def namespace(self) -> str:
        """The context's namespace, or the Pod's own, or `default`."""
        return self._dispatcher.backend.namespace

    @property
    def aio(self) -> AsyncClient:
        """The same verbs as coroutines: `await client.aio.get(kind, key)`."""
        return AsyncClient(self, self._pools)

    def deadline(self, seconds: float) -> AbstractContextManager[None]:
        """Bound this client's calls inside a `with` block, retries included.

        Once the time is up, they raise `TransportError`. The deadline follows the context, so it
        holds for `aio`, `asyncio.to_thread` and new tasks, but only until the block ends.
        """
        return _deadline.limit(self._dispatcher, check_seconds("seconds", seconds))

    def close(self) -> None:
        """Close the connections. Calls in flight, and later ones, raise `Stopped`."""
        self._dispatcher.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client {self.server}>"


def _transport(config: Config, options: _Options) -> Transport:
    for name in options.keys() - _Options.__optional_keys__:
        raise TypeError(f"Client got an unexpected keyword argument {name!r}")
    user_agent = options.get("user_agent")
    if user_agent is not None and not (user_agent.isascii() and user_agent.isprintable()):
        raise ValueError(f"user_agent must be printable ASCII, not {user_agent!r}")
    return Transport(
        config,
        timeout=_check_timeout(options.get("timeout")),
        user_agent=user_agent or default_user_agent(),
        throttle=_throttle(options.get("qps"), options.get("burst")),
    )


def _check_timeout(timeout: float | None) -> float | None:
    return None if timeout is None else check_positive("timeout", timeout)


def _throttle(qps: float | None, burst: int | None) -> BucketRateLimiter | None:
    if qps is None:
        if burst is not None:
            raise ValueError("burst has no effect without qps")
        return None
    if not 0 < qps < math.inf:
        raise ValueError(f"qps must be positive, or None for no throttle, not {qps}")
    burst = math.ceil(2 * qps) if burst is None else check_count("burst", burst, 1)
    return BucketRateLimiter(qps=qps, burst=burst)


def default_user_agent() -> str:
    script = Path(sys.argv[0] if sys.argv else "")
    name = script.parent.name if script.stem == "__main__" else script.stem
    return (
        f"{name if name.isascii() and name.isidentifier() else 'python'}/pyclientgo-{__version__}"
    )


def client_on(backend: Backend, field_validation: FieldValidation | None = None) -> Client:
    """A client that sends its requests to `backend` instead of over HTTP."""
    return Client(Dispatcher(backend), field_validation=field_validation)


def dispatcher_of(client: Client) -> Dispatcher:
    """What every request of `client` passes through. A Manager sets its hooks there."""
    return client._dispatcher
