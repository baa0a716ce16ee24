import copy
from datetime import UTC, datetime

import pytest
from kubernetes.client import (
    V1Condition,
    V1Container,
    V1Lease,
    V1ObjectMeta,
    V1Pod,
    V1PodSpec,
    V1Secret,
)
from pydantic import model_validator

from pyclientgo import Model, Object, Resource, split_key
from pyclientgo.errors import DecodeError

DICT_PODS = Resource("v1", "Pod")
NOON = datetime(2025, 1, 1, 12, tzinfo=UTC)
POD = {
    "metadata": {
        "namespace": "shop",
        "name": "web-0",
        "uid": "u1",
        "resourceVersion": "7",
        "generation": 3,
        "labels": {"app": "web"},
        "annotations": {"note": "é\u2028"},
        "finalizers": ["example.com/a"],
        "creationTimestamp": "2025-01-01T12:00:00Z",
        "deletionTimestamp": "2025-01-01T12:00:00Z",
        "ownerReferences": [
            {"apiVersion": "v1", "kind": "Node", "name": "n", "uid": "u2"},
            {"apiVersion": "apps/v1", "kind": "Set", "name": "s", "uid": "u3", "controller": True},
        ],
    },
    "spec": {
        "nodeName": "node-7",
        "fromTheFuture": {"a": 1},
        "containers": [
            {"name": "app", "image": "app:1", "future": "of app"},
            {"name": "proxy", "image": "proxy:1", "future": "of proxy"},
        ],
    },
}


class WidgetStatus(Model):
    ready_replicas: int = 0
    conditions: list[V1Condition] | None = None


class Widget(Model):
    metadata: V1ObjectMeta
    status: WidgetStatus | None = None


WIDGETS = Resource("example.com/v1", "Widget", model=Widget)


@pytest.fixture
def pod():
    return Object.of(V1Pod, POD)


def test_the_header_is_read_without_a_model(pod):
    assert (pod.key, pod.namespace, pod.name) == ("shop/web-0", "shop", "web-0")
    assert (pod.uid, pod.resource_version, pod.generation) == ("u1", "7", 3)
    assert (pod.labels, pod.annotations) == ({"app": "web"}, {"note": "é\u2028"})
    assert (pod.finalizers, pod.deletion_timestamp) == (("example.com/a",), NOON)
    assert pod.creation_timestamp == NOON
    assert [owner.name for owner in pod.owners] == ["n", "s"]
    assert (pod.controller.group, pod.controller.uid) == ("apps", "u3")
    assert pod._body is None


def test_an_absent_or_null_header_has_empty_values():
    nulls = dict.fromkeys(["namespace", "labels", "annotations", "finalizers", "ownerReferences"])
    for metadata in ({}, nulls):
        obj = Object.of(DICT_PODS, {"metadata": {"name": "a", **metadata}})
        assert (obj.key, obj.namespace, obj.generation) == ("a", "", 0)
        assert (obj.labels, obj.annotations, obj.owners, obj.finalizers) == ({}, {}, (), ())
        assert obj.controller is obj.deletion_timestamp is None


def test_labels_and_annotations_are_read_only(pod):
    for mapping in (pod.labels, pod.annotations):
        with pytest.raises(TypeError):
            mapping["a"] = "b"


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("spec", "nodeName"), "node-7"),
        (("spec", "containers", 1, "image"), "proxy:1"),
        (("spec", "containers", -1, "name"), "proxy"),
        (("spec", "fromTheFuture"), {"a": 1}),
        (("kind",), "Pod"),
        (("apiVersion",), "v1"),
        (("status", "phase"), "absent"),
        (("spec", "containers", 2), "absent"),
        (("spec", "nodeName", "deeper"), "absent"),
        (("spec", 0), "absent"),
    ],
)
def test_field_reads_the_stored_json(pod, path, value):
    assert pod.field(*path, default="absent") == value


def test_edits_change_neither_the_header_nor_other_views(pod):
    pod.spec.node_name = "node-8"
    pod.metadata.labels["app"] = "edited"
    pod.field("spec", "containers").clear()
    assert (pod.labels["app"], pod.field("spec", "nodeName")) == ("web", "node-7")
    assert pod.original().to_dict() == {"apiVersion": "v1", "kind": "Pod", **POD}
    assert pod.to_dict()["spec"]["nodeName"] == "node-8"


@pytest.mark.parametrize("kind", [V1Pod, DICT_PODS])
def test_modified_compares_values(kind):
    pod = Object.of(kind, POD)
    assert pod.model and not pod.modified
    assert pod.add_finalizer("example.com/b") and pod.modified and pod != pod.original()
    assert pod.remove_finalizer("example.com/b") and not pod.modified and pod == pod.original()
    assert not pod.add_finalizer("example.com/a") and not pod.remove_finalizer("example.com/b")


def test_true_is_not_one():
    obj = Object.of(DICT_PODS, {"metadata": {"name": "a"}, "spec": {"flag": 1}})
    obj.spec["flag"] = True
    assert obj.modified


def test_unknown_fields_stay_with_their_list_item_when_it_moves_and_changes(pod):
    app, proxy = pod.spec.containers
    proxy.image = "proxy:2"
    pod.spec.containers = [V1Container(name="new"), proxy, app]
    assert pod.to_dict()["spec"] == {
        **POD["spec"],
        "containers": [
            {"name": "new"},
            {"name": "proxy", "image": "proxy:2", "future": "of proxy"},
            {"name": "app", "image": "app:1", "future": "of app"},
        ],
    }


def test_a_replaced_list_item_inherits_nothing(pod):
    pod.spec.containers[0] = V1Container(name="other", image="app:1")
    assert pod.to_dict()["spec"]["containers"][0] == {"name": "other", "image": "app:1"}


def test_setting_none_removes_a_field(pod):
    pod.spec.node_name = None
    assert pod.to_dict()["spec"].keys() == {"containers", "fromTheFuture"}


def test_a_section_can_be_assigned(pod):
    pod.spec = V1PodSpec(containers=[V1Container(name="app", image="app:2")])
    assert pod.to_dict()["spec"]["containers"] == [
        {"name": "app", "image": "app:2", "future": "of app"}
    ]


def test_a_default_that_the_model_adds_is_no_edit():
    widget = Object.of(WIDGETS, {"metadata": {"name": "a"}, "status": {}})
    assert widget.status.ready_replicas == 0 and not widget.modified
    widget.status.ready_replicas = 2
    assert widget.to_dict()["status"] == {"readyReplicas": 2}


def test_a_body_that_does_not_fit_fails_only_on_typed_access_and_is_not_quoted():
    secret = Object.of(V1Secret, {"metadata": {"name": "a"}, "immutable": "hunter2"})
    assert (secret.name, secret.field("immutable")) == ("a", "hunter2")
    assert secret.to_dict()["immutable"] == "hunter2"
    with pytest.raises(DecodeError, match=r"does not fit V1Secret: immutable") as caught:
        _ = secret.model
    assert "hunter2" not in f"{caught.value} {secret!r} {secret}"
    assert caught.value.__context__ is None


def test_secret_data_is_the_servers_text_and_survives_an_edit():
    secret = Object.of(V1Secret, {"metadata": {"name": "a"}, "data": {"key": "c2VjcmV0"}})
    assert secret.model.data == {"key": "c2VjcmV0"}
    secret.model.data["other"] = "eA=="
    assert secret.to_dict()["data"] == {"key": "c2VjcmV0", "other": "eA=="}


def test_lease_times_keep_six_digits():
    lease = Object.of(V1Lease, {"metadata": {"name": "a"}, "spec": {}})
    lease.spec.renew_time = NOON
    assert lease.to_dict()["spec"] == {"renewTime": "2025-01-01T12:00:00.000000Z"}


@pytest.mark.parametrize("kind", [WIDGETS, Resource("example.com/v1", "Widget")])
def test_a_condition_moves_its_time_only_with_its_status(kind):
    widget = Object.of(kind, {"metadata": {"name": "a", "generation": 4}})
    later = NOON.replace(hour=13)
    assert widget.set_condition("Ready", False, reason="Starting", now=NOON)
    assert not widget.set_condition("Ready", False, reason="Starting", now=later)
    assert widget.set_condition("Ready", False, reason="Waiting", message="for db", now=later)
    assert widget.set_condition("Stalled", None, reason="Unsure", now=later)
    ready, stalled = widget.to_dict()["status"]["conditions"]
    assert ready == {
        "type": "Ready",
        "status": "False",
        "reason": "Waiting",
        "message": "for db",
        "observedGeneration": 4,
        "lastTransitionTime": "2025-01-01T12:00:00Z",
    }
    assert stalled["status"] == "Unknown"
    assert widget.set_condition("Ready", True, reason="Up", now=later)
    ready, _ = widget.to_dict()["status"]["conditions"]
    assert (ready["lastTransitionTime"], ready["message"]) == ("2025-01-01T13:00:00Z", "")


def test_conditions_that_cannot_be_set_are_named():
    with pytest.raises(TypeError, match="V1Secret has no field 'status'"):
        Object.of(V1Secret, {"metadata": {"name": "a"}}).set_condition("A", True, reason="B")
    with pytest.raises(ValueError, match="'yes'"):
        Object.of(WIDGETS, {"metadata": {"name": "a"}}).set_condition("A", "yes", reason="B")


def test_a_controller_reference_fits_dicts_and_models(pod):
    reference = pod.controller_reference()
    for body in (
        {"metadata": {"name": "c", "ownerReferences": [reference]}},
        V1Secret(metadata=V1ObjectMeta(name="c", owner_references=[reference])),
    ):
        owner = Object.of(V1Secret, body).controller
        assert (owner.api_version, owner.kind, owner.name, owner.uid) == (
            "v1",
            "Pod",
            "web-0",
            "u1",
        )


def test_a_deep_copy_takes_the_edits_along_and_shares_nothing(pod):
    pod.spec.node_name = "first"
    twin = copy.deepcopy(pod)
    assert twin == pod
    twin.spec.node_name = "second"
    assert pod.spec.node_name == "first"


def test_a_view_is_not_hashable(pod):
    with pytest.raises(TypeError):
        hash(pod)


def test_keys_split():
    assert [split_key("a/b"), split_key("b")] == [("a", "b"), ("", "b")]
    with pytest.raises(ValueError, match="more than one '/'"):
        split_key("a/b/c")


def test_a_section_that_was_read_alone_is_the_one_in_the_model():
    pod = Object.of(V1Pod, POD)
    spec, metadata = pod.spec, pod.metadata
    spec.node_name = "before"
    twin = copy.deepcopy(pod)
    assert pod.spec is spec and pod.modified
    assert pod.model.spec is spec and pod.model.metadata is metadata
    metadata.labels["app"] = "after"
    assert pod.to_dict()["metadata"]["labels"] == {"app": "after"}
    assert pod.to_dict()["spec"] == POD["spec"] | {"nodeName": "before"}
    assert (twin.spec.node_name, twin.metadata.labels) == ("before", {"app": "web"})


def test_reading_sections_alone_changes_nothing():
    pod = Object.of(V1Pod, POD)
    assert (pod.spec, pod.status) == (Object.of(V1Pod, POD).model.spec, None)
    assert not pod.modified and pod == pod.original()


def test_a_section_that_does_not_fit_raises_each_time_it_is_read():
    pod = Object.of(V1Pod, POD | {"spec": {"containers": "none"}})
    for read in (lambda: pod.spec, lambda: pod.spec, lambda: pod.model):
        with pytest.raises(DecodeError, match=r"shop/web-0.*containers"):
            read()


def test_a_users_validator_sees_the_whole_object_before_any_section_is_read():
    class Checked(Widget):
        @model_validator(mode="after")
        def name_the_status(self):
            self.status.ready_replicas = len(self.metadata.name)
            return self

    kind = Resource("example.com/v1", "Widget", model=Checked)
    assert Object.of(kind, POD | {"status": {}}).status.ready_replicas == len("web-0")
