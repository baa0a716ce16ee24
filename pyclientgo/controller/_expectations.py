"""Remembers a controller's own writes until its cache shows them."""

import logging
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from pyclientgo._checks import check_clock, check_positive
from pyclientgo.client import Client
from pyclientgo.clock import Clock
from pyclientgo.errors import Conflict, ServerError, TransportError, WaitTimeout
from pyclientgo.informers import SharedInformer
from pyclientgo.informers._catching_up import may_select
from pyclientgo.objects import Object

T = TypeVar("T")

_log = logging.getLogger("pyclientgo.controller")

_SERVER_REQUEST_TIMEOUT = 60.0  # after this, a write whose answer was lost will not land any more
_FIRST_SWEEP = 64


class _Write(NamedTuple):
    what: str
    is_cached: Callable[[], bool]
    lapses_at: float


class Expectations(Generic[T]):
    """Keeps a lagging cache from causing a double create or a double delete.

    Write an owner's children through this object, and ask `satisfied` **before** reading them
    from `informer`. It compares the cache with the writes themselves, so other people's children
    cannot be mistaken for ours. It is thread-safe, and has no thread or handler.

    A write that the cache has not shown after `ttl` seconds lapses with a warning, but never while
    the informer is unhealthy.
    """

    def __init__(
        self,
        client: Client,
        informer: SharedInformer[T],
        *,
        ttl: float = 300,
        clock: Clock | None = None,
    ) -> None:
        if not isinstance(informer, SharedInformer):
            raise TypeError(f"informer must be the children's SharedInformer, not {informer!r}")
        self._client = client
        self._informer = informer
        self._ttl = check_positive("ttl", ttl)
        self._clock = check_clock(clock)
        self._lock = threading.Lock()  # guards the two fields below
        self._writes: dict[str, list[_Write]] = {}  # by owner, oldest first
        self._sweep_at = _FIRST_SWEEP

    def satisfied(self, owner: str) -> bool:
        """Whether the cache shows every write made for the key `owner`. It does not wait."""
        with self._lock:
            return self._settle_locked(owner)

    def create(
        self, owner: str, body: T | Mapping[str, Any], *, namespace: str | None = None
    ) -> Object[T]:
        """Create a child of the informer's kind, and expect to see it.

        If the answer is lost the child may exist all the same, so `owner` stays unsatisfied for a
        minute. Any error is raised. A child for a namespace that the informer does not watch is
        refused, since every reconcile would create it again.
        """
        _check_owner(owner)
        self._check_namespace(body, namespace)
        try:
            child = self._client.create(self._informer.resource, body, namespace=namespace)
        except (TransportError, ServerError) as error:
            if _may_have_landed(error):
                self._add(owner, "a create with no answer", lambda: False, _SERVER_REQUEST_TIMEOUT)
            raise
        if not may_select(self._informer._settings, child):
            _log.warning(
                "%s created %s, which the selectors of the informer %s leave out: it will never be "
                "counted, and may be created again",
                *(owner, child.key, self._informer.name),
            )
        self.expect(owner, child)
        return child

    def delete(
        self,
        owner: str,
        child: Object[T],
        *,
        propagation: Literal["Background", "Foreground", "Orphan"] | None = None,
    ) -> None:
        """Delete exactly this child, and expect to see it gone or terminating.

        A child that is already gone is no error.
        """
        _check_owner(owner)
        what = f"the deletion of {child.key}"
        is_gone = partial(self._is_gone, child.key, child.uid)
        try:
            self._client.delete(
                child.resource, child.key, uid=child.uid, propagation=propagation, missing_ok=True
            )
        except Conflict:
            pass  # the name now belongs to another object
        except (TransportError, ServerError) as error:
            if _may_have_landed(error):
                self._add(owner, what, is_gone, _SERVER_REQUEST_TIMEOUT)
            raise
        self._add(owner, what, is_gone, self._ttl)

    def expect(self, owner: str, written: Object[T]) -> None:
        """Expect to see `written`, which an update, patch or apply of your own returned."""
        # This raises for what can never appear in the informer, so that `satisfied` does not.
        if not self._has_caught_up(written):
            self._add(owner, repr(written), partial(self._has_caught_up, written), self._ttl)

    def forget(self, owner: str) -> None:
        """Drop what is expected for `owner`. Calling it for deleted owners is optional."""
        with self._lock:
            self._writes.pop(owner, None)

    def _check_namespace(self, body: T | Mapping[str, Any], namespace: str | None) -> None:
        if watched := self._informer._settings.namespaces:
            child = body if isinstance(body, Object) else Object.of(self._informer.resource, body)
            namespace = child.namespace or namespace or self._client.namespace
            if namespace not in watched:
                raise ValueError(
                    f"a child in the namespace {namespace!r} cannot appear in the informer "
                    f"{self._informer.name}"
                )

    def _add(self, owner: str, what: str, is_cached: Callable[[], bool], ttl: float) -> None:
        write = _Write(what, is_cached, self._clock.monotonic() + ttl)
        with self._lock:
            if len(self._writes) >= self._sweep_at:
                # Nobody asks about a deleted owner again, so its entry has to be found.
                for other in list(self._writes):
                    self._settle_locked(other)
                self._sweep_at = max(_FIRST_SWEEP, 2 * len(self._writes))
            self._writes.setdefault(owner, []).append(write)

    def _settle_locked(self, owner: str) -> bool:
        # All or nothing, and in order: a child that we created and then deleted also looks
        # deleted before the cache has heard of it at all.
        lapsed = []
        for write in self._writes.get(owner, ()):
            if not write.is_cached():
                if self._clock.monotonic() < write.lapses_at or not self._informer.health().healthy:
                    return False
                lapsed.append(write.what)
        self._writes.pop(owner, None)
        if lapsed:
            _log.warning(
                "%s no longer waits for the informer %s to show %s",
                owner,
                self._informer.name,
                ", ".join(lapsed),
            )
        return True

    def _has_caught_up(self, written: Object[T]) -> bool:
        try:
            self._informer.wait_for(written, timeout=0)
        except WaitTimeout:
            return False
        return True

    def _is_gone(self, key: str, uid: str) -> bool:
        cached = self._informer.lister.get(key)
        return cached is None or cached.uid != uid or cached.deletion_timestamp is not None


def _may_have_landed(error: TransportError | ServerError) -> bool:
    if isinstance(error, TransportError):
        return error.maybe_applied
    # A plain 500 is most often a failed webhook, which comes before the write.
    return error.code in (502, 504) or error.reason in ("Timeout", "ServerTimeout")


def _check_owner(owner: object) -> None:
    if not isinstance(owner, str):
        raise TypeError(f"owner is a key, such as obj.key, not {type(owner).__name__}")
