"""Lists and watches."""

import math
import time
from collections.abc import Iterator, Mapping

import msgspec

from pyclientgo import errors
from pyclientgo._cancel import Cancel
from pyclientgo.client._internal import Silence
from pyclientgo.testing._fake._selection import Selection
from pyclientgo.testing._fake._shapes import Json
from pyclientgo.testing._fake._storage import Change, Storage, at_version


class Answer:
    """The response to any request other than a watch."""

    timeout = math.inf

    def __init__(self, body: Json) -> None:
        self._unread = msgspec.json.encode(body)

    def read(self) -> bytes:
        piece, self._unread = self._unread, b""
        return piece


def page(
    storage: Storage, selection: Selection, query: Mapping[str, str]
) -> tuple[Json, list[Json]]:
    """Return the metadata and the stored objects of one page of a list.

    All pages of a list show the same resourceVersion. The caller must hold the storage's lock.
    """
    _check_reached(storage, query)
    version, _, after = query.get("continue", str(storage.version)).partition(":")
    objects = storage.snapshot(selection.collection, int(version))
    keys = sorted(key for key, obj in objects.items() if key > after and selection.matches(obj))
    metadata = {"resourceVersion": version}
    if 0 < (limit := int(query.get("limit", 0))) < len(keys):
        del keys[limit:]
        metadata["continue"] = f"{version}:{keys[-1]}"
    return metadata, [objects[key] for key in keys]


def listing(selection: Selection, metadata: Json, objects: list[Json]) -> Json:
    return {
        "apiVersion": selection.resource.api_version,
        "kind": f"{selection.resource.kind}List",
        "metadata": metadata,
        "items": [selection.show(obj) for obj in objects],
    }


def _check_reached(storage: Storage, query: Mapping[str, str]) -> None:
    if (wanted := int(query.get("resourceVersion") or 0)) > storage.version:
        message = f"Too large resource version: {wanted}, current: {storage.version}"
        raise errors.ResourceVersionTooLarge(message, code=504, reason="Timeout")


class Watch:
    """The response to a watch.

    The caller must hold the storage's lock to create one. `read` takes the lock itself.
    """

    timeout = math.inf

    def __init__(
        self, storage: Storage, selection: Selection, query: Mapping[str, str], cancel: Cancel
    ) -> None:
        self._storage = storage
        self._selection = selection
        self._cancel = cancel
        self._bookmarks = query.get("allowWatchBookmarks") == "true"
        self._ends = time.monotonic() + float(query.get("timeoutSeconds", "inf"))
        self._initial: list[Json] = []
        self.version = int(query.get("resourceVersion") or 0)  # changes up to here have been sent
        streams_list = query.get("sendInitialEvents") == "true"
        if streams_list or not self.version:
            _, objects = page(storage, selection, query)
            self.version = storage.version
            self._initial = [self._event("ADDED", obj) for obj in objects]
        if streams_list:
            self._initial.append(self._bookmark(annotations={"k8s.io/initial-events-end": "true"}))

    def read(self) -> bytes:
        events, self._initial = self._initial, []
        quiet_until = time.monotonic() + self.timeout
        while not events:
            now = time.monotonic()
            if now >= self._ends:
                return b""
            if now >= self._cancel.deadline:
                raise Silence("the watch timed out")
            events = self._wait(min(quiet_until, self._ends, self._cancel.deadline) - now)
            if not events and time.monotonic() >= quiet_until:
                if not self._bookmarks:
                    raise Silence("the watch timed out")
                events = [self._bookmark()]
        return b"".join(msgspec.json.encode(event) + b"\n" for event in events)

    def _wait(self, timeout: float) -> list[Json]:
        storage, start = self._storage, self.version
        with storage.when(lambda: storage.version > start, timeout, self._cancel):
            changes = self._changes_locked()
            self.version = max(storage.version, start)
        events = [event for change in changes for event in self._events(change)]
        return [*events, self._bookmark()] if self._bookmarks and self.version > start else events

    def _changes_locked(self) -> list[Change]:
        return self._storage.since(self.version, self._selection.collection)

    def _events(self, change: Change) -> Iterator[Json]:
        """Yield the change's event, if any.

        An object that starts to match the selectors is ADDED, and one that stops matching is
        DELETED.
        """
        was_selected = self._selection.matches(change.old)
        if change.new is not None and self._selection.matches(change.new):
            yield self._event("MODIFIED" if was_selected else "ADDED", change.new)
        elif change.old is not None and was_selected:
            yield self._event("DELETED", at_version(change.old, change.version))

    def _event(self, type: str, obj: Json) -> Json:
        return {"type": type, "object": self._selection.show(obj)}

    def _bookmark(self, **metadata: object) -> Json:
        resource = self._selection.resource
        obj = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
        return {"type": "BOOKMARK", "object": at_version(obj, self.version)}
