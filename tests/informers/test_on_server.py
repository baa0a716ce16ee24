"""What an informer caches from a real API server."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import kubernetes.client
import pytest
from kubernetes.client import V1ConfigMap, V1Node, V1Pod, V1Secret

from pyclientgo import Resource, SharedInformerFactory
from pyclientgo.errors import UnknownKind, WaitTimeout
from pyclientgo.informers import DeltaFIFO, Reflector
from pyclientgo.listers import Indexer
from pyclientgo.objects._official import OFFICIAL_KINDS
from pyclientgo.testing import eventually
from tests.faults.harness import FaultHarness, record


@pytest.fixture
def harness(control_plane):
    with FaultHarness(control_plane) as harness:
        yield harness


def label(harness, name, value):
    return harness.admin.patch(
        V1ConfigMap, harness.key(name), {"metadata": {"labels": {"x": value}}}
    )


def test_an_object_enters_and_leaves_a_label_selector(harness):
    harness.put("a")
    informer = harness.watching(label_selector="x in (yes)")
    events = record(informer)
    label(harness, "a", "yes")
    informer.wait_for(label(harness, "a", "no"), 30)
    eventually(lambda: events == [("add", "a"), ("delete", "a")])
    assert len(informer.lister) == 0


def test_a_field_selector_is_applied_by_the_server(harness):
    harness.populate()
    informer = harness.watching(field_selector="metadata.name=kept")
    assert informer.lister.keys() == [harness.key("kept")]


def test_several_namespaces_have_a_watch_each_and_one_cache(harness):
    namespaces = [harness.namespace, harness.new_namespace()]
    harness.put("a", namespace=harness.new_namespace())
    informer = harness.watching(namespaces=namespaces)
    for namespace in namespaces:
        informer.wait_for(harness.put("a", namespace=namespace), 30)
    assert sorted(informer.lister.keys()) == sorted(f"{namespace}/a" for namespace in namespaces)
    assert len(harness.proxy.watches()) == 2


def test_callers_of_a_factory_share_one_watch(harness):
    with SharedInformerFactory(harness.client()) as factory:
        informers = [
            factory.informer(V1ConfigMap, namespaces=[harness.namespace]) for _ in range(3)
        ]
        factory.start()
        factory.wait_for_sync(30)
        informers[2].wait_for(harness.put("a"), 30)
        assert (len(harness.proxy.lists()), len(harness.proxy.watches())) == (1, 1)


def test_a_list_comes_in_pages(harness):
    harness.populate()
    assert len(harness.watching(page_size=1).lister) == len(harness.proxy.lists()) == 4


def test_metadata_only_holds_no_body_and_cannot_erase_one(harness):
    harness.put("listed")
    informer = harness.watching(metadata_only=True)
    informer.wait_for(harness.put("watched"), 30)
    assert len(informer.lister) == 2
    for obj in informer.lister:
        assert (obj.to_dict()["kind"], obj.model.data) == ("ConfigMap", None)
        obj.metadata.labels = {"x": "y"}
        with pytest.raises(ValueError, match="metadata-only"):
            harness.admin.update(obj)


def test_a_transform_shapes_what_is_cached_but_not_its_identity(harness):
    def shout(body):
        return {"data": {"value": body["data"]["value"].upper()}}

    informer = harness.watching(transform=shout)
    written = harness.put("a", "quiet")
    informer.wait_for(written, 30)
    cached = informer.lister.get(written.key)
    assert (cached.model.data, cached.uid) == ({"value": "QUIET"}, written.uid)
    with pytest.raises(ValueError, match="transformed"):
        harness.admin.update(cached)


@pytest.mark.parametrize(
    ("transform", "data", "warns"),
    [
        (lambda body: body.pop("data"), None, True),
        (lambda body: {"metadata": {}, "data": body["data"]}, {"value": "v"}, False),
    ],
)
def test_a_transform_whose_result_has_no_metadata_is_warned_about(
    harness, caplog, transform, data, warns
):
    harness.put("a", "v")
    [cached] = harness.watching(transform=transform).lister
    assert (cached.name, cached.model.data) == ("a", data)
    assert ("returned a dict with no metadata" in caplog.text) == warns


def test_a_transform_that_raises_is_reported_and_loses_no_object(harness, caplog):
    def drop_data(body):
        if body.pop("data") == {"value": "bad"}:
            raise RuntimeError

    harness.put("bad", "bad")
    harness.put("good")
    informer = harness.watching(transform=drop_data)
    data = {obj.name: obj.model.data for obj in informer.lister}
    assert data == {"bad": {"value": "bad"}, "good": None}
    assert f"transform raised RuntimeError for {harness.key('bad')}" in caplog.text


def test_cached_fields_follow_updates_and_stay_private(harness):
    informer = harness.watching(cache_fields=True)
    for value in ("first", "second"):
        informer.wait_for(harness.put("a", value), 30)
        for _ in range(3):
            assert informer.lister.get(harness.key("a")).field("data").pop("value") == value


def test_wait_for_blocks_until_the_write_has_arrived(harness):
    informer = harness.watching()
    with harness.proxy.hold_events():
        written = harness.put("a")
        harness.delete("a")
        with pytest.raises(WaitTimeout, match="no sign of <ConfigMap"):
            informer.wait_for(written, 0.05)
    informer.wait_for(written, 30)  # although the object is gone again


def test_wait_for_refuses_what_can_never_arrive(harness):
    informer = harness.watching()
    secret = harness.admin.create(
        V1Secret, {"metadata": {"name": "a"}}, namespace=harness.namespace
    )
    for stranger in (secret, harness.put("a", namespace=harness.new_namespace())):
        with pytest.raises(ValueError, match="cannot appear"):
            informer.wait_for(stranger, 30)


def test_a_timeout_names_each_unsynced_informer_and_its_error(kube_client):
    with SharedInformerFactory(kube_client) as factory:
        maps = factory.informer(V1ConfigMap)
        missing = factory.informer(Resource("nowhere.example.com/v1", "Ghost"))
        factory.start()
        eventually(lambda: maps.has_synced and missing.health().last_error)
        with pytest.raises(WaitTimeout, match=r"Ghost.*UnknownKind") as caught:
            factory.wait_for_sync(0)
    assert "ConfigMap" not in str(caught.value)


def test_every_built_in_kind_that_the_server_can_watch_syncs_and_decodes(
    control_plane, kube_client
):
    def is_watchable(api_version, plural):
        path = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        resources = control_plane._admin.call("GET", path)["resources"]
        return any(r["name"] == plural and "watch" in r["verbs"] for r in resources)

    with SharedInformerFactory(kube_client) as factory:
        for name, (api_version, _, plural, _) in OFFICIAL_KINDS.items():
            try:
                kind = kube_client.resolve(getattr(kubernetes.client, name))
            except UnknownKind:
                continue
            if is_watchable(api_version, plural):
                factory.informer(kind)
        factory.start()
        factory.wait_for_sync(60)
        objects = [obj for informer in factory for obj in informer.lister]
        assert len(list(factory)) > 45 and len(objects) > 100
        assert all(obj.metadata.name == obj.name for obj in objects)
        # That model requires an eventTime, which the events of other tests lack.
        assert not any(obj.modified for obj in objects if obj.resource.group != "events.k8s.io")


@pytest.mark.parametrize("store_type", [Indexer, DeltaFIFO])
def test_a_reflector_feeds_a_bare_store(harness, store_type):
    store = store_type()
    reflector = Reflector(harness.admin, V1ConfigMap, store, namespace=harness.namespace)
    listed = harness.put("listed")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(reflector.run)
        try:
            assert eventually(partial(store.get, listed.key)) == listed
            watched = harness.put("watched")
            assert eventually(partial(store.get, watched.key)) == watched
        finally:
            reflector.stop()
    running.result()


def test_wait_for_outlasts_the_object_whose_last_finalizer_was_removed(harness):
    body = {"metadata": {"name": "a", "finalizers": ["example.com/keep"]}}
    key = harness.admin.create(V1ConfigMap, body, namespace=harness.namespace).key
    harness.delete("a")
    informer = harness.watching()
    doomed = informer.lister.get(key)
    doomed.remove_finalizer("example.com/keep")
    with harness.proxy.hold_events():
        written = harness.admin.update(doomed)
        with pytest.raises(WaitTimeout):
            informer.wait_for(written, 0.05)
    informer.wait_for(written, 30)
    assert key not in informer.lister


def test_wait_for_leaves_it_to_the_server_what_an_absent_field_selects(harness):
    informer = harness.watching(V1Node, namespaces=None, field_selector="spec.unschedulable=false")
    with harness.proxy.hold_events():
        nodes = [
            harness.admin.create(V1Node, {"metadata": {"generateName": "n-"}, "spec": spec})
            for spec in ({}, {"unschedulable": True})
        ]
        informer.wait_for(nodes[1], 30)  # the selector certainly excludes it
        with pytest.raises(WaitTimeout):
            informer.wait_for(nodes[0], 0.05)
    informer.wait_for(nodes[0], 30)
    assert nodes[0].key in informer.lister


@pytest.mark.parametrize("selector", ["spec.nodeName=node-1", "spec.nodeName!="])
def test_wait_for_does_not_wait_for_what_lacks_the_selected_field(harness, selector):
    informer = harness.watching(V1Pod, field_selector=selector)
    body = {"metadata": {"name": "a"}, "spec": {"containers": [{"name": "c", "image": "c"}]}}
    informer.wait_for(harness.admin.create(V1Pod, body, namespace=harness.namespace), 0)
    assert len(informer.lister) == 0
