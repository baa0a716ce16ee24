from datetime import timedelta

import pytest
from kubernetes.client import V1Pod

from examples.volcano.podgroup.usage import quota_usage
from tests.volcano.build import NOW, container, pod, stamp, view

COUNTS = {"count/pods": "1", "pods": "1"}


def usage(body, **metadata):
    amounts = quota_usage(view(V1Pod, body, **metadata), NOW)
    return {name: str(amount) for name, amount in amounts.items()}


def step(cpu, bound):
    return container(**{bound: {"cpu": cpu}})


def sidecar(cpu, bound):
    return step(cpu, bound) | {"restartPolicy": "Always"}


def test_a_pod_that_asks_for_nothing_still_counts():
    assert usage(pod()) == COUNTS


@pytest.mark.parametrize("bound", ["requests", "limits"])
@pytest.mark.parametrize(
    ("init", "expected"),
    [
        pytest.param([], "3", id="containers add up"),
        pytest.param([(step, "2"), (step, "2")], "3", id="init containers do not"),
        pytest.param([(step, "5"), (step, "4")], "5", id="the largest init container"),
        pytest.param([(sidecar, "4")], "7", id="sidecars run beside the containers"),
        pytest.param([(sidecar, "1"), (step, "5")], "6", id="and beside later init containers"),
        pytest.param([(step, "5"), (sidecar, "1")], "5", id="but not beside earlier ones"),
    ],
)
def test_usage_is_the_peak_over_the_pods_life(init, expected, bound):
    body = pod(
        containers=[step("1", bound), step("2", bound)],
        initContainers=[make(cpu, bound) for make, cpu in init],
    )
    assert usage(body)[f"{bound}.cpu"] == expected


def test_each_resource_has_its_own_peak():
    body = pod(
        requests={"cpu": "2", "memory": "1Gi"},
        initContainers=[container(requests={"cpu": "1", "memory": "3Gi"})],
    )
    assert (usage(body)["cpu"], usage(body)["memory"]) == ("2", "3Gi")


def test_overhead_adds_to_every_request_but_only_to_limits_that_are_set():
    body = pod(
        containers=[container(requests={"cpu": "1"}, limits={"cpu": "2"})],
        overhead={"cpu": "100m", "memory": "10Mi"},
    )
    assert usage(body) == COUNTS | {
        "cpu": "1100m",
        "requests.cpu": "1100m",
        "limits.cpu": "2100m",
        "memory": "10Mi",
        "requests.memory": "10Mi",
    }


def test_pod_level_resources_are_left_out():
    assert usage(pod(resources={"requests": {"cpu": "4"}})) == COUNTS


@pytest.mark.parametrize("name", ["cpu", "memory", "ephemeral-storage"])
def test_standard_resources_count_requests_and_limits(name):
    body = pod(containers=[container(requests={name: "1"}, limits={name: "2"})])
    assert usage(body) == COUNTS | {name: "1", f"requests.{name}": "1", f"limits.{name}": "2"}


@pytest.mark.parametrize("name", ["hugepages-2Mi", "nvidia.com/gpu"])
def test_huge_pages_and_extended_resources_count_requests_only(name):
    body = pod(containers=[container(requests={name: "2"}, limits={name: "2"})])
    assert usage(body) == COUNTS | {name: "2", f"requests.{name}": "2"}


def test_other_resources_of_kubernetes_itself_are_not_counted():
    assert usage(pod(requests={"kubernetes.io/batch-cpu": "1"})) == COUNTS


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_a_finished_pod_counts_only_as_an_object(phase):
    assert usage(pod(requests={"cpu": "1"}, phase=phase)) == {"count/pods": "1"}


@pytest.mark.parametrize(("seconds_ago", "expected"), [(30, COUNTS), (31, {"count/pods": "1"})])
def test_a_deleted_pod_counts_until_its_grace_period_is_over(seconds_ago, expected):
    deleted = stamp(NOW - timedelta(seconds=seconds_ago))
    assert usage(pod(), deletionTimestamp=deleted, deletionGracePeriodSeconds=30) == expected
