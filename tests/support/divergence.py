"""Compares the server's state with an informer's cache, and with the events it has delivered."""

import threading
from collections.abc import Iterable, Mapping
from typing import Any

from pyclientgo import Object
from pyclientgo.informers import SharedInformer
from pyclientgo.testing import ControlPlane

State = dict[str, str]
"""Maps each object's key to its "uid@resourceVersion" text."""


class Ledger:
    """Rebuilds the state from handler events alone, and records each impossible event.

    For example, an add for a key that is already present goes into `violations`.
    """

    def __init__(self, informer: SharedInformer[Any]) -> None:
        self._lock = threading.Lock()  # guards the two fields below
        self._state: State = {}
        self._violations: list[str] = []
        informer.add_handler(on_add=self._add, on_update=self._update, on_delete=self._delete)

    @property
    def state(self) -> State:
        with self._lock:
            return dict(self._state)

    @property
    def violations(self) -> list[str]:
        with self._lock:
            return list(self._violations)

    def _add(self, new: Object[Any]) -> None:
        with self._lock:
            if new.key in self._state:
                self._violations.append(f"{new.key} was added twice")
            self._state[new.key] = _version(new)

    def _update(self, old: Object[Any], new: Object[Any]) -> None:
        with self._lock:
            if self._state.get(new.key) != _version(old):
                self._violations.append(f"an update of {new.key} does not follow the last event")
            elif old.uid != new.uid:
                self._violations.append(f"an update of {new.key} changed its UID")
            elif old.resource_version == new.resource_version:
                self._violations.append(f"an update of {new.key} changed nothing")
            elif int(old.resource_version) > int(new.resource_version):
                self._violations.append(f"an update of {new.key} went back in time")
            self._state[new.key] = _version(new)

    def _delete(self, old: Object[Any]) -> None:
        with self._lock:
            if not self._state.pop(old.key, "").startswith(f"{old.uid}@"):
                self._violations.append(f"{old.key} was deleted, but never added")


def cache_state(informer: SharedInformer[Any]) -> State:
    return {obj.key: _version(obj) for obj in informer.lister.list()}


def server_state(plane: ControlPlane, paths: Iterable[str]) -> State:
    """List the collections at `paths`, with a client that shares no code with `Client`."""
    found = [item["metadata"] for path in paths for item in plane._admin.call("GET", path)["items"]]
    return {f"{m['namespace']}/{m['name']}": f"{m['uid']}@{m['resourceVersion']}" for m in found}


def differences(actual: Mapping[str, str], expected: Mapping[str, str]) -> list[str]:
    return [
        f"{key} is {actual.get(key, 'missing')}, not {expected.get(key, 'gone')}"
        for key in sorted({*actual, *expected})
        if actual.get(key) != expected.get(key)
    ]


def _version(obj: Object[Any]) -> str:
    return f"{obj.uid}@{obj.resource_version}"
