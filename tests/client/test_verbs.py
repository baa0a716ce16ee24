"""The client's verbs, against a real API server."""

import socket
from concurrent.futures import ThreadPoolExecutor

import kubernetes.client
import pytest
from kubernetes.client import (
    V1ClusterRole,
    V1ConfigMap,
    V1Deployment,
    V1Namespace,
    V1ObjectMeta,
    V1Secret,
)

from pyclientgo import Client, Model, Resource, SharedInformer, errors, retry_on_conflict
from pyclientgo.client import _verbs
from pyclientgo.objects._official import OFFICIAL_KINDS
from tests.support.crds import crd


class Part(Model):
    name: str
    size_limit: int


class GadgetSpec(Model):
    parts: list[Part]


class Gadget(Model):
    metadata: V1ObjectMeta
    spec: GadgetSpec


GADGETS = Resource("verbs.example.com/v1", "Gadget", model=Gadget)


def named(name, **rest):
    return {"metadata": {"name": name}, **rest}


def deployment(name):
    labels = {"app": name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    return named(name, spec={"selector": {"matchLabels": labels}, "template": pod})


def test_an_object_is_created_read_updated_and_deleted(client, kube_namespace):
    created = client.create(V1ConfigMap, V1ConfigMap(metadata=V1ObjectMeta(name="a")))
    assert created.key == f"{kube_namespace}/a"
    assert client.get(V1ConfigMap, "a") == client.get(V1ConfigMap, created.key) == created
    with pytest.raises(errors.AlreadyExists):
        client.create(V1ConfigMap, named("a"))
    created.model.data = {"k": "v"}
    assert client.update(created).field("data") == {"k": "v"}
    with pytest.raises(errors.Conflict):
        client.update(created)
    with pytest.raises(errors.Conflict):
        client.delete(V1ConfigMap, "a", uid="another")
    assert client.delete(V1ConfigMap, "a", uid=created.uid) is True
    assert client.delete(V1ConfigMap, "a", missing_ok=True) is False
    for call in (client.get, client.delete):
        with pytest.raises(errors.NotFound, match='"a" not found'):
            call(V1ConfigMap, "a")


def test_an_unedited_view_sends_nothing(client, proxy):
    obj = client.create(V1Deployment, deployment("a"))
    proxy.clear()
    assert obj.spec.replicas == 1
    assert client.update(obj) == client.update_status(obj) == obj
    assert proxy.requests == []


def test_status_and_spec_are_written_separately(client):
    obj = client.create(V1Deployment, deployment("a"))
    obj.spec.replicas, obj.status.replicas = 3, 2
    written = client.update_status(obj)
    assert (written.spec.replicas, written.status.replicas) == (1, 2)


def test_fields_that_the_model_does_not_know_survive_an_update(client, control_plane):
    control_plane.install_crds(crd("Gadget", "verbs.example.com"))
    parts = [{"name": name, "sizeLimit": 1, "colour": name * 2} for name in "ab"]
    client.create(GADGETS, named("g", spec={"parts": parts, "novel": [None, 1.5]}, extra=True))
    with SharedInformer(client, GADGETS, namespaces=[client.namespace]) as informer:
        informer.start()
        informer.wait_for_sync(60)
        [gadget] = informer.lister
    gadget.spec.parts.reverse()
    gadget.spec.parts[0].size_limit = 9
    client.update(gadget)
    stored = client.get(Resource("verbs.example.com/v1", "Gadget"), "g").model
    assert stored["extra"] is True
    assert stored["spec"] == {
        "parts": [{**parts[1], "sizeLimit": 9}, parts[0]],
        "novel": [None, 1.5],
    }


def test_each_type_of_patch(client):
    client.create(V1Deployment, deployment("a"))
    sidecar = {"spec": {"template": {"spec": {"containers": [{"name": "b", "image": "b"}]}}}}
    for patch_type, count in (("strategic", 2), ("merge", 1)):
        patched = client.patch(V1Deployment, "a", sidecar, type=patch_type)
        assert len(patched.spec.template.spec.containers) == count
    operations = [{"op": "replace", "path": "/spec/replicas", "value": 4}]
    assert client.patch(V1Deployment, "a", operations, type="json").spec.replicas == 4
    client.patch(V1Deployment, "a", {"spec": {"replicas": 5}}, subresource="scale")
    assert client.get(V1Deployment, "a").spec.replicas == 5


def test_apply_respects_other_managers_unless_forced(client):
    client.apply(V1ConfigMap, named("a", data={"k": "1"}), field_manager="one & only")
    body = named("a", data={"k": "2"})
    with pytest.raises(errors.Conflict, match="one & only"):
        client.apply(V1ConfigMap, body, field_manager="two")
    assert client.apply(V1ConfigMap, body, field_manager="two", force=True).model.data == {"k": "2"}


def test_propagation_reaches_the_server(client):
    client.create(V1ConfigMap, named("a"))
    client.delete(V1ConfigMap, "a", propagation="Foreground")
    assert client.get(V1ConfigMap, "a").finalizers == ("foregroundDeletion",)


def test_a_list_pages_selects_and_fills_in_the_kind(client, proxy, monkeypatch):
    monkeypatch.setattr(_verbs, "PAGE_SIZE", 2)
    for number in range(5):
        metadata = {"name": f"m{number}", "labels": {"odd": str(number % 2)}}
        client.create(V1ConfigMap, {"metadata": metadata, "data": {"k": "v"}})

    def listed(**options):
        return client.list(V1ConfigMap, namespace=client.namespace, **options)

    assert [(o.name, o.model.kind) for o in listed()] == [(f"m{n}", "ConfigMap") for n in range(5)]
    assert len(proxy.lists()) == 3
    [chosen] = listed(label_selector="odd=1", field_selector="metadata.name!=m1")
    assert chosen.name == "m3"
    slim = listed(metadata_only=True)[0]
    assert (slim.name, slim.model.data, slim.to_dict()["kind"]) == ("m0", None, "ConfigMap")
    with pytest.raises(ValueError, match="would erase"):
        client.update(slim)


def test_every_official_kind_that_the_server_lists_fits_its_model(kube_client):
    listed = decoded = 0
    for name in OFFICIAL_KINDS:
        model = getattr(kubernetes.client, name)
        try:
            objects = kube_client.list(model)
        except errors.UnknownKind:
            continue
        except errors.ApiError as error:
            assert error.code == 405  # reviews and bindings can only be created
            continue
        listed += 1
        for obj in objects[:5]:
            assert isinstance(obj.model, model) and not obj.modified
            decoded += 1
    assert listed > 45 and decoded > 20


def test_racing_writers_all_get_through_with_retries(client):
    client.create(V1ConfigMap, named("a", data={"count": "0"}))

    def increment():
        obj = client.get(V1ConfigMap, "a")
        obj.model.data["count"] = str(int(obj.model.data["count"]) + 1)
        return client.update(obj)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: retry_on_conflict(increment, attempts=100), range(12)))
    assert client.get(V1ConfigMap, "a").model.data == {"count": "12"}


@pytest.mark.parametrize("name", ["..", ".", "a/b/c", "a%2Fb", "../secrets", "/a", "", "a/"])
def test_a_name_that_could_be_read_as_a_path_is_never_sent(client, proxy, name):
    for call in (
        lambda: client.get(V1ConfigMap, name),
        lambda: client.delete(V1ConfigMap, name),
        lambda: client.patch(V1ConfigMap, name, {}),
        lambda: client.patch(V1ConfigMap, "a", {}, subresource=name),
        lambda: client.apply(V1ConfigMap, named(name), field_manager="m"),
        lambda: client.list(V1ConfigMap, namespace=name or "/"),
    ):
        with pytest.raises(ValueError):
            call()
    assert proxy.requests == []


@pytest.mark.parametrize("name", ["a?watch=true", "a#b", "a b\r\nHost: c", "system:é"])
def test_any_other_name_stays_a_name(client, name):
    client.create(V1ClusterRole, named(name))
    assert client.get(V1ClusterRole, name).name == name
    assert client.delete(V1ClusterRole, name)


def test_an_unknown_kind_is_not_mistaken_for_a_missing_object(client):
    guessed = Resource("nowhere.example.com/v1", "Thing", plural="things", namespaced=True)
    for kind in (Resource("nowhere.example.com/v1", "Thing"), guessed):
        with pytest.raises(errors.UnknownKind, match="CustomResourceDefinition is installed"):
            client.delete(kind, "a", missing_ok=True)
    with pytest.raises(errors.UnknownKind, match=r"it has .*Deployment"):
        client.list(Resource("apps/v1", "Deploymnet"))


def test_a_missing_status_subresource_is_named(client):
    obj = client.create(V1ConfigMap, named("a"))
    obj.model.data = {"k": "v"}
    with pytest.raises(errors.UnknownKind, match="no 'status' subresource"):
        client.update_status(obj)


def test_a_rejected_secret_is_not_quoted(client, caplog):
    for body in (named("a", data={"k": "hunter2!"}), named("a", stringData={"hunter2!": "x"})):
        with pytest.raises(errors.ApiError) as caught:
            client.create(V1Secret, body)
        assert "not base64" not in str(caught.value) and "withheld" in str(caught.value)
    assert "hunter2" not in caplog.text


def test_an_invalid_object_names_its_fields(client):
    with pytest.raises(errors.Invalid) as caught:
        client.create(V1ConfigMap, named("Not_Valid"))
    assert [cause.field for cause in caught.value.causes] == ["metadata.name"]


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda c: c.create(V1Secret, {"kind": "ConfigMap"}), ValueError, "kind is"),
        (lambda c: c.create(V1ConfigMap, V1Secret()), TypeError, "V1Secret, which is no ConfigMap"),
        (lambda c: c.patch(V1ConfigMap, "a", V1Secret()), TypeError, "which is no ConfigMap"),
        (lambda c: c.list(kubernetes.client.V1PodList), errors.UnknownKind, r"client\.V1Pod$"),
        (
            lambda c: c.apply(V1Namespace, c.get(V1Namespace, "default"), field_manager="m"),
            ValueError,
            "with update",
        ),
        (lambda c: c.create(V1Secret, "text"), TypeError, "a dict or a model"),
        (lambda c: c.update(V1Secret()), TypeError, "takes an Object"),
        (lambda c: c.patch(V1Secret, "a", {}, type="json"), TypeError, "list of operations"),
        (lambda c: c.patch(V1Secret, "a", {}, type="yaml"), ValueError, "merge, strategic"),
        (lambda c: c.get(V1Namespace, "a/b"), ValueError, "cluster-scoped"),
        (lambda c: c.list(V1Secret, label_selector="a in"), errors.SelectorError, "'a in'"),
        (lambda c: c.clone(timeout=-1), ValueError, "timeout"),
    ],
)
def test_misuse_is_named(kube_client, call, error, text):
    with pytest.raises(error, match=text):
        call(kube_client)


def test_an_unreachable_server_is_named(control_plane, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{unused.getsockname()[1]}"
        path = tmp_path / "config"
        path.write_text(control_plane.kubeconfig.read_text().replace(control_plane.server, server))
        with Client.from_kubeconfig(path) as client, pytest.raises(errors.TransportError) as caught:
            client.get(V1Namespace, "default")
    assert server in str(caught.value) and "refused" in str(caught.value)


def test_a_closed_client_refuses_calls(client):
    client.close()
    with pytest.raises(errors.Stopped):
        client.get(V1Namespace, "default")


def test_a_throttle_holds_back_what_exceeds_the_burst(proxy):
    with proxy.client(qps=0.001, burst=2) as client, client.deadline(60):
        for _ in range(2):
            client.get(V1Namespace, "default")
        with pytest.raises(errors.TransportError, match="throttled"):
            client.get(V1Namespace, "default")
    assert len(proxy.requests) == 2
