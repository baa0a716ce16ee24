"""The features that only the fake has, and that the rest of the library works with it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from kubernetes.client import (
    CoreV1Event,
    EventsV1Event,
    V1ConfigMap,
    V1CustomResourceDefinition,
    V1Deployment,
    V1Lease,
    V1ObjectMeta,
    V1Pod,
    V1PodDisruptionBudget,
    V1Secret,
    V1ServiceAccount,
    V1TokenReview,
)

from pyclientgo import Manager, Model, Object, Resource, SharedInformer, errors
from pyclientgo._cancel import Cancel
from pyclientgo.client._feed import Query
from pyclientgo.objects import FieldSelector, LabelSelector
from pyclientgo.testing import FakeClock, FakeCluster, FakeSource, eventually
from tests.fake.samples import (
    ANYTHING,
    GROUP,
    WIDGET_CRD,
    WIDGETS,
    definition,
    deployment,
    named,
    pod,
)


@pytest.fixture
def cluster():
    return FakeCluster()


@pytest.fixture
def client(cluster):
    return cluster.client()


def feed(client, kind=V1ConfigMap):
    return client._feed(Query(Resource.of(kind), None, LabelSelector(), FieldSelector(), False))


# Custom kinds


class Sizes(Model):
    size: int = 0


class Box(Model):
    metadata: V1ObjectMeta
    spec: Sizes
    status: Sizes | None = None


def test_a_custom_kind_needs_no_set_up(client):
    boxes = Resource("example.com/v1", "Box", model=Box)
    box = client.create(boxes, Box(metadata=V1ObjectMeta(name="a"), spec=Sizes(size=1)))
    box.status = Sizes(size=2)
    box = client.update_status(box)
    assert (box.key, box.generation, box.spec.size, box.status.size) == ("default/a", 1, 1, 2)
    assert client.resolve(boxes).plural == "boxes"


def test_a_guessed_kind_has_the_scope_that_it_is_first_given(client):
    zones = Resource("example.com/v1", "Zone", namespaced=False)
    assert client.create(zones, named("a")).key == "a"
    assert client.get(Resource("example.com/v1", "Zone"), "a").key == "a"
    with pytest.raises(NotImplementedError, match="crds="):
        client.get(Resource("example.com/v1", "Zone", plural="zones", namespaced=True), "a")


def test_with_crds_only_those_kinds_exist_until_another_is_created(tmp_path):
    (tmp_path / "widget.json").write_text(json.dumps(WIDGET_CRD))
    cluster, zones = FakeCluster(crds=tmp_path), Resource(f"{GROUP}/v1", "Zone")
    client = cluster.client()
    assert cluster.requests == []
    assert client.create(WIDGETS, named("a", spec={"typo": 1})).spec == {"colour": "grey"}
    crd = definition("Zone", ANYTHING, scope="Cluster")
    client.create(V1CustomResourceDefinition, crd, dry_run=True)
    with pytest.raises(errors.UnknownKind):
        client.list(zones)
    conditions = client.create(V1CustomResourceDefinition, crd).status.conditions
    assert ("Established", "True") in [(c.type, c.status) for c in conditions]
    assert client.create(zones, named("a")).key == "a"


@pytest.mark.parametrize("strategy", ["None", "Webhook"])
def test_versions_are_converted_only_if_that_takes_no_webhook(strategy):
    crd = definition("Zone", ANYTHING)
    crd["spec"]["versions"].append(crd["spec"]["versions"][0] | {"name": "v2", "storage": False})
    crd["spec"]["conversion"] = {"strategy": strategy}
    client, v2 = FakeCluster(crds=crd).client(), Resource(f"{GROUP}/v2", "Zone")
    client.create(Resource(f"{GROUP}/v1", "Zone"), named("a", spec=1))
    if strategy == "None":
        assert client.patch(v2, "a", {"status": 2}).field("spec") == 1
    else:
        with pytest.raises(NotImplementedError, match="convert a Zone"):
            client.get(v2, "a")


# Refusals


def evict_under_a_budget(client):
    client.create(V1PodDisruptionBudget, named("a", spec={"selector": {}}))
    client.patch(V1Pod, "a", {"status": {"phase": "Running"}}, subresource="status")
    client.evict("a")


def share_a_list_without_a_schema(client):
    for manager in "ab":
        body = named("a", spec={"parts": [{"name": manager}]})
        client.apply(WIDGETS, body, field_manager=manager, force=True)


def read_an_event_in_the_other_group(client):
    client.create(CoreV1Event, named("a", involvedObject={}))
    client.list(EventsV1Event)


@pytest.mark.parametrize(
    "call",
    [
        evict_under_a_budget,
        share_a_list_without_a_schema,
        read_an_event_in_the_other_group,
        lambda c: c.subresource(V1ServiceAccount, "a", "token").create({"spec": {}}),
        lambda c: c.subresource(V1Pod, "a", "binding").create({"target": {"name": "n"}}),
        lambda c: c.subresource(V1Pod, "a", "resize").patch({}),
        lambda c: c.logs("a"),
        lambda c: c.exec("a", ["ls"]),
        lambda c: list(c.logs("a", follow=True)),
        lambda c: c.subresource(WIDGETS, "a", "scale").get(),
        lambda c: c.list(WIDGETS, field_selector="spec.size=1"),
        lambda c: c.create(V1TokenReview, {"spec": {}}),
        lambda c: c.patch(V1Pod, "a", {"spec": {"$retainKeys": ["a"]}}, type="strategic"),
        lambda c: c.patch(
            V1Pod, "a", [{"op": "remove", "path": "/spec/containers/-1"}], type="json"
        ),
        lambda c: c.delete(
            V1CustomResourceDefinition, c.create(V1CustomResourceDefinition, WIDGET_CRD).key
        ),
    ],
)
def test_what_it_cannot_do_raises(client, call):
    client.create(V1Pod, pod("a"))
    with pytest.raises(NotImplementedError, match=r"FakeCluster cannot .* as a real server does"):
        call(client)


def test_an_update_of_a_hand_made_view_is_refused(client):
    client.create(V1ConfigMap, named("a"))
    view = Object.of(V1ConfigMap, named("a"))
    view.model.data = {"k": "v"}
    with pytest.raises(NotImplementedError, match="no uid or resourceVersion"):
        client.update(view)


def test_an_eviction_with_another_uid_spares_the_pod(client):
    """A real server does the same, but only after retrying for ten seconds."""
    client.create(V1Pod, pod("a"))
    with pytest.raises(errors.Conflict):
        client.evict("a", uid="another")
    assert client.get(V1Pod, "a")


# Requests and failures


def test_requests_are_logged_in_the_clients_words(cluster, client):
    obj = client.create(V1Pod, pod("a"))
    obj.status.phase = "Running"
    client.update_status(obj)
    client.apply(V1Secret, named("b", stringData={"k": "hunter2"}), field_manager="m", dry_run=True)
    client.get(WIDGETS, "other/c", missing_ok=True)
    client.evict("a")
    client.delete_collection(V1Pod)
    seen = [(r.verb, r.resource.kind, r.key, r.subresource, r.dry_run) for r in cluster.requests]
    assert seen == [
        ("create", "Pod", "default/a", "", False),
        ("update", "Pod", "default/a", "status", False),
        ("apply", "Secret", "default/b", "", True),
        ("get", "Widget", "other/c", "", False),
        ("create", "Pod", "default/a", "eviction", False),
        ("delete_collection", "Pod", "", "", False),
    ]
    assert cluster.requests[2].body["stringData"] == {"k": "hunter2"}
    assert "hunter2" not in repr(cluster.requests)
    cluster.clear_requests()
    assert cluster.requests == []


def test_a_failure_hits_only_what_matches_and_only_so_often(cluster, client):
    for kind, body in ((V1Pod, pod("a")), (V1Pod, pod("b")), (V1Deployment, deployment("a"))):
        client.create(kind, body)
    cluster.fail("patch", errors.Conflict, kind=V1Pod, key="a", subresource="status", times=2)
    client.get(V1Pod, "a")
    client.patch(V1Pod, "a", {})
    client.patch(V1Pod, "b", {}, subresource="status")
    client.patch(V1Deployment, "a", {}, subresource="status")
    running = {"status": {"phase": "Running"}}
    for _ in range(2):
        with pytest.raises(errors.Conflict) as caught:
            client.patch(Resource("v1", "Pod"), "default/a", running, subresource="status")
        assert caught.value.code == 409
    assert client.get(V1Pod, "a").status.phase == "Pending"
    assert client.patch(V1Pod, "a", running, subresource="status").status.phase == "Running"


def test_a_failure_can_last_for_a_block(cluster, client):
    with cluster.fail("list", errors.Forbidden("no rights", code=403), times=None):
        for _ in range(3):
            with pytest.raises(errors.Forbidden, match="no rights"):
                client.list(V1Pod)
    assert client.list(V1Pod) == []


def test_an_answer_can_be_lost(cluster, client):
    cluster.fail("create", errors.TransportError, applied=True)
    with pytest.raises(errors.TransportError) as caught:
        client.create(V1ConfigMap, named("a"))
    assert caught.value.maybe_applied and client.get(V1ConfigMap, "a")


def test_a_failure_that_could_never_happen_is_refused(cluster):
    for verb, options in (("update_status", {}), ("list", {"key": "a"}), ("get", {"times": 0})):
        with pytest.raises(ValueError):
            cluster.fail(verb, errors.Conflict, **options)
    with pytest.raises(TypeError, match="exception or its class"):
        cluster.fail("get", 409)


# Time, threads and watches


def test_timestamps_come_from_the_clock():
    clock = FakeClock(datetime(2030, 1, 1, tzinfo=UTC))
    client = FakeCluster(clock=clock).client(user_agent="db/1.0")
    created = client.create(V1Pod, pod("a", nodeName="n"))
    clock.advance(60)
    client.delete(V1Pod, "a")
    assert created.creation_timestamp == datetime(2030, 1, 1, tzinfo=UTC)
    assert client.get(V1Pod, "a").deletion_timestamp == datetime(2030, 1, 1, 0, 1, 30, tzinfo=UTC)
    assert [entry.manager for entry in created.metadata.managed_fields] == ["db"]


def test_the_pages_of_a_list_show_one_moment(client):
    for name in "abc":
        client.create(V1ConfigMap, named(name))

    def meddle(raw):
        if (name := json.loads(bytes(raw))["metadata"]["name"]) == "a":
            client.delete(V1ConfigMap, "b")
            client.create(V1ConfigMap, named("d"))
        return name

    options = {"resource_version": "", "page_size": 1, "timeout": 30, "retries": 0}
    assert feed(client).list(meddle, **options, cancel=Cancel())[0] == ["a", "b", "c"]


def test_a_watch_ends_at_its_timeout_or_deadline_or_when_its_client_is_closed(client):
    def read(timeout=60, **parameters):
        with feed(client).watch(parameters, timeout=60, cancel=Cancel()) as stream:
            return stream.read(timeout)

    assert read(timeoutSeconds="0.01") is None
    assert [type for type, _ in read(0.01, allowWatchBookmarks="true")] == ["BOOKMARK"]
    with pytest.raises(errors.TransportError, match="timed out"):
        read(0.01)
    with client.deadline(0.01), pytest.raises(errors.TransportError, match="timed out"):
        read()
    with (
        feed(client).watch({}, timeout=60, cancel=Cancel()) as stream,
        ThreadPoolExecutor() as pool,
    ):
        reading = pool.submit(stream.read, 600)
        client.close()
        assert isinstance(reading.exception(30), errors.Stopped)


@pytest.mark.parametrize("streaming", [False, True])
def test_an_informer_sees_objects_enter_and_leave_its_selector(cluster, client, streaming):
    client.create(V1ConfigMap, named("a", {"on": "yes"}))
    heard = []
    with SharedInformer(client, V1ConfigMap, label_selector="on", streaming=streaming) as informer:
        informer.add_handler(
            on_add=lambda obj: heard.append(f"+{obj.name}"),
            on_delete=lambda obj: heard.append(f"-{obj.name}"),
        )
        informer.start()
        informer.wait_for_sync(30)
        client.patch(V1ConfigMap, "a", {"metadata": {"labels": None}})
        client.create(V1ConfigMap, named("b"))
        client.patch(V1ConfigMap, "b", {"metadata": {"labels": {"on": "yes"}}})
        eventually(lambda: heard == ["+a", "-a", "+b"])
    assert any(request.verb == "list" for request in cluster.requests) != streaming


def test_a_manager_leads_reconciles_and_records_events(cluster, client):
    manager = Manager(client, leader_election="default/lock")
    widgets, recorder = manager.informers.informer(WIDGETS), manager.recorder

    @manager.controller(widgets, owns=[manager.informers.informer(V1ConfigMap)])
    def reconcile(key):
        if widget := widgets.lister.get(key):
            client.apply(V1ConfigMap, named(widget.name), field_manager="m", owner=widget)
            recorder.normal(widget, "Applied", "done")

    cluster.fail("apply", errors.ServerError, times=2)
    thread = threading.Thread(target=manager.run)
    thread.start()
    try:
        client.create(WIDGETS, named("a"), namespace="anywhere")
        eventually(lambda: client.delete(V1ConfigMap, "anywhere/a"))
        eventually(lambda: client.get(V1ConfigMap, "anywhere/a"))
        eventually(lambda: [event for event in client.list(CoreV1Event) if event.model.count > 1])
        assert client.get(V1Lease, "lock").spec.holder_identity
    finally:
        manager.stop()
        thread.join()
    assert not client.get(V1Lease, "lock").spec.holder_identity


def test_a_source_applies_none_of_the_clusters_rules():
    source, things = FakeSource(), Resource("example.com/v1", "Thing")
    for name in "ba":
        metadata = {"name": name, "uid": name, "labels": {}, "finalizers": ["x"]}
        added = source.add(things, {"metadata": metadata, "status": {"any": {"path": True}}})
        assert added.field("metadata") == metadata | {"resourceVersion": added.resource_version}
    source.add(things, {"metadata": {"name": "c", "namespace": "n"}})
    v2 = Resource("example.com/v2", "Thing")
    with SharedInformer(source, v2, field_selector="status.any.path=true") as informer:
        heard = []
        informer.add_handler(on_add=lambda obj: heard.append(obj.key))
        informer.start()
        eventually(lambda: heard == ["b", "a"])
        source.delete(things, "a")
        eventually(lambda: [obj.key for obj in informer.lister] == ["b"])
