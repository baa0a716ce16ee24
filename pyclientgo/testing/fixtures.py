"""Fixtures that pytest finds automatically once pyclientgo is installed.

Every pytest run loads this module, so each fixture imports what it needs only when it is used.
"""

from __future__ import annotations

from contextlib import nullcontext
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from collections.abc import Iterator

    from pyclientgo.client import Client
    from pyclientgo.testing import ControlPlane, FakeClock

__all__ = ["control_plane", "fake_clock", "kube_client", "kube_namespace"]


@pytest.fixture(scope="session")
def control_plane(pytestconfig: pytest.Config) -> Iterator[ControlPlane]:
    """A real API server, shared by the whole run (under pytest-xdist, one per worker)."""
    from pyclientgo.testing import ControlPlane

    plane = ControlPlane()
    capture = pytestconfig.pluginmanager.getplugin("capturemanager")
    try:
        # Turn capturing off. Otherwise the download's progress would be hidden, and the first run
        # would seem to hang.
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            plane.start()
        yield plane
    finally:
        plane.stop()


@pytest.fixture
def kube_client(control_plane: ControlPlane) -> Iterator[Client]:
    """An administrator's client for `control_plane`, closed after the test."""
    with control_plane.client() as client:
        yield client


@pytest.fixture
def kube_namespace(control_plane: ControlPlane) -> str:
    """The name of a new, empty namespace. It is not deleted after the test, nor are its objects."""
    body = {"metadata": {"generateName": "test-"}}
    return str(control_plane._admin.call("POST", "/api/v1/namespaces", body)["metadata"]["name"])


@pytest.fixture
def fake_clock() -> FakeClock:
    """A clock that moves only when the test calls `advance`."""
    from pyclientgo.testing import FakeClock

    return FakeClock()
