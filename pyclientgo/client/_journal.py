"""Reporting each write to the journal in the caller's context, if there is one.

A controller sets a journal to learn what a reconcile has written.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Self, TypeAlias

from pyclientgo.client import _writes
from pyclientgo.client._backend import Response
from pyclientgo.client._request import Request
from pyclientgo.client._writes import Write
from pyclientgo.errors import ApiError, TransportError

Finish: TypeAlias = Callable[[list[Write]], None]
"""Called once, when the request has ended. The list is empty if the server refused the write."""

Journal: TypeAlias = Callable[[str, Request], Finish | None]
"""Called with the server's address and the request, before a write is sent.

It returns the function to call afterwards, or None if it is not interested in this write.
"""

journal: ContextVar[Journal | None] = ContextVar("pyclientgo_journal", default=None)


class WriteTracker:
    """A context manager around one write, which tells the journal how the write ended."""

    def __init__(self, server: str, request: Request) -> None:
        self.sent = False
        self._server = server
        self._request = _writes.as_reported(request)
        self._finish: Finish | None = None
        self._answer: _RecordingResponse | None = None

    def __enter__(self) -> Self:
        begin, target = journal.get(), self._request.target
        if begin is not None and target is not None and _writes.may_store(target):
            self._finish = begin(self._server, self._request)
        return self

    def record(self, response: Response) -> Response:
        """Wrap `response` so that its body is kept for the journal. Read from the result."""
        if self._finish is None:
            return response
        self._answer = _RecordingResponse(response)
        return self._answer

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if self._finish is not None:
            writes: list[Write] = []
            try:
                writes = self._outcome(error)
            finally:
                self._finish(writes)

    def _outcome(self, error: BaseException | None) -> list[Write]:
        if self._answer is not None:  # the server accepted the write
            try:
                return _writes.completed(self._request, b"".join(self._answer.pieces))
            except (ValueError, RecursionError):
                is_lost = True
        elif isinstance(error, ApiError | TransportError):
            is_lost = _writes.may_have_landed(error)
        else:
            is_lost = self.sent  # the call was cancelled
        return [_writes.lost(self._request)] if is_lost else []


class _RecordingResponse:
    """A response that keeps a copy of everything that is read from it."""

    def __init__(self, response: Response) -> None:
        self.timeout = response.timeout
        self.pieces: list[bytes] = []
        self._response = response

    def read(self) -> bytes:
        self._response.timeout = self.timeout
        self.pieces.append(piece := self._response.read())
        return piece
