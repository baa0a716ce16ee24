"""The end-to-end tests run the controllers under the shipped RBAC, through the fault proxy.

With VOLCANO_CRDS set to a folder, they use the CRDs in it instead of the example's own.
"""

from contextlib import ExitStack

import pytest
from kubernetes.client import V1Pod, V1ReplicaSet, V1StatefulSet

from examples.volcano.models import JOB_FLOWS, JOB_TEMPLATES, JOBS, POD_GROUPS
from pyclientgo import Resource
from tests.support.faultproxy import FaultProxy
from tests.volcano.harness import CRDS, MANIFESTS, SERVICE_ACCOUNT, Operator, User


@pytest.fixture(scope="session")
def volcano_plane(control_plane):
    control_plane.install_crds(CRDS)
    control_plane.kubectl("apply", "-f", MANIFESTS / "rbac.yaml")
    return control_plane


@pytest.fixture
def plane(volcano_plane):
    return volcano_plane


@pytest.fixture
def user(plane):
    with plane.client() as client:
        body = {"metadata": {"generateName": "volcano-"}}
        user = User(client, client.create(Resource("v1", "Namespace"), body).name)
        yield user
        # The controllers watch all namespaces, so the next test's would find these.
        for kind in (
            JOB_FLOWS,
            JOB_TEMPLATES,
            JOBS,
            POD_GROUPS,
            V1Pod,
            V1ReplicaSet,
            V1StatefulSet,
        ):
            for obj in user.list(kind):
                if obj.finalizers:
                    user.patch(kind, obj.name, metadata={"finalizers": None})
                user.delete(kind, obj.name, missing_ok=True)


@pytest.fixture
def proxy(plane):
    with FaultProxy(plane, plane.kubeconfig_for(SERVICE_ACCOUNT)) as proxy:
        yield proxy
        assert [request for request in proxy.requests if request.status == 403] == []


@pytest.fixture
def start(proxy, user):
    """Start a manager with these flags. It is stopped after the test, and must end cleanly."""
    with ExitStack() as stack:

        def start(*argv, wait=True, **options):
            operator = Operator(proxy, user, argv, **options)
            stack.callback(operator.stop)
            if wait:
                operator.wait_until_working()
            return operator

        yield start


@pytest.fixture
def writes(proxy, user):
    """The controllers' writes in the test's namespace, as (method, path within it)."""

    def writes(resource=None):
        prefix = f"/namespaces/{user.namespace}/"
        ours = [request for request in proxy.writes(resource) if prefix in request.path]
        return [(request.method, request.path.partition(prefix)[2]) for request in ours]

    return writes
