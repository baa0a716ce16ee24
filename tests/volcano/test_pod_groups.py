import pytest
from kubernetes.client import (
    V1DaemonSet,
    V1Job,
    V1Pod,
    V1PriorityClass,
    V1ReplicaSet,
    V1StatefulSet,
)

from examples.volcano.models import JOBS, POD_GROUPS
from pyclientgo.testing import FakeClock, eventually
from tests.support.faultproxy import faults
from tests.volcano.build import HIGH, job, pod, reference, workload
from tests.volcano.harness import call

pytestmark = pytest.mark.e2e

ONLY = "--controllers=pg-controller"
PODS_ONLY = "--feature-gates=WorkLoadSupport=false"
GROUP_NAME = "scheduling.k8s.io/group-name"
MIN_MEMBER = "scheduling.volcano.sh/group-min-member"
QUEUE = "scheduling.volcano.sh/queue-name"


def name_for(owner):
    return f"podgroup-{owner.uid}"


def joined(user, name="p"):
    """The group that the pod names, once it does."""
    return user.get(
        POD_GROUPS, eventually(lambda: user.get(V1Pod, name).annotations.get(GROUP_NAME))
    )


def size(user, owner):
    return user.get(POD_GROUPS, name_for(owner)).spec.min_member


def replica_set(user, name="w", members="2", **fields):
    return user.create(V1ReplicaSet, workload(name, annotations={MIN_MEMBER: members}, **fields))


def test_a_bare_pod_gets_a_pending_group_and_then_its_name(start, user, proxy, writes):
    operator = start(ONLY)
    topology = {"volcano.sh/network-topology-highest-tier": "2"}
    created = user.create(V1Pod, pod(requests={"cpu": "300m"}, annotations=topology))
    group = joined(user)
    operator.settle()

    assert (group.name, group.field("status")) == (name_for(created), {"phase": "Pending"})
    assert group.field("metadata", "ownerReferences") == [reference(created)]
    assert group.field("spec") == {
        "minMember": 1,
        "minResources": {"count/pods": "1", "pods": "1", "cpu": "300m", "requests.cpu": "300m"},
        "networkTopology": {"mode": "hard", "highestTierAllowed": 2},
        "queue": "default",
    }
    assert writes() == [("POST", "podgroups"), ("PATCH", "pods/p")]
    assert "strategic-merge-patch" in proxy.writes("pods")[-1].headers["content-type"]


def test_only_pods_of_our_schedulers_that_name_no_group_get_one(start, user):
    operator = start(ONLY, "--scheduler-name=one", "--scheduler-name=two")
    ours = [
        user.create(V1Pod, pod("a", schedulerName="one")),
        user.create(V1Pod, pod("b", schedulerName="two", annotations={GROUP_NAME: ""})),
    ]
    user.create(V1Pod, pod("c", schedulerName="volcano"))
    user.create(V1Pod, pod("d", schedulerName="one", annotations={GROUP_NAME: "theirs"}))
    operator.settle()
    assert user.names(POD_GROUPS) == sorted(map(name_for, ours))


def test_updating_or_deleting_a_pod_does_not_queue_it(start, user):
    operator = start(ONLY)
    key = user.create(V1Pod, pod()).key
    joined(user)
    user.patch(V1Pod, "p", metadata={"annotations": None})
    user.delete(V1Pod, "p")
    operator.settle()
    assert operator.passes(key) == 1


def test_a_pod_that_has_gone_is_no_error(start, user):
    operator = start(ONLY, clock=FakeClock())
    queue, key = operator.queue("pg-controller"), user.key("gone")
    queue.add(key)
    operator.settle()
    assert (operator.passes(key), queue.num_requeues(key)) == (1, 0)


def test_siblings_share_a_group_which_later_ones_do_not_alter(start, user, writes):
    operator = start(ONLY, PODS_ONLY, clock=FakeClock())
    owners = [reference(replica_set(user))]
    with operator.lagging("podgroups"):
        user.create(V1Pod, pod("a", owners=owners, requests={"cpu": "1"}))
        first = joined(user, "a")
        user.create(V1Pod, pod("b", owners=owners, requests={"cpu": "2"}))
        assert joined(user, "b") == first
    operator.settle()
    user.create(V1Pod, pod("c", owners=owners, requests={"cpu": "3"}))
    assert joined(user, "c") == first
    assert writes("podgroups") == [("POST", "podgroups")] * 2  # the second met AlreadyExists


def test_each_kind_of_direct_owner_passes_on_annotations_and_the_earlier_wins(start, user):
    def marked(name):
        return {f"volcano.sh/{name}": "yes", "volcano.sh/first": name}

    batch = {
        "metadata": {"name": "job", "annotations": marked("job")},
        "spec": {"template": {"spec": pod(restartPolicy="Never")["spec"]}},
    }
    vcjob = job("job") | {"metadata": {"name": "job", "annotations": marked("vcjob")}}
    owners = [
        user.create(JOBS, vcjob),
        user.create(V1DaemonSet, workload("ds", annotations=marked("ds"), replicas=None)),
        user.create(V1Job, batch),
        user.create(V1StatefulSet, workload("sts", annotations=marked("sts"), serviceName="s")),
        user.create(V1ReplicaSet, workload("rs", annotations=marked("rs"))),
    ]
    start(ONLY)
    user.create(V1Pod, pod(owners=[reference(o, controller=o is owners[-1]) for o in owners]))
    assert joined(user).annotations == marked("job") | marked("sts") | marked("rs") | marked("ds")


def test_inheritance_can_be_turned_off(start, user):
    start(ONLY, "--inherit-owner-annotations=false")
    user.create(V1Pod, pod(owners=[reference(replica_set(user))]))
    assert joined(user).spec.min_member == 1


def test_an_owner_is_read_from_the_server_not_the_cache(start, user):
    operator = start(ONLY)
    with operator.lagging("replicasets"):
        user.create(V1Pod, pod(owners=[reference(replica_set(user))]))
        assert joined(user).spec.min_member == 2


def test_an_owner_that_is_gone_replaced_or_malformed_gives_a_group_of_one(start, user):
    owners = [replica_set(user, "gone"), replica_set(user, "new"), replica_set(user, "bad", "2.0")]
    user.delete(V1ReplicaSet, "gone")
    user.delete(V1ReplicaSet, "new")
    replica_set(user, "new")
    start(ONLY)
    for owner in owners:
        user.create(V1Pod, pod(owner.name, owners=[reference(owner)]))
        assert joined(user, owner.name).spec.min_member == 1


@pytest.mark.parametrize(
    ("method", "resource"), [("GET", "replicasets"), ("POST", "podgroups"), ("PATCH", "pods")]
)
def test_a_failed_call_is_retried_without_limit_or_events(start, user, proxy, method, resource):
    clock = FakeClock()
    operator = start(ONLY, PODS_ONLY, "--max-requeue-num=1", clock=clock)
    with proxy.inject(faults.status(500), call(method, resource)):
        key = user.create(V1Pod, pod(owners=[reference(replica_set(user))])).key
        operator.fail_times("pg-controller", key, 4, clock)
        assert GROUP_NAME not in user.get(V1Pod, "p").annotations
    clock.advance(1)
    assert joined(user).spec.min_member == 2
    operator.settle()
    assert user.events() == []


@pytest.fixture(params=[V1ReplicaSet, V1StatefulSet], ids=["ReplicaSet", "StatefulSet"])
def owner(request, user):
    """A workload that asks for a group of two, with the pod `p`."""
    fields = {"serviceName": "s"} if request.param is V1StatefulSet else {}
    owner = user.create(request.param, workload(annotations={MIN_MEMBER: "2"}, **fields))
    if request.param is V1StatefulSet:
        user.set_status(V1StatefulSet, "w", replicas=1, updateRevision="r1")
    user.create(V1Pod, pod(owners=[reference(owner)], labels={"controller-revision-hash": "r1"}))
    return owner


def test_a_group_follows_its_workload_from_a_resize_to_zero_replicas(start, user, owner, proxy):
    operator = start(ONLY)
    name = joined(user).name
    theirs = user.patch(POD_GROUPS, name, spec={"queue": "theirs"}, status={"phase": "Running"})

    user.patch(owner.resource, "w", metadata={"annotations": {MIN_MEMBER: "3"}})
    eventually(lambda: size(user, owner) == 3)
    group = user.get(POD_GROUPS, name)
    assert (group.uid, group.spec.queue, group.status.phase) == (theirs.uid, "theirs", "Running")

    user.delete(POD_GROUPS, name)
    eventually(lambda: size(user, owner) == 3)

    user.patch(owner.resource, "w", spec={"replicas": 0})
    operator.settle()
    assert user.names(POD_GROUPS) == []
    assert [r.json() for r in proxy.writes("podgroups") if r.method == "DELETE"] == [{}]


def test_an_edit_of_the_group_updates_it_but_an_edit_of_its_pod_does_not(start, user, owner):
    operator = start(ONLY)
    name = joined(user).name
    operator.settle()
    annotations = {"scheduling.volcano.sh/queue-name": "new"}
    user.patch(V1Pod, "p", metadata={"annotations": annotations})
    operator.settle()
    assert user.get(POD_GROUPS, name).spec.queue == "default"

    user.patch(POD_GROUPS, name, spec={"minMember": 9})
    eventually(lambda: size(user, owner) == 2)
    assert user.get(POD_GROUPS, name).spec.queue == "new"


def choices(group):
    fields = [group.field("spec", f) for f in ("queue", "priorityClassName", "networkTopology")]
    return [*fields, dict(group.labels), dict(group.annotations)]


def roll_out(user, revision, **fields):
    """Play the StatefulSet controller: replace the pod `p` of `w` with one from a new template."""
    user.set_status(V1StatefulSet, "w", replicas=1, updateRevision=revision)
    user.delete(V1Pod, "p", missing_ok=True)
    labels = fields.pop("labels", {}) | {"controller-revision-hash": revision}
    user.create(
        V1Pod, pod(owners=[reference(user.get(V1StatefulSet, "w"))], labels=labels, **fields)
    )
    return joined(user).name


def test_a_group_loses_what_its_template_and_owner_drop_but_not_what_others_set(start, user):
    user.client.apply(V1PriorityClass, HIGH, field_manager="test")
    team, preemptable = {"volcano.sh/team": "a"}, {"volcano.sh/preemptable": "true"}
    user.create(V1StatefulSet, workload(annotations=team))
    operator = start(ONLY)
    own = preemptable | {QUEUE: "research", "volcano.sh/network-topology-mode": "soft"}
    name = roll_out(
        user, "r1", labels=preemptable, annotations=own, priorityClassName="volcano-high"
    )
    chosen = ["research", "volcano-high", {"mode": "soft"}, preemptable, preemptable | team]
    assert choices(user.get(POD_GROUPS, name)) == chosen

    theirs = {"volcano.sh/job-allocated-hypernode": "s1", "example.com/note": "a"}
    user.patch(POD_GROUPS, name, metadata={"labels": theirs, "annotations": theirs})
    user.patch(V1StatefulSet, "w", metadata={"annotations": None})
    roll_out(user, "r2")
    operator.settle()
    assert choices(user.get(POD_GROUPS, name)) == ["default", None, None, theirs, theirs]

    spec = {"queue": "q", "priorityClassName": "p", "networkTopology": {"mode": "hard"}}
    user.patch(POD_GROUPS, name, spec=spec | {"minMember": 7})
    operator.settle()
    group = user.get(POD_GROUPS, name)
    assert (choices(group), group.spec.min_member) == ([*spec.values(), theirs, theirs], 1)


def test_a_queue_that_admission_chose_stays_and_comes_back_when_the_pods_name_none(
    plane, start, user
):
    def admission(manager):
        @manager.mutator(POD_GROUPS, operations=["CREATE"])
        def namespace_queue(request):
            if request.object.spec.queue == "default":
                request.object.spec.queue = "of-the-namespace"

    user.create(V1StatefulSet, workload())
    with plane.running(admission, namespaces=[user.namespace]):
        operator = start(ONLY)
        for revision, queue in [("r1", None), ("r2", "research"), ("r3", None)]:
            name = roll_out(user, revision, annotations=queue and {QUEUE: queue})
            operator.settle()
            assert user.get(POD_GROUPS, name).spec.queue == (queue or "of-the-namespace")
        assert user.names(POD_GROUPS) == [name]


def test_the_deleted_group_of_a_bare_pod_does_not_come_back(start, user):
    operator = start(ONLY)
    user.create(V1Pod, pod())
    user.delete(POD_GROUPS, joined(user).name)
    operator.settle()
    assert user.names(POD_GROUPS) == []


def test_deleting_a_workload_leaves_its_group_to_kubernetes(start, user, owner):
    operator = start(ONLY)
    name = joined(user).name
    user.delete(owner.resource, "w", propagation="Foreground")
    operator.settle()
    assert user.names(POD_GROUPS) == [name]

    user.delete(POD_GROUPS, name)  # as the garbage collector would
    operator.settle()
    assert user.names(POD_GROUPS) == []


def test_without_workload_support_workloads_are_not_even_watched(start, user, proxy):
    operator = start(ONLY, PODS_ONLY)
    user.create(V1Pod, pod(owners=[reference(replica_set(user))]))
    name = joined(user).name
    user.patch(V1ReplicaSet, "w", spec={"replicas": 0})
    operator.settle()
    assert user.names(POD_GROUPS) == [name]
    assert {request.resource for request in proxy.watches()} == {"pods", "podgroups"}


def test_a_workload_without_a_pod_for_us_gets_no_group(start, user, writes):
    replica_set(user, "empty")
    user.create(V1Pod, pod("a", labels={"app": "empty"}))
    user.patch(V1Pod, "a", metadata={"annotations": {GROUP_NAME: "its-own"}})
    user.create(V1Pod, pod("b", owners=[reference(replica_set(user, "b"))], schedulerName="other"))
    grouped = {GROUP_NAME: "leader-worker-set"}
    user.create(V1Pod, pod("c", owners=[reference(replica_set(user, "c"))], annotations=grouped))
    start(ONLY).settle()
    assert writes() == []


def test_a_workload_event_annotates_a_pod_that_has_lost_its_annotation(start, user, owner):
    operator = start(ONLY)
    operator.settle()
    user.patch(V1Pod, "p", metadata={"annotations": None})
    operator.settle()
    user.patch(owner.resource, "w", spec={"replicas": 2})
    assert joined(user).name == name_for(owner)


def test_a_late_zero_does_not_cost_live_pods_their_group(start, user):
    owner = replica_set(user, replicas=0)
    operator = start(ONLY)
    with operator.lagging("replicasets"):
        user.patch(V1ReplicaSet, "w", spec={"replicas": 1})
        user.create(V1Pod, pod(owners=[reference(owner)]))
        group = joined(user)
        operator.settle(lagging=["ReplicaSet"])
    operator.settle()
    assert user.get(POD_GROUPS, group.name) == group


@pytest.mark.parametrize(("code", "reason", "tries"), [(500, "", 2), (404, "NotFound", 1)])
def test_deleting_a_group_is_retried_unless_it_has_gone(
    start, user, proxy, writes, code, reason, tries
):
    clock = FakeClock()
    user.create(V1Pod, pod(owners=[reference(replica_set(user))]))
    operator = start(ONLY, clock=clock)
    operator.settle()
    clock.advance(1)
    operator.settle()
    proxy.clear()
    with proxy.inject(faults.status(code, reason, name="g"), call("DELETE", "podgroups"), times=1):
        user.patch(V1ReplicaSet, "w", spec={"replicas": 0})
        operator.settle()
        clock.advance(1)
        operator.settle()
    assert [method for method, _ in writes()] == ["DELETE"] * tries
