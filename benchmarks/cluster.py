"""The benchmark's own requests to the API server. They go through no subject's informer code."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self

import kubernetes
import urllib3

from benchmarks import pods
from benchmarks.errors import BenchmarkError

LABEL = "app.kubernetes.io/managed-by"
LABEL_VALUE = "pyclientgo-benchmark"
_WRITERS = 4
_LAX = "fieldValidation=Ignore"  # spares the server a second parse of each body


class Cluster:
    """An API server. `restart` is given for the local control plane, which is ours to discard."""

    def __init__(self, kubeconfig: Path, restart: Callable[[], None] | None = None) -> None:
        self.kubeconfig = kubeconfig
        self.restart = restart
        try:
            self._api: Any = kubernetes.config.new_client_from_config(
                str(kubeconfig), persist_config=False
            )
        except kubernetes.config.ConfigException as error:
            raise BenchmarkError(f"cannot use the kubeconfig: {error}") from error
        self._pool = self._api.rest_client.pool_manager

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        self._pool.clear()

    def request(self, method: str, path: str, body: object = None, *, timeout: float = 60) -> Any:
        """Send one request, and return the response whatever its status."""
        settings = self._api.configuration
        headers = {auth["key"]: auth["value"] for auth in settings.auth_settings().values()}
        patch = method == "PATCH"
        headers["Content-Type"] = "application/merge-patch+json" if patch else "application/json"
        # A 429 was not applied, so it is safe to repeat for every method.
        retries = urllib3.Retry(
            connect=2, read=0, status_forcelist=[429], allowed_methods=None, raise_on_status=False
        )
        try:
            return self._pool.request(
                method,
                settings.host + path,
                body=None if body is None else json.dumps(body),
                headers=headers,
                timeout=timeout,
                retries=retries,
            )
        except urllib3.exceptions.HTTPError as error:
            raise BenchmarkError(f"{method} {path} failed: {error}") from error

    def call(self, method: str, path: str, body: object = None) -> bytes:
        response = self.request(method, path, body)
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:
            detail = response.data[:500].decode(errors="replace")
            raise BenchmarkError(f"{method} {path} failed with {response.status}: {detail}")
        return bytes(response.data)

    def version(self) -> str:
        return str(json.loads(self.call("GET", "/version"))["gitVersion"])

    @contextmanager
    def namespace(self, data_set: str) -> Iterator["Namespace"]:
        """Create a namespace under a fresh name, and delete it with its Pods whatever happens."""
        metadata = {"generateName": "pyclientgo-bench-", "labels": {LABEL: LABEL_VALUE}}
        created = json.loads(self.call("POST", "/api/v1/namespaces", {"metadata": metadata}))
        namespace = Namespace(self, created["metadata"]["name"], data_set)
        try:
            if self.restart is None:
                namespace.prepare_for_controllers()
            yield namespace
        finally:
            if self.restart is None:
                namespace.delete()


@dataclass
class Namespace:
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
        """Give the Pods what a real cluster's admission and garbage collector demand."""
        account = {"metadata": {"name": "default"}}  # a 409 means that a controller was quicker
        self.cluster.request("POST", f"{self.path}/serviceaccounts", account)
        # A missing owner gets a Pod collected, and a real ReplicaSet would manage it.
        owner = self.cluster.call(
            "POST", f"{self.path}/configmaps", {"metadata": {"name": "owner"}}
        )
        uid = json.loads(owner)["metadata"]["uid"]
        self._owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid}

    def delete(self) -> None:
        try:
            self.cluster.call("DELETE", self.path)
            # The namespace controller would get to the Pods too, but not before we return.
            for _ in range(100):
                self.cluster.request("DELETE", f"{self.path}/pods", timeout=90)
                left = self.cluster.call("GET", f"{self.path}/pods?limit=1")
                if not json.loads(left)["items"]:
                    return
            raise BenchmarkError("its Pods are still there")
        except BenchmarkError as error:
            raise BenchmarkError(f"could not clean up namespace {self.name}: {error}") from error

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
        """Update Pod after Pod, `rate` a second at most. Gives when each version was sent."""
        sent = {}
        due = time.monotonic()
        for _ in range(count):
            time.sleep(max(0, due - time.monotonic()))
            # A late write is not made up for: a burst would let subjects share their wake-ups.
            due = time.monotonic() + 1 / rate
            now = time.time_ns()
            sent[self.update(self.names[self._writes % len(self.names)])] = now
        return sent

    def advance_revision(self) -> None:
        """Write something that no subject watches, so that all of them fall behind the store."""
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
