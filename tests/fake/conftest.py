import pytest

from tests.fake.samples import CRDS


@pytest.fixture(scope="session")
def custom_kinds(control_plane):
    """All at once, because the server holds up a create for 2 s while its kind is new."""
    control_plane.install_crds(*CRDS)
