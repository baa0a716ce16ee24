import pytest

from pyclientgo import Resource
from tests.support.crds import crd
from tests.support.faultproxy import FaultProxy


@pytest.fixture
def proxy(control_plane, kube_namespace):
    with FaultProxy(control_plane, control_plane.kubeconfig_for(namespace=kube_namespace)) as proxy:
        yield proxy


@pytest.fixture
def client(proxy):
    with proxy.client() as client:
        yield client


@pytest.fixture(scope="session")
def pools(control_plane):
    """A custom kind that stores any spec."""
    control_plane.install_crds(crd("Pool", "patches.example.com"))
    return Resource("patches.example.com/v1", "Pool")


@pytest.fixture
def patched(kube_client, kube_namespace, pools):
    """Store one spec, patch it with another, and return the spec that results."""

    def patch(stored, spec):
        body = {"metadata": {"name": "p"}, "spec": stored}
        pool = kube_client.create(pools, body, namespace=kube_namespace)
        return kube_client.patch(pools, pool.key, {"spec": spec}).field("spec")

    return patch
