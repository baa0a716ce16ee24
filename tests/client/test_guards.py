"""Writes that the server would accept, although they would not do what the user meant."""

import re
import uuid

import pytest
from kubernetes.client import V1ConfigMap, V1ObjectMeta, V1ResourceRequirements, V1Secret
from pydantic import Field, SecretStr, create_model

from pyclientgo import Model, Resource
from pyclientgo.errors import Conflict
from tests.support.crds import crd


class Spec(Model):
    image: str
    replicas: int = 1
    args: list[str] = Field(default_factory=list)


class Pool(Model):
    metadata: V1ObjectMeta | None = None
    spec: Spec
    status: dict[str, str] | None = None


POOLS = Resource("guards.example.com/v1", "Pool", model=Pool)


@pytest.fixture(scope="module", autouse=True)
def pools(control_plane):
    definition = crd("Pool", POOLS.group)
    definition["spec"]["versions"][0]["subresources"] = {"status": {}}
    control_plane.install_crds(definition)


@pytest.fixture
def pool(kube_client, kube_namespace):
    body = {"metadata": {"name": "p"}, "spec": {"image": "a", "replicas": 5}}
    return kube_client.create(POOLS, body, namespace=kube_namespace)


def test_replacing_the_metadata_keeps_the_conflict_check(kube_client, pool):
    pool.metadata = V1ObjectMeta(labels={"a": "b"})
    assert kube_client.update(pool).labels == {"a": "b"}
    with pytest.raises(Conflict):
        kube_client.update(pool)


@pytest.mark.parametrize("body", [Pool(spec=Spec(image="b")), {"spec": Spec(image="b")}])
def test_a_patch_leaves_out_the_models_defaults(kube_client, pool, body):
    assert kube_client.patch(POOLS, pool.key, body).field("spec") == {"image": "b", "replicas": 5}


def test_edits_that_the_server_ignores_are_warned_about(kube_client, pool, caplog):
    pool.status = {"phase": "Ready"}
    pool = kube_client.update_status(pool)
    pool.spec.image = "b"
    pool = kube_client.update(pool)
    assert caplog.messages == []

    pool.status = {"phase": "Gone"}
    pool = kube_client.update(pool)
    pool.add_finalizer("example.com/keep")
    kube_client.update_status(pool)
    first, second = caplog.messages
    assert re.search(r"edits to status of <Pool .*: write those with update_status", first)
    assert re.search(r"edits to metadata\.finalizers of <Pool .*: write those with update$", second)


def test_a_patch_includes_a_default_that_was_edited_in_place(kube_client, pool):
    spec = Spec(image="a")
    spec.args.append("-v")
    patched = kube_client.patch(POOLS, pool.key, {"spec": spec})
    assert patched.field("spec") == {"image": "a", "replicas": 5, "args": ["-v"]}


class Backup(Model):
    enabled: bool = False
    keep: int = 1
    token: str = Field(default_factory=lambda: uuid.uuid4().hex)
    paths: list[str] = Field(default_factory=list)


class BackedUp(Model):
    image: str = "a"
    backup: Backup = Backup(enabled=True, keep=7)
    made: Backup = Field(default_factory=lambda: Backup(keep=7))
    parsed: Backup = Field(default={"keep": 7}, validate_default=True)
    several: list[Backup] = Field(default_factory=lambda: [Backup(keep=7)])
    resources: V1ResourceRequirements = V1ResourceRequirements(limits={"memory": "256Mi"})


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        ("pass", {}),
        ("spec.backup.keep = 8", {"backup": {"enabled": True, "keep": 8}}),
        ("spec.made.enabled = False", {"made": {"enabled": False, "keep": 7}}),
        ("spec.parsed.paths.append('/')", {"parsed": {"keep": 7, "paths": ["/"]}}),
        ("spec.several.clear()", {"several": []}),
        ("spec.resources.limits['memory'] = '1Gi'", {"resources": {"limits": {"memory": "1Gi"}}}),
    ],
)
def test_a_patch_sends_a_default_model_only_if_it_was_edited(kube_client, pool, edit, changed):
    stored = {name: {"keep": 365} for name in ("backup", "made", "parsed")}
    stored |= {"resources": {"limits": {"memory": "16Gi"}}, "several": [{"keep": 365}]}
    kube_client.patch(POOLS, pool.key, {"spec": stored})
    spec = BackedUp(image="b")
    exec(edit, {"spec": spec})
    patched = kube_client.patch(POOLS, pool.key, {"spec": spec})
    assert patched.field("spec") == {"image": "b", "replicas": 5} | stored | changed


def operation(op, path, *value):
    return [dict(zip(("op", "path", "value"), (op, path, *value), strict=False))]


@pytest.mark.parametrize(
    ("body", "subresource", "ignored"),
    [
        ({"status": {"phase": "Gone"}}, None, "status"),
        ({"status": {"ready": False}}, None, "status"),
        ({"status": {"phase": None}}, None, "status"),
        ({"status": None}, None, "status"),
        (operation("replace", "/status/phase", "Gone"), None, "status"),
        (operation("remove", "/status/phase"), None, "status"),
        ({"spec": {"image": "b"}}, "status", "spec"),
        (operation("add", "/spec/args", ["-v"]), "status", "spec"),
        ({"metadata": {"labels": {"a": "b"}}}, "status", "metadata.labels"),
        ({"status": {"phase": "Ready"}, "spec": {"image": "b"}}, None, None),
        ({"status": {}}, None, None),
        ({"status": {"phase": "Gone"}, "spec": {"image": "a"}}, "status", None),
        (operation("test", "/status/phase", "Ready"), None, None),
    ],
)
def test_a_section_that_a_patch_cannot_write_is_warned_about(
    kube_client, pool, caplog, body, subresource, ignored
):
    kube_client.patch(POOLS, pool.key, {"status": {"phase": "Ready"}}, subresource="status")
    type = "json" if isinstance(body, list) else "merge"
    kube_client.patch(POOLS, pool.key, body, type=type, subresource=subresource)
    assert re.findall(r"ignored the edits to (\S+)", caplog.text) == ([ignored] if ignored else [])


class Progress(Model):
    phase: str = "Pending"
    ready: int = 0


class Tracked(Model):
    metadata: V1ObjectMeta
    status: Progress = Progress()


def test_an_apply_warns_of_a_status_that_was_given_and_not_of_defaults(kube_client, pool, caplog):
    def apply(body, **options):
        return kube_client.apply(POOLS, body, field_manager="test", **options)

    metadata = V1ObjectMeta(name=pool.name, namespace=pool.namespace)
    apply({"metadata": metadata, "status": {"phase": "Up", "ready": 2}}, subresource="status")
    apply(Tracked(metadata=metadata))
    apply({"metadata": metadata, "status": Progress(ready=2)})
    assert caplog.messages == []
    assert apply(Tracked(metadata=metadata, status=Progress(ready=0))).field("status", "ready") == 2
    assert re.search(r'edits to status of <Pool .*subresource="status"', caplog.text)


@pytest.mark.parametrize("serialize", [False, True])
@pytest.mark.parametrize("part", ["whole", "metadata", "no metadata"])
def test_the_nones_from_to_dict_remove_nothing(client, caplog, serialize, part):
    metadata = {"name": "a", "labels": {"x": "1", "old": "1"}, "annotations": {"y": "1"}}
    client.create(V1ConfigMap, {"metadata": metadata, "data": {"k": "v"}})
    patch = V1ConfigMap(metadata=V1ObjectMeta(labels={"z": "1"})).to_dict(serialize)
    patch["metadata"]["labels"]["old"] = None
    labels = {"x": "1", "z": "1"}
    if part == "metadata":
        patch = {"metadata": patch["metadata"]}
    elif part == "no metadata":
        patch, labels = V1ConfigMap(immutable=False).to_dict(serialize), metadata["labels"]
    patched = client.patch(V1ConfigMap, "a", patch)
    assert (patched.labels, patched.annotations) == (labels, {"y": "1"})
    assert patched.model.data == {"k": "v"} and "to_dict()" in caplog.text


def test_a_none_that_only_looks_like_one_from_to_dict_still_removes(client, caplog):
    metadata = {"name": "a", "labels": {"x": "1"}}
    client.create(V1ConfigMap, {"metadata": metadata, "data": {"api_version": "1", "k": "v"}})
    patch = {"metadata": {"labels": None}, "data": {"api_version": None}}
    patched = client.patch(V1ConfigMap, "a", patch)
    assert (patched.labels, patched.model.data, caplog.messages) == ({}, {"k": "v"}, [])


class Login(Model):
    password: SecretStr | None = None
    banner: str = ""


def test_a_secret_that_was_dumped_as_asterisks_is_warned_about(client, pool, caplog):
    masked = str(SecretStr("hunter2"))
    secret = client.create(V1Secret, {"metadata": {"name": "s"}, "stringData": {"a": masked}})
    secret.secret_data["b"] = masked
    client.update(secret)
    client.patch(V1Secret, "s", operation("add", "/stringData", {"c": masked}), type="json")
    logins = Resource(POOLS.api_version, "Pool", model=create_model("Own", spec=Login))
    spec = Login(password="hunter2", banner=masked)
    assert client.patch(logins, pool.key, {"spec": spec}).field("spec", "password") == "hunter2"
    client.patch(logins, pool.key, {"spec": spec.model_dump(mode="json")})
    warned = re.findall(r"(\S+) is being stored as ten asterisks", caplog.text)
    assert warned == ["stringData.a", "data.b", "stringData.c", "spec.password"]
