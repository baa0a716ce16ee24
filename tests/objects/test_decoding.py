"""Built-in types decode all that the server stores. An object that does not fit stays usable."""

import kubernetes.client
import pytest
from kubernetes.client import (
    EventsV1Event,
    V1Condition,
    V1ControllerRevision,
    V1CSINode,
    V1ObjectMeta,
    V1Pod,
    V1PodTemplateSpec,
)

from pyclientgo import Model, Object, Resource
from pyclientgo.errors import DecodeError
from pyclientgo.objects._official import OFFICIAL_KINDS
from tests.support.crds import crd


class Status(Model):
    ready: int = 0
    conditions: list[V1Condition] | None = None


class Spec(Model):
    template: V1PodTemplateSpec


class Runner(Model):
    metadata: V1ObjectMeta
    spec: Spec
    status: Status | None = None


RUNNERS = Resource("decoding.example.com/v1", "Runner", model=Runner)


def test_a_node_with_no_drivers_and_an_event_with_no_time_decode(kube_client, kube_namespace):
    node = kube_client.create(V1CSINode, {"metadata": {"name": kube_namespace}, "spec": {}})
    assert node.field("spec") == {"drivers": None}
    assert node.spec.drivers == [] and not node.modified

    body = {
        "metadata": {"name": "e"},
        "involvedObject": {"namespace": kube_namespace},
        "message": "m",
    }
    key = kube_client.create(Resource("v1", "Event"), body, namespace=kube_namespace).key
    event = kube_client.get(EventsV1Event, key)
    assert (event.model.note, event.model.event_time, event.modified) == ("m", None, False)
    event.set_label("seen", "yes")
    assert kube_client.update(event).field("note") == "m"


def test_embedded_json_need_not_be_an_object():
    assert Object.of(V1ControllerRevision, {"data": [1], "revision": 1}).model.data == [1]


def test_a_quantity_that_is_a_number_reads_as_text_and_is_left_as_it_is():
    container = {"name": "a", "resources": {"limits": {"cpu": 1, "memory": 0.5}}}
    template = {"spec": {"containers": [container]}}
    runner = Object.of(RUNNERS, {"metadata": {}, "spec": {"template": template}})
    [decoded] = runner.spec.template.spec.containers
    assert decoded.resources.limits == {"cpu": "1", "memory": "0.5"} and not runner.modified
    decoded.image = "b"
    assert runner.to_dict()["spec"]["template"]["spec"]["containers"] == [
        container | {"image": "b"}
    ]


def sample(schema, schemas, leaf, seen=()):
    """Build an object with every field in the server's schema. `leaf(schema)` gives each scalar."""
    if reference := schema.get("$ref") or schema.get("allOf", [{}])[0].get("$ref"):
        name = reference.rpartition("/")[2]
        return None if name in seen else sample(schemas[name], schemas, leaf, (*seen, name))
    if "properties" in schema:
        return {k: sample(v, schemas, leaf, seen) for k, v in schema["properties"].items()}
    if inner := schema.get("items") or schema.get("additionalProperties"):
        item = sample(inner, schemas, leaf, seen)
        return None if item is None else [item] if "items" in schema else {"k": item}
    return leaf(schema)


def typical(schema):
    by_format = {"date-time": "2025-01-01T12:00:00Z", "byte": "YQ==", "int-or-string": 1}
    by_type = {"string": "a", "integer": 1, "number": 1.5, "boolean": True, "object": {"a": 1}}
    return by_format.get(schema.get("format")) or by_type.get(schema.get("type"))


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def test_every_built_in_kind_decodes_with_its_fields_full_null_or_absent(control_plane):
    documents, decoded = control_plane._admin.call("GET", "/openapi/v3")["paths"], 0
    for name, (api_version, kind, _, _) in OFFICIAL_KINDS.items():
        path = f"api{'s' * ('/' in api_version)}/{api_version}"
        if path not in documents:
            continue
        if "components" not in documents[path]:
            documents[path] = control_plane._admin.call("GET", f"/openapi/v3/{path}")
        schemas = documents[path]["components"]["schemas"]
        suffix = f".{api_version.split('/')[-1]}.{kind}"
        if not (schema := next((s for n, s in schemas.items() if n.endswith(suffix)), None)):
            continue  # this kind is newer than the server
        full, nulls = sample(schema, schemas, typical), sample(schema, schemas, lambda _: None)
        for body in (full, nulls, without_nulls(nulls), {}):
            obj = Object.of(getattr(kubernetes.client, name), body | {"kind": kind, "metadata": {}})
            assert obj.model.kind == kind and not obj.modified, name
            decoded += 1
    assert decoded > 200


@pytest.mark.parametrize("status", [None, {"ready": "many", "theirs": 1}])
def test_an_object_that_does_not_fit_has_metadata_and_takes_a_condition(
    control_plane, kube_client, kube_namespace, status
):
    definition = crd("Runner", RUNNERS.group)
    definition["spec"]["versions"][0]["subresources"] = {"status": {}}
    control_plane.install_crds(definition)
    body = {"metadata": {"name": "r", "namespace": kube_namespace}, "spec": {"template": 7}}
    key = kube_client.create(RUNNERS, body).key
    runner = kube_client.patch(RUNNERS, key, {"status": status}, subresource="status")
    with pytest.raises(DecodeError, match=r"spec\.template: "):
        _ = runner.spec
    assert runner.metadata.name == "r"
    assert runner.set_condition("Ready", False, reason="Invalid")
    with pytest.raises(DecodeError):
        _ = runner.status if status else runner.model  # a section that fits can be read

    runner = kube_client.update_status(runner)
    assert runner.condition("Ready").reason == "Invalid"
    assert runner.field("status").items() > (status or {}).items()
    assert not runner.set_condition("Ready", False, reason="Invalid") and not runner.modified
    runner.set_label("broken", "yes")
    assert kube_client.update(runner).labels == {"broken": "yes"}


def test_a_built_in_object_that_does_not_fit_takes_a_condition_too():
    pod = Object.of(V1Pod, {"metadata": {"name": "p"}, "spec": 7})
    assert pod.set_condition("Ready", True, reason="Up") and pod.condition("Ready").is_true
    assert pod.to_dict()["spec"] == 7
