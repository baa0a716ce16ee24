"""A Pod's service account.

These tests do not compare with kubectl, which reads the account only from a fixed path.
"""

from urllib.parse import urlsplit

import pytest

from pyclientgo.client import Client
from pyclientgo.errors import ConfigError, Unauthorized
from tests.credentials.machine import ALICE, BOB, STALE, client_on, whoami


@pytest.fixture(autouse=True)
def mount(machine, accounts, monkeypatch):
    """Lays the files out as the kubelet does: as links through `..data`, which it replaces."""
    folder = machine.folder / "serviceaccount"

    def mount(token):
        version = f"..{len(list(folder.glob('..*')))}"
        for name, text in {
            "token": token,
            "ca.crt": accounts.authority,
            "namespace": "ops",
        }.items():
            machine.write(f"serviceaccount/{version}/{name}", text)
            if not (folder / name).is_symlink():
                (folder / name).symlink_to(f"..data/{name}")
        (folder / "..new").symlink_to(version)
        (folder / "..new").replace(folder / "..data")

    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(urlsplit(machine.plane.server).port))
    mount(accounts.alice)
    return mount


def test_the_account_and_its_namespace(monkeypatch):
    with Client.from_environment() as client:
        assert (whoami(client), client.namespace) == (ALICE, "ops")
    monkeypatch.setenv("POD_NAMESPACE", "other")
    assert Client.from_environment().namespace == "other"


def test_a_rotated_token_is_used_after_a_second(accounts, mount, fake_clock):
    with client_on(fake_clock) as client:
        assert whoami(client) == ALICE
        mount(accounts.bob)
        fake_clock.advance(1)
        assert whoami(client) == BOB


def test_a_401_reads_the_token_at_once(machine, accounts, mount, fake_clock):
    mount(STALE)
    with client_on(fake_clock) as client:
        with machine.raises(Unauthorized, "401"):
            whoami(client)
        mount(accounts.bob)
        assert whoami(client) == BOB


def test_a_kubeconfig_comes_first(machine, accounts, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(machine.kubeconfig({"token": accounts.bob})))
    with Client.from_environment() as client:
        assert (whoami(client), client.namespace) == (BOB, "ops")


def test_a_kubeconfig_that_only_sets_a_namespace(machine):
    context = {"name": "here", "context": {"namespace": "chosen"}}
    machine.save({"current-context": "here", "contexts": [context]}, "home/.kube/config")
    with Client.from_environment() as client:
        assert (whoami(client), client.namespace) == (ALICE, "chosen")


def test_falling_back_from_a_missing_kubeconfig_is_logged(machine, monkeypatch, caplog):
    monkeypatch.setenv("KUBECONFIG", str(machine.folder / "typo"))
    with Client.from_environment() as client:
        assert whoami(client) == ALICE
    assert "typo) chooses no cluster; using the pod's service account" in caplog.text


def test_a_named_context_never_falls_back(machine):
    with machine.raises(ConfigError, "no context 'staging'"):
        Client.from_environment(context="staging")


def test_an_ipv6_address(monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    assert Client.from_environment().server.startswith("https://[::1]:")


def test_no_mounted_token(machine):
    (machine.folder / "serviceaccount/token").unlink()
    with machine.raises(ConfigError, "token: No such file.*; is automountServiceAccountToken"):
        Client.from_environment()
