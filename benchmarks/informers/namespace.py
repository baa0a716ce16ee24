"""One data set of Pods on a real API server."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from benchmarks.harness import pods
from benchmarks.harness.cluster import Cluster
from benchmarks.harness.errors import BenchmarkError

_WRITERS = 4
_LAX = "fieldValidation=Ignore"  # saves the server from parsing each body a second time


@dataclass
class PodNamespace:
    """One data set, in a namespace that the benchmark created."""

    cluster: Cluster
    name: str
    data_set: str
    names: list[str] = field(default_factory=list)
    pod_bytes: float = 0  # the mean size as served
    _owner: dict[str, str] = field(default_factory=dict)
    _writes: int = 0

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.name}"

    def prepare_for_controllers(self) -> None:
        """Create the ServiceAccount and the owner that the Pods need on a real cluster."""
        account = {"metadata": {"name": "default"}}  # a 409 is fine: a controller created it first
        self.cluster.request("POST", f"{self.path}/serviceaccounts", account)
        # The owner is a ConfigMap. With a missing owner the garbage collector would delete the
        # Pods, and a real ReplicaSet would manage them.
        owner = self.cluster.call(
            "POST", f"{self.path}/configmaps", {"metadata": {"name": "owner"}}
        )
        uid = json.loads(owner)["metadata"]["uid"]
        self._owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid}

    def seed(self, count: int, progress: Callable[[int], None]) -> None:
        """Create that many Pods, and write their statuses as a kubelet would."""
        total = 0
        pool = ThreadPoolExecutor(_WRITERS)
        try:
            for name, size in pool.map(self.create, range(count)):
                self.names.append(name)
                total += size
                progress(len(self.names))
        finally:
            pool.shutdown(cancel_futures=True)
        self.pod_bytes = total / count

    def create(self, index: int) -> tuple[str, int]:
        pod = pods.pod(self.data_set, index, self.name)
        name, status = pod["metadata"]["name"], pod.pop("status")
        pod["metadata"]["ownerReferences"][0].update(self._owner)
        self.cluster.call("POST", f"{self.path}/pods?fieldManager={pods.CREATOR}&{_LAX}", pod)
        return name, len(self._write_status(name, status))

    def remove(self, name: str) -> None:
        self.cluster.call("DELETE", f"{self.path}/pods/{name}")

    def update(self, name: str) -> str:
        """Change the Pod's status without changing its size, and return its resourceVersion."""
        self._writes += 1
        address = f"10.245.{self._writes // 250 % 250}.{self._writes % 250 + 1}"
        written = self._write_status(name, {"podIP": address, "podIPs": [{"ip": address}]})
        return str(json.loads(written)["metadata"]["resourceVersion"])

    def update_many(self, count: int, rate: float) -> dict[str, int]:
        """Update the Pods in turn, at most `rate` a second. Returns when each version was sent."""
        sent = {}
        due = time.monotonic()
        for _ in range(count):
            time.sleep(max(0, due - time.monotonic()))
            # Do not catch up after a late write: in a burst, one wake-up handles several events.
            due = time.monotonic() + 1 / rate
            now = time.time_ns()
            sent[self.update(self.names[self._writes % len(self.names)])] = now
        return sent

    def advance_revision(self) -> None:
        """Write an object that no subject watches, so that their resourceVersions fall behind."""
        self.cluster.call("POST", f"{self.path}/configmaps", {"metadata": {"generateName": "x-"}})

    def wait_until_cached(self, name: str, version: str) -> None:
        """Wait until the server's watch cache is filled, and has reached that version."""
        path = f"{self.path}/pods?resourceVersion=0&fieldSelector=metadata.name%3D{name}"
        for _ in range(600):
            if f'"resourceVersion":"{version}"'.encode() in self.cluster.request("GET", path).data:
                return
            time.sleep(0.1)
        raise BenchmarkError("the API server's watch cache did not fill")

    def serves_streaming_lists(self) -> bool:
        query = (
            "watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan"
            "&allowWatchBookmarks=true&timeoutSeconds=2&labelSelector=matches-nothing"
        )
        return (
            b"initial-events-end" in self.cluster.request("GET", f"{self.path}/pods?{query}").data
        )

    def _write_status(self, name: str, status: pods.Json) -> bytes:
        path = f"{self.path}/pods/{name}/status?fieldManager={pods.STATUS_WRITER}&{_LAX}"
        return self.cluster.call("PATCH", path, {"status": status})


@contextmanager
def pod_namespace(cluster: Cluster, data_set: str) -> Iterator[PodNamespace]:
    """Yield an empty data set in a new namespace, and clean up afterwards."""
    with cluster.namespace() as name:
        namespace = PodNamespace(cluster, name, data_set)
        try:
            if cluster.plane is None:
                namespace.prepare_for_controllers()
            yield namespace
        finally:
            cluster.clean_up(f"{namespace.path}/pods")
