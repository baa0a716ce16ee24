import pytest

from tests.faults.harness import FaultHarness


@pytest.fixture
def harness(control_plane):
    with FaultHarness(control_plane) as harness:
        yield harness
