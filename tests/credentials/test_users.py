"""Tokens, certificates and impersonation: the server must take us for whom it takes kubectl."""

import json
import logging
import tempfile

import pytest

from pyclientgo.client import Client
from pyclientgo.errors import ConfigError, Forbidden, Unauthorized
from pyclientgo.testing import FakeClock
from tests.credentials.desk import ALICE, BOB, CONFIG_MAPS, PASSWORD, STALE, b64, client_on, whoami
from tests.credentials.pki import Certificate


def test_a_token(desk):
    assert desk.agreed(desk.kubeconfig())["username"] == ALICE


def test_a_token_that_the_server_does_not_know(desk):
    desk.refused(desk.kubeconfig({"token": STALE}), Unauthorized, "401")


def test_a_token_file_is_trimmed_and_comes_before_a_token(desk, accounts):
    desk.write("token", f"{accounts.bob}\r\n")
    path = desk.kubeconfig({"tokenFile": "token", "token": accounts.alice})
    assert desk.agreed(path)["username"] == BOB


def test_a_token_stands_in_for_a_missing_token_file(desk, accounts, caplog):
    path = desk.kubeconfig({"tokenFile": "token", "token": accounts.alice})
    assert desk.agreed(path)["username"] == ALICE
    assert "cannot read the tokenFile" in caplog.text


@pytest.mark.parametrize("inline", [(), ("certificate",), ("key",), ("certificate", "key")])
def test_a_client_certificate(desk, accounts, inline):
    user = {}
    for part, text in (("certificate", accounts.carol), ("key", accounts.carol_key)):
        if part in inline:
            user[f"client-{part}-data"] = b64(text)
        else:
            user[f"client-{part}"] = str(desk.write(part, text))
    info = desk.agreed(desk.kubeconfig(user))
    assert (info["username"], info["groups"]) == ("carol", ["crew", "system:authenticated"])


def test_one_file_with_both_key_and_certificate(desk, accounts):
    desk.write("both.pem", accounts.carol_key + accounts.carol)
    path = desk.kubeconfig({"client-certificate": "both.pem", "client-key": "both.pem"})
    assert desk.agreed(path)["username"] == "carol"


def test_a_certificate_and_a_token_are_both_presented(desk, accounts):
    def user(certificate, key):
        pair = {"client-certificate-data": b64(certificate), "client-key-data": b64(key)}
        return desk.kubeconfig(pair | {"token": accounts.alice})

    assert desk.agreed(user(accounts.carol, accounts.carol_key))["username"] == "carol"
    stranger = Certificate("stranger", hosts=())
    assert desk.agreed(user(stranger.pem, stranger.key()))["username"] == ALICE


def test_an_inline_key_leaves_no_file(desk, accounts, monkeypatch):
    (scratch := desk.folder / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    path = desk.kubeconfig(
        {"client-certificate-data": b64(accounts.carol), "client-key-data": b64(accounts.carol_key)}
    )
    with Client.from_kubeconfig(path) as client:
        assert whoami(client) == "carol"
        assert list(scratch.iterdir()) == []


def test_impersonation(desk, accounts):
    extra = {"example.com/reason": ["on call", "ticket 7"], "scopes": ["view"]}
    user = {"as": "Zoë 李", "as-uid": "42", "as-groups": ["a, b", "c"], "as-user-extra": extra}
    assert desk.agreed(desk.kubeconfig({"token": accounts.admin, **user})) == {
        "username": "Zoë 李",
        "uid": "42",
        "groups": ["a, b", "c", "system:authenticated"],
        "extra": extra,
    }


def test_impersonation_without_the_right_fails(desk, accounts):
    path = desk.kubeconfig({"token": accounts.alice, "as": "admin"})
    desk.refused(path, Forbidden, "cannot impersonate")


@pytest.mark.parametrize("context", [{}, {"namespace": "kube-public"}])
def test_the_namespace_of_the_context(desk, accounts, context):
    path = desk.kubeconfig({"token": accounts.admin}, **context)
    theirs = desk.kubectl(path, "create", "configmap", "x", "--dry-run=server", "-o", "json")
    with Client.from_kubeconfig(path) as client:
        created = client.create(CONFIG_MAPS, {"metadata": {"generateName": "context-"}})
        client.delete(CONFIG_MAPS, created.name)
    assert created.namespace == json.loads(theirs.stdout)["metadata"]["namespace"]
    assert created.namespace == client.namespace == context.get("namespace", "default")


def test_a_password_is_sent_as_kubectl_sends_it(desk, servers):
    """No API server takes passwords any more, but a gateway in front of one may."""
    authority = Certificate("gateway")
    front = servers.front(authority.serving())
    cluster = {
        "server": f"https://{front.address}",
        "certificate-authority-data": b64(authority.pem),
    }
    path = desk.kubeconfig({"username": "李", "password": PASSWORD}, cluster)
    header = f"Authorization: Basic {b64(f'李:{PASSWORD}')}\r\n".encode()
    desk.refused(path, Forbidden, "system:anonymous", by_kubectl=False)
    assert header in b"".join(front.seen)
    front.seen.clear()
    desk.kubectl(path, "get", "--raw", "/api")
    assert header in b"".join(front.seen)


def test_no_credential_goes_over_plain_http(desk, servers, caplog):
    front = servers.front()
    path = desk.kubeconfig(cluster={"server": f"http://{front.address}"})
    desk.refused(path, Forbidden, "system:anonymous")
    assert b"authorization" not in b"".join(front.seen).lower()
    assert "no credentials are sent" in caplog.text


class TestRotation:
    @pytest.fixture
    def clock(self):
        return FakeClock()

    def test_a_token_file_is_read_again_after_a_second(self, desk, accounts, clock):
        desk.write("token", accounts.alice)
        with client_on(clock, desk.kubeconfig({"tokenFile": "token"})) as client:
            assert whoami(client) == ALICE
            desk.write("token", accounts.bob)
            assert whoami(client) == ALICE
            clock.advance(1)
            assert whoami(client) == BOB

    def test_a_401_reads_it_at_once_and_the_call_succeeds(self, desk, accounts, clock):
        desk.write("token", STALE)
        with client_on(clock, desk.kubeconfig({"tokenFile": "token"})) as client:
            with desk.raises(Unauthorized, "401"):
                whoami(client)
            desk.write("token", accounts.bob)
            assert whoami(client) == BOB

    def test_the_old_token_serves_while_the_file_is_unusable(self, desk, accounts, clock, caplog):
        token = desk.write("token", accounts.alice)
        with client_on(clock, desk.kubeconfig({"tokenFile": "token"})) as client:
            token.write_text("")
            for _ in range(3):
                clock.advance(1)
                assert whoami(client) == ALICE
            token.unlink()
            clock.advance(1)
            assert whoami(client) == ALICE
            desk.write("token", accounts.bob)
            clock.advance(1)
            assert whoami(client) == BOB
        empty, missing = (r.message for r in caplog.records if r.levelno == logging.WARNING)
        assert "is empty" in empty
        assert "No such file" in missing

    def test_a_certificate_and_its_key_may_change_one_by_one(self, desk, accounts, clock, caplog):
        desk.write("crt", accounts.carol)
        desk.write("key", accounts.carol_key)
        path = desk.kubeconfig({"client-certificate": "crt", "client-key": "key"})
        with client_on(clock, path) as client:
            assert whoami(client) == "carol"
            desk.write("crt", accounts.dave)
            clock.advance(1)
            assert whoami(client) == "carol"
            assert "does not match" in caplog.text
            desk.write("key", accounts.dave_key)
            clock.advance(1)
            assert whoami(client) == "dave"  # so carol's pooled connection was not used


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
def test_a_user_that_kubectl_cannot_use_is_an_error(desk, user, problem):
    desk.refused(desk.kubeconfig(user), ConfigError, problem)


def test_unusable_keys_are_named(desk, accounts):
    def user(key, field="client-key-data"):
        return desk.kubeconfig({"client-certificate-data": b64(accounts.carol), field: key})

    desk.refused(user(b64(accounts.dave_key)), ConfigError, "key does not match")
    desk.refused(user(b64(Certificate("x").key(PASSWORD))), ConfigError, "key is encrypted")
    desk.refused(user(b64(accounts.carol)), ConfigError, "no PEM private key")
    desk.refused(user(accounts.carol_key), ConfigError, "not PEM text encoded as base64")
    desk.refused(user(b64(accounts.carol_key), "client-key"), ConfigError, "must be a path")
