"""Tests of the verbs. Each runs on a real server, through `aio`, and on `FakeCluster`."""

import asyncio
import inspect

import pytest
from kubernetes.client import (
    V1ClusterRole,
    V1ConfigMap,
    V1Deployment,
    V1Namespace,
    V1Pod,
    V1Scale,
    V1Secret,
    V1Service,
)

from pyclientgo import Client, Resource, errors
from pyclientgo.client import _collection, _verbs
from pyclientgo.testing import FakeCluster, eventually
from tests.fake.samples import WIDGET_CRD, WIDGETS, deployment, named, pod, pod_spec


class Awaiting:
    """Wraps async verbs so that tests can call them as blocking ones.

    It also checks that each verb is a coroutine function.
    """

    def __init__(self, verbs, runner, namespace=None):
        self.verbs, self.runner, self.namespace = verbs, runner, namespace

    def subresource(self, *args):
        return Awaiting(self.verbs.subresource(*args), self.runner)

    def __getattr__(self, name):
        verb = getattr(self.verbs, name)
        assert inspect.iscoroutinefunction(verb)
        return lambda *args, **options: self.runner.run(verb(*args, **options))


@pytest.fixture(scope="module")
def server(control_plane):
    control_plane.install_crds(WIDGET_CRD)
    return control_plane


@pytest.fixture(params=["server", "aio", "fake"])
def client(request):
    if request.param == "fake":
        yield FakeCluster(crds=WIDGET_CRD).client(namespace="test")
        return
    namespace = request.getfixturevalue("kube_namespace")
    kubeconfig = request.getfixturevalue("server").kubeconfig_for(namespace=namespace)
    with Client.from_kubeconfig(kubeconfig) as client, asyncio.Runner() as runner:
        yield Awaiting(client.aio, runner, namespace) if request.param == "aio" else client


def names(client, kind=V1ConfigMap, **options):
    return [obj.name for obj in client.list(kind, namespace=client.namespace, **options)]


def held(name):
    return {"metadata": {"name": name, "finalizers": ["example.com/hold"]}}


def containers(name, *items):
    body = deployment(name)
    body["spec"]["template"]["spec"] = {"containers": list(items)}
    return body


# Reading


def test_get(client):
    created = client.create(V1ConfigMap, named("a", data={"k": "v"}))
    assert created.key == f"{client.namespace}/a" and created.uid and created.creation_timestamp
    assert client.get(V1ConfigMap, "a") == created == client.get(V1ConfigMap, created.key)
    assert client.get(V1ConfigMap, "a", missing_ok=True) == created
    assert client.get(V1ConfigMap, "b", missing_ok=True) is None
    with pytest.raises(errors.NotFound, match='configmaps "b" not found'):
        client.get(V1ConfigMap, "b")


def test_a_missing_kind_or_subresource_is_not_taken_for_a_missing_object(client):
    assert (client.resolve(WIDGETS).plural, client.resolve(WIDGETS).namespaced) == ("widgets", True)
    spelt_out = Resource("nowhere.example.com/v1", "Thing", plural="things", namespaced=True)
    for kind in (Resource("nowhere.example.com/v1", "Thing"), spelt_out, Resource("v1", "Pdo")):
        with pytest.raises(errors.UnknownKind):
            client.get(kind, "a", missing_ok=True)
    client.create(V1ConfigMap, named("a"))
    for name in ("status", "scale", "other"):
        with pytest.raises(errors.UnknownKind, match=f"no '{name}' subresource"):
            client.subresource(V1ConfigMap, "a", name).get()


def test_list(client, monkeypatch):
    monkeypatch.setattr(_verbs, "PAGE_SIZE", 2)
    for number, name in enumerate("edcba"):
        client.create(V1Pod, pod(name, {"odd": str(number % 2)}, nodeName=f"n{number // 2}"))
    assert names(client, V1Pod) == list("abcde")
    assert names(client, V1Pod, label_selector="odd=1") == ["b", "d"]
    assert names(client, V1Pod, field_selector="spec.nodeName=n0,status.phase=Pending") == [
        "d",
        "e",
    ]
    slim = client.list(V1Pod, namespace=client.namespace, metadata_only=True)[0]
    assert slim.labels == {"odd": "0"} and "spec" not in slim.to_dict()
    with pytest.raises(errors.BadRequest, match="not supported"):
        names(client, V1Pod, field_selector="spec.hostname=a")


# Creating and updating


def test_create(client):
    client.create(V1ConfigMap, named("a"))
    with pytest.raises(errors.AlreadyExists):
        client.create(V1ConfigMap, named("a"))
    with pytest.raises(errors.Invalid):
        client.create(V1ConfigMap, {})
    with pytest.raises(errors.ServerError, match="resourceVersion should not be set"):
        client.create(V1ConfigMap, {"metadata": {"name": "b", "resourceVersion": "5"}})
    generated = {
        client.create(V1ConfigMap, {"metadata": {"generateName": "g-"}}).name for _ in "ab"
    }
    assert [(name[:2], len(name)) for name in generated] == [("g-", 7)] * 2


def test_a_body_is_stored_in_the_servers_spelling(client):
    secret = client.create(V1Secret, named("a", data={"k": "eA=="}, stringData={"k": "é", "e": ""}))
    assert (secret.field("data"), secret.field("stringData")) == ({"k": "w6k=", "e": ""}, None)
    assert secret.model.type == "Opaque"
    main = {"name": "main", "image": "a", "env": [{"name": "A", "value": ""}], "args": []}
    main["resources"] = {"limits": {"cpu": 0.5, "memory": "1024Mi"}}
    obj = client.create(V1Deployment, containers("a", main))
    stored = obj.field("spec", "template", "spec", "containers", 0)
    assert (stored["env"], "args" in stored) == ([{"name": "A"}], False)
    assert stored["resources"] == {"limits": {"cpu": "500m", "memory": "1Gi"}}
    condition = {"type": "A", "status": "True", "lastUpdateTime": "2030-01-01T02:00:00.5+02:00"}
    status = {"status": {"readyReplicas": 0, "conditions": [condition]}}
    obj = client.patch(V1Deployment, "a", status, subresource="status")
    assert obj.status.ready_replicas is None
    assert obj.field("status", "conditions", 0, "lastUpdateTime") == "2030-01-01T00:00:00Z"


def test_a_value_of_the_wrong_type_is_refused(client):
    client.create(V1ConfigMap, named("a"))
    with pytest.raises(errors.BadRequest):
        client.create(V1ConfigMap, named("b", data={"k": 1}))
    with pytest.raises(errors.BadRequest):
        client.create(V1Secret, named("b", data={"k": "not base64"}))
    with pytest.raises(errors.Invalid):
        client.patch(V1ConfigMap, "a", {"data": {"k": 1}})
    with pytest.raises(errors.ServerError):
        client.apply(V1ConfigMap, named("a", data={"k": 1}), field_manager="m")
    with pytest.raises(errors.Invalid):
        client.create(WIDGETS, named("a", spec={"size": "1"}))


@pytest.mark.parametrize("kind", [Resource("apps/v1", "Deployment"), WIDGETS], ids=str)
def test_field_validation(client, kind):
    body = named("a", spec={}) if kind == WIDGETS else deployment("a")
    body["spec"]["typo"] = 1
    with pytest.raises(errors.BadRequest, match=r'unknown field "spec\.typo"'):
        client.create(kind, body, field_validation="Strict")
    obj = client.create(kind, body, field_validation="Ignore")
    assert "typo" not in obj.spec
    obj.spec["typo"] = 1
    with pytest.raises(errors.BadRequest, match="typo"):
        client.update(obj, field_validation="Strict")
    with pytest.raises(errors.Invalid, match="typo"):
        client.patch(kind, "a", {"spec": {"typo": 1}}, field_validation="Strict")
    with pytest.raises(errors.ServerError, match="not declared in schema"):
        client.apply(kind, body, field_manager="m")


def test_update(client, control_plane):
    first = client.create(V1ConfigMap, named("a"))
    first.model.data = {"k": "v"}
    second = client.update(first)
    assert (second.model.data, second.uid) == ({"k": "v"}, first.uid)
    assert int(second.resource_version) > int(first.resource_version)
    with pytest.raises(errors.Conflict, match="has been modified"):
        client.update(first)
    client.delete(V1ConfigMap, "a")
    # An old server, such as 1.29, reports that the uid does not match.
    is_old = control_plane.version < (1, 34)
    with pytest.raises((errors.NotFound, errors.Conflict) if is_old else errors.NotFound):
        client.update(first)
    client.create(V1ConfigMap, named("a"))
    with pytest.raises(errors.Conflict, match="Precondition failed"):
        client.update(first)


def test_a_write_that_changes_nothing_keeps_the_version(client):
    body = named("a", data={"k": "v"})
    obj = client.apply(V1ConfigMap, body, field_manager="m")
    view = obj.original()
    view.metadata.labels = {}
    assert client.apply(V1ConfigMap, body, field_manager="m") == obj
    assert client.patch(V1ConfigMap, "a", body) == client.update(view) == obj


def test_status_and_generation(client):
    obj = client.create(WIDGETS, named("a", spec={"size": 1}, status={"size": 1}))
    assert (obj.generation, obj.field("status")) == (1, None)
    obj.model.update(spec={"size": 2}, status={"size": 3})
    obj = client.update_status(obj)
    assert (obj.generation, obj.spec["size"], obj.status["size"]) == (1, 1, 3)
    obj.spec["size"], obj.status["size"] = 4, 5
    obj = client.update(obj)
    assert (obj.generation, obj.spec["size"], obj.status["size"]) == (2, 4, 3)
    assert client.patch(WIDGETS, "a", {"metadata": {"labels": {"a": "b"}}}).generation == 2

    status = client.subresource(WIDGETS, "a", "status")
    assert status.patch({"status": {"size": 6}}).status == {"size": 6}
    assert status.apply({"status": {"size": 7}}, field_manager="m", force=True).status == {
        "size": 7
    }
    obj = status.get()
    obj.status["size"] = 8
    assert status.update(obj).status == {"size": 8}
    with pytest.raises(errors.NotFound):
        client.apply(WIDGETS, named("b", status={}), field_manager="m", subresource="status")


@pytest.mark.parametrize("verb", ["create", "apply"])
def test_owner(client, verb):
    def write(kind, body, **options):
        return getattr(client, verb)(kind, body, **options, **manager)

    manager = {"field_manager": "m"} if verb == "apply" else {}
    elsewhere = client.create(V1Namespace, {"metadata": {"generateName": "test-"}})
    parent = client.create(WIDGETS, named("a"), namespace=elsewhere.name)
    child = write(V1ConfigMap, named("a"), owner=parent)
    assert child.namespace == elsewhere.name
    assert (child.controller.kind, child.controller.uid) == ("Widget", parent.uid)
    assert write(V1ConfigMap, named("b"), owner=elsewhere).namespace == client.namespace
    with pytest.raises(ValueError, match="another namespace"):
        write(V1ConfigMap, named("c"), owner=parent, namespace=client.namespace)
    with pytest.raises(ValueError, match="cluster-scoped"):
        write(V1ClusterRole, named("c"), owner=parent)


def test_a_dry_run_is_answered_and_not_stored(client):
    client.create(V1Pod, pod("a"))
    obj, scale = (
        client.create(V1Deployment, deployment("a")),
        client.subresource(V1Deployment, "a", "scale"),
    )
    before = client.get(V1Pod, "a"), obj.original()
    obj.spec.replicas, obj.status.replicas = 2, 3
    two, view, dry = {"spec": {"replicas": 2}}, scale.get(), {"dry_run": True}
    view.spec.replicas = 2
    answers = [
        client.create(V1Deployment, deployment("b", replicas=2), **dry),
        client.apply(V1Deployment, deployment("b", replicas=2), field_manager="m", **dry),
        client.apply(V1Deployment, named("a", **two), field_manager="m", force=True, **dry),
        client.update(obj, **dry),
        client.patch(V1Deployment, "a", two, **dry),
        scale.update(view, **dry),
        scale.patch(two, **dry),
        scale.apply(two, field_manager="m", force=True, **dry),
    ]
    assert [answer.spec.replicas for answer in answers] == [2] * 8
    assert client.update_status(obj, **dry).status.replicas == 3
    assert client.delete(V1Deployment, "a", propagation="Foreground", **dry)
    assert client.delete_collection(V1Deployment, **dry) == 1
    assert client.evict("a", **dry)
    assert client.subresource(V1Pod, "a", "eviction").create({}, **dry).model.status == "Success"
    with pytest.raises(errors.AlreadyExists):
        client.create(V1Deployment, deployment("a"), **dry)
    assert (client.get(V1Pod, "a"), client.get(V1Deployment, "a")) == before
    assert names(client, V1Deployment) == ["a"]


# Patching and applying


def test_patch(client):
    def patch(body, **options):
        obj = client.patch(V1Deployment, "a", body, **options)
        return [container.name for container in obj.spec.template.spec.containers]

    def having(*items):
        return {"spec": {"template": {"spec": {"containers": list(items)}}}}

    stale = client.create(V1Deployment, deployment("a")).resource_version
    side, path = {"name": "side", "image": "a"}, "/spec/template/spec/containers"
    assert patch(having(side), type="strategic") == ["side", "main"]
    assert patch(having({"name": "side", "$patch": "delete"}), type="strategic") == ["main"]
    assert patch(having(side)) == ["side"]
    add = {"op": "add", "path": f"{path}/-", "value": pod_spec()["containers"][0]}
    assert patch([add], type="json") == ["side", "main"]
    with pytest.raises(errors.Invalid):
        patch([{"op": "test", "path": f"{path}/0/name", "value": "main"}], type="json")
    with pytest.raises(errors.Conflict):
        patch({"metadata": {"resourceVersion": stale}})
    with pytest.raises(errors.Invalid):
        patch({"metadata": {"uid": "another"}})
    with pytest.raises(errors.BadRequest):
        patch({"metadata": {"name": "b"}})
    with pytest.raises(errors.NotFound):
        client.patch(V1Deployment, "b", {})
    with pytest.raises(errors.ApiError, match="415"):
        client.patch(WIDGETS, "a", {}, type="strategic")


def test_apply_owns_shares_takes_and_gives_up_fields(client):
    def apply(manager, force=False, **data):
        body = named("a", data=data) if data else named("a")
        return client.apply(V1ConfigMap, body, field_manager=manager, force=force).field("data")

    assert apply("one", k="1", mine="1") == apply("two", k="1") == {"k": "1", "mine": "1"}
    with pytest.raises(errors.Conflict, match=r'conflict with "one": \.data\.k') as caught:
        apply("two", k="2")
    assert [cause.field for cause in caught.value.causes] == [".data.k"]
    assert apply("one") == {"k": "1"}
    assert apply("one", force=True, k="2") == apply("two") == {"k": "2"}
    client.patch(V1ConfigMap, "a", {"data": {"k": "3"}})
    with pytest.raises(errors.Conflict):
        apply("one", k="2")
    assert apply("one") == {"k": "3"}


def test_apply_merges_keyed_lists_and_replaces_atomic_values(client):
    def apply(manager, spec):
        return client.apply(V1Service, named("a", spec=spec), field_manager=manager).spec

    web, dns = {"name": "web", "port": 80}, {"name": "dns", "port": 80, "protocol": "UDP"}
    apply("one", {"clusterIP": "None", "ports": [web], "selector": {"a": "1"}})
    assert [port.name for port in apply("two", {"ports": [dns]}).ports] == ["web", "dns"]
    with pytest.raises(errors.Conflict, match=r"\.spec\.selector"):
        apply("two", {"selector": {"b": "2"}})
    with pytest.raises(errors.Conflict, match=r'ports\[port=80,protocol="TCP"\]\.name'):
        apply("two", {"ports": [web | {"name": "http"}]})
    with pytest.raises(errors.ServerError, match="duplicate entries"):
        apply("two", {"ports": [dns, dns]})
    assert [port.name for port in apply("one", {"clusterIP": "None"}).ports] == ["dns"]


def test_apply_with_a_uid_does_not_bring_an_object_back(client):
    with pytest.raises(errors.Conflict, match="uid mismatch"):
        client.apply(V1ConfigMap, {"metadata": {"name": "a", "uid": "gone"}}, field_manager="m")


# Scale


@pytest.mark.parametrize("kind", [V1Deployment, WIDGETS], ids=["Deployment", "Widget"])
def test_scale(client, kind):
    field = "size" if kind == WIDGETS else "replicas"
    parent = client.create(
        kind, named("a", spec={"size": 1}) if kind == WIDGETS else deployment("a")
    )
    client.patch(kind, "a", {"status": {field: 9}}, subresource="status")
    scale = client.subresource(kind, "a", "scale")
    view = scale.get()
    assert isinstance(view.model, V1Scale) and (view.spec.replicas, view.status.replicas) == (1, 9)
    view.spec.replicas = 2
    assert scale.update(view).spec.replicas == 2
    with pytest.raises(errors.Conflict):
        scale.update(view)
    with pytest.raises(errors.Invalid):
        scale.patch({"spec": {"replicas": -1}})
    assert scale.patch({"spec": {"replicas": 0}}).spec.replicas is None
    assert client.get(kind, "a").field("spec") == parent.field("spec") | {field: 0}
    with pytest.raises(ValueError, match="edit what its get"):
        scale.update(parent)


def test_updating_a_patched_scale_leaves_the_parent_whole(client):
    parent = client.create(V1Deployment, deployment("a"))
    view = client.patch(V1Deployment, "a", {"spec": {"replicas": 2}}, subresource="scale")
    assert view.status.selector == "app=web"
    view.spec.replicas = 3
    assert isinstance(client.update(view).model, V1Scale)
    after = client.get(V1Deployment, "a")
    assert (after.field("spec"), after.generation) == (parent.field("spec") | {"replicas": 3}, 3)


def test_applying_a_scale_takes_just_the_replicas(client):
    client.apply(V1Deployment, deployment("a", replicas=1), field_manager="operator")
    body, options = (
        named("a", spec={"replicas": 5}),
        {"field_manager": "hpa", "subresource": "scale"},
    )
    with pytest.raises(errors.Conflict, match="operator"):
        client.apply(V1Deployment, body, **options)
    assert client.apply(V1Deployment, body, force=True, **options).spec.replicas == 5
    assert client.apply(V1Deployment, deployment("a"), field_manager="operator").spec.replicas == 5


# Deleting


def test_delete_and_its_preconditions(client):
    first = client.create(V1ConfigMap, named("a"))
    second = client.patch(V1ConfigMap, "a", {"data": {"k": "v"}})
    for condition in ({"uid": "another"}, {"resource_version": first.resource_version}):
        with pytest.raises(errors.Conflict):
            client.delete(V1ConfigMap, "a", missing_ok=True, **condition)
    with pytest.raises(errors.Invalid):
        client.delete(V1ConfigMap, "a", propagation="Sideways")
    assert client.delete(V1ConfigMap, "a", uid=first.uid, resource_version=second.resource_version)
    assert client.delete(V1ConfigMap, "a", missing_ok=True) is False
    with pytest.raises(errors.NotFound):
        client.delete(V1ConfigMap, "a")


def test_finalizers_hold_an_object(client):
    client.create(WIDGETS, held("a"))
    client.delete(WIDGETS, "a", propagation="Foreground")
    obj = client.get(WIDGETS, "a")
    assert obj.deletion_timestamp and obj.generation == 2
    assert obj.finalizers == ("example.com/hold", "foregroundDeletion")
    obj.add_finalizer("example.com/late")
    with pytest.raises(errors.Invalid, match="no new finalizers"):
        client.update(obj)
    obj.metadata["finalizers"] = []
    client.update(obj)
    assert client.get(WIDGETS, "a", missing_ok=True) is None


@pytest.mark.parametrize("verb", ["delete", "delete_collection", "evict"])
def test_a_grace_period_can_only_be_shortened(client, verb):
    def remove(seconds):
        arguments = {"delete": (V1Pod, "a"), "delete_collection": (V1Pod,), "evict": ("a",)}
        getattr(client, verb)(*arguments[verb], grace_period=seconds)
        obj = client.get(V1Pod, "a", missing_ok=True)
        return obj and obj.metadata.deletion_grace_period_seconds

    client.create(V1Pod, pod("a", nodeName="node", terminationGracePeriodSeconds=900))
    assert [remove(seconds) for seconds in (None, 1000, 600)] == [900, 900, 600]
    client.patch(V1Pod, "a", {"status": {"phase": "Succeeded"}}, subresource="status")
    assert [remove(seconds) for seconds in (300, 0)] == [300, None]


def test_delete_collection(client, monkeypatch):
    monkeypatch.setattr(_collection, "PAGE_SIZE", 2)
    elsewhere = client.create(V1Namespace, {"metadata": {"generateName": "test-"}}).name
    client.create(V1ConfigMap, named("a"), namespace=elsewhere)
    for body in (
        held("a"),
        held("b"),
        named("c"),
        named("d"),
        named("e", {"keep": "yes"}),
        named("f"),
    ):
        client.create(V1ConfigMap, body)
    selectors = {"label_selector": "!keep", "field_selector": "metadata.name!=f"}
    assert client.delete_collection(V1ConfigMap, **selectors) == 4
    assert names(client) == ["a", "b", "e", "f"]
    assert client.delete_collection(V1ConfigMap) == 4
    assert client.delete_collection(V1ConfigMap, namespace=elsewhere) == 1
    assert client.delete_collection(WIDGETS) == 0
    with pytest.raises(ValueError, match="one namespace"):
        client.delete_collection(V1ConfigMap, namespace="")
    with pytest.raises(errors.ApiError, match="405"):
        client.delete_collection(V1Namespace, label_selector="no-such-label")


def test_evict(client):
    obj = client.create(V1Pod, pod("a", nodeName="node"))
    assert client.evict("a", uid=obj.uid) is True
    obj = client.get(V1Pod, "a")
    assert obj.deletion_timestamp and obj.status.conditions[-1].type == "DisruptionTarget"
    assert client.evict("b", missing_ok=True) is False
    with pytest.raises(errors.NotFound):
        client.evict("b")


def test_a_terminating_namespace_takes_nothing_new(client):
    name = client.create(V1Namespace, {"metadata": {"generateName": "test-"}}).name
    client.delete(V1Namespace, name)
    assert client.get(V1Namespace, name).status.phase == "Terminating"

    def refused():
        try:
            client.create(V1ConfigMap, named("a"), namespace=name, dry_run=True)
        except errors.Forbidden as error:
            return [cause.reason for cause in error.causes]

    assert eventually(refused) == ["NamespaceTerminating"]
