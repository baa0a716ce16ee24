import logging

import pytest

from pyclientgo.client._config import _in_cluster
from tests.credentials.machine import Accounts, UserMachine
from tests.credentials.servers import Servers


@pytest.fixture(scope="session")
def accounts(control_plane):
    return Accounts(control_plane)


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    """Keeps tests from finding the developer's kubeconfig, or the service account of a CI Pod."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("POD_NAMESPACE", raising=False)
    monkeypatch.setattr(_in_cluster, "SERVICE_ACCOUNT", tmp_path / "serviceaccount")


@pytest.fixture
def machine(control_plane, accounts, tmp_path, caplog):
    """A `UserMachine`. After the test, it checks that no credential was logged at any level."""
    caplog.set_level(logging.DEBUG)
    machine = UserMachine(control_plane, accounts, tmp_path)
    yield machine
    formatter = logging.Formatter()
    machine.assert_no_secret("\n".join(map(formatter.format, caplog.get_records("call"))))


@pytest.fixture
def servers(control_plane):
    servers = Servers(control_plane.server)
    yield servers
    servers.close()
