"""The page's operator runs in this process, since a test's webhooks are served on loopback."""

import pytest
import yaml
from kubernetes.client import V1CustomResourceDefinition, V1Pod

from pyclientgo import Resource
from pyclientgo.errors import ApiError, Forbidden
from tests.manual.pages import block_of, code_of

PAGE = "docs/webhooks.md"
GROUP = "webhooks.manual.example.com"  # other tests have a Db in example.com
V1, V2 = (Resource(f"{GROUP}/{version}", "Db") for version in ("v1", "v2"))


@pytest.fixture(scope="module", autouse=True)
def page(control_plane):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "KUBECONFIG", str(control_plane.kubeconfig_for(user="ann", groups=["system:masters"]))
        )
        exec(code_of(PAGE).replace("example.com/v", f"{GROUP}/v"), page := {"__name__": __name__})
    with page["client"] as client, control_plane.running(page["manager"]):
        yield page
        client.delete(V1CustomResourceDefinition, f"dbs.{GROUP}")


@pytest.fixture
def db(kube_client, kube_namespace):
    body = {"metadata": {"name": "orders"}, "spec": {"size": 3, "tier": "gold"}}
    return kube_client.create(V2, body, namespace=kube_namespace).key


def test_a_database_cannot_shrink_in_either_version(kube_client, db):
    for version, spec in [(V2, {"size": 2}), (V1, {"count": 2})]:
        with pytest.raises(Forbidden, match="a database cannot shrink"):
            kube_client.patch(version, db, {"spec": spec})

    assert kube_client.get(V2, db).spec == {"size": 3, "tier": "gold"}


def test_a_large_database_is_stored_with_a_warning(kube_client, db, caplog):
    assert kube_client.patch(V2, db, {"spec": {"size": 101}}).spec["size"] == 101
    assert "sizes above 100 are slow to back up" in caplog.text


def test_a_write_that_does_not_fit_is_refused_with_its_path(kube_client, db):
    with pytest.raises(ApiError, match=r"spec\.size"):
        kube_client.patch(V1, db, {"spec": {"count": "many"}})


def test_only_a_labelled_pod_gets_its_creator(page, kube_namespace):
    def annotations(name, labels):
        spec = {"containers": [{"name": "c", "image": "c"}]}
        body = {"metadata": {"name": name, "labels": labels}, "spec": spec}
        return page["client"].create(V1Pod, body, namespace=kube_namespace).annotations

    assert annotations("a", {"db": "orders"}) == {"example.com/creator": "ann"}
    assert annotations("b", {}) == {}


def test_the_tier_survives_an_edit_in_v1_and_can_be_removed_in_v2(kube_client, db):
    shown = yaml.safe_load(block_of(PAGE, "conversion.pyclientgo/v2"))
    old = kube_client.get(V1, db)
    assert (old.annotations, old.spec) == (shown["metadata"]["annotations"], shown["spec"])

    old.spec["count"] = 4
    kube_client.update(old)
    new = kube_client.get(V2, db)
    assert (new.annotations, new.spec) == ({}, {"size": 4, "tier": "gold"})

    kube_client.patch(V2, db, {"spec": {"tier": None}})
    assert kube_client.get(V1, db).annotations == {}
    assert kube_client.get(V2, db).spec == {"size": 4}


def test_dropping_the_annotation_in_v1_loses_the_tier_but_keeps_the_generation(kube_client, db):
    kube_client.patch(V1, db, {"metadata": {"annotations": None}})

    new = kube_client.get(V2, db)
    assert (new.spec, new.generation) == ({"size": 3}, 1)
