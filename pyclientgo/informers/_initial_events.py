"""Reading a streaming list: a watch that begins with every object, and marks the end of those."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Raw

from pyclientgo.client._internal import Stream, WatchEvent
from pyclientgo.errors import DecodeError
from pyclientgo.objects import Object
from pyclientgo.objects._internal import raw_json, read_header

PARAMETERS = {"sendInitialEvents": "true", "resourceVersionMatch": "NotOlderThan"}

_END = ("metadata", "annotations", "k8s.io/initial-events-end")
_PATIENCE = 10.0  # a server that ignores the parameters never marks the end


def read_initial_events(
    stream: Stream, decode: Callable[[Raw], Object[Any] | None], idle_timeout: float
) -> tuple[list[Object[Any]], str, Iterator[WatchEvent]]:
    """The objects, their resourceVersion, and the later events that were read along with them."""
    patience = min(_PATIENCE, idle_timeout)
    objects: dict[str, Object[Any]] = {}
    live_since: float | None = None
    while (events := stream.read(patience)) is not None:
        for event_type, raw in events:
            if event_type == "BOOKMARK":
                if bytes(raw_json.find(raw, _END) or b"") == b'"true"':
                    return list(objects.values()), read_header(raw).resource_version or "", events
            elif (obj := decode(raw)) is not None:
                if event_type == "DELETED":
                    objects.pop(obj.key, None)
                else:
                    objects[obj.key] = obj
            if event_type != "ADDED" and live_since is None:
                live_since = time.monotonic()
        if live_since is not None and time.monotonic() - live_since > patience:
            break
    raise DecodeError("the server did not mark the end of the initial events")
