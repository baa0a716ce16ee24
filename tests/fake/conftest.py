import pytest

from tests.fake.samples import CRDS


@pytest.fixture(scope="session")
def custom_kinds(control_plane):
    """Install all CRDs together, because the server delays a create by 2 s while a CRD is new."""
    control_plane.install_crds(*CRDS)
