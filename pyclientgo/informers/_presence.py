"""Whether an optional informer's kind is installed."""

import math
import threading
from typing import Any

from pyclientgo._cancel import Cancel, ambient
from pyclientgo._fork import on_fork
from pyclientgo.client._internal import SeveralPlurals, Source
from pyclientgo.clock import Clock
from pyclientgo.errors import UnknownKind
from pyclientgo.informers._health import log
from pyclientgo.informers._settings import Settings
from pyclientgo.objects import Resource

_PERIOD = 2.0
_ALWAYS_SERVED = Resource("v1", "Namespace")


class Presence:
    """Asks discovery whether the kind is served. Unlike watching the CRDs, that needs no rights.

    Thread-safe. An informer's reflectors share one, so more namespaces make no more requests.
    """

    def __init__(self, source: Source, settings: Settings, clock: Clock) -> None:
        self.period = min(_PERIOD, settings.max_backoff)
        self._source = source
        self._settings = settings
        self._clock = clock
        self._lock = threading.Lock()  # guards the fields below
        self._absent = False
        self._asked_at = -math.inf
        on_fork(self)

    @property
    def was_absent(self) -> bool:
        """Whether the kind was absent when discovery was last asked."""
        with self._lock:
            return self._absent

    def is_absent(self, cancel: Cancel) -> bool:
        """Whether the kind is absent. An answer of True may be up to `period` seconds old.

        If discovery fails, its error is raised.
        """
        now = self._clock.monotonic()
        with self._lock:
            if (was_absent := self._absent) and now < self._asked_at + self.period:
                return True
            self._asked_at = now
        absent = False
        try:
            # A misrouted proxy answers 404 to everything, which must not empty a cache.
            absent = not self._serves(self._settings.resource, cancel) and (
                was_absent or self._serves(_ALWAYS_SERVED, cancel)
            )
        finally:
            with self._lock:
                was_absent, self._absent = self._absent, absent
        if absent and not was_absent:
            title, resource = self._settings.title, self._settings.resource
            log.info("informer %s: empty until %s is installed", title, resource)
        return absent

    def _serves(self, resource: Resource[Any], cancel: Cancel) -> bool:
        token = ambient.set(cancel)
        try:
            self._source.resolve(resource)
        except UnknownKind as error:
            return isinstance(error, SeveralPlurals)
        finally:
            ambient.reset(token)
        return True
