"""The `Client` class: its constructors, its options and `close`. The verbs are in `_verbs`."""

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
    """A thread-safe client for one cluster. Calls block, and raise from `pyclientgo.errors`.

    Make one with `from_environment` or `from_kubeconfig`. `Client(api_client)` takes its settings
    from an `ApiClient` of the official package, which it never changes or closes. A forked child
    process can keep using a client, and opens its own connections.

    Every constructor takes these options:

    - `timeout`: how many seconds to wait for the server to send anything. The default is 30. For a
      list it is 65, because the server may take a minute to start its response.
    - `qps`, `burst`: limit the rate of requests. `burst` defaults to twice `qps`. By default the
      client does not throttle, and leaves that to the server.
    - `user_agent`: defaults to the program's name. The server also records it in `managedFields`.
    - `field_validation`: the default for the write option of the same name.

    A key is `namespace/name`, such as `"prod/web"`. For a namespaced kind, a bare name such as
    `"web"` is looked up in the client's `namespace`. A body is a model, or a dict with the API's
    own field names. A dict may contain models, datetimes and quantities.

    Writes take these options:

    - `dry_run=True`: the server checks the write and returns its result, but stores nothing.
    - `field_validation="Strict"`, on writes with a body: the server refuses a field that it does
      not know. By default it drops the field and sends a warning.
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
        """Make a client from the first settings that are available.

        The order is the `kubeconfig` argument, `KUBECONFIG` (or `~/.kube/config` if that is not
        set), and the Pod's service account. `kubeconfig` and `context` mean the same as kubectl's
        `--kubeconfig` and `--context` flags; None means that the flag is not given.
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
        """Make a client from one kubeconfig file. `context` defaults to its current context."""
        return cls(_config.from_kubeconfig(path, context), **options)

    def clone(self, *, timeout: float | None = None) -> Self:
        """A new client with the same credentials, its own connections, and no throttle."""
        dispatcher = self._dispatcher.clone(_check_timeout(timeout))
        return type(self)(dispatcher, field_validation=self._writer.field_validation)

    @property
    def server(self) -> str:
        return self._dispatcher.backend.server

    @property
    def namespace(self) -> str:
        """The default namespace: the kubeconfig context's, or else the Pod's, or `default`."""
        return self._dispatcher.backend.namespace

    @property
    def aio(self) -> AsyncClient:
        """The same verbs as coroutines: `await client.aio.get(kind, key)`."""
        return AsyncClient(self, self._pools)

    def deadline(self, seconds: float) -> AbstractContextManager[None]:
        """Limit the total time of this client's calls inside a `with` block, retries included.

        Once `seconds` have passed, calls raise `TransportError`. The deadline is kept in a context
        variable, so it also applies to `aio` calls, to `asyncio.to_thread` and to tasks started
        inside the block. It stops applying to them when the block ends.
        """
        return _deadline.limit(self._dispatcher, check_seconds("seconds", seconds))

    def close(self) -> None:
        """Close the connections. Running calls and all later calls raise `Stopped`."""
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
    """The dispatcher that all requests of `client` pass through. A Manager sets hooks on it."""
    return client._dispatcher
