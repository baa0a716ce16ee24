"""One candidate's reads and writes of a Lease, in the format that Go programs use."""

import math
from datetime import UTC
from typing import Any

from pyclientgo._instruments import Counter, Gauge
from pyclientgo.client import Client
from pyclientgo.clock import Clock
from pyclientgo.errors import AlreadyExists, ApiError, Conflict, NotFound, TransportError
from pyclientgo.objects import Object, Resource
from pyclientgo.objects._internal import is_dns_label, is_dns_subdomain

Lease = Object[dict[str, Any]]

# Spelled out in full so that an election needs no discovery request.
LEASES: Resource[dict[str, Any]] = Resource(
    "coordination.k8s.io/v1", "Lease", plural="leases", namespaced=True
)
_RELEASE_TRIES = 5

LEADING = Gauge(
    "leader_election_master_status", "1 while this process holds the Lease, else 0.", ("name",)
)
_SLOW_PATH = Counter(
    "leader_election_slowpath_total", "Renewals that had to read the Lease first.", ("name",)
)


class LeaseLock:
    """Acquires, renews and releases one Lease. Not thread-safe.

    It remembers the Lease as last seen, and the time on our own clock at which we saw it change.
    The timestamps in the Lease are never compared with ours, so the replicas' clocks need not
    agree.
    """

    def __init__(self, key: str, identity: str, duration: float, clock: Clock) -> None:
        self.namespace, _, self.name = key.partition("/")
        if not is_dns_label(self.namespace):
            raise ValueError(f"lease {key!r}: {self.namespace!r} is not a valid namespace")
        if not is_dns_subdomain(self.name):
            raise ValueError(
                f"lease {key!r}: {self.name!r} is not a valid name "
                "(up to 253 lower-case letters, digits, '-' and '.')"
            )
        self.key = key
        self._identity = identity
        # The field holds whole seconds. Rounding down would let a rival in before our deadline.
        self._duration = math.ceil(duration)
        self._clock = clock
        self.seen: Lease | None = None
        self.expires = -math.inf  # on our monotonic clock
        self.claimed = False  # whether a write that names us may have reached the server

    @property
    def holder(self) -> str | None:
        """The holder of the Lease as last seen, if it has one."""
        return _spec(self.seen).get("holderIdentity") or None

    def acquire(self, client: Client) -> bool:
        """Take the Lease if it is free, expired or already ours."""
        lease = self._read(client)
        # This also applies if the Lease was deleted: its holder goes on leading, and recreates it.
        if self.holder not in (None, self._identity) and self._clock.monotonic() < self.expires:
            return False
        try:
            self._claim(client, lease)
        except (Conflict, AlreadyExists):
            self._read(client)
            return False
        return True

    def renew(self, client: Client) -> bool:
        """Extend our hold on the Lease. Returns False if the Lease no longer names us."""
        try:
            self._claim(client, self.seen)
        except (Conflict, NotFound):
            _SLOW_PATH.inc(self.name)
            lease = self._read(client)
            if self.holder != self._identity:
                return False
            self._claim(client, lease)
        return True

    def release(self, client: Client) -> None:
        """Clear the Lease's holder, but only if it names us at the moment of the write."""
        for tries_left in reversed(range(_RELEASE_TRIES)):
            lease = self._read(client)
            if lease is None or self.holder != self._identity:
                return
            now = timestamp(self._clock)
            free = {"holderIdentity": "", "leaseDurationSeconds": 1}
            try:
                self._update(client, lease, free | {"acquireTime": now, "renewTime": now})
            except Conflict:
                if not tries_left:
                    raise
            else:
                return

    def _read(self, client: Client) -> Lease | None:
        try:
            lease = client.get(LEASES, self.key)
        except NotFound:
            return None
        self._observe(lease)
        return lease

    def _claim(self, client: Client, lease: Lease | None) -> None:
        now, before = timestamp(self._clock), _spec(lease)
        spec: dict[str, Any] = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": self._duration,
            "renewTime": now,
        }
        if before.get("holderIdentity") != self._identity:
            transitions = 0 if lease is None else before.get("leaseTransitions", 0) + 1
            spec |= {"acquireTime": now, "leaseTransitions": transitions}
        claimed, self.claimed = self.claimed, True
        try:
            if lease is None:
                body = {"metadata": {"namespace": self.namespace, "name": self.name}, "spec": spec}
                self._observe(client.create(LEASES, body))
            else:
                self._update(client, lease, spec)
        except ApiError as error:
            self.claimed = claimed or error.code >= 500
            raise
        except TransportError as error:
            self.claimed = claimed or error.maybe_applied
            raise

    def _update(self, client: Client, lease: Lease, changes: dict[str, Any]) -> None:
        edited = lease.original()
        edited.model["spec"] = _spec(lease) | changes
        self._observe(client.update(edited))

    def _observe(self, lease: Lease) -> None:
        # Only the spec counts: someone who keeps annotating a dead holder's Lease must not keep
        # it alive.
        spec = _spec(lease)
        if self.seen is None or spec != _spec(self.seen):
            self.expires = self._clock.monotonic() + spec.get("leaseDurationSeconds", 0)
        self.seen = lease


def timestamp(clock: Clock) -> str:
    # The server rejects anything but six fractional digits.
    return clock.now().astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _spec(lease: Lease | None) -> dict[str, Any]:
    return {} if lease is None else dict(lease.field("spec") or {})
