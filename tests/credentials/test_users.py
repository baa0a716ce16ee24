"""Tokens, certificates and impersonation. The server must see us and kubectl as the same user."""

import json
import logging
import tempfile

import pytest

from pyclientgo.client import Client
from pyclientgo.errors import ConfigError, Forbidden, Unauthorized
from pyclientgo.testing import FakeClock
from tests.credentials.machine import (
    ALICE,
    BOB,
    CONFIG_MAPS,
    PASSWORD,
    STALE,
    b64,
    client_on,
    whoami,
)
from tests.credentials.pki import Certificate


def test_a_token(machine):
    assert machine.same_user_as_kubectl(machine.kubeconfig())["username"] == ALICE


def test_a_token_that_the_server_does_not_know(machine):
    machine.assert_refused(machine.kubeconfig({"token": STALE}), Unauthorized, "401")


def test_a_token_file_is_trimmed_and_comes_before_a_token(machine, accounts):
    machine.write("token", f"{accounts.bob}\r\n")
    path = machine.kubeconfig({"tokenFile": "token", "token": accounts.alice})
    assert machine.same_user_as_kubectl(path)["username"] == BOB


def test_a_token_stands_in_for_a_missing_token_file(machine, accounts, caplog):
    path = machine.kubeconfig({"tokenFile": "token", "token": accounts.alice})
    assert machine.same_user_as_kubectl(path)["username"] == ALICE
    assert "cannot read the tokenFile" in caplog.text


@pytest.mark.parametrize("inline", [(), ("certificate",), ("key",), ("certificate", "key")])
def test_a_client_certificate(machine, accounts, inline):
    user = {}
    for part, text in (("certificate", accounts.carol), ("key", accounts.carol_key)):
        if part in inline:
            user[f"client-{part}-data"] = b64(text)
        else:
            user[f"client-{part}"] = str(machine.write(part, text))
    info = machine.same_user_as_kubectl(machine.kubeconfig(user))
    assert (info["username"], info["groups"]) == ("carol", ["crew", "system:authenticated"])


def test_one_file_with_both_key_and_certificate(machine, accounts):
    machine.write("both.pem", accounts.carol_key + accounts.carol)
    path = machine.kubeconfig({"client-certificate": "both.pem", "client-key": "both.pem"})
    assert machine.same_user_as_kubectl(path)["username"] == "carol"


def test_a_certificate_and_a_token_are_both_presented(machine, accounts):
    def user(certificate, key):
        pair = {"client-certificate-data": b64(certificate), "client-key-data": b64(key)}
        return machine.kubeconfig(pair | {"token": accounts.alice})

    assert (
        machine.same_user_as_kubectl(user(accounts.carol, accounts.carol_key))["username"]
        == "carol"
    )
    stranger = Certificate("stranger", hosts=())
    assert machine.same_user_as_kubectl(user(stranger.pem, stranger.key()))["username"] == ALICE


def test_an_inline_key_leaves_no_file(machine, accounts, monkeypatch):
    (scratch := machine.folder / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    path = machine.kubeconfig(
        {"client-certificate-data": b64(accounts.carol), "client-key-data": b64(accounts.carol_key)}
    )
    with Client.from_kubeconfig(path) as client:
        assert whoami(client) == "carol"
        assert list(scratch.iterdir()) == []


def test_impersonation(machine, accounts):
    extra = {"example.com/reason": ["on call", "ticket 7"], "scopes": ["view"]}
    user = {"as": "Zoë 李", "as-uid": "42", "as-groups": ["a, b", "c"], "as-user-extra": extra}
    assert machine.same_user_as_kubectl(machine.kubeconfig({"token": accounts.admin, **user})) == {
        "username": "Zoë 李",
        "uid": "42",
        "groups": ["a, b", "c", "system:authenticated"],
        "extra": extra,
    }


def test_impersonation_without_the_right_fails(machine, accounts):
    path = machine.kubeconfig({"token": accounts.alice, "as": "admin"})
    machine.assert_refused(path, Forbidden, "cannot impersonate")


@pytest.mark.parametrize("context", [{}, {"namespace": "kube-public"}])
def test_the_namespace_of_the_context(machine, accounts, context):
    path = machine.kubeconfig({"token": accounts.admin}, **context)
    theirs = machine.kubectl(path, "create", "configmap", "x", "--dry-run=server", "-o", "json")
    with Client.from_kubeconfig(path) as client:
        created = client.create(CONFIG_MAPS, {"metadata": {"generateName": "context-"}})
        client.delete(CONFIG_MAPS, created.name)
    assert created.namespace == json.loads(theirs.stdout)["metadata"]["namespace"]
    assert created.namespace == client.namespace == context.get("namespace", "default")


def test_a_password_is_sent_as_kubectl_sends_it(machine, servers):
    """No API server takes passwords any more, but a gateway in front of one may."""
    authority = Certificate("gateway")
    gateway = servers.gateway(authority.serving())
    cluster = {
        "server": f"https://{gateway.address}",
        "certificate-authority-data": b64(authority.pem),
    }
    path = machine.kubeconfig({"username": "李", "password": PASSWORD}, cluster)
    header = f"Authorization: Basic {b64(f'李:{PASSWORD}')}\r\n".encode()
    machine.assert_refused(path, Forbidden, "system:anonymous", by_kubectl=False)
    assert header in b"".join(gateway.seen)
    gateway.seen.clear()
    machine.kubectl(path, "get", "--raw", "/api")
    assert header in b"".join(gateway.seen)


def test_no_credential_goes_over_plain_http(machine, servers, caplog):
    gateway = servers.gateway()
    path = machine.kubeconfig(cluster={"server": f"http://{gateway.address}"})
    machine.assert_refused(path, Forbidden, "system:anonymous")
    assert b"authorization" not in b"".join(gateway.seen).lower()
    assert "no credentials are sent" in caplog.text


class TestRotation:
    @pytest.fixture
    def clock(self):
        return FakeClock()

    def test_a_token_file_is_read_again_after_a_second(self, machine, accounts, clock):
        machine.write("token", accounts.alice)
        with client_on(clock, machine.kubeconfig({"tokenFile": "token"})) as client:
            assert whoami(client) == ALICE
            machine.write("token", accounts.bob)
            assert whoami(client) == ALICE
            clock.advance(1)
            assert whoami(client) == BOB

    def test_a_401_reads_it_at_once_and_the_call_succeeds(self, machine, accounts, clock):
        machine.write("token", STALE)
        with client_on(clock, machine.kubeconfig({"tokenFile": "token"})) as client:
            with machine.raises(Unauthorized, "401"):
                whoami(client)
            machine.write("token", accounts.bob)
            assert whoami(client) == BOB

    def test_the_old_token_serves_while_the_file_is_unusable(
        self, machine, accounts, clock, caplog
    ):
        token = machine.write("token", accounts.alice)
        with client_on(clock, machine.kubeconfig({"tokenFile": "token"})) as client:
            token.write_text("")
            for _ in range(3):
                clock.advance(1)
                assert whoami(client) == ALICE
            token.unlink()
            clock.advance(1)
            assert whoami(client) == ALICE
            machine.write("token", accounts.bob)
            clock.advance(1)
            assert whoami(client) == BOB
        records = [r for r in caplog.records if r.name == "pyclientgo.credentials"]
        assert [r.levelno for r in records] == [logging.WARNING] * 3 + [logging.INFO]
        empty, missing, summary, resolved = (r.message for r in records)
        assert "is empty" in empty
        assert "No such file" in missing
        assert summary.startswith(f"{empty} (2 more times")
        assert resolved.startswith("resolved: ")

    def test_a_certificate_and_its_key_may_change_one_by_one(
        self, machine, accounts, clock, caplog
    ):
        machine.write("crt", accounts.carol)
        machine.write("key", accounts.carol_key)
        path = machine.kubeconfig({"client-certificate": "crt", "client-key": "key"})
        with client_on(clock, path) as client:
            assert whoami(client) == "carol"
            machine.write("crt", accounts.dave)
            clock.advance(1)
            assert whoami(client) == "carol"
            assert "does not match" in caplog.text
            machine.write("key", accounts.dave_key)
            clock.advance(1)
            # This shows that the pooled connection with carol's certificate was not reused.
            assert whoami(client) == "dave"


@pytest.mark.parametrize(
    ("user", "problem"),
    [
        ({"tokenFile": "gone"}, "cannot read the tokenFile .*gone: No such file"),
        ({"token": f"{STALE}\nX-Other: 1"}, "token holds a line break"),
        ({"token": "REDACTED"}, "kubectl config view --raw"),
        ({"token": STALE, "username": "u", "password": PASSWORD}, "not both"),
        ({"token": STALE, "as-groups": ["g"]}, "need a user name"),
        ({"token": STALE, "as": "a\r\nX-Other: 1"}, "Impersonate-User holds a line break"),
        ({"client-certificate": "gone", "client-key": "gone"}, "gone: No such file"),
        ({"client-certificate-data": b64("text")}, "must be given together"),
        ({"client-certificate-data": "DATA+OMITTED"}, "given together|--raw"),
        ({"auth-provider": {"name": "gcp"}}, "gke-gcloud-auth-plugin"),
        ({"auth-provider": {"name": "azure"}}, "kubelogin"),
    ],
)
def test_a_user_that_kubectl_cannot_use_is_an_error(machine, user, problem):
    machine.assert_refused(machine.kubeconfig(user), ConfigError, problem)


def test_unusable_keys_are_named(machine, accounts):
    def user(key, field="client-key-data"):
        return machine.kubeconfig({"client-certificate-data": b64(accounts.carol), field: key})

    machine.assert_refused(user(b64(accounts.dave_key)), ConfigError, "key does not match")
    machine.assert_refused(
        user(b64(Certificate("x").key(PASSWORD))), ConfigError, "key is encrypted"
    )
    machine.assert_refused(user(b64(accounts.carol)), ConfigError, "no PEM private key")
    machine.assert_refused(user(accounts.carol_key), ConfigError, "not PEM text encoded as base64")
    machine.assert_refused(
        user(b64(accounts.carol_key), "client-key"), ConfigError, "must be a path"
    )
