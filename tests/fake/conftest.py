import pytest

from pyclientgo.testing._fake import _shapes
from tests.fake.samples import CRDS


@pytest.fixture(scope="session")
def same_version(control_plane):
    """The fake imitates one version of Kubernetes, so only that one can be compared with it."""
    if "{}.{}".format(*control_plane.version) != _shapes.table().version:
        pytest.skip("the fake follows another version of Kubernetes")


@pytest.fixture(scope="session")
def custom_kinds(control_plane, same_version):
    """Install all CRDs together, because the server delays a create by 2 s while a CRD is new."""
    control_plane.install_crds(*CRDS)
