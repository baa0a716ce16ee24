"""The one place that every request of a client passes through, whatever its backend."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pyclientgo._cancel import AnyOf, Cancel, ambient
from pyclientgo._fork import on_fork
from pyclientgo.client import _deadline
from pyclientgo.client._backend import Backend, Response
from pyclientgo.client._bodies import check_nulls
from pyclientgo.client._calls import Call
from pyclientgo.client._discovery import Discovery, not_served
from pyclientgo.client._fence import Fences
from pyclientgo.client._framing import MAX_OBJECT_BYTES
from pyclientgo.client._journal import WriteTracker
from pyclientgo.client._request import Request
from pyclientgo.client._status import NoSuchPath
from pyclientgo.errors import DecodeError, Forbidden, NotFound, UnknownKind
from pyclientgo.objects import Object


class Dispatcher:
    """Passes requests to the backend.

    It applies deadlines, cancellation, dry runs and fences (see `_fence`), and reports the result
    of each write to the journal (see `_journal`).
    """

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.discovery = Discovery(self.read)
        self.fences = Fences()  # shared with the client's clones
        self.on_forbidden: Callable[[Request, Forbidden], None] | None = None  # set by a Manager
        self._closed = Cancel()
        on_fork(self, Dispatcher._reset_discovery)

    def _reset_discovery(self) -> None:
        """Drop the discovery cache in a forked child: another thread may have been changing it."""
        self.discovery = Discovery(self.read)

    def clone(self, timeout: float | None) -> "Dispatcher":
        """A dispatcher on a clone of the backend, with the same fences and `on_forbidden` hook."""
        clone = Dispatcher(self.backend.clone(timeout))
        clone.fences, clone.on_forbidden = self.fences, self.on_forbidden
        return clone

    def close(self) -> None:
        self._closed.cancel()
        self.backend.close()

    def send(self, call: Call, *, dry_run: bool = False) -> Object[Any]:
        """Send a call, and return the object in its response."""
        # This is rare. Only the server knows whether it would keep the nulls, so ask it with a dry
        # run.
        if call.nulls:
            check_nulls(call.decode(self.read(call.request.as_dry_run())), call.nulls)
        request = call.request.as_dry_run() if dry_run else call.request
        return call.decode(self.read(request))

    def read(self, request: Request, cancel: Cancel | None = None) -> bytes:
        """Send a request, and return the whole body of its response. Not meant for lists."""
        pieces, size = [], 0
        with self.open(request, cancel) as response:
            while piece := response.read():
                pieces.append(piece)
                if (size := size + len(piece)) > MAX_OBJECT_BYTES:
                    raise DecodeError(
                        f"the answer to {request.method} {request.path} is larger than the limit "
                        f"of {MAX_OBJECT_BYTES >> 20} MiB"
                    )
        return b"".join(pieces)

    @contextmanager
    def open(self, request: Request, cancel: Cancel | None = None) -> Iterator[Response]:
        """Send a request, and yield its response for reading. Raises unless it is a success."""
        with self.limits(cancel) as limits:
            try:
                if not request.is_write or request.is_dry_run:
                    with self.backend.open(request, limits) as response:
                        yield response
                    return
                self.fences.check()
                with WriteTracker(self.backend.server, request) as tracker:
                    limits.before_send = partial(self._before_write, tracker)
                    with self.backend.open(request, limits) as response:
                        yield tracker.record(response)
            except NotFound as error:
                self._raise_if_not_served(request, error)
                raise
            except Forbidden as error:
                if self.on_forbidden is not None:
                    self.on_forbidden(request, error)
                raise

    def limits(self, cancel: Cancel | None = None) -> AnyOf:
        """Combine everything that can end a request early into one `Cancel`.

        That is the deadline, `close`, the context's `ambient` signal, and `cancel`.
        """
        return AnyOf(_deadline.current(self), self._closed, cancel, ambient.get())

    def _before_write(self, tracker: WriteTracker) -> None:
        # Check again: the request may have waited for the throttle, or after a 429.
        self.fences.check()
        tracker.sent = True

    def _raise_if_not_served(self, request: Request, error: NotFound) -> None:
        """Raise `UnknownKind` if a 404 means that the kind or the subresource is not served.

        Callers read `NotFound` as "the object does not exist", and often ignore it.
        """
        if (target := request.target) is None:
            return
        resource, subresource = target.resource, target.subresource
        if subresource and self.discovery.lacks(resource, subresource):
            raise UnknownKind(f"{resource} has no {subresource!r} subresource") from error
        if isinstance(error, NoSuchPath):
            self.discovery.forget(resource)
            raise not_served(resource) from error
