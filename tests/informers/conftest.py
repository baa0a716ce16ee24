import pytest

from tests.informers.feeding import Feeder


@pytest.fixture
def feeder():
    with Feeder() as feeder:
        yield feeder
