from contextlib import suppress

import pytest

from pyclientgo import Resource
from pyclientgo.errors import Invalid, UnknownKind
from pyclientgo.testing import eventually
from tests.manual.pages import code_of

DBS = Resource("manual.example.com/v1", "Database")


def test_the_server_enforces_what_the_example_declares(run, kube_client, kube_namespace):
    run(code_of("docs/crds.md"))

    def is_served():
        with suppress(UnknownKind):
            return kube_client.list(DBS, namespace=kube_namespace) == []

    eventually(is_served)

    template = {"metadata": {"labels": {"app": "db"}}}
    spec = {"engine": "sqlite", "template": template, "undeclared": 1}
    db = kube_client.create(
        DBS, {"metadata": {"name": "a"}, "spec": spec}, namespace=kube_namespace
    )
    defaults = {"replicas": 1, "storage": "1Gi", "users": []}
    assert db.spec == {"engine": "sqlite", "template": template, **defaults}
    assert kube_client.subresource(DBS, db.key, "scale").get().spec.replicas == 1

    for change, message in [
        ({"replicas": 2}, "SQLite has one replica"),
        ({"replicas": 0}, "greater than or equal to 1"),
        ({"engine": "postgres"}, "is immutable"),
        ({"engine": None}, "spec.engine: Required"),
        ({"users": [{"name": "ann"}, {"name": "ann", "admin": True}]}, "Duplicate"),
        ({"users": [{"name": "Ann"}]}, "should match"),
        ({"storage": 0.5}, "spec.storage"),
        ({"backupEvery": "1d"}, "spec.backupEvery"),
    ]:
        with pytest.raises(Invalid, match=message):
            kube_client.patch(DBS, db.key, {"spec": change})

    for name in ("ann", "bob"):  # a keyed list is merged item by item
        body = {"metadata": {"name": "a"}, "spec": {"users": [{"name": name}]}}
        db = kube_client.apply(DBS, body, field_manager=name, namespace=kube_namespace)
    assert [user["name"] for user in db.spec["users"]] == ["ann", "bob"]
