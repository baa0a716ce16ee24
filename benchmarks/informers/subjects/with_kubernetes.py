"""The official client's `kubernetes.informer`, which caches its typed models."""

import os
from typing import Any

import kubernetes
from kubernetes import client, config, informer

from benchmarks.informers.subjects.protocol import Informer, Query, Read, serve


class Official(Informer):
    def __init__(self) -> None:
        super().__init__()
        config.load_kube_config(os.environ["KUBECONFIG"])
        self.pods: Any = informer.SharedInformer(
            client.CoreV1Api().list_namespaced_pod, namespace=self.namespace
        )
        self.pods.add_event_handler(informer.ADDED, self.handle)
        self.pods.add_event_handler(informer.MODIFIED, self.handle)

    def handle(self, pod: Any) -> None:
        image = pod.spec.containers[0].image if self.counter.read_spec else None
        self.counter.seen(pod.metadata.name, pod.metadata.resource_version, image)

    def start(self) -> None:
        self.pods.start()

    def size(self) -> int:
        return len(self.pods.cache.list_keys())

    def reads(self, query: Query) -> dict[str, Read]:
        get, pods = self.pods.cache.get_by_key, self.pods.cache.list
        keys = [f"{query.namespace}/{name}" for name in query.names]
        return {
            "scan": lambda: sum(pod.status.phase == "Running" for pod in pods()),
            "get": lambda: sum(1 for key in keys if get(key).metadata.name),
            "typed": lambda: sum(1 for key in keys if get(key).spec.containers[0].image),
            "selector": lambda: sum(query.matches(pod.metadata.labels) for pod in pods()),
        }


if __name__ == "__main__":
    serve(kubernetes.__version__, Official())
