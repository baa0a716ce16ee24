"""Remembers a controller's own writes until its cache shows them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Generic, Literal, TypeVar

from pyclientgo._checks import check_clock, check_positive
from pyclientgo.client import Client
from pyclientgo.client._internal import Effect, Write, may_have_landed
from pyclientgo.clock import Clock
from pyclientgo.controller._logging import log
from pyclientgo.controller._pending_writes import PendingWrite, PendingWrites
from pyclientgo.errors import Conflict, ServerError, TransportError
from pyclientgo.informers import SharedInformer
from pyclientgo.informers._internal import checked_write, core_of, covers, may_select
from pyclientgo.objects import Object

T = TypeVar("T")


class Expectations(Generic[T]):
    """Keeps a lagging cache from causing a double create or a double delete.

    A `Controller` does this by itself. This class is for a loop of your own, and for a controller
    with `consistent=False`.

    Write an owner's children through this object, and ask `satisfied` **before** reading them from
    `informer`. It looks in the cache for each particular write, instead of counting children, so a
    child that someone else made cannot be mistaken for yours. It is thread-safe, and has no thread
    or handler.

    If the cache has not shown a write after `ttl` seconds, a warning is logged and the write is no
    longer waited for. That never happens while the informer is unhealthy.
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
        self._informer = core_of(informer)
        self._resource = informer.resource
        self._writes = PendingWrites(
            check_clock(clock), check_positive("ttl", ttl), self._lapsed, skip_stopped=False
        )

    def satisfied(self, owner: str) -> bool:
        """Whether the cache shows every write made for the key `owner`. It does not wait."""
        if self._writes.blocker(owner) is None:
            return True
        self._informer.refuse_if_stopped()
        return False

    def create(
        self, owner: str, body: T | Mapping[str, Any], *, namespace: str | None = None
    ) -> Object[T]:
        """Create a child of the informer's kind, and expect to see it.

        If the response is lost, the child may have been created anyway, so `owner` stays
        unsatisfied for a minute. Errors from the server are raised. A child in a namespace that the
        informer does not watch is a `ValueError`, since every reconcile would create it again.
        """
        _check_owner(owner)
        watched = self._watched_namespace(body, namespace)
        try:
            child = self._client.create(self._resource, body, namespace=namespace)
        except (TransportError, ServerError) as error:
            if may_have_landed(error):
                self._writes.add(owner, self._informer, Write(Effect.UNKNOWN, watched, lost=True))
            raise
        if not may_select(self._informer.settings, child):
            log.warning(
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
        """Delete this child, matched by UID, and expect to see it gone or terminating.

        A child that is already gone is no error.
        """
        _check_owner(owner)
        deletion = Write(
            Effect.DELETED, child.namespace, child.key, child.uid, child.resource_version, child
        )
        try:
            self._client.delete(
                child.resource, child.key, uid=child.uid, propagation=propagation, missing_ok=True
            )
        except Conflict:
            pass  # the name now belongs to another object
        except (TransportError, ServerError) as error:
            if may_have_landed(error):
                self._expect_deletion(owner, replace(deletion, lost=True))
            raise
        self._expect_deletion(owner, deletion)

    def expect(self, owner: str, written: Object[T]) -> None:
        """Expect to see `written`, which an update, patch or apply of your own returned."""
        self._writes.add(owner, self._informer, checked_write(self._informer.settings, written))

    def forget(self, owner: str) -> None:
        """Stop waiting for the writes of `owner`. You need not call this for deleted owners."""
        self._writes.forget(owner)

    def _watched_namespace(self, body: T | Mapping[str, Any], namespace: str | None) -> str:
        """Which of the informer's namespaces the child is for; "" if it watches them all."""
        if not (watched := self._informer.settings.namespaces):
            return ""
        child = body if isinstance(body, Object) else Object.of(self._resource, body)
        namespace = child.namespace or namespace or self._client.namespace
        if namespace not in watched:
            raise ValueError(
                f"a child in the namespace {namespace!r} cannot appear in the informer "
                f"{self._informer.name}"
            )
        return namespace

    def _expect_deletion(self, owner: str, deletion: Write) -> None:
        settings = self._informer.settings
        if deletion.obj is not None and covers(settings, deletion.obj.resource, deletion.namespace):
            self._writes.add(owner, self._informer, deletion)

    def _lapsed(self, owner: str, entries: list[PendingWrite]) -> None:
        log.warning(
            "%s no longer waits for the informer %s to show %s",
            *(owner, self._informer.name, ", ".join(str(entry.awaited) for entry in entries)),
        )


def _check_owner(owner: object) -> None:
    if not isinstance(owner, str):
        raise TypeError(f"owner is a key, such as obj.key, not {type(owner).__name__}")
