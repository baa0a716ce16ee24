"""A controller in the classic form: informers, a work queue and workers.

Each Foo owns a Deployment. The controller creates it, repairs it when someone changes it, and
copies its available replicas into the Foo's status. `Manager` does the plumbing below for you.

    kubectl apply -f examples/foo-crd.yaml
    python -m examples.sample_controller
    kubectl apply -f examples/foo.yaml
"""

import argparse
import logging
import signal
import threading
from contextlib import suppress
from typing import Any

from kubernetes.client import V1Deployment, V1ObjectMeta

from pyclientgo import Client, Model, Object, Resource, SharedInformerFactory
from pyclientgo.errors import Conflict, Error, Stopped
from pyclientgo.workqueue import RateLimitingQueue, ShutDown

log = logging.getLogger("sample-controller")


class FooSpec(Model):
    image: str
    replicas: int = 1


class FooStatus(Model):
    available_replicas: int = 0


class Foo(Model):
    metadata: V1ObjectMeta
    spec: FooSpec
    status: FooStatus | None = None


FOOS = Resource("example.com/v1", "Foo", model=Foo)


class FooController:
    def __init__(self, client: Client, factory: SharedInformerFactory) -> None:
        self.client = client
        self.queue = RateLimitingQueue[str](name="foos")
        self.foos = factory.informer(FOOS)
        self.deployments = factory.informer(V1Deployment)
        # Handlers only queue keys. A Deployment has its Foo's name, and so its key.
        self.foos.add_handler(on_add=self.enqueue, on_update=lambda old, new: self.enqueue(new))
        self.deployments.add_handler(
            on_add=self.enqueue,
            on_update=lambda old, new: self.enqueue(new),
            on_delete=self.enqueue,
        )

    def enqueue(self, obj: Object[Any]) -> None:
        self.queue.add(obj.key)

    def run(self, workers: int = 2) -> None:
        """Work until the queue is shut down. The informers must have synced."""
        threads = [threading.Thread(target=self.work) for _ in range(workers)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def work(self) -> None:
        with suppress(ShutDown):
            while True:
                with self.queue.processing() as key:
                    try:
                        self.reconcile(key)
                    except Conflict:  # the cache was behind, which is routine
                        self.queue.add_rate_limited(key)
                    except Exception:
                        log.exception("%s failed, and will be retried", key)
                        self.queue.add_rate_limited(key)
                    else:
                        self.queue.forget(key)

    def reconcile(self, key: str) -> None:
        foo = self.foos.lister.get(key)
        if foo is None or foo.deletion_timestamp:
            return  # Kubernetes collects the Deployment, through its owner reference

        deployment = self.deployments.lister.get(key)
        if deployment is None:
            deployment = self.client.create(V1Deployment, new_deployment(foo))
            log.info("created Deployment %s with %d replicas", key, foo.spec.replicas)
        elif deployment.controller is None or deployment.controller.uid != foo.uid:
            log.warning("left Deployment %s alone: it does not belong to this Foo", key)
            return
        elif differences := conform(deployment, foo.spec):
            deployment = self.client.update(deployment)
            log.info("updated Deployment %s: %s", key, ", ".join(differences))
        self.deployments.wait_for(deployment, timeout=30)  # or the next pass might write it again

        available = deployment.field("status", "availableReplicas", default=0)
        foo.status = FooStatus(available_replicas=available)
        if foo.modified:
            self.client.update_status(foo)
            log.info("reported on Foo %s: %d replicas are available", key, available)


def new_deployment(foo: Object[Foo]) -> dict[str, Any]:
    labels = {"example.com/foo": foo.uid}
    return {
        "metadata": {
            "namespace": foo.namespace,
            "name": foo.name,
            "ownerReferences": [foo.controller_reference()],
        },
        "spec": {
            "replicas": foo.spec.replicas,
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"containers": [{"name": "main", "image": foo.spec.image}]},
            },
        },
    }


def conform(deployment: Object[V1Deployment], wanted: FooSpec) -> list[str]:
    """Edit the view, which is ours alone, to match the Foo. Returns what had to change."""
    spec = deployment.spec
    assert spec is not None and spec.template.spec is not None
    container = spec.template.spec.containers[0]
    differences = []
    if spec.replicas != wanted.replicas:
        differences.append(f"replicas {spec.replicas} -> {wanted.replicas}")
        spec.replicas = wanted.replicas
    if container.image != wanted.image:
        differences.append(f"image {container.image} -> {wanted.image}")
        container.image = wanted.image
    return differences


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs a Deployment for each Foo.")
    parser.add_argument("--kubeconfig", help="default: KUBECONFIG, ~/.kube/config or in-cluster")
    path = parser.parse_args().kubeconfig
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")

    client = Client.from_environment() if path is None else Client.from_kubeconfig(path)
    with client, SharedInformerFactory(client) as factory:
        controller = FooController(client, factory)

        def stop(*_: object) -> None:
            controller.queue.shutdown()
            factory.stop()

        signal.signal(signal.SIGTERM, stop)
        signal.signal(signal.SIGINT, stop)
        factory.start()
        with suppress(Stopped):
            factory.wait_for_sync(timeout=60)
            controller.run()


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        raise SystemExit(f"sample-controller: {error}") from error
