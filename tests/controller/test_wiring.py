"""Predicates for children, optional kinds, the Event on giving up, and the fields of logs."""

import asyncio
import logging
from functools import partial

import pytest

from pyclientgo.controller import Controller, Manager, Watch, add_log_fields, labels_changed
from pyclientgo.errors import TerminalError
from pyclientgo.objects import Resource
from pyclientgo.testing import eventually
from tests.controller.support import MAPS, SECRETS, body, owned_by
from tests.support.crds import crd

EVENTS = Resource("v1", "Event")


def test_a_watch_in_owns_filters_the_childrens_changes(source, script, start):
    manager = Manager(source)
    manager.controller(MAPS, owns=[Watch(SECRETS, when=labels_changed)])(script)
    start(manager)
    child = source.add(SECRETS, body("s", ownerReferences=[owned_by("a")]))
    assert script.step() == "ns/a"
    child.model["data"] = {"a": "Yg=="}
    source.update(child)
    source.add(SECRETS, body("t", ownerReferences=[owned_by("b")]))
    assert script.step() == "ns/b"
    with pytest.raises(TypeError, match="belongs in watches="):
        manager.controller(MAPS, owns=[Watch(SECRETS, keys=lambda secret: [])])


def test_a_kind_that_was_declared_optional_is_optional_for_a_controller_too(kube_client, start):
    kind, manager = Resource("nowhere.example.com/v1", "Extra"), Manager(kube_client)
    extras = manager.informers.informer(kind, optional=True)
    manager.controller(kind)(lambda key: None)
    start(manager)
    manager.wait_until_ready(30)
    assert list(manager.informers) == [extras]


@pytest.mark.parametrize("scope", ["Namespaced", "Cluster"])
def test_an_optional_kind_works_in_every_place_once_it_is_installed(
    control_plane, kube_client, kube_namespace, start, scope
):
    definition = crd("Extra", f"{kube_namespace}.example.com")
    definition["spec"]["scope"] = scope
    kind = Resource(f"{kube_namespace}.example.com/v1", "Extra")
    manager, woken = Manager(kube_client), {"primary": [], "owns": [], "watch": []}
    extras = manager.informers.informer(kind, optional=True, max_backoff=0.1)
    maps = manager.informers.informer(MAPS, namespaces=[kube_namespace])

    def never(old, new):
        return False

    def recording(name):
        return lambda key: woken[name].append(key)

    manager.controller(extras, name="primary", when=never, owns=[maps])(recording("primary"))
    manager.controller(maps, name="owns", when=never, owns=[extras])(recording("owns"))
    manager.controller(maps, name="watch", when=never, watches=[Watch(extras)])(recording("watch"))
    orphan = body(
        "orphan", kube_namespace, ownerReferences=[owned_by("x", "Extra", kind.api_version)]
    )
    parent = kube_client.create(MAPS, orphan)
    manager.controllers["primary"].queue.add("started")
    run = start(manager)
    eventually(lambda: woken["primary"] == ["started"])

    control_plane.install_crds(definition)
    place = {"namespace": kube_namespace} if scope == "Namespaced" else {}
    metadata = {"name": "extra", "ownerReferences": [parent.controller_reference()]}
    extra = kube_client.create(kind, {"metadata": metadata}, **place)
    kube_client.create(MAPS, body("child", kube_namespace), owner=extra)
    eventually(lambda: woken["primary"][1:] and woken["owns"] and woken["watch"])
    manager.stop()
    run.result(30)
    owner = parent.key if place else parent.name
    assert woken == {"primary": ["started", extra.key], "owns": [owner], "watch": [extra.key]}


def test_an_optional_owner_may_come_back_with_another_scope(
    control_plane, kube_client, kube_namespace, start
):
    definition = crd("Extra", f"{kube_namespace}.example.com")
    kind = Resource(f"{kube_namespace}.example.com/v1", "Extra")
    manager, woken = Manager(kube_client), []
    extras = manager.informers.informer(kind, optional=True, max_backoff=0.1)
    maps = manager.informers.informer(MAPS, namespaces=[kube_namespace])
    manager.controller(extras, when=lambda old, new: False, owns=[maps])(woken.append)
    start(manager)
    for scope, place in (("Namespaced", {"namespace": kube_namespace}), ("Cluster", {})):
        definition["spec"]["scope"] = scope
        control_plane.install_crds(definition)
        extra = kube_client.create(kube_client.resolve(kind), {"metadata": {"name": "a"}}, **place)
        extras.wait_until(extra.key, bool, 30)
        kube_client.create(MAPS, body(scope.lower(), kube_namespace), owner=extra)
        eventually(partial(woken.count, extra.key))
        crds = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition")
        kube_client.delete(crds, name := definition["metadata"]["name"])
        eventually(lambda: not kube_client.get(crds, name, missing_ok=True))  # noqa: B023


def test_a_write_to_a_kind_that_was_just_installed_is_awaited(control_plane, rig):
    group = f"{rig.namespace}.example.com"
    kind = Resource(f"{group}/v1", "Extra")
    extras = rig.watching(kind, optional=True)
    control_plane.install_crds(crd("Extra", group))
    written = rig.reconcile(lambda: rig.client.create(kind, rig.body("a")))
    reading = rig.submit(extras.lister.keys)
    assert rig.is_held(reading)
    rig.clock.advance(3)  # the informer looks for its kind again
    assert reading.result(30) == [written.key]


@pytest.mark.parametrize(
    ("error", "why"),
    [(TerminalError("size is odd"), "size is odd"), (KeyError("hunter2"), "KeyError; see the log")],
)
def test_giving_up_records_a_warning_about_the_object(
    kube_client, kube_namespace, script, start, error, why
):
    manager, gave_up = Manager(kube_client), []
    maps = manager.informers.informer(MAPS, namespaces=[kube_namespace])
    manager.controller(maps, max_retries=0, on_give_up=lambda key, _: gave_up.append(key))(script)
    obj = kube_client.create(MAPS, body("a", kube_namespace))
    manager.controllers["configmap"].queue.add(f"{kube_namespace}/gone")
    run = start(manager)
    keys = [script.step(error), script.step(error)]
    eventually(lambda: gave_up == keys)
    assert manager.recorder.flush(30)  # the stop itself waits only briefly for Events
    manager.stop()
    run.result(30)
    (event,) = kube_client.list(EVENTS, namespace=kube_namespace)
    assert [event.field(name) for name in ("type", "reason", "message")] == [
        *("Warning", "ReconcileFailed", f"Gave up until the next change: {why}")
    ]
    assert event.field("involvedObject", "uid") == obj.uid


def test_log_records_carry_the_controller_and_the_key(start, caplog):
    ours = logging.getLogger("operator")
    caplog.set_level(logging.INFO)

    async def reconcile(key):
        await asyncio.to_thread(ours.info, "working")
        ours.info("own key", extra={"key": "mine"})
        raise TerminalError("no")

    controller = Controller("sites", reconcile)
    controller.queue.add("ns/a")
    caplog.handler.addFilter(add_log_fields)
    try:
        ours.info("outside")
        start(controller)
        eventually(lambda: "gave up" in caplog.text)
    finally:
        caplog.handler.removeFilter(add_log_fields)
    fields = {record.message: (record.controller, record.key) for record in caplog.records}
    assert fields == fields | {
        "outside": ("", ""),
        "working": ("sites", "ns/a"),
        "own key": ("sites", "mine"),
        "sites: gave up on ns/a at attempt 1: no": ("sites", "ns/a"),
    }


def test_the_controllers_own_records_need_no_filter(script, start, caplog):
    controller = Controller("sites", script)
    controller.queue.add("ns/a")
    start(controller)
    script.step(TerminalError("no"))
    (record,) = eventually(lambda: caplog.records)
    assert (record.controller, record.key) == ("sites", "ns/a")
