"""A controller in the classic form: informers, a work queue and workers.

Each Foo owns a Deployment. The controller creates the Deployment, repairs it when someone changes
it, and copies its count of available replicas into the Foo's status. The handlers, the queue and
the workers are written out here, but `@manager.controller` can supply all three.

    kubectl apply -f examples/foo-crd.yaml
    python examples/sample_controller.py
    kubectl apply -f examples/foo.yaml
"""

import argparse
import logging
import threading
from contextlib import suppress
from typing import Any

from kubernetes.client import V1Deployment, V1ObjectMeta

from pyclientgo import Client, Manager, Model, Object, Resource, SharedInformerFactory, run_operator
from pyclientgo.errors import Conflict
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


FOOS = Resource("example.com/v1", "Foo", plural="foos", model=Foo)


class FooController:
    def __init__(self, client: Client, factory: SharedInformerFactory) -> None:
        self.client = client
        self.queue = RateLimitingQueue[str](name="foos")
        self.foos = factory.informer(FOOS)
        self.deployments = factory.informer(V1Deployment)
        # Handlers only queue keys. A Deployment is named after its Foo, so both have the same key.
        self.foos.add_handler(on_add=self.enqueue, on_update=lambda old, new: self.enqueue(new))
        self.deployments.add_handler(
            on_add=self.enqueue,
            on_update=lambda old, new: self.enqueue(new),
            on_delete=self.enqueue,
        )

    def enqueue(self, obj: Object[Any]) -> None:
        self.queue.add(obj.key)

    def run(self, stop: threading.Event, workers: int = 2) -> None:
        """Run the workers until `stop` is set. Call this only after the informers have synced."""
        threads = [threading.Thread(target=self.work) for _ in range(workers)]
        for thread in threads:
            thread.start()
        stop.wait()
        self.queue.shutdown()
        for thread in threads:
            thread.join()

    def work(self) -> None:
        with suppress(ShutDown):
            while True:
                with self.queue.processing() as key:
                    try:
                        self.reconcile(key)
                    except Conflict:  # the cached object was out of date, which is routine
                        self.queue.add_rate_limited(key)
                    except Exception:
                        log.exception("%s failed, and will be retried", key)
                        self.queue.add_rate_limited(key)
                    else:
                        self.queue.forget(key)

    def reconcile(self, key: str) -> None:
        foo = self.foos.lister.get(key)
        if foo is None or foo.deletion_timestamp:
            return  # the garbage collector deletes the Deployment, because the Foo owns it

        deployment = self.deployments.lister.get(key)
        if deployment is None:
            deployment = self.client.create(V1Deployment, new_deployment(foo), owner=foo)
            log.info("created Deployment %s with %d replicas", key, foo.spec.replicas)
        elif deployment.controller is None or deployment.controller.uid != foo.uid:
            log.warning("left Deployment %s alone: it does not belong to this Foo", key)
            return
        elif differences := conform(deployment, foo.spec):
            deployment = self.client.update(deployment)
            log.info("updated Deployment %s: %s", key, ", ".join(differences))
        # Wait until the cache has this version, or the next reconcile might repeat the write.
        self.deployments.wait_for(deployment, timeout=30)

        available = deployment.field("status", "availableReplicas", default=0)
        foo.status = FooStatus(available_replicas=available)
        if foo.modified:
            self.client.update_status(foo)
            log.info("reported on Foo %s: %d replicas are available", key, available)


def new_deployment(foo: Object[Foo]) -> dict[str, Any]:
    labels = {"example.com/foo": foo.uid}
    return {
        "metadata": {"name": foo.name},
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
    """Edit `deployment`, a private copy, to match the Foo. Returns a description of each edit."""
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


def setup(manager: Manager) -> None:
    manager.permit(V1Deployment, "create", "update")
    manager.permit(FOOS, "update", subresource="status")
    # Some clusters require this right before a Foo can be set as an owner.
    manager.permit(FOOS, "update", subresource="finalizers")
    # The manager calls `run` once the caches have synced.
    manager.add(FooController(manager.client, manager.informers).run)


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs a Deployment for each Foo.")
    run_operator(lambda manager, _: setup(manager), name="sample-controller", parser=parser)


if __name__ == "__main__":
    main()
