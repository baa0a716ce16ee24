"""lightkube has no informer, so this builds a minimal one from a list, a watch and a dict."""

# lightkube comes with the `bench` extra, which type checking does not need.
# mypy: disable-error-code="import-not-found"

import os
import threading
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from lightkube import ApiError, Client, KubeConfig
from lightkube.resources.core_v1 import Pod
from lightkube.types import OnErrorAction, OnErrorResult

from benchmarks.informers.subjects.protocol import Informer, Query, Read, serve


class Lightkube(Informer):
    def __init__(self) -> None:
        super().__init__()
        config = KubeConfig.from_file(os.environ["KUBECONFIG"])
        self.client = Client(config, namespace=self.namespace)
        self.pods: dict[str, Any] = {}

    def handle(self, pod: Any) -> None:
        self.pods[pod.metadata.name] = pod
        image = pod.spec.containers[0].image if self.counter.read_spec else None
        self.counter.seen(pod.metadata.name, pod.metadata.resourceVersion, image)

    def start(self) -> None:
        threading.Thread(target=self.reflect, daemon=True).start()

    def reflect(self) -> None:
        while True:
            try:
                self.watch(self.list())
            except ApiError as error:
                if error.status.code != HTTPStatus.GONE:
                    raise

    def list(self) -> str:
        # Pods are replaced page by page. That favours lightkube, as an atomic swap needs more
        # memory.
        gone = set(self.pods)
        listing: Any = self.client.list(Pod, chunk_size=500)
        for pod in listing:
            gone.discard(pod.metadata.name)
            self.handle(pod)
        for name in gone:
            del self.pods[name]
        return str(listing.resourceVersion)

    def watch(self, resource_version: str) -> None:
        events: Any = self.client.watch(Pod, resource_version=resource_version, on_error=_reconnect)
        for kind, pod in events:
            if kind == "DELETED":
                del self.pods[pod.metadata.name]
            else:
                self.handle(pod)

    def size(self) -> int:
        return len(self.pods)

    def reads(self, query: Query) -> dict[str, Read]:
        pods, names = self.pods, query.names
        return {
            "scan": lambda: sum(pod.status.phase == "Running" for pod in pods.values()),
            "get": lambda: sum(1 for name in names if pods[name].metadata.name),
            "typed": lambda: sum(1 for name in names if pods[name].spec.containers[0].image),
            "selector": lambda: sum(query.matches(pod.metadata.labels) for pod in pods.values()),
        }


def _reconnect(error: Exception, count: int) -> OnErrorResult:
    # After a 410, lightkube's own retry would restart the watch and miss the deletions.
    action = OnErrorAction.RAISE if isinstance(error, ApiError) else OnErrorAction.RETRY
    return OnErrorResult(action, sleep=0.1)


if __name__ == "__main__":
    serve(version("lightkube"), Lightkube())
