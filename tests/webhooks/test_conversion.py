"""Converters, called by the real API server."""

import json
import logging
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry

from pyclientgo import Resource, metrics
from pyclientgo.errors import ApiError, Invalid
from pyclientgo.webhooks._registry import Registry
from tests.webhooks.rig import add_converters, databases, installed, listening

KEPT = "conversion.pyclientgo/v2.spec.tier"
A, B = {"host": "a", "tls": "cert-a"}, {"host": "b", "tls": "cert-b"}


@pytest.fixture(scope="module")
def dbs(control_plane):
    registry, dbs = Registry(), databases()
    registry.define(dbs.crd)
    add_converters(registry.conversion, dbs)

    @registry.admission("mutate", dbs.v2, {"label_selector": "hooked"})
    def default(request):
        request.object.spec.tier = f"for-{request.object.spec.size}"

    with installed(control_plane, registry):
        yield dbs


@pytest.fixture
def create(kube_client, kube_namespace):
    def create(kind, spec, name="a", **metadata):
        body = {"metadata": {"name": name, **metadata}, "spec": spec}
        return kube_client.create(kind, body, namespace=kube_namespace)

    return create


def test_every_version_shows_the_same_object(dbs, create, kube_client):
    old = create(dbs.v1, {"count": 3}, labels={"a": "b"}, annotations={"c": "d"})
    kube_client.patch(dbs.v1, old.key, {"status": {"phase": "Up"}}, subresource="status")
    for kind, spec in [(dbs.v2, {"size": 3}), (dbs.v1, {"count": 3}), (dbs.beta, {"amount": 3})]:
        (db,) = kube_client.list(kind, namespace=old.namespace)
        assert (db.field("spec"), db.field("status")) == (spec, {"phase": "Up"})
        assert (db.uid, db.labels, db.annotations) == (old.uid, {"a": "b"}, {"c": "d"})


@pytest.mark.parametrize("version, field", [("v1", "count"), ("beta", "amount")])
def test_an_edit_in_an_old_version_keeps_what_that_cannot_hold(
    dbs, create, kube_client, version, field
):
    spec = {
        "size": 1,
        "tier": "gold",
        "routes": [A, B],
        "x": {"y": [True], "a/b c": {}, "z" * 70: 1},
    }
    key = create(dbs.v2, spec).key
    kube_client.patch(dbs.v2, key, {"status": {"phase": "Up", "ready": 2}}, subresource="status")
    old = kube_client.get(getattr(dbs, version), key)
    assert KEPT in old.annotations
    kube_client.patch(old.resource, key, {"spec": {field: 2}})

    new = kube_client.get(dbs.v2, key)
    assert new.field("spec") == spec | {"size": 2} and new.annotations == {}
    assert new.field("status") == {"phase": "Up", "ready": 2}


def test_what_the_stored_version_cannot_hold_is_kept_too(dbs, create, kube_client):
    key = create(dbs.v1, {"count": 1, "legacy": "yes"}).key
    kube_client.patch(dbs.v2, key, {"spec": {"size": 2}})
    kube_client.patch(dbs.beta, key, {"spec": {"amount": 3}})
    assert kube_client.get(dbs.v1, key).field("spec") == {"count": 3, "legacy": "yes"}
    kube_client.patch(dbs.v1, key, {"spec": {"legacy": None}})
    assert kube_client.get(dbs.v2, key).annotations == {}


@pytest.mark.parametrize(
    "hosts, routes, is_reported",
    [
        (["b", "a"], [B, A], False),
        (["b"], [B], False),
        (["c", "a", "b"], [{"host": "c"}, A, B], False),
        (["a", "c"], [A, B | {"host": "c"}], False),
        (["c"], [{"host": "c"}], True),
        (None, None, False),
    ],
)
def test_hidden_fields_follow_their_items(
    dbs, create, kube_client, caplog, hosts, routes, is_reported
):
    key = create(dbs.v2, {"size": 1, "routes": [A, B]}).key
    kube_client.patch(dbs.v1, key, {"spec": {"hosts": hosts}})
    assert kube_client.get(dbs.v2, key).field("spec", "routes") == routes
    assert ("was dropped from spec.routes" in caplog.text) == is_reported


def test_the_annotation_cannot_override_what_the_writer_sees(dbs, create, kube_client):
    forged = json.dumps([{"spec": {"size": 99}}, {"spec": {"size": 1}}])
    for name, text in [("a", forged), ("b", "[not json")]:
        key = create(dbs.v1, {"count": 1}, name, annotations={KEPT: text}).key
        assert kube_client.get(dbs.v2, key).field("spec") == {"size": 1}


def test_a_mutator_of_one_version_covers_the_others(dbs, create, kube_client):
    key = create(dbs.v1, {"count": 4}, labels={"hooked": "yes"}).key
    assert kube_client.get(dbs.v2, key).spec.tier == "for-4"


def test_a_write_that_does_not_fit_is_refused_with_its_own_path(dbs, create):
    for labels in ({}, {"hooked": "yes"}):
        with pytest.raises(Invalid, match=r"spec\.count"):
            create(dbs.v1, {"count": 500}, labels=labels)


def test_a_stored_object_that_does_not_fit_breaks_no_list_and_can_go(dbs, create, kube_client):
    bad = create(dbs.v2, {"size": 500}, "bad", finalizers=["a.b/c", "a.b/d"])
    create(dbs.v2, {"size": 5}, "good")
    shown, good = kube_client.list(dbs.v1, namespace=bad.namespace)
    assert good.spec.count == 5 and shown.field("spec") is None
    assert "spec.size" in shown.annotations["conversion.pyclientgo/unconverted"]

    shown.remove_finalizer("a.b/c")
    kube_client.update(shown)
    after = kube_client.get(dbs.v2, bad.key)
    assert (after.field("spec"), after.annotations) == ({"size": 500}, {})
    kube_client.delete(dbs.v1, bad.key)
    kube_client.patch(dbs.v1, bad.key, {"metadata": {"finalizers": None}})
    assert kube_client.get(dbs.v2, bad.key, missing_ok=True) is None


@pytest.mark.parametrize("metadata", [{}, {"labels": {"a": "b"}}])
def test_server_side_apply_works_across_versions(dbs, kube_client, kube_namespace, metadata):
    """For these applies, the API server asks to convert objects that lack required fields."""

    def apply(kind, manager, **spec):
        body = {"metadata": {"name": "a"} | metadata, "spec": spec}
        kube_client.apply(kind, body, namespace=kube_namespace, field_manager=manager)
        return kube_client.get(dbs.v2, f"{kube_namespace}/a").field("spec")

    assert apply(dbs.v1, "user", count=1, hosts=["a"]) == {"size": 1, "routes": [{"host": "a"}]}
    assert apply(dbs.v2, "operator", tier="gold")["tier"] == "gold"
    assert apply(dbs.v1, "user", count=2) == {"size": 2, "tier": "gold"}
    assert apply(dbs.v2, "user", size=3) == {"size": 3, "tier": "gold"}
    assert apply(dbs.beta, "user", amount=4) == {"size": 4, "tier": "gold"}
    assert apply(dbs.v1, "user", count=5) == {"size": 5, "tier": "gold"}
    assert apply(dbs.v2, "operator", engine="x") == {"size": 5, "engine": "x"}
    assert apply(dbs.v2, "operator", size=5, engine="x") == {"size": 5, "engine": "x"}
    wanted = {"size": 5, "engine": "x", "routes": [{"host": "b"}]}
    assert apply(dbs.v1, "user", hosts=["b"]) == apply(dbs.v1, "user", hosts=["b"]) == wanted
    assert kube_client.get(dbs.v2, f"{kube_namespace}/a").annotations == {}


def test_a_placeholder_is_never_stored(dbs, kube_client, kube_namespace):
    def apply(kind, name, **spec):
        body = {"metadata": {"name": name, "finalizers": ["a.b/c"]}, "spec": spec}
        return kube_client.apply(kind, body, namespace=kube_namespace, field_manager="user")

    apply(dbs.v1, "a", count=7)
    with pytest.raises(Invalid, match=r"spec\.size: Required"):
        apply(dbs.v2, "a", tier="gold")
    assert apply(dbs.v2, "a", size=8, tier="gold").field("spec") == {"size": 8, "tier": "gold"}

    # Once the object is invalid, v1 shows it without the `hosts` that were applied in v1.
    key = apply(dbs.v1, "b", count=7, hosts=["a"]).key
    kube_client.patch(dbs.v2, key, {"spec": {"size": 500}})
    kube_client.patch(dbs.v1, key, {"metadata": {"finalizers": None}})
    assert kube_client.get(dbs.v2, key).field("spec") == {"size": 500, "routes": [{"host": "a"}]}
    kube_client.delete(dbs.v2, key)


def test_a_hidden_field_that_is_applied_again_stays(dbs, kube_client, kube_namespace):
    def apply(kind, manager, **spec):
        body = {"metadata": {"name": "a", "labels": {manager: "yes"}}, "spec": spec}
        return kube_client.apply(kind, body, namespace=kube_namespace, field_manager=manager)

    apply(dbs.v1, "old", count=1)
    for spec in [{"tier": "a", "x": {"p": 1, "q": 2}}, {"tier": "a", "x": {"p": 1}}, {"tier": "b"}]:
        assert apply(dbs.v2, "new", **spec).field("spec") == {"size": 1} | spec
        assert apply(dbs.v1, "old", count=1).field("spec") == {"count": 1}


def test_what_is_too_large_to_keep_is_an_error(dbs, create, kube_client):
    key = create(dbs.v2, {"size": 1, "tier": "x" * 300_000}).key
    try:
        with pytest.raises(ApiError, match="too large to be kept in annotations: use v2"):
            kube_client.get(dbs.v1, key)
    finally:
        kube_client.delete(dbs.v2, key)


@pytest.fixture
def direct():
    """Yield a function that converts an object from v1 to v1beta1 with the given converter."""
    registry, dbs, state = Registry(), databases(), SimpleNamespace()
    registry.define(dbs.crd)
    add_converters(registry.conversion, dbs)
    registry.conversion(Resource(dbs.v1.api_version, "Db"), dbs.beta)(lambda o: state.function(o))
    metadata = {"name": "a", "uid": "u", "labels": {"a": "1", "b": "2"}, "managedFields": [{}]}
    body = {"apiVersion": dbs.v1.api_version, "kind": "Db", "metadata": metadata}

    def convert(function):
        state.function = function
        request = {"uid": "1", "desiredAPIVersion": dbs.beta.api_version}
        request["objects"] = [body | {"spec": {"count": 77}}]
        review = {"apiVersion": "apiextensions.k8s.io/v1", "request": request}
        return caller.post("/convert", review).body

    convert.labels = {"group": dbs.v1.group, "kind": "Db"}
    with listening(registry) as caller:
        yield convert


def test_a_direct_converter_is_preferred_and_may_edit_labels(direct):
    def copied(obj):
        obj.set_label("a", None)
        return obj.to_dict()

    def labels(function):
        return direct(function)["convertedObjects"][0]["metadata"]["labels"]

    assert labels(lambda _: {"metadata": {"labels": {"b": "3"}}}) == {"a": "1", "b": "3"}
    assert labels(copied) == {"b": "2"}


@pytest.mark.parametrize(
    "spec, converted, level, ending",
    [
        ({"amount": 77}, {"amount": 77}, None, None),
        ({"Amuont": 77}, {}, "WARNING", "v1beta1: 'spec.Amuont' (did you mean 'amount'?)"),
        ({"amount": 77, "colour": 77}, {"amount": 77}, "WARNING", "v1beta1: 'spec.colour'"),
        ({"amount": 77, "legacy": "77"}, {"amount": 77}, "INFO", "v1 see them: 'spec.legacy'"),
    ],
)
def test_a_key_that_the_schema_lacks_is_logged_and_fails_nothing(
    direct, caplog, spec, converted, level, ending
):
    caplog.set_level(logging.INFO, "pyclientgo.webhooks")
    metrics.enable(exported := CollectorRegistry())
    for _ in range(2):
        assert direct(lambda _: {"spec": spec})["convertedObjects"][0]["spec"] == converted

    logged = [record for record in caplog.records if "not have" in record.message]
    assert [record.levelname for record in logged] == ([level] if level else [])
    for record in logged:
        assert record.message.startswith("the converter of Db from v1 to v1beta1 ")
        assert record.message.endswith(ending) and "77" not in record.message
    count = exported.get_sample_value("pyclientgo_conversion_unknown_fields_total", direct.labels)
    assert count == (2 if level == "WARNING" else 0)


def test_a_converter_that_fails_quotes_no_value(direct, caplog):
    result = direct(lambda obj: int(f"x{obj.spec['count']}"))["result"]
    assert result["status"] == "Failure" and "raised ValueError for <Db a" in result["message"]
    assert "x77" not in result["message"] + caplog.text and "ValueError" in caplog.text
    assert "gave a NoneType, not a dict or a model" in direct(lambda _: None)["result"]["message"]
