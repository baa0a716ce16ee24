"""kopf: an event handler that keeps whole bodies in a dict.

`@kopf.index` would be the natural cache. But with it, the CPU for the first sync grows with the
square of the number of objects, and reaches minutes for the full set. The dict makes kopf faster.

The handlers are coroutines, so they do not wait for a thread pool. The list is fetched in chunks,
as kopf's documentation advises for large clusters. Nothing is written to the Pods.
"""

# kopf comes with the `bench` extra, which type checking does not need.
# mypy: disable-error-code="import-not-found, untyped-decorator"

import asyncio
import threading
from importlib.metadata import version
from typing import Any

import kopf

from benchmarks.informers.subjects.protocol import Informer, Query, Read, serve


class Kopf(Informer):
    def __init__(self) -> None:
        super().__init__()
        self.pods: dict[str, Any] = {}

        @kopf.on.login()
        async def login(**arguments: Any) -> Any:
            return kopf.login_with_kubeconfig(**arguments)

        @kopf.on.startup()
        async def configure(settings: kopf.OperatorSettings, **_: Any) -> None:
            settings.watching.chunk_size = 500
            settings.scanning.disabled = True
            settings.posting.enabled = False

        @kopf.on.event("", "v1", "pods")
        async def handle(event: kopf.RawEvent, **_: Any) -> None:
            pod: Any = event["object"]
            metadata = pod["metadata"]
            if event["type"] == "DELETED":
                self.pods.pop(metadata["name"], None)
                return
            self.pods[metadata["name"]] = pod
            image = pod["spec"]["containers"][0]["image"] if self.counter.read_spec else None
            self.counter.seen(metadata["name"], metadata["resourceVersion"], image)

    def start(self) -> None:
        operator = kopf.operator(standalone=True, namespaces=[self.namespace])
        threading.Thread(target=asyncio.run, args=(operator,), daemon=True).start()

    def size(self) -> int:
        return len(self.pods)

    def reads(self, query: Query) -> dict[str, Read]:
        pods, names = self.pods, query.names
        return {
            "scan": lambda: sum(pod["status"]["phase"] == "Running" for pod in pods.values()),
            "get": lambda: sum(1 for name in names if pods[name]["metadata"]["name"]),
            "typed": lambda: sum(1 for n in names if pods[n]["spec"]["containers"][0]["image"]),
            "selector": lambda: sum(query.matches(p["metadata"]["labels"]) for p in pods.values()),
        }


if __name__ == "__main__":
    serve(version("kopf"), Kopf())
