"""pyclientgo: an informer from a factory. Arguments before the namespace are `option=JSON`."""

import json
import os
import sys
from collections.abc import Sequence
from typing import Any

import msgspec
from kubernetes.client import V1Pod

from benchmarks.informers.subjects.protocol import Informer, Query, Queue, Read, serve
from pyclientgo import Client, Object, SharedInformerFactory, __version__
from pyclientgo.client._internal import Feed
from pyclientgo.workqueue import RateLimitingQueue


class Status(msgspec.Struct, frozen=True):
    phase: str = ""


class Phase(msgspec.Struct, frozen=True):
    status: Status = Status()


class Pyclientgo(Informer):
    def __init__(self) -> None:
        super().__init__()
        pairs = (argument.partition("=") for argument in sys.argv[1:-1])
        options = {name: json.loads(value) for name, _, value in pairs}
        self._count_lists()
        self.factory = SharedInformerFactory(Client.from_kubeconfig(os.environ["KUBECONFIG"]))
        self.pods = self.factory.informer(V1Pod, namespaces=[self.namespace], **options)
        self.pods.add_handler(on_add=self.handle, on_update=lambda old, new: self.handle(new))

    def _count_lists(self) -> None:
        """Count list requests, to detect an informer that fell back from streaming to a list."""
        original, self.lists = Feed.list, 0

        def counted(*args: Any, **kwargs: Any) -> Any:
            self.lists = (self.lists or 0) + 1
            return original(*args, **kwargs)

        Feed.list = counted  # type: ignore[method-assign]

    def handle(self, pod: Object[V1Pod]) -> None:
        image = _image(pod) if self.counter.read_spec else None
        self.counter.seen(pod.name, pod.resource_version, image)

    def start(self) -> None:
        self.factory.start()

    def size(self) -> int:
        return len(self.pods.lister)

    def reads(self, query: Query) -> dict[str, Read]:
        self.pods.add_index("app", lambda pod: [pod.labels["app"]])
        lister = self.pods.lister
        keys = [f"{query.namespace}/{name}" for name in query.names]
        return {
            "scan": lambda: sum(pod.field("status", "phase") == "Running" for pod in lister.list()),
            "shape_scan": lambda: sum(
                pod.read(Phase).status.phase == "Running" for pod in lister.list()
            ),
            "get": lambda: sum(1 for key in keys if (pod := lister.get(key)) and pod.name),
            "typed": lambda: sum(1 for key in keys if (pod := lister.get(key)) and _image(pod)),
            "selector": lambda: len(lister.list(selector=query.selector)),
            "index": lambda: len(lister.by_index("app", query.app)),
        }


class WorkQueue(Queue):
    def __init__(self) -> None:
        self.queue = RateLimitingQueue[str]()

    def fill(self, keys: Sequence[str]) -> None:
        for key in keys:
            self.queue.add(key)

    def take(self, count: int) -> None:
        for _ in range(count):
            self.queue.done(self.queue.get())


def _image(pod: Object[V1Pod]) -> str | None:
    spec = pod.spec
    return spec.containers[0].image if spec else None


if __name__ == "__main__":
    serve(__version__, Pyclientgo(), WorkQueue())
