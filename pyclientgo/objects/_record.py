"""The immutable form in which an object is stored: a parsed header and the server's JSON."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import msgspec
from msgspec import Raw

from pyclientgo.errors import DecodeError
from pyclientgo.objects import _json
from pyclientgo.objects._misuse import Labels
from pyclientgo.objects._resource import Resource

S = TypeVar("S")

WINDOW_BITS = -14  # negative: a bare deflate stream, with no header or checksum


class Owner(msgspec.Struct, frozen=True, gc=False, rename="camel"):
    """One of an object's owner references."""

    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False
    block_owner_deletion: bool = False

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


class _SharedLabels(Labels):
    __slots__ = ("__weakref__",)


class _SharedOwners(msgspec.Struct, weakref=True):
    """A tuple cannot be referred to weakly, but this can."""

    owners: tuple[Owner, ...]


@dataclass(frozen=True, eq=False)
class Format:
    """How to read a record's body. Many records share one."""

    resource: Resource[Any]
    dictionary: bytes | None = field(default=None, repr=False)  # None: the body is plain JSON
    metadata_only: bool = False
    transformed: bool = False
    cache_fields: bool = False
    local: bool = False  # made by `Object.of`, so no server has stored it
    # For a subresource of another kind, such as a Scale: whose it is, and its name.
    parent: tuple[Resource[Any], str] | None = None


class Header(msgspec.Struct, gc=False, rename="camel"):
    """The metadata as parsed. Labels and owners stay raw, to be shared between replicas."""

    name: str = ""
    namespace: str | None = ""
    uid: str | None = ""
    resource_version: str | None = ""
    generation: int | None = 0
    labels: Raw = Raw(b"null")
    owner_references: Raw = Raw(b"null")
    finalizers: tuple[str, ...] | None = None
    deletion_timestamp: str | None = None

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Record(msgspec.Struct, gc=False):
    """What it says never changes. Only the memo `fields` and the form of the body do."""

    format: Format
    body: bytes | Raw  # a Raw is plain JSON, whatever the format, until `repack`
    key: str
    uid: str
    resource_version: str
    generation: int
    labels: Mapping[str, str]
    owners: tuple[Owner, ...]
    finalizers: tuple[str, ...]
    deletion_timestamp: str | None
    fields: dict[object, Any] | None  # by path, or by shape
    shared_owners: _SharedOwners  # keeps `owners` on offer to other records

    def __repr__(self) -> str:
        """Error trackers print a frame's locals, and the body may be a Secret's."""
        return f"<{self.format.resource.kind} {self.key} @{self.resource_version}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return plain_record, (replace(self.format, dictionary=None), bytes(self.json()))

    def __deepcopy__(self, memo: object) -> "Record":
        return self

    @property
    def is_secret(self) -> bool:
        return (self.format.resource.api_version, self.format.resource.kind) == ("v1", "Secret")

    def stored(self) -> dict[str, Any]:
        """The whole object, as a new dict."""
        body: dict[str, Any] = _json.decode(self.json(), self)
        # List items lack these two, and metadata-only objects have another kind's.
        resource = self.format.resource
        body["apiVersion"], body["kind"] = resource.api_version, resource.kind
        return body

    def members(self) -> dict[str, Raw]:
        """Like `stored`, with the values left as JSON."""
        members, resource = _json.members(self.json()), self.format.resource
        members["apiVersion"], members["kind"] = _as_json(resource.api_version, resource.kind)
        return members

    def field(self, *path: str | int) -> Any:
        """A new copy of the value at `path`; None if there is none."""
        raw = _json.find(self.json(), path)
        return None if raw is None else _json.decode(raw, self)

    def json(self) -> bytes | Raw:
        body = self.body
        if isinstance(body, Raw) or (dictionary := self.format.dictionary) is None:
            return body
        return zlib.decompressobj(WINDOW_BITS, dictionary).decompress(body)

    def repack(self, body: bytes, format: Format) -> None:
        """Replace a Raw body. In this order, a reader who finds the new body finds its format."""
        self.format = format
        self.body = body


@lru_cache(maxsize=256)
def _as_json(*texts: str) -> tuple[Raw, ...]:
    return tuple(Raw(msgspec.json.encode(text)) for text in texts)


class _Envelope(msgspec.Struct, gc=False):
    kind: str | None = None
    metadata: Header = msgspec.field(default_factory=Header)


_ENVELOPE = msgspec.json.Decoder(_Envelope)
_LABELS = msgspec.json.Decoder(dict[str, str] | None)
_OWNERS = msgspec.json.Decoder(tuple[Owner, ...] | None)

# The labels and the owners that any record has now, by the hash of their JSON.
_labels_in_use = WeakValueDictionary[int, _SharedLabels]()
_owners_in_use = WeakValueDictionary[int, _SharedOwners]()


def read_header(data: _json.Json, kind: str | None = None) -> Header:
    """Parse an object's metadata, refusing another `kind`. The result may pin `data`."""
    try:
        try:
            envelope = _ENVELOPE.decode(data)
        except RecursionError:
            metadata = _json.members(_json.members(data)["metadata"])
            metadata.pop("managedFields", None)
            return msgspec.json.decode(msgspec.json.encode(metadata), type=Header)
    except (msgspec.DecodeError, UnicodeDecodeError, KeyError, RecursionError) as error:
        raise DecodeError(f"an object has no usable metadata: {error}") from None
    if kind and envelope.kind and envelope.kind not in (kind, "PartialObjectMetadata"):
        raise DecodeError(f"{envelope.metadata.key} is a {envelope.kind}, not a {kind}")
    return envelope.metadata


def read_kind(data: _json.Json) -> tuple[str, str] | None:
    """The apiVersion and kind that an object claims, if it claims both."""
    try:
        members = _json.members(data)
        api_version, kind = (
            msgspec.json.decode(members[n], type=str) for n in ("apiVersion", "kind")
        )
    except (msgspec.DecodeError, UnicodeDecodeError, KeyError):
        return None
    return api_version, kind


def make_record(header: Header, body: bytes | Raw, format: Format) -> Record:
    try:
        labels = _shared_labels(bytes(header.labels))
        owners = _shared_owners(bytes(header.owner_references))
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DecodeError(f"{header.key} has malformed labels or owners: {error}") from None
    return Record(
        format,
        body,
        header.key,
        header.uid or "",
        header.resource_version or "",
        header.generation or 0,
        labels,
        owners.owners,
        header.finalizers or (),
        header.deletion_timestamp,
        {} if format.cache_fields else None,
        owners,
    )


def plain_record(format: Format, data: _json.Json) -> Record:
    """A record of uncompressed JSON, for objects that are not cached."""
    return make_record(read_header(data), bytes(data), format)


# These two caches only save the decoding of recent values. The sharing does not depend on them.


@lru_cache(maxsize=512)
def _shared_labels(data: bytes) -> _SharedLabels:
    return _share(_labels_in_use, data, _SharedLabels(_LABELS.decode(data) or ()))


@lru_cache(maxsize=512)
def _shared_owners(data: bytes) -> _SharedOwners:
    return _share(_owners_in_use, data, _SharedOwners(_OWNERS.decode(data) or ()))


def _share(in_use: WeakValueDictionary[int, S], data: bytes, value: S) -> S:
    """An equal value that another record has, or else `value`, which was decoded from `data`.

    The JSON itself would be a simpler key, but would cost memory for each value that is unique.
    Threads that race here end up with equal copies, which does no harm.
    """
    key = hash(data)
    if (known := in_use.get(key)) is not None and known == value:
        return known
    in_use[key] = value
    return value
