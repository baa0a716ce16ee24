"""Responses that are easy to misread: a webhook's 404, and a kind that several resources share."""

import json

import pytest
from kubernetes.client import V1ConfigMap

from pyclientgo import Resource, errors
from tests.support.faultproxy import FaultProxy, faults
from tests.support.webhook import denying

TEMPLATES = "template.example.com/v1"


def test_a_webhooks_404_is_neither_an_unknown_kind_nor_a_missing_object(
    control_plane, kube_client, kube_namespace
):
    key = kube_client.create(V1ConfigMap, {"metadata": {"name": "a"}}, namespace=kube_namespace).key
    with denying(kube_client, kube_namespace, code=404):
        for write in (
            lambda: kube_client.patch(V1ConfigMap, key, {"data": {"k": "v"}}),
            lambda: kube_client.delete(V1ConfigMap, key, missing_ok=True),
        ):
            with pytest.raises(
                errors.ApiError, match="denied the request: no such tenant"
            ) as caught:
                write()
            assert caught.value.code == 404 and not isinstance(caught.value, errors.NotFound)


@pytest.fixture
def discovered(control_plane):
    """A function that resolves the kind Template on a server with the given resources and verbs."""
    with FaultProxy(control_plane) as proxy, proxy.client() as client:

        def resolve(plural=None, **listed):
            entries = [
                {"name": name, "kind": "Template", "namespaced": True, "verbs": verbs}
                for name, verbs in listed.items()
            ]
            with proxy.inject(faults.answer(json.dumps({"resources": entries}).encode())):
                kind = Resource(TEMPLATES, "Template", plural=plural)
                return (
                    client._writer.resource(kind).plural if plural else client.resolve(kind).plural
                )

        yield resolve


def test_of_two_resources_with_one_kind_the_right_one_is_taken(discovered):
    openshift = {"processedtemplates": ["create"], "templates": ["create", "list"]}
    assert discovered(**openshift) == "templates"
    assert discovered("processedtemplates", **openshift) == "processedtemplates"
    assert discovered("templates", **openshift) == "templates"
    assert discovered(oldtemplates=["list"], templates=["list"]) == "templates"
    for plural, listed in (("others", openshift), (None, {"a": ["list"], "b": ["list"]})):
        with pytest.raises(errors.UnknownKind, match="pass one of them as plural="):
            discovered(plural, **listed)
