"""`control_plane.running`, and what a 403 says."""

import pytest
from kubernetes.client import V1ConfigMap, V1Namespace, V1Node, V1ObjectMeta, V1Pod, V1Secret

from pyclientgo import Client, Manager, Model, Resource
from pyclientgo.errors import Forbidden, WaitTimeout
from pyclientgo.manifests import crd
from pyclientgo.testing import ControlPlaneError, FakeCluster, eventually
from pyclientgo.webhooks import Denied


class Note(Model):
    metadata: V1ObjectMeta
    spec: dict[str, str] | None = None
    status: dict[str, str] | None = None


NOTES = Resource("running.example.com/v1", "Note", model=Note)


def setup(manager):
    manager.define(crd(NOTES))
    notes, client = manager.informers.informer(NOTES), manager.client

    @manager.validator(NOTES)
    def check(request):
        if "bad" in request.object.spec:
            raise Denied("no bad notes")

    @manager.controller(notes, owns=[V1ConfigMap])
    def reconcile(key):
        if note := notes.lister.get(key):
            note.add_finalizer("example.com/note")
            note = client.update(note)
            body = {"metadata": {"name": note.name}}
            client.apply(V1ConfigMap, body, owner=note, field_manager="notes")
            client.patch(NOTES, key, {"status": {"phase": "Done"}}, subresource="status")
            manager.recorder.normal(note, "Done", "it is written")


@pytest.mark.parametrize("own_rights", [False, True])
def test_the_operator_works_during_the_block_and_in_its_namespaces(
    control_plane, kube_client, kube_namespace, own_rights
):
    def create(namespace, **spec):
        body = {"metadata": {"generateName": "note-"}, "spec": spec}
        return kube_client.create(NOTES, body, namespace=namespace)

    options = {"namespaces": [kube_namespace], "leader_election": f"{kube_namespace}/notes"}
    if own_rights:
        running = control_plane.running(setup, **options)
    else:
        setup(made := Manager(kube_client, **options))
        running = control_plane.running(made)
    with running as manager:
        assert manager.ready
        with pytest.raises(Forbidden, match="no bad notes"):
            create(kube_namespace, bad="yes")
        outside, note = create("default", bad="yes"), create(kube_namespace)
        eventually(lambda: kube_client.get(NOTES, note.key).status == {"phase": "Done"})
        assert kube_client.get(NOTES, outside.key) == outside
        assert [n.key for n in manager.informers.informer(NOTES).lister.list()] == [note.key]
    assert not manager.ready
    create(kube_namespace, bad="yes")


def test_the_managers_failure_is_raised_in_place_of_what_it_causes(control_plane, kube_client):
    manager = Manager(kube_client)
    with pytest.raises(ZeroDivisionError) as caught, control_plane.running(manager):
        manager.add(lambda stop: 1 / 0)
        eventually(lambda: not manager.ready)
        raise AssertionError("nothing happened")
    assert isinstance(caught.value.__context__, AssertionError)


def test_a_failure_to_start_is_raised(control_plane, kube_client):
    manager = Manager(kube_client, sync_timeout=0.2)
    manager.informers.informer(Resource("absent.example.com/v1", "Absent"))
    with pytest.raises(WaitTimeout, match="not synced"), control_plane.running(manager):
        pytest.fail("the block ran")


def test_a_manager_for_another_cluster_is_refused(control_plane, kube_client):
    manager = Manager(FakeCluster().client())
    with pytest.raises(ValueError, match="client is not for"), control_plane.running(manager):
        pass
    running = control_plane.running(Manager(kube_client), namespaces=["a"])
    with pytest.raises(TypeError, match="made already"), running:
        pass


def test_each_403_names_a_line_that_fixes_it(control_plane, kube_client, kube_namespace):
    control_plane.install_crds(crd(NOTES))
    key, body = f"{kube_namespace}/x", {"metadata": {"name": "x", "namespace": kube_namespace}}
    kube_client.create(NOTES, body)
    calls = {
        'V1Secret, "get"': lambda c: c.get(V1Secret, key, missing_ok=True),
        'V1Node, "list"': lambda c: c.list(V1Node),
        'V1ConfigMap, "create", "patch"': lambda c: c.apply(V1ConfigMap, body, field_manager="x"),
        'V1Namespace, "get"': lambda c: c.get(V1Namespace, "default"),
        'V1Pod, "create", subresource="eviction"': lambda c: c.evict(key, missing_ok=True),
        'V1Pod, "delete", namespaces=["default"]': (
            lambda c: c.delete(V1Pod, "default/x", missing_ok=True)
        ),
        'Resource("running.example.com/v1", "Note", plural="notes"), "patch", '
        'subresource="status"': lambda c: c.patch(NOTES, key, {"status": {}}, subresource="status"),
    }
    lines = [f"manager.permit({arguments})" for arguments in calls]

    def only_patch(manager):  # so that the apply is refused only when it comes to create
        manager.permit(V1ConfigMap, "patch")

    running = control_plane.running(only_patch, namespaces=[kube_namespace])
    with pytest.raises(ControlPlaneError) as summary, running as manager:
        for line, call in zip(lines, calls.values(), strict=True):
            with manager.client.clone() as client, pytest.raises(Forbidden) as caught:
                call(client)
            assert f"add {line} to" in str(caught.value)
            assert "permit" not in caught.value.message
        with pytest.raises(Forbidden, match="name a namespace to list pods in"):
            manager.client.list(V1Pod)
    assert all(line in str(summary.value) for line in lines)

    def with_permits(manager):
        exec("\n".join(lines), globals(), {"manager": manager})

    with control_plane.running(with_permits, namespaces=[kube_namespace]) as manager:
        for call in calls.values():
            call(manager.client)


def test_a_refusal_is_noted_on_the_failure_that_it_causes(control_plane):
    with pytest.raises(AssertionError) as caught, control_plane.running(lambda _: None) as manager:
        manager.informers.informer(V1Secret)  # too late for the manifests to know of it
        eventually(lambda: manager._refusals.remedies)
        raise AssertionError("nothing happened")
    assert 'manager.permit(V1Secret, "list", "watch")' in caught.value.__notes__[0]


def test_a_declared_right_that_is_refused_asks_for_the_manifests(control_plane, kube_namespace):
    with Client.from_kubeconfig(control_plane.kubeconfig_for(f"{kube_namespace}/bare")) as client:
        manager = Manager(client)
        manager.permit(V1Secret, "get")
        with pytest.raises(Forbidden, match="generate and apply them"):
            client.get(V1Secret, "x")


def test_a_403_that_is_not_from_rbac_gets_no_advice(control_plane, kube_client, kube_namespace):
    def quoting(manager):
        manager.permit(V1Secret, "create")

        @manager.validator(V1Secret)
        def check(request):
            raise Denied('secrets "x" is forbidden: User "y" cannot get resource "secrets"')

    with control_plane.running(quoting, namespaces=[kube_namespace]) as manager:
        with pytest.raises(Forbidden) as caught:
            manager.client.create(V1Secret, {"metadata": {"name": "x"}}, namespace=kube_namespace)
        assert "permit" not in str(caught.value)


@pytest.mark.parametrize(
    ("verbs", "options", "message"),
    [
        ([], {}, "at least one verb"),
        ([["get"]], {}, "each verb by itself"),
        (["apply"], {}, 'use "create" and "patch"'),
        (["*"], {}, "not a verb of RBAC"),
        (["get"], {"names": "one"}, "names is a list"),
        (["get"], {"names": []}, "names is empty"),
        (["get"], {"names": [""]}, "cannot be empty"),
        (["get"], {"subresource": "*"}, "subresource must be a name"),
        (["get"], {"namespaces": ["a"]}, "cluster-scoped"),
    ],
)
def test_permit_refuses_what_would_grant_nothing_or_too_much(verbs, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Manager(FakeCluster().client()).permit(V1Node, *verbs, **options)
