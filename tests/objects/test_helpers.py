"""A view's methods for labels, conditions and status, and its errors for common mistakes."""

import copy
from base64 import b64decode, b64encode
from collections import deque
from datetime import UTC, datetime

import pytest
from kubernetes.client import V1Condition, V1ConfigMap, V1Deployment, V1ObjectMeta, V1Secret
from pydantic import Base64Bytes, Base64Str, Field, SecretStr, create_model

from pyclientgo import Model, Object, Resource, encode_secret_data
from pyclientgo.objects import Condition

NOON = datetime(2025, 1, 1, 12, tzinfo=UTC)


class Status(Model):
    replicas: int = 0
    conditions: list[V1Condition] = Field(default_factory=list)


class Widget(Model):
    metadata: V1ObjectMeta
    status: Status | None = None


WIDGETS = Resource("example.com/v1", "Widget", model=Widget)
each_kind = pytest.mark.parametrize(
    "kind", [WIDGETS, V1Deployment, Resource("apps/v1", "Deployment")]
)


@each_kind
@pytest.mark.parametrize("field", ["label", "annotation"])
def test_labels_and_annotations_are_set_and_removed(kind, field):
    obj = Object.of(kind, {"metadata": {"name": "a"}})
    set_one = getattr(obj, f"set_{field}")
    assert not set_one("a", None) and not obj.modified
    assert set_one("a", "") and set_one("b", "2") and not set_one("b", "2")
    assert obj.to_dict()["metadata"] == {"name": "a", f"{field}s": {"a": "", "b": "2"}}
    assert set_one("a", None) and set_one("b", None) and not obj.modified
    with pytest.raises(TypeError, match="text, not int"):
        set_one("a", 1)


@each_kind
def test_a_condition_is_read_with_the_views_edits_and_removed(kind):
    theirs = {"type": "Theirs", "status": "False", "since": "unknown to the model"}
    obj = Object.of(kind, {"metadata": {"name": "a"}, "status": {"conditions": [theirs]}})
    assert (
        obj.condition("Theirs") == Condition("Theirs", "False") and obj.condition("Ready") is None
    )
    obj.set_condition("Ready", True, reason="Up", message="m", now=NOON)
    assert obj.condition("Ready") == Condition("Ready", "True", "Up", "m", 0, NOON)
    assert obj.condition("Ready").is_true and not obj.condition("Theirs").is_true
    assert obj.remove_condition("Ready") and not obj.remove_condition("Ready") and not obj.modified
    obj.set_condition("Theirs", False, reason="Ours", now=NOON)
    changes = {"reason": "Ours", "lastTransitionTime": "2025-01-01T12:00:00Z"}
    assert obj.to_dict()["status"]["conditions"] == [theirs | changes]


def test_a_stored_member_that_the_conditions_model_lacks_is_kept_up_to_date():
    brief = create_model("Brief", __base__=Model, type=str, status=str)
    status = create_model("Status", __base__=Model, conditions=list[brief])
    kind = Resource("example.com/v1", "It", model=create_model("It", __base__=Model, status=status))
    old = {"type": "Ready", "status": "True", "message": "all is well"}
    obj = Object.of(kind, {"status": {"conditions": [old]}})
    assert not obj.set_condition("Ready", True, reason="Up", message="all is well")
    assert obj.set_condition("Ready", False, reason="Down", message="disk full")
    assert not obj.set_condition("Ready", False, reason="Down", message="disk full")
    assert obj.to_dict()["status"]["conditions"] == [
        old | {"status": "False", "message": "disk full"}
    ]


@pytest.mark.parametrize("value", [Base64Bytes, SecretStr, bytes, str])
def test_secret_data_is_raw_bytes_whatever_the_models_type_for_it(value):
    model = create_model("Own", __base__=Model, data=dict[str, value])
    data = encode_secret_data({"a": b"password", "b": b""})
    obj = Object.of(Resource("v1", "Secret", model=model), {"data": data})
    assert dict(obj.secret_data) == {"a": b"password", "b": b""}
    obj.secret_data["c"] = b"\xff"
    del obj.secret_data["b"]
    assert obj.to_dict()["data"] == encode_secret_data({"a": b"password", "c": b"\xff"})


def test_a_conditions_time_needs_a_zone():
    with pytest.raises(ValueError, match="no time zone"):
        Object.of(WIDGETS, {"metadata": {}}).set_condition(
            "A", True, reason="B", now=NOON.replace(tzinfo=None)
        )


@pytest.mark.parametrize("kind", [WIDGETS, V1Deployment])
def test_a_status_that_is_absent_is_made(kind):
    obj = Object.of(kind, {"metadata": {"name": "a"}})
    assert obj.status is None and not obj.remove_condition("Ready") and not obj.modified
    obj.ensure_status().replicas = 2
    assert obj.ensure_status() is obj.status and obj.to_dict()["status"]["replicas"] == 2


def test_a_status_of_dicts_is_made_too():
    obj = Object.of(Resource("example.com/v1", "Widget"), {})
    obj.ensure_status()["replicas"] = 2
    assert obj.to_dict()["status"] == {"replicas": 2}


@pytest.mark.parametrize(
    ("kind", "code", "advice"),
    [
        (V1ConfigMap, "obj.labels['a'] = 'b'", "set_label"),
        (V1ConfigMap, "obj.labels.update(a='b')", "set_label"),
        (V1ConfigMap, "obj.labels = {}", "set_label"),
        (V1ConfigMap, "del obj.annotations['a']", "set_annotation"),
        (V1ConfigMap, "obj.finalizers += ('a',)", "add_finalizer"),
        (V1ConfigMap, "obj.data", r"use obj\.model\.data"),
        (V1ConfigMap, "obj.data = {}", r"use obj\.model\.data"),
        (V1ConfigMap, "obj.secret_data", "only a Secret"),
        (V1ConfigMap, "obj.ensure_status()", "V1ConfigMap has no field 'status'"),
        (Resource("v1", "ConfigMap"), "obj.binary_data", r"obj\.model\['binaryData'\]"),
        (V1Secret, "obj.data", "secret_data"),
    ],
)
def test_misuse_names_the_right_call(kind, code, advice):
    with pytest.raises((AttributeError, TypeError), match=advice):
        exec(code, {"obj": Object.of(kind, {"metadata": {"name": "a"}})})


def test_a_copy_of_the_labels_is_the_callers_own():
    obj = Object.of(V1ConfigMap, {"metadata": {"labels": {"a": "b"}}})
    for own in (obj.labels.copy(), copy.copy(obj.labels), obj.labels | {}):
        own["a"] = "c"
    assert obj.labels == {"a": "b"}


@pytest.mark.parametrize(
    "read", [lambda o: o.model.data, lambda o: o.field("data", "k")], ids=["model", "field"]
)
def test_reading_the_body_of_a_metadata_only_view_warns(kube_client, kube_namespace, caplog, read):
    body = {"metadata": {"name": "a", "namespace": kube_namespace}, "data": {"k": "v"}}
    kube_client.create(V1ConfigMap, body)
    [slim] = kube_client.list(V1ConfigMap, namespace=kube_namespace, metadata_only=True)
    assert (slim.metadata.name, slim.annotations, slim.modified) == ("a", {}, False)
    assert not caplog.records
    assert read(slim) is None and "metadata_only=True" in caplog.text


def member(parent, name):
    return parent[name] if isinstance(parent, dict) else getattr(parent, name)


@each_kind
def test_what_the_program_holds_stays_part_of_the_body(kind, caplog):
    metadata = {"labels": {"old": "1"}, "annotations": {"old": "1"}, "finalizers": ["old"]}
    conditions = [{"type": type, "status": "True"} for type in ("Old", "Kept")]
    obj = Object.of(kind, {"metadata": metadata, "status": {"conditions": conditions}})
    labels, annotations, finalizers = (member(obj.metadata, name) for name in metadata)
    conditions = member(obj.status, "conditions")
    obj.set_label("new", "1")
    obj.set_annotation("new", "1")
    obj.add_finalizer("new")
    obj.set_condition("Kept", False, reason="R")
    obj.set_condition("New", True, reason="R")
    del labels["old"], annotations["old"], finalizers[0], conditions[0]
    sent = obj.to_dict()
    new = {"new": "1"}
    assert sent["metadata"] == {"labels": new, "annotations": new, "finalizers": ["new"]}
    statuses = [(each["type"], each["status"]) for each in sent["status"]["conditions"]]
    assert statuses == [("Kept", "False"), ("New", "True")] and not caplog.messages


@pytest.mark.parametrize("kind", [V1Secret, Resource("v1", "Secret")])
def test_secret_data_edits_the_dict_that_the_program_holds(kind):
    obj = Object.of(kind, {"data": encode_secret_data({"a": "1", "b": "2"})})
    data = member(obj.model, "data")
    obj.secret_data["c"] = b"3"
    del obj.secret_data["a"]
    del data["b"]
    assert obj.to_dict()["data"] == encode_secret_data({"c": "3"})


@each_kind
def test_finalizers_can_be_removed_in_a_loop_and_a_late_edit_is_warned_about(kind, caplog):
    obj = Object.of(kind, {"metadata": {"finalizers": ["a", "b", "c"]}})
    finalizers = member(obj.metadata, "finalizers")
    for name in finalizers:
        obj.remove_finalizer(name)
    assert obj.to_dict()["metadata"] == {"finalizers": []} and not caplog.messages
    finalizers.append("late")
    assert obj.modified and "an edit to metadata.finalizers is not sent" in caplog.text


@pytest.mark.parametrize("annotation", [Base64Bytes, Base64Bytes | None, Base64Str, bytes, str])
def test_assigning_a_base64_field_to_itself_changes_nothing(annotation):
    model = create_model("Own", __base__=Model, blob=annotation)
    obj = Object.of(Resource("example.com/v1", "It", model=model), {"blob": "YWJjZA=="})
    obj.model.blob = obj.model.blob
    assert obj.to_dict()["blob"] == "YWJjZA=="


@pytest.mark.parametrize(
    ("edit", "items", "entries"),
    [
        ("it.items = it.items; it.entries = it.entries", [b"abcd"], {"a": b"abcd"}),
        ("it.items += [b'efgh']", [b"abcd", b"efgh"], {"a": b"abcd"}),
        ("it.items = [b64encode(b'efgh'), *it.items]", [b"efgh", b"abcd"], {"a": b"abcd"}),
        ("it.entries |= {'b': b'efgh'}", [b"abcd"], {"a": b"abcd", "b": b"efgh"}),
        ("it.entries = {'b': it.entries['a']}", [b"abcd"], {"b": b"abcd"}),
    ],
)
@pytest.mark.parametrize("container", [list, deque])
def test_a_list_or_a_dict_of_base64_fields_keeps_the_values_that_it_holds(
    container, edit, items, entries
):
    class Own(Model):
        items: container[Base64Bytes]
        entries: dict[str, Base64Bytes] | None

    stored = {"items": ["YWJjZA=="], "entries": {"a": "YWJjZA=="}}
    obj = Object.of(Resource("example.com/v1", "It", model=Own), stored)
    exec(edit, {"it": obj.model, "b64encode": b64encode})
    sent = obj.to_dict()
    assert [b64decode(item) for item in sent["items"]] == items
    assert {key: b64decode(value) for key, value in sent["entries"].items()} == entries


@each_kind
@pytest.mark.parametrize("after_a_removal", [False, True])
def test_an_edit_to_a_condition_that_was_replaced_is_warned_about(kind, after_a_removal, caplog):
    common = {"status": "True", "reason": "R", "message": "", "lastTransitionTime": NOON}
    status = {"conditions": [{"type": name} | common for name in ("A", "B")]}
    obj = Object.of(kind, {"metadata": {}, "status": status})
    held = member(obj.status, "conditions")[0]
    if after_a_removal:
        obj.remove_condition("B")
    obj.set_condition("A", False, reason="R")
    assert obj.modified and not caplog.messages
    (held if isinstance(held, dict) else vars(held))["message"] = "late"
    assert obj.condition("A").message == ""
    assert "an edit to status.conditions is not sent" in caplog.text
