"""Reading a container's log, whole or line by line."""

import codecs
import math
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Self, TypedDict, final

import msgspec
from msgspec.structs import replace

from pyclientgo._cancel import Cancel
from pyclientgo._checks import check_count, check_positive
from pyclientgo._fork import on_fork
from pyclientgo.client._dispatch import Dispatcher
from pyclientgo.client._framing import MAX_OBJECT_BYTES
from pyclientgo.client._request import Request, Target, container_query
from pyclientgo.errors import DecodeError, Forbidden, NotFound, Stopped, TransportError, UnknownKind
from pyclientgo.objects import Duration

MAX_LINE = 1024 * 1024  # characters
_STATUS_LAG = 15.0  # how long the kubelet may take to report that a container has stopped
_STATUS_POLL = 0.25


class LogOptions(TypedDict, total=False):
    container: str | None
    tail: int | None
    since: float | timedelta | Duration | datetime | None
    previous: bool
    timestamps: bool


def request(target: Target, follow: bool, options: LogOptions) -> Request:
    for name in options.keys() - LogOptions.__annotations__.keys():
        raise TypeError(f"logs has no option {name}=")
    query = container_query(options.get("container")) | _since(options.get("since"))
    if (tail := options.get("tail")) is not None:
        query["tailLines"] = str(check_count("tail", tail, 0))
    flags = {"previous": options.get("previous"), "timestamps": options.get("timestamps")}
    query |= {name: "true" for name, wanted in (flags | {"follow": follow}).items() if wanted}
    return Request.to("GET", target, query, accept="application/json, */*", slow=True)


def _since(since: float | timedelta | Duration | datetime | None) -> dict[str, str]:
    """The query parameter for `since`.

    The server counts in whole seconds, so we round towards the past and miss no line.
    """
    if since is None:
        return {}
    if isinstance(since, datetime):
        if since.utcoffset() is None:
            raise ValueError("since needs a time zone: use datetime.now(UTC), for example")
        return {"sinceTime": since.astimezone(UTC).isoformat(timespec="seconds")[:19] + "Z"}
    seconds = since.total_seconds() if isinstance(since, timedelta | Duration) else since
    return {"sinceSeconds": str(math.ceil(check_positive("since", seconds)))}


def read_whole(dispatcher: Dispatcher, request: Request) -> str:
    log = bytearray()
    with dispatcher.open(request) as response:
        while piece := response.read():
            log += piece
            if len(log) > MAX_OBJECT_BYTES:
                raise DecodeError(
                    f"the log at {request.path} is larger than the limit of "
                    f"{MAX_OBJECT_BYTES >> 20} MiB: pass stream=True, tail= or since="
                )
    return log.decode(errors="replace")


@final
class LogLines:
    """An iterator over a log's lines. `Client.logs` returns it with `follow` or `stream`.

    Lines come without their line feed. A line of more than 1,048,576 characters is split into
    several.

    The iterator holds a connection until the log ends, you call `close`, or its `with` block ends.
    If the connection is lost, iterating raises `TransportError`.
    """

    def __init__(self, dispatcher: Dispatcher, request: Request) -> None:
        self._closed = Cancel()
        # Guards `_batches`. Re-entrant, because a signal handler may call `close` during a read.
        self._reading = threading.RLock()
        self._batches = _batches(dispatcher, request, self._closed)
        self._ready: deque[str] = deque()
        self._failure: BaseException | None = None
        on_fork(self)

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        while (line := self._take()) is None:
            if not self._fetch():
                raise StopIteration
        return line

    def close(self) -> None:
        """End the iteration. It can be called from any thread, and does not block."""
        self._closed.cancel()
        if self._reading.acquire(blocking=False):  # otherwise the reading thread cleans up
            try:
                # `ValueError` means that a signal handler called us during a read on this thread.
                with suppress(ValueError):
                    self._batches.close()
            finally:
                self._reading.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _take(self) -> str | None:
        with suppress(IndexError):
            return None if self._closed.cancelled else self._ready.popleft()
        return None

    def _fetch(self) -> bool:
        """Wait for more of the log, which may not complete a line. Returns False at the end.

        The first call only opens the log.
        """
        try:
            with self._reading:
                # Raise again, so that a failure never looks like the end.
                if self._failure is not None:
                    raise self._failure
                if self._closed.cancelled or (lines := next(self._batches, None)) is None:
                    return False
                self._ready.extend(lines)
                return True
        except BaseException as error:
            if self._closed.cancelled and self._failure is None and isinstance(error, Stopped):
                return False
            self._failure = self._failure or _error_for_later_reads(error)
            raise
        finally:
            if self._closed.cancelled:
                self.close()

    def _interrupt(self, error: BaseException) -> None:
        """Like `close`, but later reads raise, so that they do not look like the log's end."""
        self._failure = self._failure or _error_for_later_reads(error)
        self.close()


def _error_for_later_reads(error: BaseException) -> BaseException:
    interrupted = Stopped("reading the log was interrupted; call logs() again")
    return error if isinstance(error, Exception) else interrupted


def _batches(
    dispatcher: Dispatcher, request: Request, closed: Cancel
) -> Generator[list[str], None, None]:
    follows = "follow" in request.query
    with dispatcher.limits(closed) as limits:
        run = _ContainerRun(dispatcher, request, limits) if follows else None
        with dispatcher.open(request, limits) as response:
            if follows:
                response.timeout = math.inf
            yield []
            splitter = _Splitter()
            while piece := response.read():
                yield splitter.feed(piece)
        if run is not None:
            run.require_ended()
        yield splitter.finish()


class _Splitter:
    """Splits bytes into lines of text.

    Only a line feed ends a line. Bytes that are not valid UTF-8 become U+FFFD.
    """

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._unfinished = ""

    def feed(self, piece: bytes) -> list[str]:
        *lines, rest = self._decode(piece).split("\n")
        if lines:
            lines[0], self._unfinished = self._unfinished + lines[0], ""
        self._unfinished += rest
        if len(self._unfinished) > MAX_LINE:
            *whole, self._unfinished = _cut(self._unfinished)
            lines += whole
        return [part for line in lines for part in _cut(line)]

    def finish(self) -> list[str]:
        rest = self._unfinished + self._decode(b"", True)
        return _cut(rest) if rest else []


def _cut(line: str) -> list[str]:
    if len(line) <= MAX_LINE:
        return [line]
    return [line[start : start + MAX_LINE] for start in range(0, len(line), MAX_LINE)]


class _Container(msgspec.Struct, rename="camel"):
    name: str
    restart_count: int = 0
    state: dict[str, object] = {}


class _PodStatus(msgspec.Struct, rename="camel"):
    container_statuses: list[_Container] = []
    init_container_statuses: list[_Container] = []
    ephemeral_container_statuses: list[_Container] = []


class _Metadata(msgspec.Struct):
    uid: str = ""


class _Pod(msgspec.Struct):
    """The few fields of a Pod that `_ContainerRun` reads."""

    metadata: _Metadata
    status: _PodStatus


class _ContainerRun:
    """One run of a container, from its start until it stops or restarts.

    If the API server loses its connection to the kubelet, it ends a followed log in the same way as
    when the container stops. Only the Pod's status tells the two cases apart.
    """

    def __init__(self, dispatcher: Dispatcher, request: Request, limits: Cancel) -> None:
        assert request.target is not None
        self._pod = replace(request.target, subresource=None)
        self._name = request.query.get("container")
        self._dispatcher = dispatcher
        self._limits = limits
        self._run_id = None if "previous" in request.query else self._latest_run()[0]

    def require_ended(self) -> None:
        """Raise `TransportError` unless the Pod's status soon shows that this run has ended.

        It polls the API server, because the kubelet updates the status only after a delay.
        """
        give_up = min(time.monotonic() + _STATUS_LAG, self._limits.deadline)
        while self._run_id is not None and self._latest_run() == (self._run_id, True):
            if time.monotonic() >= give_up:
                raise TransportError(
                    f"the log of {self._pod.key} broke off while its container is still running; "
                    "the API server may have lost its connection to the kubelet"
                )
            self._limits.sleep(_STATUS_POLL)

    def _latest_run(self) -> tuple[tuple[str, int] | None, bool]:
        """Read the Pod, and return the ID of the container's latest run and whether it is running.

        The ID is the Pod's UID and the restart count. It is None if we cannot find out.
        """
        try:
            answer = self._dispatcher.read(Request.to("GET", self._pod), self._limits)
            pod = msgspec.json.decode(answer, type=_Pod)
        except (Forbidden, NotFound, UnknownKind, msgspec.DecodeError):
            return None, False
        status = pod.status
        others = status.init_container_statuses + status.ephemeral_container_statuses
        for container in status.container_statuses + others:
            if self._name in (None, container.name):
                return (pod.metadata.uid, container.restart_count), "running" in container.state
        return None, False
