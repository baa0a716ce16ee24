"""Waiting until caches show everything that the server had stored when the wait began.

The server's resourceVersion counts the writes of every kind. A busy watch soon reaches it, but a
quiet one would have to wait up to a minute for a bookmark. So if the watch has not reached that
version after a moment, the cache is compared with a list of the objects' metadata instead.
"""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from pyclientgo._cancel import Cancel
from pyclientgo.client._internal import PAGE_SIZE, Query, feed_of
from pyclientgo.errors import UnknownKind, WaitTimeout
from pyclientgo.informers._core import InformerCore
from pyclientgo.informers._informer import SharedInformer, core_of
from pyclientgo.informers._progress import has_reached
from pyclientgo.objects._internal import read_header

_BUSY_WITHIN = 0.1
# If the cache is known to be behind, and its watch says nothing for this long, we list again.
_SILENT_AFTER = 2.0


def catch_up(informers: Iterable[SharedInformer[Any]], timeout: float, cancel: Cancel) -> None:
    """Block until each running informer has caught up. Raises a request's error, or `WaitTimeout`.

    `timeout` limits how long the server or a watch may be silent. It does not limit the whole call.
    """
    parts = [
        _Part(informer, namespace, timeout, cancel)
        for informer in map(core_of, informers)
        if informer.started and not informer.stopped
        for namespace in informer.cache.partitions
    ]
    behind = [part for part in parts if not part.ask_for_version()]
    until = time.monotonic() + _BUSY_WITHIN
    for part in behind:
        if not part.wait(part.has_reached_version, until - time.monotonic()):
            part.compare_with_list()


class _Part:
    """One partition of an informer's cache: one namespace, or all of them."""

    def __init__(
        self, informer: InformerCore, namespace: str | None, timeout: float, cancel: Cancel
    ) -> None:
        settings = informer.settings
        selectors = settings.label_selector, settings.field_selector
        self._feed = feed_of(informer.source, Query(settings.resource, namespace, *selectors, True))
        self._informer = informer
        self._cache = informer.cache
        self._namespace = namespace
        self._timeout = timeout
        self._cancel = cancel
        self._version = ""  # the server's, when it was last asked
        self._listed: set[str] = set()
        self._unseen: list[tuple[str, str]] = []  # listed keys and versions, yet to be found

    def ask_for_version(self) -> bool:
        """Fetch the server's version. Returns True if there is nothing to wait for."""
        try:
            self._version = self._feed.present_version(timeout=self._timeout, cancel=self._cancel)
        except UnknownKind:
            if self._informer.settings.optional and not len(self._cache.store):
                return True
            raise
        return False

    def has_reached_version(self) -> bool:
        return self._has_reached(self._version)

    def compare_with_list(self) -> None:
        self._unseen, self._version = self._feed.list(
            lambda raw: ((header := read_header(raw)).key, header.resource_version or ""),
            resource_version="",
            page_size=PAGE_SIZE,
            timeout=self._timeout,
            retries=0,
            cancel=self._cancel,
        )
        self._listed = {key for key, _ in self._unseen}
        has_relisted = self._position() is None  # its first list is still to come
        while True:
            position = self._position()
            if self.wait(self._shows_list, self._timeout if has_relisted else _SILENT_AFTER):
                return
            if self._position() != position:
                continue
            if has_relisted:
                raise WaitTimeout(f"informer {self._informer.describe()} is behind the server")
            self._informer.relist()  # which also cuts short a pause after failures
            has_relisted = True

    def wait(self, condition: Callable[[], bool], seconds: float) -> bool:
        def is_over() -> bool:
            return condition() or self._informer.stopped

        # The callback must not block for long, so it gives up if the cache's lock is busy. The wait
        # then ends at the next batch, when the informer stops, or after `seconds`.
        wake = partial(self._cache.wake_waiters, timeout=0.1)
        with self._cancel.calling(wake), self._cache.lock:
            self._cache.wait_for(lambda: is_over() or self._cancel.cancelled, max(seconds, 0))
            if is_over():
                return True
        self._cancel.check()
        return False

    def _shows_list(self) -> bool:
        """Whether the cache holds what was listed, or has moved past the list's version."""
        if self.has_reached_version():
            return True
        while self._unseen:
            key, version = self._unseen[-1]
            cached = self._cache.store.get(key)
            is_same = cached is not None and cached.resource_version == version
            if not (is_same or self._has_reached(version)):
                return False
            self._unseen.pop()
        prefix = "" if self._namespace is None else f"{self._namespace}/"
        deleted = set(self._cache.store.keys()) - self._listed
        return not any(key.startswith(prefix) for key in deleted)

    def _position(self) -> str | None:
        with self._cache.lock:
            return self._cache.versions.get(self._namespace)

    def _has_reached(self, version: str) -> bool:
        return has_reached(self._position(), version)
