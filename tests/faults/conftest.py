import pytest

from tests.faults.scene import Scene


@pytest.fixture
def scene(control_plane):
    with Scene(control_plane) as scene:
        yield scene
