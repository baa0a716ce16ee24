"""An operator that reads one Pod, prints whether `kubernetes` was imported, and keeps running.

The first argument chooses the Pod's model: `own` or `official`.
"""

import os
import sys
from typing import Any

from pyclientgo import Client, Manager, Model, Resource


class Container(Model):
    name: str
    image: str


class Spec(Model):
    containers: list[Container]


class Pod(Model):
    spec: Spec


def main(models: str, namespace: str) -> None:
    model: type[Any] = Pod
    if models == "official":
        from kubernetes.client import V1Pod

        model = V1Pod
    manager = Manager(Client.from_kubeconfig(os.environ["KUBECONFIG"]))
    pods = manager.informers.informer(Resource("v1", "Pod", model=model), namespaces=[namespace])

    @manager.controller(pods)
    def reconcile(key: str) -> None:
        pod: Any = pods.lister.get(key)
        if pod.spec.containers[0].image:
            print("kubernetes" in sys.modules, flush=True)

    manager.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
