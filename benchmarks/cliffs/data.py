"""The objects that are replayed.

The replay server serves only Pods, and an informer decodes only an object's metadata. So a custom
resource or a Secret is served as a Pod that has that kind's fields.
"""

import base64
import random
import uuid
from collections.abc import Callable, Iterable, Iterator

import msgspec

from benchmarks.harness import pods
from benchmarks.harness.pods import Json
from benchmarks.informers.recording import JSON, LIST_VERSION, NAMESPACE, Recording

_SECRET_BYTES = 96 * 1024
_DISTINCT_PODS = 997


class Listed(Recording):
    """A recording of the given objects."""

    def __init__(self, objects: Iterable[Json]) -> None:
        super().__init__(0)
        for obj in objects:
            self.names.append(obj["metadata"]["name"])
            self._items[JSON].append(msgspec.json.encode(obj))

    @property
    def size(self) -> int:
        """The bytes of JSON in the list."""
        return sum(map(len, self._items[JSON]))


def with_references(count: int, key: str) -> Iterator[Json]:
    """Yield custom resources that each hold 200 references, whose first JSON key is `key`."""
    for index in range(count):
        references = [
            {key: "v1", "kind": "ConfigMap", "name": f"part-{index}-{n}"} for n in range(200)
        ]
        head = {"apiVersion": "v1", "kind": "Pod", "metadata": _metadata(index)}
        yield head | {"spec": {"references": references}}


def secrets(count: int, content: Callable[[random.Random], bytes]) -> Iterator[Json]:
    for index in range(count):
        data = base64.b64encode(content(random.Random(index))).decode()
        yield {"metadata": _metadata(index), "data": {"content": data}, "type": "Opaque"}


def random_bytes(rng: random.Random) -> bytes:
    return rng.randbytes(_SECRET_BYTES)


def settings_file(rng: random.Random) -> bytes:
    line = "- name: shop-%03d\n  host: db-%02d.storage.svc.cluster.local\n  port: 5432\n"
    lines = (line % (rng.randrange(1000), rng.randrange(100)) for _ in range(_SECRET_BYTES // 60))
    return "".join(lines).encode()[:_SECRET_BYTES]


class Fleet:
    """Pods of many workloads, and changes to them. Without `reuse_labels`, no labels repeat."""

    def __init__(self, count: int, workloads: int, *, reuse_labels: bool = True) -> None:
        self._replicas = count // workloads
        self._reuse_labels = reuse_labels
        self._bodies = [pods.served("replica", n, NAMESPACE) for n in range(_DISTINCT_PODS)]
        self._rng = random.Random(0)
        # The serial number of the Pod in each place. A replacement Pod gets a new number.
        self._serials = list(range(count))
        self._version = LIST_VERSION

    def listed(self) -> Iterator[Json]:
        """Yield the Pods one workload after another, because the server sorts a list by name."""
        for place in range(len(self._serials)):
            pod = self._pod(place, place + 1)
            del pod["kind"], pod["apiVersion"]
            yield pod

    def churn(self) -> Iterator[list[bytes]]:
        """Yield events that change each Pod once, in random order. One Pod in four is replaced."""
        count = len(self._serials)
        for place in self._rng.sample(range(count), count):
            if self._rng.random() < 0.25:
                deleted = self._event("DELETED", place)
                self._serials[place] += count
                yield [deleted, self._event("ADDED", place)]
            else:
                yield [self._event("MODIFIED", place)]

    def _event(self, type: str, place: int) -> bytes:
        self._version += 1
        pod = self._pod(place, self._version)
        return msgspec.json.encode({"type": type, "object": pod}) + b"\n"

    def _pod(self, place: int, version: int) -> Json:
        serial, workload = self._serials[place], place // self._replicas
        body, app = self._bodies[serial % _DISTINCT_PODS], f"shop-{workload:05d}"
        (owner,) = body["metadata"]["ownerReferences"]
        revision = workload if self._reuse_labels else version
        metadata = body["metadata"] | {
            "name": f"{app}-{serial:08x}",
            "uid": _uid(serial),
            "resourceVersion": str(version),
            "labels": {"app": app, "tier": "web", "pod-template-hash": f"{revision:010x}"},
            "ownerReferences": [owner | {"name": app, "uid": _uid(revision)}],
        }
        return body | {"metadata": metadata}


def _metadata(index: int) -> Json:
    name, version = f"object-{index:06d}", str(index + 1)
    return {"name": name, "namespace": NAMESPACE, "uid": _uid(index), "resourceVersion": version}


def _uid(number: int) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(number)))
