"""The `oidc` auth provider. The mock issuer returns service account tokens, which are JWTs too."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import pytest
import yaml

from pyclientgo.client import Client
from pyclientgo.errors import CredentialError, Stopped, TransportError
from pyclientgo.testing import FakeClock, eventually
from tests.credentials.machine import ALICE, BOB, PASSWORD, STALE, b64, client_on, whoami
from tests.credentials.pki import Certificate
from tests.credentials.servers import read_request

AUTHORITY = Certificate("issuer")


def unsigned(expiry):
    return f"e30.{b64(json.dumps({'exp': expiry})).rstrip('=')}.{STALE}"


@pytest.fixture
def issuer(servers, accounts):
    """A mock issuer. It accepts each refresh token once, and the client secret only in the form."""

    def answer(server, line, form):
        if line.startswith("GET /realm/.well-known/openid-configuration "):
            return 200, {"token_endpoint": f"https://{server.address}/token"}
        if form.get("client_secret") != PASSWORD:
            return 401, {"error": "invalid_client"}
        if form["refresh_token"] != f"{STALE}-{len(server.seen)}":
            return 400, {"error": "invalid_grant"}
        server.seen.append(form)
        return 200, {
            "access_token": "unused",
            "id_token": accounts.bob,
            "refresh_token": f"{STALE}-{len(server.seen)}",
        }

    def serve(server, sock):
        line, _, body = read_request(sock)
        assert server.awake.wait(60)
        status, content = answer(server, line, dict(parse_qsl(body)))
        head = f"HTTP/1.0 {status} X\r\nContent-Type: application/json\r\n\r\n"
        sock.sendall((head + json.dumps(content)).encode())

    server = servers.start(serve, AUTHORITY.serving())
    server.awake = threading.Event()
    server.awake.set()
    return server


def kubeconfig(machine, issuer, token, changes=()):
    config = {
        "idp-issuer-url": f"https://{issuer.address}/realm",
        "idp-certificate-authority-data": b64(AUTHORITY.pem),
        "client-id": "kubernetes",
        "client-secret": PASSWORD,
        "id-token": token,
        "refresh-token": f"{STALE}-0",
        **dict(changes),
    }
    return machine.kubeconfig({"auth-provider": {"name": "oidc", "config": config}})


def test_a_valid_token_is_used_as_it_is(machine, accounts, issuer):
    assert (
        machine.same_user_as_kubectl(kubeconfig(machine, issuer, accounts.alice))["username"]
        == ALICE
    )
    assert issuer.seen == []


def test_an_expired_token_is_refreshed_and_saved_for_kubectl(machine, issuer):
    path = kubeconfig(machine, issuer, unsigned(1))
    path.chmod(0o640)
    with Client.from_kubeconfig(path) as client:
        assert whoami(client) == BOB
    assert path.stat().st_mode & 0o777 == 0o640
    saved = yaml.safe_load(path.read_text())["users"][0]["user"]["auth-provider"]["config"]
    assert saved["refresh-token"] == f"{STALE}-1"
    assert machine.kubectl_user_info(path)["username"] == BOB
    assert len(issuer.seen) == 1


def test_tokens_that_kubectl_refreshed_are_adopted(machine, issuer):
    path = kubeconfig(machine, issuer, unsigned(1))
    with Client.from_kubeconfig(path) as client:
        assert machine.kubectl_user_info(path)["username"] == BOB
        assert whoami(client) == BOB
    assert len(issuer.seen) == 1


def test_a_token_is_refreshed_when_it_expires(machine, accounts, issuer):
    clock = FakeClock(datetime.now(UTC))
    with client_on(clock, kubeconfig(machine, issuer, accounts.alice)) as client:
        assert whoami(client) == ALICE
        clock.advance(24 * 3600)
        assert whoami(client) == BOB


def test_a_token_is_refreshed_after_a_401(machine, issuer):
    with Client.from_kubeconfig(kubeconfig(machine, issuer, unsigned(2**33))) as client:
        assert whoami(client) == BOB


def test_a_locked_kubeconfig_is_left_alone(machine, issuer, caplog):
    path = kubeconfig(machine, issuer, unsigned(1))
    before, lock = path.read_text(), machine.write("config.lock", "")
    with Client.from_kubeconfig(path) as client:
        assert whoami(client) == BOB
    assert (path.read_text(), lock.exists()) == (before, True)
    assert "tokens were not saved" in caplog.text


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"refresh-token": STALE}, r"refused a refresh \(400, invalid_grant\); log in again"),
        ({"refresh-token": ""}, "no refresh-token; log in again"),
        ({"idp-certificate-authority-data": ""}, "cannot reach the OIDC issuer.*TLS verification"),
        ({"id-token": STALE}, "not a JWT"),
    ],
)
def test_a_failure_is_reported(machine, issuer, changes, problem):
    machine.assert_refused(
        kubeconfig(machine, issuer, unsigned(1), changes), CredentialError, problem
    )


def test_a_silent_issuer_does_not_hold_up_a_stop(machine, servers):
    issuer = servers.silent(AUTHORITY.serving())
    path = kubeconfig(machine, issuer, unsigned(1))
    with ThreadPoolExecutor() as pool, Client.from_kubeconfig(path) as client:
        call = pool.submit(whoami, client)
        eventually(lambda: issuer.seen)
        client.close()
        assert isinstance(call.exception(10), Stopped)


def test_a_deadline_ends_the_wait_for_a_refresh_but_not_the_refresh(machine, issuer):
    issuer.awake.clear()
    with Client.from_kubeconfig(kubeconfig(machine, issuer, unsigned(1))) as client:
        for _ in range(2):
            with client.deadline(0.1), pytest.raises(TransportError, match="new credentials"):
                whoami(client)
        issuer.awake.set()
        assert whoami(client) == BOB
    assert len(issuer.seen) == 1
