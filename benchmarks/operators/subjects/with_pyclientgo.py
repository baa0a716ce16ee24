"""pyclientgo's Manager. The first argument chooses the models: `official` or `own`."""

import sys
from typing import Any

from benchmarks.operators.subjects.protocol import FIELD_MANAGER, LABELS, WORKERS, Reporter
from pyclientgo import Client, Manager


def run(deployment_kind: Any, config_map_kind: Any, namespace: str) -> None:
    client = Client.from_environment()
    manager = Manager(client, namespaces=[namespace])
    deployments = manager.informers.informer(deployment_kind)
    config_maps = manager.informers.informer(config_map_kind)

    def read_images() -> int:
        lister = deployments.lister
        return sum(1 for key in lister.keys() if _image(lister.get(key)))  # noqa: SIM118

    reporter = Reporter("pyclientgo", read_images)

    @manager.controller(deployments, owns=[config_maps], workers=WORKERS)
    def reconcile(key: str) -> None:
        reporter.count_reconcile()
        deployment = deployments.lister.get(key)
        if deployment is None:
            return
        data = {"image": _image(deployment)}
        current = config_maps.lister.get(key)
        if current is None or current.model.data != data:
            body = {"metadata": {"name": deployment.name, "labels": LABELS}, "data": data}
            client.apply(
                config_map_kind, body, owner=deployment, field_manager=FIELD_MANAGER, force=True
            )
        status = deployment.ensure_status()
        if status.observed_generation != deployment.generation:
            status.observed_generation = deployment.generation
            client.update_status(deployment)

    manager.run()


def _image(deployment: Any) -> Any:
    return deployment.spec.template.spec.containers[0].image


if __name__ == "__main__":
    models, namespace = sys.argv[1:]
    if models == "own":
        from benchmarks.operators.subjects.own_models import CONFIG_MAPS, DEPLOYMENTS

        run(DEPLOYMENTS, CONFIG_MAPS, namespace)
    else:
        from kubernetes.client import V1ConfigMap, V1Deployment

        run(V1Deployment, V1ConfigMap, namespace)
