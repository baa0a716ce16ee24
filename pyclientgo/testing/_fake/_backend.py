"""A client backend that passes requests to the in-memory server instead of sending HTTP."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Self

from pyclientgo._cancel import Cancel
from pyclientgo.client._internal import Request, Response, Silence


@dataclass(frozen=True)
class MemoryBackend:
    """It has no connections, so `clone` returns the same object and `close` does nothing."""

    answer: Callable[[Request, Cancel], Response]
    server: str
    namespace: str = "default"

    def open(self, request: Request, cancel: Cancel) -> AbstractContextManager[Response]:
        cancel.check()
        if cancel.time_left() <= 0:
            raise Silence(f"{request.method} {self.server}{request.path}: timed out")
        if cancel.before_send is not None:
            cancel.before_send()
        return nullcontext(self.answer(request, cancel))

    def clone(self, timeout: float | None) -> Self:
        return self

    def close(self) -> None:
        pass
