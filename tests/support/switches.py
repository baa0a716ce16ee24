"""A fixture for tests of thread safety. Importing it into a test module turns it on there."""

import sys

import pytest


@pytest.fixture(autouse=True)
def frequent_switches():
    """Make the interpreter switch threads far more often, so that races show up."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)
