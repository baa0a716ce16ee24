"""Validators and mutators, called by the real API server."""

import json
import logging
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes.client import V1ConfigMap, V1Container, V1Node, V1Pod, V1Secret

from pyclientgo import Resource
from pyclientgo.errors import ApiError, Forbidden, Invalid
from pyclientgo.webhooks import Denied
from pyclientgo.webhooks._registry import Registry
from tests.webhooks.rig import databases, installed

ALL = ["CREATE", "UPDATE", "DELETE"]


@pytest.fixture(scope="module")
def served(control_plane):
    """Send objects labelled `hooked` to `hooks.validate` and `hooks.mutate`, which tests set."""
    registry, dbs, hooks = Registry(), databases(), SimpleNamespace()
    registry.define(dbs.only_v2)
    for kind in (dbs.v2, V1ConfigMap, V1Secret, V1Pod):
        options = {"label_selector": "hooked"}
        registry.admission("mutate", kind, options)(lambda r: hooks.mutate(r))
        registry.admission("validate", kind, options | {"operations": ALL})(
            lambda r: hooks.validate(r)
        )
    with installed(control_plane, registry):
        yield hooks, dbs.v2


@pytest.fixture
def hooks(served):
    served[0].validate = served[0].mutate = lambda request: None
    return served[0]


@pytest.fixture
def dbs(served):
    return served[1]


@pytest.fixture
def create(kube_client, kube_namespace):
    def create(kind, name="a", labels=None, finalizers=None, dry_run=False, **body):
        labels = {"hooked": "yes"} if labels is None else labels
        body["metadata"] = {"name": name, "labels": labels, "finalizers": finalizers or []}
        return kube_client.create(kind, body, namespace=kube_namespace, dry_run=dry_run)

    return create


def test_a_request_says_who_does_what(hooks, dbs, create, kube_client):
    seen = []
    hooks.validate = seen.append
    create(dbs, spec={"size": 1}, dry_run=True)
    db = create(dbs, spec={"size": 1})
    db.spec.size = 2
    kube_client.delete(dbs, kube_client.update(db).key)

    assert [
        (r.operation, r.dry_run, r.old and r.old.spec.size, r.object.spec.size) for r in seen
    ] == [
        ("CREATE", True, None, 1),
        ("CREATE", False, None, 1),
        ("UPDATE", False, 1, 2),
        ("DELETE", False, 2, 2),
    ]
    assert all(r.object.key == db.key and "system:masters" in r.user.groups for r in seen)


def test_a_denial_and_a_warning_reach_the_writer(hooks, create, caplog):
    async def refuse(request):
        request.warn("two\nlines")
        raise Denied("not today")

    hooks.validate = refuse
    with pytest.raises(Forbidden, match="denied the request: not today"):
        create(V1ConfigMap)
    assert "two lines" in caplog.text
    assert create(V1ConfigMap, labels={}).name == "a"  # not matched by the selector


def test_a_mutator_changes_nothing_but_its_edits(hooks, dbs, create):
    def edit(request):
        assert request.object.spec.engine == "postgres"
        request.object.spec.routes[0].host = "b"
        request.object.set_annotation("example.com/a", "~1/")

    hooks.mutate = edit
    db = create(dbs, spec={"size": 1, "routes": [{"host": "a", "tls": "t"}], "x": {"y": 1}})
    assert db.field("spec") == {"size": 1, "routes": [{"host": "b", "tls": "t"}], "x": {"y": 1}}
    assert db.annotations == {"example.com/a": "~1/"}


def test_a_mutator_of_a_built_in_kind(hooks, create):
    hooks.mutate = lambda r: r.object.spec.containers.insert(0, V1Container(name="s", image="s"))
    pod = create(V1Pod, spec={"containers": [{"name": "c", "image": "c", "args": ["x"]}]})
    assert [(c.name, c.args) for c in pod.spec.containers] == [("s", None), ("c", ["x"])]


KEYS = st.sampled_from(["a", "0", "-", "a/b", "~", "~1", "é"])
VALUES = st.recursive(
    st.sampled_from([0, 1, True, False, "1", 1.5, 2**62 + 1]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


def test_the_server_stores_exactly_what_a_mutator_made(control_plane, dbs, create):
    registry, wanted = Registry(), {}

    @registry.admission("mutate", Resource(dbs.api_version, dbs.kind), {})
    def replace(request):
        request.object.spec["x"] = dict(wanted)

    @settings(max_examples=40)
    @given(st.dictionaries(KEYS, VALUES), st.dictionaries(KEYS, VALUES))
    def check(before, after):
        wanted.clear()
        wanted.update(after)
        db = create(dbs, labels={}, spec={"size": 1, "x": before}, dry_run=True)
        assert json.dumps(db.field("spec", "x"), sort_keys=True) == json.dumps(
            after, sort_keys=True
        )

    with installed(control_plane, registry):
        check.hypothesis.inner_test({"a/~": 1, "l": [0, 1]}, {"a/~": True, "l": [False, True]})
        check()


@pytest.mark.parametrize("error", [ValueError, SystemExit])
def test_a_handler_that_raises_refuses_and_the_log_quotes_nothing(hooks, create, caplog, error):
    def fail(request):
        raise error(request.object.field("data", "key"))

    caplog.set_level(logging.DEBUG)
    hooks.validate = fail
    with pytest.raises(ApiError, match=f"failed with {error.__name__}: hunter22") as refusal:
        create(V1ConfigMap, data={"key": "hunter22"})
    assert "Traceback" not in str(refusal.value) and ".py" not in str(refusal.value)
    with pytest.raises(ApiError) as refusal:
        create(V1Secret, data={"key": "hunter22"})
    assert "hunter22" not in str(refusal.value) + caplog.text and "in fail" in caplog.text


def test_misuse_is_not_silent(hooks, create, caplog):
    hooks.validate = lambda request: False
    with pytest.raises(ApiError, match="raise Denied to refuse"):
        create(V1ConfigMap)
    hooks.validate = lambda request: request.object.set_label("a", "b")
    assert "a" not in create(V1ConfigMap).labels and "in vain: use a mutator" in caplog.text
    hooks.mutate = lambda request: request.object.to_dict()
    with pytest.raises(ApiError, match=r"edit request\.object"):
        create(V1ConfigMap, "b")


@pytest.mark.parametrize(
    "kind, subresource, warned",
    [
        ("defined", True, ["CREATE", "UPDATE"]),
        ("defined", False, []),
        (V1Pod, True, ["CREATE", "UPDATE"]),
        (V1Node, True, ["UPDATE"]),
    ],
)
def test_a_mutator_is_warned_exactly_when_the_server_drops_its_status(
    control_plane, kube_client, kube_namespace, caplog, kind, subresource, warned
):
    registry, body = Registry(), {"metadata": {"name": kube_namespace, "labels": {"phased": "a"}}}
    if kind == "defined":
        dbs = databases()
        if not subresource:
            del dbs.only_v2["spec"]["versions"][0]["subresources"]
        registry.define(dbs.only_v2)
        kind, body["spec"] = dbs.v2, {"size": 1}
    elif kind is V1Pod:
        body["spec"] = {"containers": [{"name": "c", "image": "c"}]}
    untyped = Resource(Resource.of(kind).api_version, Resource.of(kind).kind)
    phases = {"CREATE": "Running", "UPDATE": "Terminated"}

    def set_phase(request):
        request.object.model["status"] = {"phase": phases[request.operation]}

    for operation in phases:
        options = {"operations": [operation], "label_selector": "phased", "name": operation}
        registry.admission("mutate", untyped, options)(set_phase)

    with installed(control_plane, registry):
        created = kube_client.create(
            kind, body, namespace=None if kind is V1Node else kube_namespace
        )
        updated = kube_client.patch(kind, created.key, {"metadata": {"labels": {"phased": "b"}}})
    kube_client.delete(kind, created.key)

    for (operation, phase), stored in zip(phases.items(), (created, updated), strict=True):
        warning = f"{operation.lower()!r} of {untyped.kind} edits the status in vain"
        assert (stored.field("status", "phase") != phase) == (operation in warned)
        assert (warning in caplog.text) == (operation in warned)


def test_a_mutator_is_warned_of_a_field_that_the_schema_lacks(
    control_plane, kube_client, kube_namespace, caplog
):
    registry, dbs = Registry(), databases()
    registry.define(dbs.only_v2)

    @registry.admission("mutate", Resource(dbs.v2.api_version, "Db"), {})
    def default(request):
        request.object.spec.update(teir="golden", engine="pg")
        request.object.metadata.update(anotations={"a": "b"}, labels={"a": "b"})

    with installed(control_plane, registry):
        body = {"metadata": {"name": "a"}, "spec": {"size": 1}}
        db = kube_client.create(dbs.v2, body, namespace=kube_namespace)

    assert db.field("spec") == {"size": 1, "engine": "pg"}
    assert "the API server drops them: 'spec.teir' (did you mean 'tier'?)\n" in caplog.text
    assert "drops them: 'metadata.anotations' (did you mean 'annotations'?)\n" in caplog.text
    assert (db.labels, db.annotations) == ({"a": "b"}, {})
    assert "golden" not in caplog.text and "in vain" not in caplog.text


@pytest.mark.parametrize("key", ["securityContext", "security_context"])
def test_a_mutator_is_warned_of_a_field_that_a_built_in_kind_lacks(
    control_plane, kube_client, kube_namespace, caplog, key
):
    registry = Registry()

    @registry.admission("mutate", V1Pod, {"label_selector": "injected"})
    def inject(request):
        sidecar = {"name": "s", "image": "s", key: {"runAsUser": 7}}
        sidecar |= {"resources": {"limits": {"cpu": 1}}, "readinessProbe": {"httpGet": {"port": 1}}}
        request.object.spec.containers.append(sidecar)

    with installed(control_plane, registry):
        body = {"metadata": {"name": "a", "labels": {"injected": "yes"}}}
        body["spec"] = {"containers": [{"name": "c", "image": "c"}]}
        pod = kube_client.create(V1Pod, body, namespace=kube_namespace)

    is_dropped = pod.spec.containers[1].security_context is None
    warning = "'spec.containers[*].security_context' (did you mean 'securityContext'?)\n"
    assert is_dropped == (key == "security_context") == (warning in caplog.text)
    assert is_dropped == ("V1Pod does not have" in caplog.text)


@pytest.fixture
def invalid_db(hooks, dbs, create, kube_client):
    """An object that does not fit its model, stored without the label that triggers webhooks."""
    body = {"metadata": {"labels": {"hooked": "yes"}}}
    db = create(dbs, labels={}, finalizers=["a.b/c", "a.b/d"], spec={"size": 500, "tier": "gold"})
    with pytest.raises(Invalid, match=r"spec\.size"):
        kube_client.patch(dbs, db.key, body)
    return db


def test_an_object_that_does_not_fit_is_refused(hooks, dbs, create, invalid_db):
    with pytest.raises(Invalid, match=r"spec\.size: Input should be less than or equal to 100"):
        create(dbs, "b", spec={"size": 500})


def test_one_that_is_stored_can_be_deleted(control_plane, dbs, invalid_db, kube_client):
    registry = Registry()
    registry.admission("mutate", dbs, {})(lambda r: r.object.set_label("seen", "yes"))

    @registry.admission("validate", dbs, {"operations": ALL})
    def check(request):
        if request.dry_run:
            raise Denied("it is asked all the same")
        assert request.object.spec.size

    with installed(control_plane, registry):
        with pytest.raises(Invalid):
            kube_client.patch(dbs, invalid_db.key, {"spec": {"tier": "tin"}})
        with pytest.raises(Forbidden, match="all the same"):
            kube_client.delete(dbs, invalid_db.key, dry_run=True)
        invalid_db.remove_finalizer("a.b/c")
        kube_client.delete(dbs, kube_client.update(invalid_db).key)
        kube_client.patch(dbs, invalid_db.key, {"metadata": {"finalizers": None}})
        assert kube_client.get(dbs, invalid_db.key, missing_ok=True) is None


def test_a_repair_is_checked_against_the_fields_that_did_fit(hooks, dbs, invalid_db, kube_client):
    def immutable(request):
        if request.old.spec.tier != request.object.spec.tier:
            raise Denied("the tier is fixed")

    hooks.validate, hooked = immutable, {"metadata": {"labels": {"hooked": "yes"}}}
    with pytest.raises(Forbidden, match="the tier is fixed"):
        kube_client.patch(dbs, invalid_db.key, hooked | {"spec": {"size": 5, "tier": "tin"}})
    assert kube_client.patch(dbs, invalid_db.key, hooked | {"spec": {"size": 5}}).spec.size == 5
