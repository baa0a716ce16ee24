"""The verbs as coroutines. Each runs the blocking verb on a thread, so there is one logic."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import partial, wraps
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    TypeAlias,
    TypeVar,
    Unpack,
    final,
    overload,
)

from pyclientgo.client import _deadline
from pyclientgo.client._calls import PatchType
from pyclientgo.client._subresource import Subresource
from pyclientgo.client._threads import Threads
from pyclientgo.client._verbs import SameKind, Verbs
from pyclientgo.client._writer import WriteOptions
from pyclientgo.objects import Kind, Object

if TYPE_CHECKING:
    from kubernetes import client as official

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")
A = TypeVar("A")

THREADS = 16  # fewer than the idle connections that a client keeps, so that all are reused

_Token: TypeAlias = "official.AuthenticationV1TokenRequest"


def _awaitable(
    verb: Callable[Concatenate[Verbs, P], R],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, R]]:
    """A method with the signature and the docstring of the blocking `verb`."""

    @wraps(verb)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._run(partial(verb, self._client, *args, **kwargs))

    return method


@final
class AsyncClient:
    """What `Client.aio` is: the client's verbs as coroutines, for any event loop.

    Up to 16 calls run at once, and the others wait their turn. Cancelling a call aborts its
    request; a write that is cancelled may have been applied all the same.
    """

    def __init__(self, client: Verbs, threads: Threads) -> None:
        self._client = client
        self._threads = threads

    resolve = _awaitable(Verbs.resolve)
    list = _awaitable(Verbs.list)
    create = _awaitable(Verbs.create)
    apply = _awaitable(Verbs.apply)
    update = _awaitable(Verbs.update)
    update_status = _awaitable(Verbs.update_status)
    patch = _awaitable(Verbs.patch)
    delete = _awaitable(Verbs.delete)
    delete_collection = _awaitable(Verbs.delete_collection)
    evict = _awaitable(Verbs.evict)

    # Type checkers cannot carry overloads through `_awaitable`, so these are spelt out.

    @overload
    async def get(
        self, kind: Kind[T], key: str, *, missing_ok: Literal[False] = False
    ) -> Object[T]: ...
    @overload
    async def get(self, kind: Kind[T], key: str, *, missing_ok: bool) -> Object[T] | None: ...
    async def get(self, kind: Kind[T], key: str, *, missing_ok: bool = False) -> Object[T] | None:
        """See `Client.get`."""
        return await self._run(lambda: self._client.get(kind, key, missing_ok=missing_ok))

    @overload
    def subresource(self, kind: Kind[T], key: str, name: SameKind) -> "AsyncSubresource[T, T]": ...
    @overload
    def subresource(
        self, kind: Kind[Any], key: str, name: Literal["scale"]
    ) -> "AsyncSubresource[official.V1Scale, official.V1Scale]": ...
    @overload
    def subresource(
        self, kind: Kind[Any], key: str, name: Literal["token"]
    ) -> "AsyncSubresource[_Token, _Token]": ...
    @overload
    def subresource(
        self, kind: Kind[Any], key: str, name: Literal["binding"]
    ) -> "AsyncSubresource[official.V1Binding, official.V1Status]": ...
    @overload
    def subresource(
        self, kind: Kind[Any], key: str, name: Literal["eviction"]
    ) -> "AsyncSubresource[official.V1Eviction, official.V1Status]": ...
    @overload
    def subresource(self, kind: Kind[Any], key: str, name: str) -> "AsyncSubresource[Any, Any]": ...
    def subresource(self, kind: Kind[Any], key: str, name: str) -> "AsyncSubresource[Any, Any]":
        """See `Client.subresource`. It sends nothing, so it is its verbs that are awaited."""
        return AsyncSubresource(self, self._client.subresource(kind, key, name))

    async def _run(self, function: Callable[[], R]) -> R:
        return await self._threads.run(function, _deadline.current(self._client._dispatcher))


@final
class AsyncSubresource(Generic[T, A]):
    """What `AsyncClient.subresource` returns: the verbs of a `Subresource`, as coroutines."""

    def __init__(self, client: AsyncClient, blocking: Subresource[T, A]) -> None:
        self._run = client._run
        self._blocking = blocking

    async def get(self) -> Object[T]:
        return await self._run(self._blocking.get)

    async def create(
        self, body: T | Mapping[str, Any], **options: Unpack[WriteOptions]
    ) -> Object[A]:
        return await self._run(lambda: self._blocking.create(body, **options))

    async def update(self, obj: Object[T], **options: Unpack[WriteOptions]) -> Object[T]:
        return await self._run(lambda: self._blocking.update(obj, **options))

    async def patch(
        self,
        body: T | Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        type: PatchType = "merge",
        **options: Unpack[WriteOptions],
    ) -> Object[T]:
        return await self._run(lambda: self._blocking.patch(body, type=type, **options))

    async def apply(
        self,
        body: T | Mapping[str, Any],
        *,
        field_manager: str,
        force: bool = False,
        **options: Unpack[WriteOptions],
    ) -> Object[T]:
        return await self._run(
            lambda: self._blocking.apply(body, field_manager=field_manager, force=force, **options)
        )
