import pytest

from tests.support.faultproxy import FaultProxy


@pytest.fixture
def proxy(control_plane, kube_namespace):
    with FaultProxy(control_plane, control_plane.kubeconfig_for(namespace=kube_namespace)) as proxy:
        yield proxy


@pytest.fixture
def client(proxy):
    with proxy.client() as client:
        yield client
