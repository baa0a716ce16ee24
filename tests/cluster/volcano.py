"""The Volcano manager in a Pod on kind, grouping the Pods of real workloads.

Volcano's scheduler is not there, so the manager is told to group the default scheduler's Pods in
one namespace. They then really run.
"""

import sys

import pytest
import yaml
from kubernetes.client import V1Deployment, V1Pod, V1PriorityClass, V1StatefulSet

from examples.volcano.models import POD_GROUPS
from pyclientgo import Quantity, Resource, load_manifests
from pyclientgo.testing import eventually
from tests.cluster.commands import run
from tests.volcano.harness import MANIFESTS

pytestmark = pytest.mark.timeout(900)

HOME, NAME, IMAGE = "volcano-system", "vc-controller-manager", "volcano-manager:test"
GROUP_NAME, PREEMPTABLE = "scheduling.k8s.io/group-name", "volcano.sh/preemptable"
NAMESPACES = Resource("v1", "Namespace")


@pytest.fixture(scope="module")
def crds(client, kubectl, build_example):
    if client.get(NAMESPACES, HOME, missing_ok=True):
        pytest.fail(f"this cluster has {HOME} already, and the test would delete it")
    build_example("volcano", IMAGE)
    kubectl("create", "-f", MANIFESTS / "crds.yaml")  # which fails if Volcano's are there
    try:
        kubectl("create", "namespace", HOME)
        yield
    finally:
        kubectl("delete", "-f", MANIFESTS / "crds.yaml")
        client.delete(NAMESPACES, HOME, missing_ok=True)


@pytest.fixture(scope="module", params=["shipped", "generated"], autouse=True)
def manager(request, client, kubectl, namespace, crds):
    """Its generated Deployment, with the rights of rbac.yaml or with the generated ones."""
    flags = [f"--image={IMAGE}", "--scheduler-name=default-scheduler", f"--namespace={namespace}"]
    printed = run(sys.executable, "examples/volcano", "manifests", "--replicas=1", *flags)
    if request.param == "shipped":
        (deployment,) = (d for d in yaml.safe_load_all(printed) if d["kind"] == "Deployment")
        deployment["spec"]["template"]["spec"]["serviceAccountName"] = "pyclientgo-volcano"
        _, *rbac = yaml.safe_load_all((MANIFESTS / "rbac.yaml").read_text())  # not the Namespace
        printed = yaml.safe_dump_all([*rbac, deployment])
    kubectl("apply", "--validate=strict", "-f", "-", input=printed)
    try:
        kubectl("rollout", "status", "-n", HOME, f"deployment/{NAME}", "--timeout=300s")
        yield
        (pod,) = client.list(V1Pod, namespace=HOME)
        assert pod.field("status", "containerStatuses", 0, "restartCount") == 0
        assert "Forbidden" not in kubectl("logs", "-n", HOME, pod.name)
    finally:
        print(kubectl("get", "pods,events", "-n", HOME))  # shown on failure
        print(kubectl("logs", "-n", HOME, "-l", f"app.kubernetes.io/name={NAME}", "--tail=40"))
        kubectl("delete", "--cascade=foreground", "-f", "-", input=printed)


@pytest.fixture
def workload(image):
    """The sample Deployment, with two small Pods that stop at once."""
    (sample,) = load_manifests(MANIFESTS / "samples/deployment.yaml")
    spec = sample["spec"] | {"replicas": 2}
    pod = spec["template"]["spec"]
    del pod["schedulerName"]
    pod["terminationGracePeriodSeconds"] = 0
    pod["containers"][0] |= {"image": image, "resources": {"requests": {"cpu": "10m"}}}
    return {"metadata": sample["metadata"], "spec": spec}


@pytest.fixture
def grouped(client, namespace):
    """Waits until two running Pods name the only group, and it passes `check`."""

    def group(check):
        pods = client.list(V1Pod, namespace=namespace)
        groups = client.list(POD_GROUPS, namespace=namespace)
        assert [pod.field("status", "phase") for pod in pods] == ["Running"] * 2
        assert [pod.annotations.get(GROUP_NAME) for pod in pods] == [g.name for g in groups] * 2
        assert {pod.controller.uid for pod in pods} == {groups[0].controller.uid}
        assert check(groups[0]), groups[0].to_dict()
        return groups[0]

    return lambda check: eventually(lambda: group(check), 180)


def asks_for(cpu):
    return lambda g: (
        (g.spec.min_member, Quantity(g.spec.min_resources["cpu"])) == (2, Quantity(cpu))
    )


def await_nothing(client, namespace):
    kinds = (V1Pod, POD_GROUPS)
    eventually(lambda: not any(client.list(kind, namespace=namespace) for kind in kinds), 180)


def test_a_deployment_has_one_group_through_a_rollout_and_none_at_zero(
    client, namespace, workload, grouped
):
    key = client.create(V1Deployment, workload, namespace=namespace).key
    try:
        first = grouped(asks_for("20m"))
        workload["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = (
            "15m"
        )
        client.patch(V1Deployment, key, {"spec": workload["spec"]})
        second = grouped(asks_for("30m"))
        assert second.name != first.name

        client.delete(POD_GROUPS, second.key)
        assert grouped(lambda group: group.uid != second.uid).name == second.name

        client.patch(V1Deployment, key, {"spec": {"replicas": 0}})
        await_nothing(client, namespace)
    finally:
        client.delete(V1Deployment, key)


def test_a_stateful_sets_group_loses_what_its_template_drops_and_goes_with_it(
    request, client, namespace, workload, grouped
):
    priority = client.create(V1PriorityClass, {"metadata": {"generateName": "test-"}, "value": 1})
    request.addfinalizer(lambda: client.delete(V1PriorityClass, priority.name))
    template = workload["spec"]["template"]
    template["spec"]["priorityClassName"] = priority.name
    template["metadata"]["labels"][PREEMPTABLE] = "true"
    template["metadata"]["annotations"] = {
        "scheduling.volcano.sh/queue-name": "research",
        "volcano.sh/network-topology-mode": "soft",
        PREEMPTABLE: "true",
    }

    def choices(group):
        fields = [group.field("spec", f) for f in ("queue", "priorityClassName", "networkTopology")]
        return [*fields, group.labels.get(PREEMPTABLE), group.annotations.get(PREEMPTABLE)]

    key = client.create(V1StatefulSet, workload, namespace=namespace).key
    try:
        first = grouped(asks_for("20m"))
        assert choices(first) == ["research", priority.name, {"mode": "soft"}, "true", "true"]

        metadata = {"labels": {PREEMPTABLE: None}, "annotations": None}
        dropped = {"metadata": metadata, "spec": {"priorityClassName": None}}
        client.patch(V1StatefulSet, key, {"spec": {"template": dropped}})
        second = grouped(lambda group: choices(group) == ["default", None, None, None, None])
        assert second.uid == first.uid
    finally:
        client.delete(V1StatefulSet, key)
    await_nothing(client, namespace)
