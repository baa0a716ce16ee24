"""Creates the Deployments in one namespace, checks a subject's work on them, and resets them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from time import sleep

from benchmarks.harness.cluster import Cluster
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.parallel import in_parallel
from benchmarks.operators import deployments
from benchmarks.operators.deployments import Json
from benchmarks.operators.subjects.protocol import LABELS

_CHILDREN = ",".join(f"{name}={value}" for name, value in LABELS.items())
_LAX = "fieldValidation=Ignore"  # saves the server from parsing each body a second time
_CONTROLLER_WAIT = 3  # seconds; the Deployment controller needs a few milliseconds


class Workload:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self.cluster = cluster
        self.namespace = namespace
        self.deployments = f"/apis/apps/v1/namespaces/{namespace}/deployments"
        self.config_maps = f"/api/v1/namespaces/{namespace}/configmaps"
        self.mean_bytes = 0.0  # of a Deployment, as served
        self._expected: dict[str, Json] = {}  # the Deployments as first served, by name
        self._used = False

    def __len__(self) -> int:
        return len(self._expected)

    def prepare(self, count: int) -> None:
        """Make sure that `count` unreconciled Deployments exist. `count` must never decrease."""
        if self._used:
            self.cluster.delete_all(self.config_maps, _CHILDREN)
            in_parallel(self._reset_status, self._expected)
        if served := in_parallel(self._create, range(len(self), count)):
            self.mean_bytes = sum(map(len, served)) / len(served)
            for body in map(json.loads, served):
                self._expected[body["metadata"]["name"]] = _compared(body)
        self._used = True

    def unfinished(self) -> str | None:
        """Describe one thing that the subject has not done or has done wrong, or return None."""
        children = {
            child["metadata"]["name"]: child
            for child in self.cluster.items(self.config_maps, _CHILDREN)
        }
        if len(children) != len(self):
            return f"there are {len(children)} ConfigMaps for {len(self)} Deployments"
        parents = list(self.cluster.items(self.deployments))
        if len(parents) != len(self):
            return f"there are {len(parents)} Deployments, not {len(self)}"
        for parent in parents:
            metadata = parent["metadata"]
            name = metadata["name"]
            child = children.get(name, {})
            image = parent["spec"]["template"]["spec"]["containers"][0]["image"]
            if child.get("data") != {"image": image}:
                return f"ConfigMap {name} does not hold the image"
            owners = child["metadata"].get("ownerReferences", [])
            if [(o["uid"], o.get("controller")) for o in owners] != [(metadata["uid"], True)]:
                return f"ConfigMap {name} is not controlled by its Deployment"
            if parent["status"].pop("observedGeneration", None) != metadata["generation"]:
                return f"Deployment {name} lacks its observedGeneration"
            if _compared(parent) != self._expected[name]:
                return f"more of Deployment {name} has changed than its observedGeneration"
        return None

    def refuse_deployment_controller(self) -> None:
        """Raise if the cluster's own Deployment controller is on. The probe has zero replicas."""
        probe = deployments.deployment(0)
        probe["metadata"]["name"], probe["spec"]["replicas"] = "probe", 0
        self.cluster.call("POST", self.deployments, probe)
        sleep(_CONTROLLER_WAIT)
        status = json.loads(self.cluster.call("GET", f"{self.deployments}/probe"))["status"]
        self.cluster.call("DELETE", f"{self.deployments}/probe")
        if "observedGeneration" in status:
            raise BenchmarkError(
                "this cluster runs the Deployment controller, which would write the statuses in "
                "the subjects' place and make thousands of Pods. `make bench-kind` creates a "
                "cluster without it, from benchmarks/kind.yaml."
            )

    def _create(self, index: int) -> bytes:
        body = deployments.deployment(index)
        self.cluster.call("POST", f"{self.deployments}?fieldManager=helm&{_LAX}", body)
        return self._reset_status(body["metadata"]["name"])

    def _reset_status(self, name: str) -> bytes:
        path = f"{self.deployments}/{name}/status?fieldManager=kube-controller-manager&{_LAX}"
        return self.cluster.call("PATCH", path, {"status": deployments.status(name)})


@contextmanager
def workload_in(cluster: Cluster) -> Iterator[Workload]:
    """Yield an empty workload in a new namespace, and clean up afterwards."""
    with cluster.namespace() as name:
        workload = Workload(cluster, name)
        try:
            yield workload
        finally:
            cluster.clean_up(workload.config_maps, _CHILDREN)
            cluster.clean_up(workload.deployments)


def _compared(body: Json) -> Json:
    """Return the parts of a Deployment that a subject must not change."""
    metadata = {
        name: body["metadata"].get(name) for name in ("labels", "annotations", "finalizers")
    }
    return {"metadata": metadata, "spec": body["spec"], "status": body["status"]}
