"""The steps that a controller must complete before its workers start."""

import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

from pyclientgo._cancel import Cancel
from pyclientgo._waiting import wait_for_any
from pyclientgo.controller._logging import log
from pyclientgo.errors import Error, Stopped, WaitTimeout
from pyclientgo.informers import Registration, SharedInformer
from pyclientgo.informers._internal import InformerCore, core_of, end_of_sync

_RETRY_SECONDS = 2


class Startup:
    """Gives all the steps `timeout` real seconds together, and then raises `WaitTimeout`.

    Each step returns True once it is complete, or False if the controller is stopped first.
    `stopping` is a `Cancel` that is set when `stop` is, or a moment later. The steps wait on it,
    since a plain Event cannot be waited on together with something else.
    """

    def __init__(
        self, name: str, timeout: float | None, stop: threading.Event, stopping: Cancel
    ) -> None:
        self._name = name
        self._timeout = timeout
        self._stop = stop
        self._stopping = stopping
        self._began = time.monotonic()

    def wait_for(self, syncing: SharedInformer[Any] | Registration) -> bool:
        """Wait until an informer or a handler has synced."""
        if isinstance(syncing, SharedInformer):
            ended = core_of(syncing).cache.end_of_sync
            self._warn_if_never_started(core_of(syncing))
        else:
            ended = end_of_sync(syncing)
        wait_for_any(ended, self._stopping, timeout=self._time_left())
        try:
            return self._attempt(lambda: syncing.wait_for_sync(0))
        except WaitTimeout as error:
            why = str(error).replace(" after 0 s", "", 1).removeprefix("not synced: ")
            self._give_up(why, error)

    def retry(self, step: Callable[[], object]) -> bool:
        """Repeat `step`, which may call the API server, until it works."""
        while True:
            try:
                return self._attempt(step)
            except Stopped:
                raise
            except Error as error:
                if (left := self._time_left()) == 0:
                    self._give_up(str(error), error)
                log.warning("%s: cannot start yet: %s", self._name, error)
                wait_for_any(self._stopping, timeout=min(_RETRY_SECONDS, left or _RETRY_SECONDS))

    def _warn_if_never_started(self, informer: InformerCore) -> None:
        left = self._time_left()
        if informer.started or (left is not None and left <= _RETRY_SECONDS):
            return
        # Another thread may be about to start it.
        ended = wait_for_any(informer.cache.end_of_sync, self._stopping, timeout=_RETRY_SECONDS)
        if not (ended or informer.started):
            log.warning("%s: waiting for informer %s: call start()", self._name, informer.name)

    def _attempt(self, step: Callable[[], object]) -> bool:
        if self._is_stopped():
            return False
        try:
            step()
        except Stopped:
            if self._is_stopped():  # a program may stop its informers along with the controller
                return False
            raise
        return True

    def _is_stopped(self) -> bool:
        return self._stop.is_set() or self._stopping.cancelled

    def _time_left(self) -> float | None:
        if self._timeout is None:
            return None
        return max(self._timeout - (time.monotonic() - self._began), 0)

    def _give_up(self, why: str, error: Error) -> NoReturn:
        raise WaitTimeout(
            f"the controller {self._name!r} could not start within {self._timeout:g} s, "
            f"waiting for: {why}"
        ) from error
