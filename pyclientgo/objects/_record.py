"""`Record`, the form in which an object is kept: its parsed metadata and the server's JSON."""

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

WINDOW_BITS = -14  # a negative value means a raw deflate stream, with no header or checksum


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
    """A wrapper that can be referenced weakly, which a tuple cannot."""

    owners: tuple[Owner, ...]


@dataclass(frozen=True, eq=False)
class Format:
    """How to read a record's body, and where the body came from. Shared by many records."""

    resource: Resource[Any]
    # The deflate dictionary, or None if the body is plain JSON.
    dictionary: bytes | None = field(default=None, repr=False)
    metadata_only: bool = False
    transformed: bool = False
    cache_fields: bool = False
    local: bool = False  # made by `Object.of`, so no server has stored it
    # Set for a subresource that has a kind of its own, such as the Scale of a Deployment. It holds
    # the parent's resource and the name of the subresource.
    parent: tuple[Resource[Any], str] | None = None


class Header(msgspec.Struct, gc=False, rename="camel"):
    """The metadata that is parsed for every object.

    Labels and owners stay raw JSON here. The replicas of a workload have the same ones, so
    `make_record` decodes them into values that those records share.
    """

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
    """One stored object. Logically immutable: only its compression and its field cache change."""

    format: Format
    body: bytes | Raw  # until `repack`, a `Raw`, which is plain JSON whatever `format` says
    key: str
    uid: str
    resource_version: str
    generation: int
    labels: Mapping[str, str]
    owners: tuple[Owner, ...]
    finalizers: tuple[str, ...]
    deletion_timestamp: str | None
    # The results of `Object.field` by path, and of `Object.read` by shape.
    field_cache: dict[object, Any] | None
    shared_owners: _SharedOwners  # keeps the entry in `_owners_in_use` alive

    def __repr__(self) -> str:
        """Leave out the body, which may be a Secret's: error trackers print local variables."""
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
        # The items of a list lack these two keys, and a metadata-only object has those of
        # PartialObjectMetadata.
        resource = self.format.resource
        body["apiVersion"], body["kind"] = resource.api_version, resource.kind
        return body

    def members(self) -> dict[str, Raw]:
        """The same keys as `stored` returns, with the values left as raw JSON."""
        members, resource = _json.members(self.json()), self.format.resource
        members["apiVersion"], members["kind"] = _as_json(resource.api_version, resource.kind)
        return members

    def field(self, *path: str | int) -> Any:
        """A new copy of the value at `path`, or None if there is none."""
        raw = _json.find(self.json(), path)
        return None if raw is None else _json.decode(raw, self)

    def json(self) -> bytes | Raw:
        body = self.body
        if isinstance(body, Raw) or (dictionary := self.format.dictionary) is None:
            return body
        return zlib.decompressobj(WINDOW_BITS, dictionary).decompress(body)

    def repack(self, body: bytes, format: Format) -> None:
        """Replace a `Raw` body with the result of `Compressor.pack`.

        Other threads may be reading. The format is set first, so that a reader who sees the new
        body also sees the format that goes with it.
        """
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

# The labels and owners that live records are using, by the hash of their JSON.
_labels_in_use = WeakValueDictionary[int, _SharedLabels]()
_owners_in_use = WeakValueDictionary[int, _SharedOwners]()


def read_header(data: _json.Json, kind: str | None = None) -> Header:
    """Parse an object's metadata. The result may keep `data` alive, as it refers into it.

    Raises `DecodeError` if the metadata is malformed, or if the object is of a kind other than
    `kind`.
    """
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
    """The `apiVersion` and `kind` in an object's JSON, or None unless it has both."""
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
    """Make a record of uncompressed JSON, for an object that is not cached."""
    return make_record(read_header(data), bytes(data), format)


# These two LRU caches only avoid decoding a recent value again. Records share their values through
# `_share`, which still works once a value has left the cache.


@lru_cache(maxsize=512)
def _shared_labels(data: bytes) -> _SharedLabels:
    return _share(_labels_in_use, data, _SharedLabels(_LABELS.decode(data) or ()))


@lru_cache(maxsize=512)
def _shared_owners(data: bytes) -> _SharedOwners:
    return _share(_owners_in_use, data, _SharedOwners(_OWNERS.decode(data) or ()))


def _share(in_use: WeakValueDictionary[int, S], data: bytes, value: S) -> S:
    """Return a value equal to `value` that another record already uses, or else `value` itself.

    `value` was decoded from `data`. The key is a hash of `data`, because keeping the JSON itself
    would cost memory for every unique value. Threads that race here end up with equal copies, which
    is harmless.
    """
    key = hash(data)
    if (known := in_use.get(key)) is not None and known == value:
        return known
    in_use[key] = value
    return value
