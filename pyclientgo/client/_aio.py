"""The client's verbs as coroutines.

Each coroutine runs the blocking verb on a thread, so that every verb is implemented only once.
"""

import copy
import dataclasses
import math
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Mapping, Sequence
from contextvars import copy_context
from functools import partial, update_wrapper, wraps
from subprocess import CompletedProcess
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    Self,
    TypeAlias,
    TypeVar,
    Unpack,
    cast,
    final,
    overload,
)

from msgspec import Struct
from pydantic import BaseModel

from pyclientgo.client import _deadline, _logs
from pyclientgo.client._calls import PatchType
from pyclientgo.client._exec import ExecOptions
from pyclientgo.client._logs import LogLines, LogOptions
from pyclientgo.client._subresource import Subresource
from pyclientgo.client._threads import ThreadPool
from pyclientgo.client._verbs import PODS, SameKind, Verbs
from pyclientgo.client._writer import WriteOptions
from pyclientgo.objects import Kind, Object, Resource
from pyclientgo.objects._internal import bounded_depth, origin_of

if TYPE_CHECKING:
    from kubernetes import client as official

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")
A = TypeVar("A")
F = TypeVar("F", bound=Callable[..., Any])

# This is fewer than the idle connections that a client keeps, so every connection is reused.
THREADS = 16

_Token: TypeAlias = "official.AuthenticationV1TokenRequest"


class ThreadPools:
    """A client's threads. Commands and logs have their own pools, so they block no other call."""

    def __init__(self) -> None:
        self.calls = ThreadPool(THREADS)
        self.commands = ThreadPool(64)
        self.logs = ThreadPool(math.inf)
        # No limit: a followed log may never end, so a log that queued for a thread might wait
        # for ever.


def _awaitable(
    verb: Callable[Concatenate[Verbs, P], R],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, R]]:
    """Turn the blocking `verb` into a coroutine method with the same signature and docstring."""

    @wraps(verb)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._run(partial(verb, self._client, *args, **kwargs))

    return _copies_arguments(method)


def _copies_arguments(method: F) -> F:
    """Make a coroutine method copy its arguments as soon as it is called.

    A coroutine's own code would be too late. After `create_task`, it starts only when the caller
    next awaits, and by then a loop may have changed the body for its next call.
    """
    return cast(F, _CopyingMethod(method))


class _CopyingMethod(partial[Any]):
    """This is a `partial` so that `inspect.iscoroutinefunction` sees the coroutine function."""

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self.func
        return update_wrapper(_CopyingMethod(bound := self.func.__get__(instance)), bound)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with bounded_depth():
            return self.func(*_snapshot(args), **_snapshot(kwargs))


def _snapshot(value: Any) -> Any:
    if type(value) in (list, tuple, set):
        return type(value)(map(_snapshot, value))
    if isinstance(value, dict) and origin_of(value) is None:
        return {key: _snapshot(member) for key, member in value.items()}
    is_dataclass = dataclasses.is_dataclass(value) and not isinstance(value, type | Resource)
    if not (is_dataclass or isinstance(value, BaseModel | Struct | dict | deque | bytearray)):
        return value
    # A dataclass with slots keeps its unknown fields only if its decoding is copied with it.
    origin = origin_of(value)
    return copy.deepcopy((value, origin and origin.decoding))[0]


@final
class AsyncClient:
    """The client's verbs as coroutines, for use on any event loop. `Client.aio` returns it.

    Up to 16 calls run at once, and further calls wait in a queue. `exec` has a separate limit of 64
    commands, and there is no limit on followed logs.

    Cancelling a call aborts its request. The server may still have applied a write that was
    cancelled.
    """

    def __init__(self, client: Verbs, pools: ThreadPools) -> None:
        self._client = client
        self._pools = pools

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

    # Type checkers lose the overloads of a method that goes through `_awaitable`, so the overloaded
    # verbs are written out.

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
        """See `Client.subresource`. This call sends nothing: await the verbs of its result."""
        return AsyncSubresource(self, self._client.subresource(kind, key, name))

    @overload
    def logs(
        self,
        key: str,
        *,
        follow: Literal[False] = False,
        stream: Literal[False] = False,
        **options: Unpack[LogOptions],
    ) -> Coroutine[Any, Any, str]: ...
    @overload
    def logs(
        self, key: str, *, follow: Literal[True], **options: Unpack[LogOptions]
    ) -> "AsyncLogLines": ...
    @overload
    def logs(
        self,
        key: str,
        *,
        follow: bool = False,
        stream: Literal[True],
        **options: Unpack[LogOptions],
    ) -> "AsyncLogLines": ...
    @overload
    def logs(
        self, key: str, *, follow: bool = False, stream: bool = False, **options: Unpack[LogOptions]
    ) -> "Coroutine[Any, Any, str] | AsyncLogLines": ...
    def logs(
        self, key: str, *, follow: bool = False, stream: bool = False, **options: Unpack[LogOptions]
    ) -> "Coroutine[Any, Any, str] | AsyncLogLines":
        """See `Client.logs`. Await the result to get the text.

        With `follow` or `stream`, use the result in `async for` or `async with` instead.
        """
        client = self._client
        if not follow and not stream:
            return self._run(lambda: client.logs(key, **options))
        request = _logs.request(client._writer.target(PODS, key, "log"), follow, options)
        return AsyncLogLines(LogLines(client._dispatcher, request), self._pools.logs)

    @overload
    async def exec(
        self,
        key: str,
        command: Sequence[str],
        *,
        text: Literal[False] = False,
        **options: Unpack[ExecOptions],
    ) -> CompletedProcess[bytes]: ...
    @overload
    async def exec(
        self,
        key: str,
        command: Sequence[str],
        *,
        text: Literal[True],
        **options: Unpack[ExecOptions],
    ) -> CompletedProcess[str]: ...
    @overload
    async def exec(
        self, key: str, command: Sequence[str], *, text: bool, **options: Unpack[ExecOptions]
    ) -> CompletedProcess[Any]: ...
    @_copies_arguments
    async def exec(
        self,
        key: str,
        command: Sequence[str],
        *,
        text: bool = False,
        **options: Unpack[ExecOptions],
    ) -> CompletedProcess[Any]:
        """See `Client.exec`. Files that you pass are read and written on another thread."""
        run = partial(self._client.exec, key, command, text=text, **options)
        return await self._run(run, self._pools.commands)

    async def _run(self, function: Callable[[], R], threads: ThreadPool | None = None) -> R:
        deadline = _deadline.current(self._client._dispatcher)
        return await (threads or self._pools.calls).run(function, deadline)


@final
class AsyncLogLines:
    """A log's lines, for `async for`. `AsyncClient.logs` returns it with `follow` or `stream`.

    The log is opened at the first read, or earlier if you await this object or enter it with
    `async with`. Cancelling a task that is waiting for a line closes the log, and later reads raise
    `Stopped`.
    """

    def __init__(self, lines: LogLines, threads: ThreadPool) -> None:
        self._lines = lines
        self._threads = threads
        self._opened = False

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        while (line := self._lines._take()) is None:
            if not await self._fetch():
                raise StopAsyncIteration
        return line

    async def aclose(self) -> None:
        """End the iteration, and release the connection."""
        self._lines.close()

    async def __aenter__(self) -> Self:
        if not self._opened:
            await self._fetch()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._lines.close()

    async def _fetch(self) -> bool:
        self._opened = True
        try:
            # Fetch in a copy of the task's own context. The context that `run` makes has a `Cancel`
            # that is set when `run` returns, and that would abort the open log.
            return await self._threads.run(partial(copy_context().run, self._lines._fetch))
        except BaseException as error:
            self._lines._interrupt(error)
            raise


@final
class AsyncSubresource(Generic[T, A]):
    """The verbs of a `Subresource`, as coroutines. `AsyncClient.subresource` returns it."""

    def __init__(self, client: AsyncClient, blocking: Subresource[T, A]) -> None:
        self._run = client._run
        self._blocking = blocking

    async def get(self) -> Object[T]:
        return await self._run(self._blocking.get)

    @_copies_arguments
    async def create(
        self, body: T | Mapping[str, Any], **options: Unpack[WriteOptions]
    ) -> Object[A]:
        return await self._run(partial(self._blocking.create, body, **options))

    async def update(self, obj: Object[T], **options: Unpack[WriteOptions]) -> Object[T]:
        return await self._run(lambda: self._blocking.update(obj, **options))

    @_copies_arguments
    async def patch(
        self,
        body: T | Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        type: PatchType = "merge",
        **options: Unpack[WriteOptions],
    ) -> Object[T]:
        return await self._run(partial(self._blocking.patch, body, type=type, **options))

    @_copies_arguments
    async def apply(
        self,
        body: T | Mapping[str, Any],
        *,
        field_manager: str,
        force: bool = False,
        **options: Unpack[WriteOptions],
    ) -> Object[T]:
        return await self._run(
            partial(self._blocking.apply, body, field_manager=field_manager, force=force, **options)
        )
