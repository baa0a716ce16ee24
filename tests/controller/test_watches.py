import pytest

from pyclientgo.controller import (
    Controller,
    all_of,
    annotations_changed,
    any_of,
    generation_changed,
    labels_changed,
    matches_labels,
    negate,
    resource_version_changed,
)
from pyclientgo.errors import SelectorError, WaitTimeout
from pyclientgo.informers import SharedInformer
from pyclientgo.objects import Object, Resource
from pyclientgo.testing import eventually
from tests.controller.support import MAPS, SECRETS, body, owned_by
from tests.support.crds import crd


@pytest.fixture
def controller(script):
    return Controller("test", script)


@pytest.fixture
def occupy(controller, script, start):
    """Start the controller, and keep its only worker busy so that keys collect in the queue.

    `occupy()` returns `collect(count)`, which frees the worker and returns the keys in order.
    """

    def occupy():
        controller.queue.add("busy", 1)
        start(controller)
        _, finish = script.hold()

        def collect(count):
            eventually(lambda: len(controller.queue) >= count)
            finish()
            keys = [script.step() for _ in range(count)]
            assert len(controller.queue) == 0
            return keys

        return collect

    return occupy


def relabel(source, obj, **labels):
    obj.model["metadata"]["labels"] = labels
    return source.update(obj)


def test_adds_updates_and_deletes_each_reconcile_the_key(
    source, factory, controller, script, start
):
    start(controller.watch(factory.informer(MAPS)))
    created = source.add(MAPS, body("a"))
    assert script.step() == "ns/a"
    relabel(source, created, x="y")
    assert script.step() == "ns/a"
    source.delete(MAPS, "ns/a")
    assert script.step() == "ns/a"


def test_real_changes_overtake_the_start_up_flood(source, factory, controller, occupy):
    existing = [source.add(MAPS, body(name)) for name in "abc"]
    controller.watch(factory.informer(MAPS))
    collect = occupy()
    relabel(source, existing[2], x="y")
    source.add(MAPS, body("d"))
    assert collect(4) == ["ns/c", "ns/d", "ns/a", "ns/b"]


def test_real_changes_overtake_a_resync(source, controller, script, start, fake_clock):
    source.add(MAPS, body("a"))
    informer = SharedInformer(source, MAPS, clock=fake_clock)
    informer.start()
    try:
        start(controller.watch(informer, resync=60))
        assert script.step() == "ns/a"
        controller.queue.add("busy")
        _, finish = script.hold()
        fake_clock.advance(60)
        eventually(lambda: len(controller.queue) == 1)
        controller.queue.add("real")
        finish()
        assert [script.step(), script.step()] == ["real", "ns/a"]
    finally:
        informer.stop()


def test_a_controller_that_is_not_running_collects_no_keys(source, factory, controller):
    informer, seen = factory.informer(MAPS), []
    controller.watch(informer)
    informer.add_handler(on_add=seen.append)
    source.add(MAPS, body("a"))
    eventually(lambda: seen)
    assert len(controller.queue) == 0


def test_a_watch_can_be_added_while_running(source, factory, controller, occupy):
    collect = occupy()
    source.add(SECRETS, body("s"))
    controller.watch(factory.informer(SECRETS))
    assert collect(1) == ["ns/s"]


def test_keys_come_from_both_sides_of_an_update(source, factory, controller, script, start):
    secret = source.add(SECRETS, body("s", labels={"for": "a"}))
    start(controller.watch(factory.informer(SECRETS), keys=lambda s: s.labels["for"] * 2))
    assert script.step() == "aa"  # a bare string is one key, not its letters
    relabel(source, secret, **{"for": "b"})
    assert {script.step(), script.step()} == {"aa", "bb"}  # "aa" comes last if it was still held


def test_a_predicate_filters_changes(source, factory, controller, occupy):
    controller.watch(factory.informer(MAPS), when=matches_labels("keep"))
    collect = occupy()
    source.add(MAPS, body("a"))
    source.add(MAPS, body("b", labels={"keep": ""}))
    assert collect(1) == ["ns/b"]


def test_callbacks_that_raise_are_reported_and_lose_no_other_key(
    source, factory, controller, occupy, caplog
):
    def keys(obj):
        yield obj.labels["for"]

    informer = factory.informer(MAPS)
    controller.watch(informer, when=lambda old, new: 1 / 0).watch(informer, keys=keys)
    collect = occupy()
    informer.wait_for(relabel(source, source.add(MAPS, body("a")), **{"for": "b"}), 30)
    for handler in controller._registrations:  # a late one would queue "ns/a" a second time
        handler.flush(30)
    assert sorted(collect(2)) == ["b", "ns/a"]
    eventually(lambda: "ZeroDivisionError" in caplog.text and "KeyError" in caplog.text)


@pytest.mark.parametrize(("controller_only", "keys"), [(True, ["ns/c"]), (False, ["ns/b", "ns/c"])])
def test_owners_match_by_group_and_kind_but_not_version(
    source, factory, controller, occupy, controller_only, keys
):
    owner = Resource("apps/v1", "Deployment")
    controller.owns(factory.informer(SECRETS), owner, controller_only=controller_only)
    collect = occupy()
    references = [
        owned_by("other-group", "Deployment", "example.com/v1"),
        owned_by("other-kind", "ReplicaSet", "apps/v1"),
        owned_by("b", "Deployment", "apps/v1", controller=False),
        owned_by("c", "Deployment", "apps/v1beta2"),
    ]
    for number, reference in enumerate(references):
        source.add(SECRETS, body(f"s{number}", ownerReferences=[reference]))
    assert collect(len(keys)) == keys


def test_a_child_that_changes_owner_wakes_both_owners(source, factory, controller, script, start):
    child = source.add(SECRETS, body("s", ownerReferences=[owned_by("a")]))
    start(controller.owns(factory.informer(SECRETS), MAPS))
    assert script.step() == "ns/a"
    child.model["metadata"]["ownerReferences"] = [owned_by("b")]
    source.update(child)
    assert {script.step(), script.step()} == {"ns/a", "ns/b"}


@pytest.mark.parametrize("scope", ["Cluster", "Namespaced"])
def test_a_custom_owners_scope_is_learned_from_the_server(
    control_plane, kube_client, kube_namespace, controller, script, start, scope
):
    owner = Resource("owners.example.com/v1", f"{scope}Boss")
    definition = crd(owner.kind, owner.group)
    definition["spec"]["scope"] = scope
    control_plane.install_crds(definition)
    reference = owned_by("boss", owner.kind, owner.api_version)
    kube_client.create(MAPS, body("child", kube_namespace, ownerReferences=[reference]))
    with SharedInformer(kube_client, MAPS, namespaces=[kube_namespace]) as informer:
        informer.start()
        start(controller.owns(informer, owner))
        assert script.step() == ("boss" if scope == "Cluster" else f"{kube_namespace}/boss")


def test_a_built_in_cluster_scoped_owners_key_has_no_namespace(
    source, factory, controller, script, start
):
    source.add(SECRETS, body("s", ownerReferences=[owned_by("node-1", "Node")]))
    start(controller.owns(factory.informer(SECRETS), Resource("v1", "Node")))
    assert script.step() == "node-1"


def test_an_owner_that_the_server_does_not_know_fails_the_start(
    kube_client, kube_namespace, script, start
):
    with SharedInformer(kube_client, MAPS, namespaces=[kube_namespace]) as informer:
        informer.start()
        informer.wait_for_sync(30)
        controller = Controller("test", script, sync_timeout=0.1)
        controller.owns(informer, Resource("absent.example.com/v1", "Boss"))
        with pytest.raises(WaitTimeout, match=r"does not serve absent\.example\.com/v1 Boss"):
            start(controller).result(30)


def view(**metadata):
    return Object.of(MAPS, body("a", **{"uid": "1", "resourceVersion": "1", **metadata}))


CHANGES = {
    "resync": {"resourceVersion": "1"},
    "status": {},
    "spec": {"generation": 2},
    "labels": {"labels": {"x": "y"}},
    "annotations": {"annotations": {"x": "y"}},
    "recreated": {"uid": "2"},
    "terminating": {"deletionTimestamp": "2025-01-01T00:00:00Z"},
}


@pytest.mark.parametrize(
    ("predicate", "passed"),
    [
        (resource_version_changed, CHANGES.keys() - {"resync"}),
        (generation_changed, {"spec", "recreated", "terminating"}),
        (labels_changed, {"labels"}),
        (annotations_changed, {"annotations"}),
        (any_of(labels_changed, annotations_changed), {"labels", "annotations"}),
        (all_of(labels_changed, resource_version_changed), {"labels"}),
    ],
)
def test_change_predicates_filter_only_updates(predicate, passed):
    old = view(generation=1)
    updates = {
        n: view(**{"generation": 1, "resourceVersion": "2", **c}) for n, c in CHANGES.items()
    }
    assert {name for name, new in updates.items() if predicate(old, new)} == passed
    assert predicate(None, old) and predicate(old, None)


def test_a_kind_without_generations_passes_every_change():
    assert generation_changed(view(), view(resourceVersion="2"))
    assert not generation_changed(view(), view())


def test_the_label_predicate_tests_the_latest_state():
    web, plain, predicate = view(labels={"app": "web"}), view(), matches_labels("app=web")
    events = [(None, web), (plain, web), (web, None), (web, plain), (None, plain)]
    assert [predicate(*event) for event in events] == [True, True, True, False, False]
    assert [negate(predicate)(*event) for event in events] == [False, False, False, True, True]


def test_bad_predicates_are_refused_at_once(factory, controller):
    async def coroutine(old, new): ...

    with pytest.raises(SelectorError):
        matches_labels("a in (")
    with pytest.raises(TypeError, match="predicate"):
        any_of([labels_changed])
    with pytest.raises(TypeError, match="async def"):
        controller.watch(factory.informer(MAPS), when=coroutine)
