"""How the real server behaves with a generated CRD."""

import json
from typing import Annotated, Literal

import kubernetes.client
import pytest
from kubernetes.client import (
    V1Condition,
    V1ObjectMeta,
    V1PersistentVolumeClaim,
    V1PodTemplateSpec,
    V1ServiceSpec,
)
from pydantic import Field

from pyclientgo import Model, Resource
from pyclientgo.errors import Invalid
from pyclientgo.manifests import Immutable, Keyed, Rule, Scale, _official_fields, crd
from tests.manifests.field_types import Git, text


class Port(Model):
    name: str = Field(max_length=63)
    number: Annotated[int, Immutable()] = 80
    scheme: Annotated[str, Immutable(), Field(max_length=16)] = "http"


@Rule("self.low <= self.high", "low is above high")
class Range(Model):
    type: Literal["range"]
    low: int
    high: int


class Storage(Model):
    class_: Annotated[str | None, Immutable()] = Field(default=None, alias="storage-class")
    size: int = 1


class Spec(Model):
    engine: Annotated[str, Immutable()] = "pg"
    namespace: Annotated[str, Immutable(once_set=True)] | None = None
    storage: Storage | None = None
    replicas: Annotated[int, Rule("self % 2 == 1", "must be odd")] = 1
    ports: Annotated[list[Port], Keyed("name")] = Field(default_factory=list)
    source: Annotated[Git | Range, Field(discriminator="type")] | None = None
    ttl: Literal[60, 120] | None = 60
    weights: dict[int, str] | None = None
    codes: dict[text(r"^[a-z]\d$"), str] | None = None
    template: V1PodTemplateSpec | None = None
    claims: list[V1PersistentVolumeClaim] | None = None
    service: V1ServiceSpec | None = None


class Status(Model):
    replicas: int = 0
    selector: str | None = None
    id: Annotated[str | None, Immutable()] = None
    conditions: list[V1Condition] = Field(default_factory=list)


@Rule("self.metadata.name != 'root'", "that name is taken")
class Store(Model):
    metadata: V1ObjectMeta
    spec: Spec
    status: Status | None = None


STORES = Resource("made.example.com/v1", "Store", model=Store)
PLAIN = Resource(STORES.api_version, "Store")
OLD = Resource("made.example.com/v1beta1", "Store")


@pytest.fixture(scope="module", autouse=True)
def installed(control_plane):
    definition = crd(
        STORES,
        OLD,
        short_names=["sto"],
        columns={
            "Engine": ".spec.engine",
            "Ready": '.status.conditions[?(@.type=="Ready")].status',
        },
        scale=Scale(selector=".status.selector"),
        selectable_fields=[".spec.engine"] if control_plane.version >= (1, 31) else [],
    )
    # Use kubectl's client-side apply, which has a size limit. A warning from the server fails the
    # test too.
    control_plane.kubectl(
        "apply", "--warnings-as-errors", "--validate=false", "-f-", input=json.dumps(definition)
    )
    control_plane.install_crds(definition)


@pytest.fixture
def create(kube_client, kube_namespace):
    def create(spec, name="a"):
        body = {"metadata": {"name": name}, "spec": spec}
        return kube_client.create(PLAIN, body, namespace=kube_namespace, field_validation="Strict")

    return create


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"replicas": 2}, "spec.replicas.*must be odd"),
        ({"ports": [{"name": "a"}, {"name": "a"}]}, r"ports\[1\]: Duplicate"),
        ({"source": {"type": "range", "low": 2, "high": 1}}, "low is above high"),
        ({"source": {"type": "range", "low": 2}}, "spec.source.high: Required"),
        ({"weights": {"one": "a"}}, "spec.weights.*each key must match"),
        ({"codes": {"a": "a"}}, "spec.codes.*each key must match"),
        ({"claims": [{"spec": {"resources": {"requests": {"storage": "much"}}}}]}, "storage"),
        ({"service": {"ports": [{"port": 1}, {"port": 1, "protocol": "TCP"}]}}, "Duplicate"),
    ],
)
def test_a_refusal_names_the_field(create, spec, message):
    with pytest.raises(Invalid, match=message):
        create(spec)


def test_rules_let_valid_objects_through(create):
    create({"source": {"type": "git", "url": "https:a"}, "weights": {"1": ""}, "codes": {"a1": ""}})
    create({"source": {"type": "range", "low": 1, "high": 2}}, "b")
    with pytest.raises(Invalid, match="that name is taken"):
        create({}, "root")


CLASS = {"storage": {"storage-class": "a"}}


@pytest.mark.parametrize(
    ("spec", "patch", "allowed"),
    [
        ({}, {"engine": "my"}, False),
        ({"engine": "my"}, {"engine": None}, False),
        ({}, {"namespace": "a"}, True),
        ({"namespace": "a"}, {"namespace": "b"}, False),
        ({"namespace": "a"}, {"namespace": None}, False),
        ({}, CLASS, False),
        ({}, {"storage": {"size": 2}}, True),
        (CLASS, {"storage": {"size": 2}}, True),
        (CLASS, {"storage": {"storage-class": None}}, False),
        (CLASS, {"storage": None}, False),
        ({"ports": [{"name": "a"}]}, {"ports": [{"name": "a", "number": 1}]}, False),
        ({"ports": [{"name": "a"}]}, {"ports": [{"name": "b", "number": 1}]}, True),
    ],
)
def test_an_immutable_field_has_no_way_round(create, kube_client, spec, patch, allowed):
    key = create(spec).key
    if allowed:
        assert kube_client.patch(PLAIN, key, {"spec": patch}).generation == 2
    else:
        with pytest.raises(Invalid, match="is immutable"):
            kube_client.patch(PLAIN, key, {"spec": patch})


def test_status_scale_columns_and_short_names_work(create, kube_client, control_plane):
    store = kube_client.get(STORES, create({}).key)
    store.ensure_status().id = "once"
    store.set_condition("Ready", True, reason="Up")
    store = kube_client.update_status(store)
    store.status.conditions *= 2
    with pytest.raises(Invalid, match="Duplicate"):
        kube_client.update_status(store)
    control_plane.kubectl("scale", "sto/a", "--replicas=3", "-n", store.namespace)
    assert kube_client.get(OLD, store.key).spec["replicas"] == 3
    table = control_plane.kubectl("get", "sto", "-n", store.namespace)
    assert table.split() == ["NAME", "ENGINE", "READY", "a", "pg", "True"]


def test_a_selectable_field_selects(create, kube_client, kube_namespace, control_plane):
    if control_plane.version < (1, 31):
        pytest.skip("this server has no selectable fields")
    create({})
    create({"engine": "my"}, "b")
    found = kube_client.list(STORES, namespace=kube_namespace, field_selector="spec.engine=my")
    assert [each.name for each in found] == ["b"]


def test_none_survives_where_the_default_is_another(create, kube_client):
    store = kube_client.get(STORES, create({}).key)
    assert store.field("spec", "ttl") == 60
    store.spec.ttl = None
    assert kube_client.update(store).spec.ttl is None


def test_a_pod_template_is_kept_whole_and_merged_by_name(kube_client, kube_namespace):
    def apply(container, manager):
        template = {"metadata": metadata, "spec": {"containers": [container]}}
        body = {"metadata": {"name": "a"}, "spec": {"template": template}}
        options = {"namespace": kube_namespace, "field_validation": "Strict"}
        return kube_client.apply(STORES, body, field_manager=manager, **options)

    metadata = {"labels": {"a": "b"}, "annotations": {"c": "d"}, "generateName": "e"}
    main = {
        "name": "main",
        "resources": {"limits": {"cpu": 2, "memory": "1Gi"}},
        "livenessProbe": {"httpGet": {"port": "http"}},
        "env": [{"name": "A", "value": "b"}],
    }
    apply(main, "one")
    store = apply({"name": "side", "ports": [{"containerPort": 80}]}, "another")
    side = {"name": "side", "ports": [{"containerPort": 80, "protocol": "TCP"}]}
    assert store.field("spec", "template") == {
        "metadata": metadata,
        "spec": {"containers": [main, side]},
    }
    assert store.spec.template.spec.containers[0].resources.limits["cpu"] == "2"


def test_the_tables_of_official_fields_agree_with_the_server(control_plane):
    classes = {_official_fields.short_name(name) for name in kubernetes.client.__all__}
    checked = 0
    for api in ("api/v1", "apis/autoscaling/v2", "apis/storage.k8s.io/v1"):
        described = json.loads(control_plane.kubectl("get", "--raw", f"/openapi/v3/{api}"))
        for full_name, schema in described["components"]["schemas"].items():
            name, fields = full_name.rpartition(".")[2], schema.get("properties", {})
            found = {key for key in fields if 'resource.Quantity"' in json.dumps(fields[key])}
            if name in classes:
                assert found == fields.keys() & _official_fields.QUANTITIES.get(name, ()), name
            for key, keys in _official_fields.KEYED_LISTS.get(name, {}).items():
                if declared := fields.get(key, {}).get("x-kubernetes-list-map-keys"):
                    assert declared == list(keys)
                    checked += 1
    assert checked >= 5
