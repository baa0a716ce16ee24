import pytest
from kubernetes.client import V1Pod, V1ReplicaSet, V1StatefulSet

from examples.volcano.models import POD_GROUPS
from examples.volcano.podgroup.group import bring_up_to_date, desired_group, representative
from tests.volcano.build import NOW, pod, reference, stamp, view, workload

MIN_MEMBER = "scheduling.volcano.sh/group-min-member"
QUEUE = "scheduling.volcano.sh/queue-name"
MODE = "volcano.sh/network-topology-mode"
TIER = "volcano.sh/network-topology-highest-tier"

OWNER = view(V1ReplicaSet, workload("owner"))
OTHER = view(V1ReplicaSet, workload("other"))


def group(inherited=None, **fields):
    desired = desired_group(view(V1Pod, pod(**fields)), inherited or {}, NOW)
    return desired.model_dump(mode="json", by_alias=True, exclude_none=True)


def test_a_controlled_pod_joins_its_owners_group_which_gets_all_of_the_pods_owners():
    owners = [reference(OTHER, controller=False), reference(OWNER)]
    metadata = group(owners=owners)["metadata"]
    assert (metadata["namespace"], metadata["name"]) == ("ns", "podgroup-uid-owner")
    assert metadata["ownerReferences"] == owners


def test_a_pod_without_a_controller_is_the_only_owner_of_its_group():
    metadata = group(owners=[reference(OTHER, controller=False)])["metadata"]
    assert metadata["name"] == "podgroup-uid-p"
    assert metadata["ownerReferences"] == [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "name": "p",
            "uid": "uid-p",
            "controller": True,
            "blockOwnerDeletion": True,
        }
    ]


def test_a_new_group_is_pending_with_the_pods_priority_and_queue():
    made = group(annotations={QUEUE: "research"}, priorityClassName="high")
    assert made["status"] == {"phase": "Pending"}
    assert (made["spec"]["queue"], made["spec"]["priorityClassName"]) == ("research", "high")


def test_an_owners_queue_and_an_empty_queue_name_choose_no_queue():
    assert "queue" not in group({QUEUE: "research"})["spec"]
    assert "queue" not in group(annotations={QUEUE: ""})["spec"]


@pytest.mark.parametrize(
    ("text", "expected"), [("3", 3), ("0", 0), ("+2", 2), ("007", 7), ("2147483647", 2**31 - 1)]
)
def test_min_member_is_the_owners_annotation(text, expected):
    assert group({MIN_MEMBER: text})["spec"]["minMember"] == expected


@pytest.mark.parametrize(
    "text", ["", "-1", "2147483648", " 2", "2\n", "1_0", "2.0", "0x2", "two", "\u0663", "9" * 5000]
)
def test_a_malformed_min_member_means_one(text):
    assert group({MIN_MEMBER: text})["spec"]["minMember"] == 1


def test_min_member_on_the_pod_itself_is_ignored():
    assert group(annotations={MIN_MEMBER: "4"})["spec"]["minMember"] == 1


def test_min_resources_is_the_pods_usage_times_min_member():
    made = group({MIN_MEMBER: "2"}, requests={"cpu": "300m", "nvidia.com/gpu": "1"})
    assert made["spec"]["minResources"] == {
        "count/pods": "2",
        "pods": "2",
        "cpu": "600m",
        "requests.cpu": "600m",
        "nvidia.com/gpu": "2",
        "requests.nvidia.com/gpu": "2",
    }


def test_min_resources_is_exact_for_the_largest_group_and_empty_for_none():
    largest = group({MIN_MEMBER: "2147483647"}, requests={"cpu": "1m"})
    assert largest["spec"]["minResources"]["cpu"] == "2147483647m"
    assert group({MIN_MEMBER: "0"}, requests={"cpu": "1"})["spec"]["minResources"] == {}


def test_annotations_come_from_the_owners_and_a_few_of_the_pods_override_them():
    inherited = {"volcano.sh/team": "a", "volcano.sh/preemptable": "no", MIN_MEMBER: "2", "x": "y"}
    own = {
        "volcano.sh/preemptable": "yes",
        "volcano.sh/cooldown-time": "1m",
        "volcano.sh/revocable-zone": "*",
    }
    made = group(inherited, annotations=own | {"volcano.sh/team": "b"})
    assert made["metadata"]["annotations"] == own | {"volcano.sh/team": "a"}


def test_min_available_hides_max_unavailable():
    least, most = {"volcano.sh/jdb-min-available": "1"}, {"volcano.sh/jdb-max-unavailable": "2"}
    assert group(annotations=least | most)["metadata"]["annotations"] == least
    assert group(annotations=most)["metadata"]["annotations"] == most


def test_only_two_labels_are_copied():
    copied = {"volcano.sh/preemptable": "true", "volcano.sh/cooldown-time": "1m"}
    made = group(labels=copied | {"app": "x", "volcano.sh/revocable-zone": "z"})
    assert made["metadata"]["labels"] == copied


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        ({}, None),
        ({MODE: "SOFT"}, {"mode": "soft"}),
        ({MODE: "Hard", TIER: "0"}, {"mode": "hard", "highestTierAllowed": 0}),
        ({MODE: "firm"}, {"mode": "hard"}),
        ({TIER: "2"}, {"mode": "hard", "highestTierAllowed": 2}),
        ({TIER: "top"}, {"mode": "hard"}),
        ({TIER: "-1"}, {"mode": "hard"}),  # which the CRD would refuse
    ],
)
def test_network_topology_follows_the_pods_annotations(annotations, expected):
    assert group(annotations=annotations)["spec"].get("networkTopology") == expected


def updated(stored, inherited=None, **fields):
    existing = view(POD_GROUPS, stored)
    desired = desired_group(view(V1Pod, pod(**fields)), inherited or {}, NOW)
    bring_up_to_date(existing.model, desired)
    return existing


def test_an_update_sets_our_fields_and_keeps_everyone_elses():
    stored = {
        "metadata": {"name": "g", "labels": {"theirs": "1"}, "annotations": {"theirs": "2"}},
        "spec": {
            "minMember": 1,
            "minResources": {"nvidia.com/gpu": 1},
            "queue": "chosen-by-admission",
            "minTaskMember": {"a": 1},
        },
        "status": {"phase": "Running", "running": 3},
    }
    inherited = {MIN_MEMBER: "2", "volcano.sh/team": "a"}
    body = updated(stored, inherited, labels={"volcano.sh/preemptable": "true"}).to_dict()
    assert body["metadata"]["labels"] == {"theirs": "1", "volcano.sh/preemptable": "true"}
    assert body["metadata"]["annotations"] == {"theirs": "2", "volcano.sh/team": "a"}
    assert body["spec"] == stored["spec"] | {
        "minMember": 2,
        "minResources": {"count/pods": "2", "pods": "2"},
    }
    assert body["status"] == stored["status"]


def test_the_same_amounts_spelt_differently_are_no_change():
    amounts = {"count/pods": 1, "pods": "1000m", "cpu": "0.5", "requests.cpu": "5e-1"}
    stored = {"metadata": {"name": "g"}, "spec": {"minMember": 1, "minResources": amounts}}
    assert not updated(stored, requests={"cpu": "500m"}).modified
    assert updated(stored, requests={"cpu": "501m"}).modified


def test_zeros_that_another_client_dropped_are_no_change():
    assert not updated({"metadata": {"name": "g"}, "spec": {}}, {MIN_MEMBER: "0"}).modified


def test_the_first_live_pod_that_a_workload_controls_stands_for_it():
    owned = [reference(OWNER)]
    unfit = [
        view(V1Pod, pod("a", labels={"app": "owner"})),
        view(V1Pod, pod("b", owners=[reference(OTHER)])),
        view(V1Pod, pod("c", owners=[reference(OWNER, controller=False)])),
        view(V1Pod, pod("d", owners=owned), namespace="elsewhere"),
        view(V1Pod, pod("e", owners=owned, phase="Succeeded")),
        view(V1Pod, pod("f", owners=owned, phase="Failed")),
        view(V1Pod, pod("g", owners=owned), deletionTimestamp=stamp(NOW)),
    ]
    fit = [view(V1Pod, pod(name, owners=owned)) for name in "zy"]
    assert representative(OWNER, unfit) is None
    assert representative(OWNER, unfit + fit).name == "y"


def test_only_a_pod_of_the_newest_revision_stands_for_a_stateful_set():
    owner = view(V1StatefulSet, workload() | {"status": {"updateRevision": "new"}})
    old, new = (
        view(V1Pod, pod(name, owners=[reference(owner)], labels={"controller-revision-hash": hash}))
        for name, hash in [("a", "old"), ("b", "new")]
    )
    assert representative(owner, [old]) is None
    assert representative(owner, [old, new]).name == "b"
