"""Writes that the server would accept, although they would not do what the user meant."""

import re
import uuid

import pytest
from kubernetes.client import V1ObjectMeta, V1ResourceRequirements
from pydantic import Field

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
