"""What sharded replicas store in their Lease, and which shard a key belongs to.

Replicas of other releases rely on the format and on the hash, so neither may change. A release that
needs another format puts another version in the holder's name, and then the two wait for each other
like any rivals. docs/shards.md describes the format.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, TypeAlias

import msgspec

MAX_SHARDS = 1024

_PREFIX = "shards.pyclientgo/"
_TABLE = f"{_PREFIX}table"
_HEARTBEAT = f"{_PREFIX}heartbeat-"

Json: TypeAlias = dict[str, Any]
Patch: TypeAlias = list[Json]
"""A JSON patch. The server applies all of it or, if one of its tests fails, none."""


def shard_of(key: object, count: int) -> int:
    """The key's shard. It is 0 for a key that is not a string, and so has no stable hash."""
    if not isinstance(key, str):
        return 0
    digest = hashlib.sha256(key.encode("utf-8", "surrogatepass")).digest()
    return int.from_bytes(digest[:8], "big") % count


def group_name(count: int, token: str) -> str:
    """The Lease's `holderIdentity`. No replica has it, so none mistakes the Lease for its own."""
    return f"pyclientgo-shards/v1/{count}/{token}"


class Entry(msgspec.Struct, frozen=True):
    """One member of the table."""

    identity: str
    seconds: Annotated[int, msgspec.Meta(gt=0)]  # it expires if its heartbeat is this old
    shards: tuple[int, ...]
    accepts: bool  # false while it wants no more shards


class Table(msgspec.Struct, frozen=True):
    """Which member owns which shards. Each process names itself by a random token."""

    revision: int  # so that no table ever equals an earlier one
    leader: str  # a token, or ""
    members: dict[str, Entry]


@dataclass(frozen=True)
class LeaseRecord:
    """A Lease as it was read. `table` is None unless a group with our count and format holds it."""

    version: str
    spec: Json
    annotations: dict[str, str]
    table: Table | None

    @classmethod
    def parse(cls, lease: Mapping[str, Any], count: int) -> "LeaseRecord":
        metadata, spec = lease["metadata"], lease.get("spec") or {}
        annotations, table = metadata.get("annotations") or {}, None
        if (spec.get("holderIdentity") or "").startswith(group_name(count, "")):
            table = _decode(annotations.get(_TABLE, ""), count)
        if table is not None and any(_HEARTBEAT + t not in annotations for t in table.members):
            table = None
        return cls(metadata["resourceVersion"], spec, annotations, table)

    @property
    def holder(self) -> str:
        return self.spec.get("holderIdentity") or ""

    @property
    def seconds(self) -> int:
        return self.spec.get("leaseDurationSeconds") or 0

    def heartbeat(self, token: str) -> str:
        return self.annotations[_HEARTBEAT + token]

    def renewal(self, token: str, heartbeat: str, timestamp: str) -> Patch:
        """The patch that renews one member. Renewals of different members never conflict."""
        return [
            *self._tests(token),
            _add(_path(_HEARTBEAT + token), heartbeat),
            _add("/spec/renewTime", timestamp),
        ]

    def change(self, table: Table, token: str, heartbeat: str, timestamp: str) -> Patch:
        """The patch that writes a new table. It also renews `token`, if that is in the new table.

        It fails if the table has changed, or if a member that it removes has renewed.
        """
        assert self.table is not None
        removed = [other for other in self.table.members if other not in table.members]
        patch = [
            *self._tests(token, *removed),
            _test(_path(_TABLE), self.annotations[_TABLE]),
            _add(_path(_TABLE), _encode(table)),
            _add("/spec/leaseDurationSeconds", _longest(table)),
            *({"op": "remove", "path": _path(_HEARTBEAT + other)} for other in removed),
        ]
        if token in table.members:
            patch += [
                _add(_path(_HEARTBEAT + token), heartbeat),
                _add("/spec/renewTime", timestamp),
            ]
        return patch

    def takeover(self, holder: str, table: Table, heartbeat: str, timestamp: str) -> Patch:
        """The patch with which the first member of a new group takes the Lease."""
        (token,) = table.members
        spec = {
            "holderIdentity": holder,
            "leaseDurationSeconds": _longest(table),
            "leaseTransitions": self.spec.get("leaseTransitions", 0) + 1,
        }
        ours = {_TABLE: _encode(table), _HEARTBEAT + token: heartbeat}
        return self._rewrite(spec, ours, timestamp)

    def release(self, timestamp: str) -> Patch:
        """The patch with which the last member frees the Lease, as an unsharded leader does."""
        return self._rewrite({"holderIdentity": "", "leaseDurationSeconds": 1}, {}, timestamp)

    def _tests(self, *tokens: str) -> Patch:
        assert self.table is not None
        members = [token for token in dict.fromkeys(tokens) if token in self.table.members]
        return [
            _test("/spec/holderIdentity", self.holder),
            *(_test(_path(_HEARTBEAT + token), self.heartbeat(token)) for token in members),
        ]

    def _rewrite(self, spec: Json, ours: dict[str, str], timestamp: str) -> Patch:
        others = {k: v for k, v in self.annotations.items() if not k.startswith(_PREFIX)}
        return [
            _test("/metadata/resourceVersion", self.version),
            _add("/metadata/annotations", others | ours),
            _add("/spec", self.spec | spec | {"acquireTime": timestamp, "renewTime": timestamp}),
        ]


def placeholder(token: str, seconds: int, timestamp: str) -> Json:
    """The spec of a Lease that nobody renews, and that every replica must let expire."""
    return {
        "holderIdentity": f"pyclientgo-shards/waiting/{token}",
        "leaseDurationSeconds": seconds,
        "acquireTime": timestamp,
        "renewTime": timestamp,
        "leaseTransitions": 0,
    }


@lru_cache(maxsize=8)  # the table is the same in nearly every answer
def _decode(text: str, count: int) -> Table | None:
    try:
        table = msgspec.json.decode(text, type=Table)
    except msgspec.DecodeError:
        return None
    shards = [shard for entry in table.members.values() for shard in entry.shards]
    is_sound = len(shards) == len(set(shards).intersection(range(count)))
    return table if is_sound and table.leader in ("", *table.members) else None


def _encode(table: Table) -> str:
    return msgspec.json.encode(table).decode()


def _longest(table: Table) -> int:
    return max(entry.seconds for entry in table.members.values())


def _path(annotation: str) -> str:
    return "/metadata/annotations/" + annotation.replace("~", "~0").replace("/", "~1")


def _test(path: str, value: object) -> Json:
    return {"op": "test", "path": path, "value": value}


def _add(path: str, value: object) -> Json:
    return {"op": "add", "path": path, "value": value}
