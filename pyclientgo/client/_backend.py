"""The interface of a backend, which carries out a client's requests.

There are two backends: `Transport` speaks HTTP to a real server, and `FakeCluster` has one that
works in memory.
"""

from contextlib import AbstractContextManager
from typing import Protocol, runtime_checkable

from pyclientgo._cancel import Cancel
from pyclientgo.client._request import Request
from pyclientgo.errors import TransportError


class Silence(TransportError):
    """The connection stayed open, but nothing arrived in time."""


class DuplexSilence(Silence):
    """Nothing arrived in time on a `Duplex`. The connection can still be used afterwards."""


class Response(Protocol):
    """The body of a successful response."""

    timeout: float
    """How many seconds `read` waits before it raises `Silence`. The reader may change it."""

    def read(self) -> bytes:
        """Block until more of the body arrives, and return it. Returns b"" at the end."""


@runtime_checkable
class Duplex(Response, Protocol):
    """A connection that can be both read and written.

    It is the response to a request that names a `protocol`. When `timeout` passes, it raises
    `DuplexSilence`. When the request's deadline passes, it raises a plain `TransportError`.
    """

    @property
    def has_sent_all(self) -> bool: ...

    def write(self, data: bytes) -> None:
        """Queue `data`. It is sent during `flush` and `read`."""

    def flush(self) -> bool:
        """Send until the queue is empty. Returns False if there is input to read first."""


class Backend(Protocol):
    """Carries out requests against one cluster. Implementations must be thread-safe."""

    @property
    def server(self) -> str: ...

    @property
    def namespace(self) -> str:
        """The namespace to use when a key has none."""

    def open(self, request: Request, cancel: Cancel) -> AbstractContextManager[Response]:
        """Carry out a request. Read its response inside the `with` block.

        Raises `ApiError` if the server refuses the request, and `Stopped` once `cancel` is set.
        Raises `TransportError` if no response comes, at the latest when `cancel.deadline` passes.
        """

    def clone(self, timeout: float | None) -> "Backend":
        """A new backend for the same cluster, with its own connections and no throttle."""

    def close(self) -> None:
        """Release connections and other resources. The caller has cancelled all requests."""
