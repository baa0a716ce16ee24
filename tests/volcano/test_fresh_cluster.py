"""What needs a cluster of its own: one without CRDs, or with Kubernetes' own controllers."""

import pytest
from kubernetes.client import V1Deployment, V1Pod, V1ReplicaSet

from examples.volcano.models import JOBS, POD_GROUPS
from pyclientgo import Quantity, load_manifests
from pyclientgo.testing import ControlPlane, eventually
from tests.volcano import build
from tests.volcano.harness import CRDS, MANIFESTS

pytestmark = pytest.mark.e2e


@pytest.fixture
def plane(control_plane):  # The shared one has fetched the programs.
    with ControlPlane() as plane:
        plane.kubectl("apply", "-f", MANIFESTS / "rbac.yaml")
        yield plane


def test_missing_crds_are_named_and_the_work_begins_once_they_come(plane, start, user, caplog):
    start()
    eventually(lambda: "waiting for missing CRDs" in caplog.text)
    for name in ("jobflows.flow", "jobtemplates.flow", "jobs.batch", "podgroups.scheduling"):
        assert f"{name}.volcano.sh" in caplog.text

    user.create(V1Pod, build.pod())
    plane.install_crds(CRDS)
    user.templates("a")
    user.flow("a")
    user.wait_for(JOBS, "f-a")
    eventually(lambda: user.names(POD_GROUPS), timeout=60)


def test_a_deployment_has_one_group_through_a_rolling_update_and_none_at_zero(plane, start, user):
    plane.install_crds(CRDS)

    def rolled_out(cpu):
        """Plays the kubelet, and returns the group once it is the only one and all pods name it."""
        pods = user.list(V1Pod)
        for pod in pods:
            if pod.field("status", "phase") == "Pending":
                ready = [{"type": "Ready", "status": "True"}]
                user.set_status(V1Pod, pod.name, phase="Running", conditions=ready)
        assert [pod.spec.containers[0].resources.requests["cpu"] for pod in pods] == [cpu] * 3
        names = [pod.annotations.get("scheduling.k8s.io/group-name") for pod in pods]
        assert names == user.names(POD_GROUPS) * 3
        group = user.get(POD_GROUPS, names[0])
        assert group.controller.uid == user.get(V1ReplicaSet, pods[0].controller.name).uid
        return group

    def needs(cpu):
        amounts = {"count/pods": 2, "pods": 2, "cpu": cpu, "memory": "128Mi"}
        amounts |= {"requests.cpu": cpu, "requests.memory": "128Mi"}
        return 2, {name: Quantity(amount) for name, amount in amounts.items()}

    def asked(group):
        return group.spec.min_member, {n: Quantity(q) for n, q in group.spec.min_resources.items()}

    with plane.controller_manager("deployment", "replicaset"):
        operator = start()
        (body,) = load_manifests(MANIFESTS / "samples/deployment.yaml")
        user.create(V1Deployment, body)
        first = eventually(lambda: rolled_out("300m"), timeout=60)
        assert asked(first) == needs("600m")

        body["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "500m"
        user.patch(V1Deployment, "gang", spec=body["spec"])
        second = eventually(lambda: rolled_out("500m"), timeout=60)
        assert asked(second) == needs(1)
        assert second.name != first.name

        user.patch(V1Deployment, "gang", spec={"replicas": 0})
        eventually(lambda: user.names(V1Pod) == [], timeout=60)
        operator.settle()
        assert user.names(POD_GROUPS) == []
