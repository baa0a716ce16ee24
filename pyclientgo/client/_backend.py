"""What carries a client's requests: HTTP to a real server, or a cluster in memory."""

from contextlib import AbstractContextManager
from typing import Protocol, runtime_checkable

from pyclientgo._cancel import Cancel
from pyclientgo.client._request import Request
from pyclientgo.errors import TransportError


class Silence(TransportError):
    """The connection stayed open, but nothing arrived in time."""


class DuplexSilence(Silence):
    """The silence of a `Duplex`, which can still be used afterwards."""


class Response(Protocol):
    """The body of a successful answer."""

    timeout: float
    """The longest that `read` waits before it raises `Silence`. The reader may change it."""

    def read(self) -> bytes:
        """The next piece, as soon as there is one; b"" at the end."""


@runtime_checkable
class Duplex(Response, Protocol):
    """What answers a request that names a `protocol`: the connection itself, in both directions.

    Its `timeout` raises `DuplexSilence`, and the deadline a plain `TransportError`.
    """

    @property
    def has_sent_all(self) -> bool: ...

    def write(self, data: bytes) -> None:
        """Queue `data`. It is sent during `flush` and `read`."""

    def flush(self) -> bool:
        """Send until the queue is empty. False means that there is something to read first."""


class Backend(Protocol):
    """Thread-safe."""

    @property
    def server(self) -> str: ...

    @property
    def namespace(self) -> str:
        """Where a bare name is looked for."""

    def open(self, request: Request, cancel: Cancel) -> AbstractContextManager[Response]:
        """Carry out a request. Its answer is read inside the block.

        Raises `ApiError` if it is refused, `Stopped` once `cancel` is set, and `TransportError`
        if no answer comes, at the latest by `cancel.deadline`.
        """

    def clone(self, timeout: float | None) -> "Backend":
        """Another way to the same cluster, which shares no connection and no throttle."""

    def close(self) -> None:
        """Release what is held. The requests in flight have been cancelled already."""
