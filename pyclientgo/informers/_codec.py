"""From the server's JSON to the objects that are cached."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from msgspec import Raw, json

from pyclientgo._reporter import Reporter
from pyclientgo.errors import DecodeError
from pyclientgo.informers._gil import was_held_up
from pyclientgo.informers._settings import Settings, Transform
from pyclientgo.objects import Object
from pyclientgo.objects._internal import (
    Compressor,
    Format,
    Header,
    Record,
    make_record,
    plain_object,
    read_header,
    record_of,
    to_wire,
)

_BATCH_BYTES = 128 * 1024
_DEFERRED_SECONDS = 0.05  # the most that one call spends on deferred compression
_FIRST_SWEEP = 1024

Known = Callable[[str], Object[Any] | None]


class Codec:
    """Makes cached objects from JSON, and compresses them. Not thread-safe.

    A bad object is logged and never raises, so that it cannot stall the others.
    """

    def __init__(self, settings: Settings, reporter: Reporter) -> None:
        self._settings = settings
        self._reporter = reporter
        self._kind = settings.resource.kind
        self._plain = Format(settings.resource, metadata_only=settings.metadata_only)
        transformed = settings.transform is not None
        self._format = replace(
            self._plain, transformed=transformed, cache_fields=settings.cache_fields
        )
        self._compressor = Compressor(self._format)
        self._unpacked: list[Record] = []
        self._unpacked_bytes = 0
        # The keys whose compression was deferred, because other threads were hogging the GIL.
        self._deferred: set[str] = set()
        self._sweep_at = _FIRST_SWEEP

    def decode(self, raw: Raw) -> Object[Any] | None:
        """The object, not yet compressed. If `raw` is not of our kind, log it and return None."""
        try:
            record = self._record(read_header(raw, self._kind), raw)
        except DecodeError as error:
            self._skip(error)
            return None
        self._unpacked.append(record)
        self._unpacked_bytes += len(record.body)
        return Object(record)

    def catch_up(self, known: Known) -> None:
        """Compress the objects that `decode` has made, once there are enough for a batch.

        Between events the CPU's caches go cold, so compressing one object at a time would cost
        twice as much. This way handlers are also told sooner, and mostly read a body that is not
        compressed yet.
        """
        if self._unpacked_bytes >= _BATCH_BYTES:
            for record in self._unpacked:
                self._pack(record)
            self._unpacked, self._unpacked_bytes = [], 0
        if self._deferred:
            self._pack_deferred(known)

    def _pack_deferred(self, known: Known) -> None:
        if len(self._deferred) >= self._sweep_at:  # deleted keys must not pile up
            self._deferred = {key for key in self._deferred if known(key) is not None}
            self._sweep_at = max(_FIRST_SWEEP, 2 * len(self._deferred))
        end = time.monotonic() + _DEFERRED_SECONDS
        while self._deferred and not was_held_up() and time.monotonic() < end:
            if (obj := known(self._deferred.pop())) is not None:
                self._pack(record_of(obj))

    def decode_listed(self, raw: Raw, known: Known, trust_versions: bool) -> Object[Any] | None:
        """Like `decode`, but for an unchanged object it returns the cached one, from `known`.

        That is why a relist takes almost no memory. Equal resourceVersions prove that nothing
        changed, unless etcd was restored: `trust_versions` is false then, and the bodies are
        compared.
        """
        try:
            header = read_header(raw, self._kind)
            old = known(header.key)
            if old is None or old.resource_version != (header.resource_version or ""):
                return Object(self._pack(self._record(header, raw)))
            if trust_versions and old.resource_version and old.uid == (header.uid or ""):
                return old
            new: Object[Any] = Object(self._pack(self._record(header, raw)))
            return old if _same(old, new) else new
        except DecodeError as error:
            self._skip(error)
            return None

    def _pack(self, record: Record) -> Record:
        if not isinstance(record.body, Raw):
            return record
        if was_held_up():
            record.body = record.body.copy()  # so that the whole response can be freed
            self._deferred.add(record.key)
        else:
            record.repack(*self._compressor.pack(bytes(record.body)))
        return record

    def _record(self, header: Header, raw: Raw) -> Record:
        """Until the record is packed, it keeps alive the whole response that `raw` is a part of."""
        if not header.name:
            raise DecodeError("an object has no name")
        if self._settings.transform is not None:
            try:
                shaped = self._transformed(self._settings.transform, header, raw)
                return make_record(read_header(shaped), Raw(shaped), self._format)
            except (Exception, SystemExit) as error:
                # Cache the object anyway. If it were left out, readers would think it was deleted.
                what = f"informer {self._settings.title}: the transform"
                self._reporter.raised(what, f"{header.key}, which is cached as it came", error)
        return make_record(header, raw, self._format)

    def _transformed(self, transform: Transform, header: Header, raw: Raw) -> bytes:
        whole = plain_object(self._plain, raw).to_dict()
        result = transform(whole)
        if not isinstance(result, dict | None):
            raise TypeError(f"a transform returns a dict or None, not a {type(result).__name__}")
        shaped = whole if result is None else result
        if shaped is not whole and "metadata" not in shaped:
            self._reporter.report(
                "transform without metadata",
                f"informer {self._settings.title}: the transform returned a dict with no metadata, "
                f"which is cached in place of {header.key}, without labels or owners. To edit the "
                'object in place, return None. If this is intended, include "metadata": {}',
            )
        identity = {
            "name": header.name,
            "namespace": header.namespace,
            "uid": header.uid,
            "resourceVersion": header.resource_version,
            "deletionTimestamp": header.deletion_timestamp,  # it shows that a delete was applied
        }
        metadata = {k: v for k, v in (shaped.get("metadata") or {}).items() if k not in identity}
        metadata.update({name: value for name, value in identity.items() if value})
        return json.encode({**shaped, "metadata": metadata}, enc_hook=to_wire)

    def _skip(self, error: DecodeError) -> None:
        message = f"informer {self._settings.title}: skipped what the server sent: {error}"
        self._reporter.report("skipped", message, level=logging.ERROR)


def _same(old: Object[Any], new: Object[Any]) -> bool:
    try:
        return old.original() == new
    except DecodeError:
        return False
