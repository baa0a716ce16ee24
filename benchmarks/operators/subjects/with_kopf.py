"""kopf: an event handler for the Deployments, and an index of the ConfigMaps.

kopf has no client, so the ConfigMap is written with the official one, as in kopf's tutorial. Two
things here favour kopf. First, the handler is `on.event`, because `on.create` and `on.update` would
also store a copy of each Deployment in an annotation and post Events. Second, a change to a
ConfigMap does not reconcile its Deployment, because kopf has no way to do that.
"""

# kopf comes with the `bench` extra, which type checking does not need.
# mypy: disable-error-code="import-not-found, untyped-decorator"

import sys
from typing import Any

import kopf
import kubernetes

from benchmarks.operators.subjects.protocol import FIELD_MANAGER, LABELS, WORKERS, Reporter

reporter = Reporter("kopf")


@kopf.on.startup()
def configure(settings: Any, memo: Any, **_: Any) -> None:
    settings.execution.max_workers = WORKERS
    kubernetes.config.load_kube_config()
    memo.core = kubernetes.client.CoreV1Api()


@kopf.index("", "v1", "configmaps")
async def config_maps(name: str, body: Any, **_: Any) -> dict[str, Any]:
    return {name: dict(body.get("data", {}))}


@kopf.on.event("apps", "v1", "deployments")
def reconcile(type: str | None, body: Any, patch: Any, memo: Any, **indexes: Any) -> None:
    reporter.count_reconcile()
    if type == "DELETED":
        return
    name, generation = body.meta.name, body.meta["generation"]
    data = {"image": body.spec["template"]["spec"]["containers"][0]["image"]}
    if data not in indexes["config_maps"].get(name, ()):
        metadata = {"name": name, "labels": LABELS}
        child = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
        kopf.append_owner_reference(child)
        memo.core.patch_namespaced_config_map(
            name,
            body.meta.namespace,
            child,
            field_manager=FIELD_MANAGER,
            force=True,
            _content_type="application/apply-patch+yaml",
        )
    if body.status.get("observedGeneration") != generation:
        patch.status["observedGeneration"] = generation


if __name__ == "__main__":
    kopf.run(standalone=True, namespaces=[sys.argv[-1]])
