import kubernetes.client
import pytest
from kubernetes.client import V1Container, V1Deployment, V1Node

from pyclientgo import Model, Resource
from pyclientgo.errors import UnknownKind
from pyclientgo.objects._keys import version_reached
from pyclientgo.objects._official import OFFICIAL_KINDS
from tests.objects.official_kinds import derive


def test_the_table_has_every_kind_of_the_installed_package():
    derived = derive()
    assert len(derived) > 80
    assert {name: OFFICIAL_KINDS.get(name) for name in derived} == derived


def test_the_table_agrees_with_the_server(kube_client):
    agreed = 0
    for name, row in OFFICIAL_KINDS.items():
        try:
            found = kube_client.resolve(getattr(kubernetes.client, name))
        except UnknownKind:
            continue  # an alpha kind, or one from a later release
        assert (found.api_version, found.kind, found.plural, found.namespaced) == row
        agreed += 1
    assert agreed > 50


def test_official_classes_and_their_subclasses_know_their_place():
    class Mine(V1Deployment):
        pass

    for model in (V1Deployment, Mine):
        resource = Resource.of(model)
        assert (resource.group, resource.version, resource.plural) == ("apps", "v1", "deployments")
        assert (resource.model, resource.namespaced) == (model, True)
    assert Resource.of(V1Node).namespaced is False


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: Resource.of(V1Container), UnknownKind, "V1Container is not a built-in"),
        (lambda: Resource.of(Model), UnknownKind, "model=Model"),
        (lambda: Resource.of("Pod"), TypeError, "such as V1Pod"),
        (lambda: Resource("v1/../x", "Pod"), ValueError, "api_version"),
        (lambda: Resource(1, "Pod"), TypeError, "api_version is text"),
        (lambda: Resource("v1", "Pod?"), ValueError, "cannot name a kind"),
        (lambda: Resource("v1", "Pod", plural="../x"), ValueError, "cannot name a kind"),
        (lambda: Resource("v1", "Pod", model=dict), TypeError, "pydantic"),
    ],
)
def test_what_is_no_kind_is_named(make, error, text):
    with pytest.raises(error, match=text):
        make()


def test_versions_are_ordered_as_numbers_or_not_at_all():
    assert version_reached("100", "99") and version_reached("7", "7")
    assert not version_reached("99", "100")
    for bad in ("", "0", "07", "1e3", "٣"):
        with pytest.raises(ValueError, match="cannot be ordered"):
            version_reached("5", bad)
