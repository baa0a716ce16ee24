"""A key's next reconcile waits for each kind of write, in each kind of informer."""

import asyncio
import threading
from functools import partial

import pytest

from pyclientgo.errors import Error
from pyclientgo.objects import FieldSelector, Resource
from pyclientgo.testing import eventually
from tests.controller.support import MAPS, SECRETS
from tests.support.crds import crd

PODS = Resource("v1", "Pod")
SERVICES = Resource("v1", "Service")
GROUP = "own-writes.example.com"
WIDGETS = Resource(f"{GROUP}/v1", "Widget")
OLD_WIDGETS = Resource(f"{GROUP}/v1beta1", "Widget")
IN = {"in": "yes"}
HOLD = ["example.com/hold"]


def keep_nothing(obj):
    return {}


INFORMERS = {
    "plain": {},
    "labels": {"label_selector": "in"},
    "fields": {"field_selector": "metadata.name!=other"},
    "metadata": {"metadata_only": True},
    "transform": {"transform": keep_nothing},
    "everywhere": {"namespaces": None, "field_selector": "metadata.namespace={namespace}"},
    "several": {"namespaces": ["kube-node-lease", "{namespace}"]},
}


@pytest.fixture(scope="module")
def widgets_installed(control_plane):
    definition = crd("Widget", GROUP)
    (version,) = definition["spec"]["versions"]
    numbers = {"type": "object", "properties": {n: {"type": "integer"} for n in ("n", "size")}}
    version["schema"]["openAPIV3Schema"]["properties"] = {"spec": numbers}
    scale = {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}
    version["subresources"] = {"status": {}, "scale": scale}
    if control_plane.version >= (1, 31):
        version["selectableFields"] = [{"jsonPath": ".spec.n"}]
    definition["spec"]["versions"].append(version | {"name": "v1beta1", "storage": False})
    control_plane.install_crds(definition)


@pytest.fixture
def selectable_fields(control_plane, widgets_installed):
    if control_plane.version < (1, 31):
        pytest.skip("this server selects no custom resource by its fields")


def watching(rig, style, kind=MAPS):
    options = dict(INFORMERS[style])
    if "field_selector" in options:
        options["field_selector"] = options["field_selector"].format(namespace=rig.namespace)
    if options.get("namespaces"):
        options["namespaces"] = [n.format(namespace=rig.namespace) for n in options["namespaces"]]
    return rig.watching(kind, **options)


def existing(rig, informer, name="a", kind=MAPS, rest=None, **metadata):
    obj = rig.admin.create(kind, rig.body(name, **{"labels": IN} | metadata) | (rest or {}))
    informer.wait_for(obj, 30)
    return obj


def version_in(informer, key):
    return getattr(informer.lister.get(key), "resource_version", None)


def pod_spec(**fields):
    return {"spec": {"containers": [{"name": "c", "image": "c"}], **fields}}


@pytest.mark.parametrize("style", INFORMERS)
def test_each_verb_is_seen_by_the_next_reconcile(rig, style):
    informer, client = watching(rig, style), rig.client
    metadata = {"generateName": "child-", "namespace": rig.namespace, "labels": IN}
    (child,) = rig.read_after(
        lambda: client.create(MAPS, {"metadata": metadata}), informer.lister.list
    )

    def update():
        obj = client.get(MAPS, child.key)
        obj.model["data"] = {"by": "update"}
        client.update(obj)

    applied = rig.body(child.name) | {"data": {"applied": "yes"}}
    for write in (
        update,
        lambda: client.patch(MAPS, child.key, {"data": {"by": "patch"}}),
        lambda: client.apply(MAPS, applied, field_manager="test"),
    ):
        seen = rig.read_after(write, lambda: version_in(informer, child.key))
        assert seen == rig.admin.get(MAPS, child.key).resource_version
    assert rig.read_after(lambda: client.delete(MAPS, child.key), informer.lister.keys) == []


@pytest.mark.parametrize("way", ["aio", "to_thread", "task", "clone"])
def test_a_write_is_attributed_through_the_context(rig, way):
    informer, client, child = rig.watching(), rig.client, rig.body("a")

    async def write():
        if way == "aio":
            await client.aio.create(MAPS, child)
        elif way == "to_thread":
            await asyncio.to_thread(client.create, MAPS, child)
        elif way == "task":
            await asyncio.create_task(client.aio.create(MAPS, child))
        else:
            with client.clone() as clone:
                await clone.aio.create(MAPS, child)

    assert len(rig.read_after(write, informer.lister.list)) == 1


def test_a_write_made_before_the_reconcile_raised_counts(rig):
    informer = rig.watching()

    def fail():
        rig.client.create(MAPS, rig.body("a"))
        raise OSError("afterwards")

    with rig.proxy.hold_events():
        assert isinstance(rig.submit(fail).exception(30), OSError)
        reading = rig.submit(informer.lister.list)
        assert rig.is_held(reading)
    assert len(reading.result(30)) == 1


def test_the_slowest_informer_decides(rig):
    quick, slow = rig.watching(), rig.watching(label_selector="in")
    with rig.proxy.hold_events(lambda request: "labelSelector" in request.query):
        quick.wait_for(rig.reconcile(lambda: rig.client.create(MAPS, rig.body("a", labels=IN))), 30)
        reading = rig.submit(slow.lister.list)
        assert rig.is_held(reading)
    assert len(reading.result(30)) == 1


def test_what_changes_no_cache_holds_nothing_up(rig):
    client, informer = rig.client, rig.watching()
    obj = existing(rig, informer)
    rig.watching(SECRETS, label_selector="in")
    rig.watching(SECRETS, field_selector="type=example.com/other")
    accounts = Resource("v1", "ServiceAccount")
    account = existing(rig, rig.watching(accounts), kind=accounts)

    def refused():
        with pytest.raises(Error):
            client.create(MAPS, rig.body("a"))

    def never_selected():
        key = client.create(SECRETS, rig.body("a")).key
        client.patch(SECRETS, key, {"metadata": {"annotations": {"a": "b"}}})
        client.delete(SECRETS, key)

    for write in (
        refused,
        never_selected,
        lambda: client.patch(MAPS, obj.key, {}),
        lambda: client.create(MAPS, rig.body("b"), dry_run=True),
        lambda: client.delete(MAPS, obj.key, dry_run=True),
        lambda: client.delete_collection(MAPS, namespace=rig.namespace, dry_run=True),
        lambda: client.delete(MAPS, f"{rig.namespace}/absent", missing_ok=True),
        lambda: client.create(MAPS, {"metadata": {"generateName": "a-"}}, namespace="kube-public"),
        lambda: client.subresource(accounts, account.key, "token").create({"spec": {}}),
        lambda: rig.admin.create(MAPS, rig.body("c")),  # another address may be another cluster
    ):
        assert rig.is_free_after(write)


def test_a_write_that_changes_nothing_waits_for_the_state_that_it_found(rig):
    informer = rig.watching()
    key = existing(rig, informer).key

    def write():
        rig.admin.patch(MAPS, key, {"data": {"a": "b"}})
        rig.client.patch(MAPS, key, {"data": {"a": "b"}})

    assert rig.read_after(write, lambda: informer.lister.get(key).field("data")) == {"a": "b"}


def test_an_object_that_leaves_or_enters_a_selector(rig):
    informer = rig.watching(label_selector="in")
    key = existing(rig, informer).key

    def label(value):
        return partial(rig.client.patch, MAPS, key, {"metadata": {"labels": {"in": value}}})

    assert rig.read_after(label(None), informer.lister.keys) == []
    assert rig.read_after(label("yes"), informer.lister.keys) == [key]


@pytest.mark.parametrize("style", ["plain", "labels"])
def test_absence_does_not_pass_for_the_deletion_of_what_was_just_created(rig, style):
    informer = watching(rig, style)

    def write():
        rig.client.delete(MAPS, rig.client.create(MAPS, rig.body("a", labels=IN)).key)

    assert rig.read_after(write, informer.lister.keys) == []


def test_absence_does_not_pass_for_the_deletion_of_what_the_cache_has_not_seen_yet(rig):
    informer = rig.watching()

    def write():
        rig.client.delete(MAPS, rig.admin.create(MAPS, rig.body("a")).key)

    assert rig.read_after(write, informer.lister.keys) == []


def test_a_list_that_skips_the_deleted_object_ends_the_wait(rig):
    informer = rig.watching()
    with rig.proxy.hold_events():
        key = rig.admin.create(MAPS, rig.body("a")).key
        rig.reconcile(lambda: rig.client.delete(MAPS, key))
        reading = rig.submit(informer.lister.keys)
        assert rig.is_held(reading)
        informer.relist()
        assert reading.result(30) == []


@pytest.mark.parametrize("ending", ["delete", "unlabel"])
def test_an_old_state_that_turns_up_later_holds_the_key_again(rig, ending):
    """With a selector, we cannot know that an older state is still to come until it arrives."""
    turns = threading.Semaphore(0)

    async def one_by_one(exchange):
        async def send(event):
            while b'"BOOKMARK"' not in event and not turns.acquire(blocking=False):
                await asyncio.sleep(0.01)
            await exchange.send(event)

        await exchange.forward(send)

    def is_its_watch(request):
        return request.is_watch and request.resource == "configmaps"

    with rig.proxy.inject(one_by_one, is_its_watch):
        informer = rig.watching(label_selector="in")
        eventually(lambda: rig.proxy.open_watches("configmaps"))
    obj = rig.admin.create(MAPS, rig.body("a", labels=IN))
    if ending == "delete":
        rig.reconcile(lambda: rig.client.delete(MAPS, obj.key))
    else:
        rig.reconcile(lambda: rig.client.patch(MAPS, obj.key, {"metadata": {"labels": None}}))
    assert rig.reconcile(informer.lister.keys) == []
    turns.release()
    informer.wait_for(obj, 30)
    reading = rig.submit(informer.lister.keys)
    assert rig.is_held(reading)
    turns.release()
    assert reading.result(30) == []


def test_a_delete_is_tracked_by_uid(rig):
    informer = rig.watching()
    old = existing(rig, informer)

    def write():
        rig.client.delete(MAPS, old.key)
        rig.admin.create(MAPS, rig.body("a"))

    assert old.uid not in rig.read_after(write, lambda: [o.uid for o in informer.lister.list()])
    informer.wait_for(rig.admin.get(MAPS, old.key), 30)
    assert rig.is_free_after(lambda: None)  # though the name is taken again


@pytest.mark.parametrize("style", ["plain", "transform"])
def test_a_finalizer_holds_the_object_and_its_removal_is_awaited(rig, style):
    informer = watching(rig, style)
    key = existing(rig, informer, finalizers=HOLD).key
    seen = rig.read_after(lambda: rig.client.delete(MAPS, key), lambda: version_in(informer, key))
    assert seen == rig.admin.get(MAPS, key).resource_version
    release = partial(rig.client.patch, MAPS, key, {"metadata": {"finalizers": None}})
    assert rig.read_after(release, informer.lister.keys) == []


def test_a_kind_whose_delete_is_answered_with_the_live_object(rig):
    informer = rig.watching(SERVICES)
    key = existing(rig, informer, kind=SERVICES, rest={"spec": {"clusterIP": "None"}}).key
    assert rig.read_after(lambda: rig.client.delete(SERVICES, key), informer.lister.keys) == []


def test_every_page_of_a_collections_deletion(rig, monkeypatch):
    monkeypatch.setattr("pyclientgo.client._collection.PAGE_SIZE", 2)
    informer = rig.watching()
    kept = existing(rig, informer, "kept", finalizers=HOLD)
    for name in "abc":
        existing(rig, informer, name)

    def write():
        rig.admin.create(MAPS, rig.body("unseen"))
        assert rig.client.delete_collection(MAPS, namespace=rig.namespace) == 5

    (left,) = rig.read_after(write, informer.lister.list)
    assert (left.key, bool(left.deletion_timestamp)) == (kept.key, True)


@pytest.mark.parametrize("style", ["plain", "metadata", "transform"])
def test_a_binding_and_an_eviction(rig, style):
    informer = watching(rig, style, PODS)
    key = existing(rig, informer, kind=PODS, rest=pod_spec()).key
    binding = rig.client.subresource(PODS, key, "binding")

    def bind():
        binding.create({"target": {"name": "node"}})

    bound = rig.read_after(bind, lambda: version_in(informer, key))
    assert bound == rig.admin.get(PODS, key).resource_version
    evicted = rig.read_after(lambda: rig.client.evict(key), lambda: informer.lister.get(key))
    assert evicted.resource_version != bound
    assert evicted.deletion_timestamp
    informer.wait_for(rig.admin.get(PODS, key), 30)
    remove = partial(rig.client.delete, PODS, key, grace_period=0)
    assert rig.read_after(remove, informer.lister.keys) == []


@pytest.mark.parametrize("creator", ["client", "admin"])
def test_the_eviction_of_a_pod_that_the_cache_has_yet_to_hear_of(rig, creator):
    informer = rig.watching(PODS)

    def write():
        pod = getattr(rig, creator).create(PODS, rig.body("a") | pod_spec(nodeName="node"))
        rig.client.evict(pod.key)

    (pod,) = rig.read_after(write, informer.lister.list)
    assert pod.deletion_timestamp


@pytest.mark.parametrize("watched", [WIDGETS, OLD_WIDGETS], ids=["same", "other version"])
def test_status_and_scale(widgets_installed, rig, watched):
    informer = rig.watching(watched, label_selector="in")
    # a Scale has no labels, so it does not show which informer is affected
    rig.watching(watched, label_selector="!in")
    key = existing(rig, informer, kind=WIDGETS, rest={"spec": {"size": 1}}).key

    def read(*path):
        return lambda: informer.lister.get(key).field(*path)

    scale = partial(rig.client.subresource(WIDGETS, key, "scale").patch, {"spec": {"replicas": 2}})
    assert rig.read_after(scale, read("spec", "size")) == 2
    status = partial(rig.client.patch, WIDGETS, key, {"status": {"size": 3}}, subresource="status")
    assert rig.read_after(status, read("status", "size")) == 3


def test_an_absent_field_of_a_custom_resource_is_not_zero(selectable_fields, rig):
    informer = rig.watching(WIDGETS, field_selector="spec.n!=0")
    rig.watching(WIDGETS, field_selector="spec.n=0")  # must not be waited for
    with rig.proxy.hold_events():
        widget = rig.reconcile(lambda: rig.client.create(WIDGETS, rig.body("a")))
        with pytest.raises(TimeoutError):
            informer.wait_for(widget, 0)
        reading = rig.submit(informer.lister.keys)
        assert rig.is_held(reading)
    assert reading.result(30) == [widget.key]


@pytest.mark.parametrize(
    ("kind", "rest", "selectors"),
    [
        (PODS, pod_spec(), ["spec.hostNetwork=false", "spec.nodeName!=0", "spec.host!="]),
        (PODS, pod_spec(nodeName="n"), ["spec.host=n", "status.podIPs=", "spec.nodeName=false"]),
        (
            Resource("batch/v1", "Job"),
            {"spec": {"template": pod_spec(restartPolicy="Never")}},
            ["status.successful=0", "status.successful="],
        ),
        (
            Resource("v1", "Event"),
            {"reportingComponent": "me"},
            ["source=me", "source=", "reportingComponent=me"],
        ),
    ],
)
def test_field_selectors_agree_with_the_server(kube_client, kube_namespace, kind, rest, selectors):
    about = {"involvedObject": {"namespace": kube_namespace}} if kind.kind == "Event" else {}
    body = {"metadata": {"name": "a"}} | rest | about
    obj = kube_client.create(kind, body, namespace=kube_namespace)
    for selector in selectors:
        listed = kube_client.list(kind, namespace=kube_namespace, field_selector=selector)
        assert FieldSelector(selector).matches(obj) == bool(listed), selector


@pytest.mark.parametrize("metadata_only", [False, True])
@pytest.mark.parametrize("older_way", [False, True])
def test_a_binding_is_seen_by_an_informer_that_the_pod_enters(rig, metadata_only, older_way):
    waiting = rig.watching(PODS, field_selector="spec.nodeName=")
    bound = rig.watching(PODS, field_selector="spec.nodeName!=", metadata_only=metadata_only)
    rig.watching(PODS, field_selector="spec.nodeName=elsewhere")
    key = existing(rig, waiting, kind=PODS, rest=pod_spec()).key
    binding = rig.body("a") | {"target": {"name": "node"}}

    def bind():
        if older_way:
            rig.client.create(Resource("v1", "Binding"), binding)
        else:
            rig.client.subresource(PODS, key, "binding").create(binding)

    def is_of_bound(request):
        return request.query.get("fieldSelector") == "spec.nodeName!="

    with rig.proxy.hold_events(is_of_bound):
        rig.submit(bind).result(30)
        eventually(lambda: not waiting.lister.keys())
        reading = rig.submit(bound.lister.keys)
        assert rig.is_held(reading)
    assert reading.result(30) == [key]


def test_an_optional_informer_of_a_version_that_is_not_served_holds_no_key(rig, widgets_installed):
    informer = rig.watching(WIDGETS)
    rig.watching(Resource(f"{GROUP}/v9", "Widget"), optional=True)
    seen = rig.read_after(lambda: rig.client.create(WIDGETS, rig.body("a")), informer.lister.keys)
    assert seen == [f"{rig.namespace}/a"]
