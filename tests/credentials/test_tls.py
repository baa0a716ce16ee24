"""Which certificates the client trusts, and how it explains TLS failures."""

import shutil
import ssl

import pytest

from pyclientgo.client import Client
from pyclientgo.errors import ConfigError, TransportError, Unauthorized
from tests.credentials.machine import ALICE, REVIEW, b64, client_on, whoami
from tests.credentials.pki import Certificate

ROOT = Certificate("root")


def behind(gateway, authority=ROOT):
    return {
        "server": f"https://{gateway.address}",
        "certificate-authority-data": b64(authority.pem),
    }


def test_insecure_skip_tls_verify(machine):
    cluster = {"certificate-authority-data": None, "insecure-skip-tls-verify": True}
    assert machine.same_user_as_kubectl(machine.kubeconfig(cluster=cluster))["username"] == ALICE


def test_tls_server_name_is_sent_and_checked(machine, servers):
    names, context = [], ROOT.serving(["api.invalid"])
    context.sni_callback = lambda sock, name, context: names.append(name)
    cluster = behind(servers.gateway(context))
    path = machine.kubeconfig(cluster=cluster | {"tls-server-name": "api.invalid"})
    assert machine.same_user_as_kubectl(path)["username"] == ALICE
    assert set(names) == {"api.invalid"}
    machine.assert_refused(
        machine.kubeconfig(cluster=cluster), TransportError, "'127.0.0.1'.*tls-server-name"
    )


def test_a_wrong_tls_server_name(machine):
    path = machine.kubeconfig(cluster={"tls-server-name": "other.invalid"})
    machine.assert_refused(path, TransportError, "not valid for 'other.invalid'.*tls-server-name")


def test_a_common_name_is_not_a_host_name(machine, servers):
    cluster = behind(servers.gateway(ROOT.serving(hosts=()))) | {"tls-server-name": "server"}
    machine.assert_refused(
        machine.kubeconfig(cluster=cluster), TransportError, "not valid for 'server'"
    )


def test_the_authority_may_be_an_intermediate(machine, servers):
    intermediate = Certificate("intermediate", ROOT)
    cluster = behind(servers.gateway(intermediate.serving()), intermediate)
    assert machine.same_user_as_kubectl(machine.kubeconfig(cluster=cluster))["username"] == ALICE


def test_the_systems_authorities_count_only_if_none_is_given(machine, accounts, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(machine.write("system.pem", accounts.authority)))
    path = machine.kubeconfig(cluster={"certificate-authority-data": b64(ROOT.pem)})
    machine.assert_refused(path, TransportError, "not signed by the certificate-authority")
    with Client.from_kubeconfig(
        machine.kubeconfig(cluster={"certificate-authority-data": None})
    ) as c:
        assert whoami(c) == ALICE


def test_an_unknown_authority(machine):
    path = machine.kubeconfig(cluster={"certificate-authority-data": None})
    machine.assert_refused(path, TransportError, "TLS verification failed: .*certificate-authority")


def test_an_authority_that_is_no_certificate(machine):
    path = machine.kubeconfig(cluster={"certificate-authority-data": b64("<html>")})
    machine.assert_refused(path, ConfigError, "authority holds no PEM certificate")


@pytest.mark.parametrize(("days", "problem"), [((-2, -1), "expired"), ((1, 2), "not yet valid")])
def test_a_server_certificate_outside_its_dates(machine, servers, days, problem):
    cluster = behind(servers.gateway(ROOT.serving(days=days)))
    machine.assert_refused(machine.kubeconfig(cluster=cluster), TransportError, f"{problem}.*clock")


def test_a_server_that_does_not_speak_tls(machine, servers):
    plain = servers.start(lambda _, sock: sock.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n"))
    machine.assert_refused(
        machine.kubeconfig(cluster=behind(plain)), TransportError, "does not speak TLS"
    )


@pytest.mark.parametrize("stranger", [False, True])
def test_a_gateway_that_refuses_our_certificate(machine, accounts, servers, stranger):
    context = ROOT.serving()
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=ROOT.pem)
    pair = {
        "client-certificate-data": b64(accounts.carol),
        "client-key-data": b64(accounts.carol_key),
    }
    path = machine.kubeconfig(pair if stranger else None, behind(servers.gateway(context)))
    problem = "cannot connect: TLS failed: the client certificate is missing or refused"
    with Client.from_kubeconfig(path) as client, machine.raises(TransportError, problem):
        client.resolve(REVIEW)


def test_a_new_authority_is_read_at_the_first_failure(machine, accounts, fake_clock):
    machine.write("ca.crt", ROOT.pem)
    cluster = {"certificate-authority": "ca.crt", "certificate-authority-data": None}
    with client_on(fake_clock, machine.kubeconfig(cluster=cluster)) as client:
        with machine.raises(TransportError, "TLS verification failed"):
            whoami(client)
        machine.write("ca.crt", accounts.authority)
        assert whoami(client) == ALICE


def test_a_short_key_is_named_as_the_cause(machine, servers):
    weak = Certificate("server", ROOT, hosts=["127.0.0.1"], rsa_bits=1024)
    path = machine.kubeconfig(cluster=behind(servers.gateway(weak.context())))
    assert machine.kubectl_user_info(path)["username"] == ALICE
    machine.assert_refused(path, TransportError, "the server's key is too short", by_kubectl=False)

    weak = Certificate("old root", rsa_bits=1024)
    path = machine.kubeconfig(cluster=behind(servers.gateway(weak.serving()), weak))
    machine.assert_refused(
        path, TransportError, "an authority's key is too short", by_kubectl=False
    )

    weak = Certificate("me", ROOT, hosts=(), rsa_bits=1024)
    user = {"client-certificate-data": b64(weak.pem), "client-key-data": b64(weak.key())}
    machine.assert_refused(
        machine.kubeconfig(user), ConfigError, "its key is too short", by_kubectl=False
    )


@pytest.mark.skipif(not shutil.which("openssl"), reason="it takes the openssl program")
def test_sha1_is_named_as_the_cause(machine, servers, tmp_path):
    weak = Certificate("server", hosts=["127.0.0.1"]).sign_with_sha1(ROOT)
    path = machine.kubeconfig(cluster=behind(servers.gateway(weak.context())))
    machine.assert_refused(path, TransportError, "signed with SHA-1", by_kubectl=False)
    user = {"client-certificate-data": b64(weak.pem), "client-key-data": b64(weak.key())}
    (path := tmp_path / "weak.pem").write_text(weak.pem + weak.key())
    try:
        ssl.create_default_context().load_cert_chain(path)
        refusal = Unauthorized, "401"  # newer versions of OpenSSL leave it to the server
    except ssl.SSLError:
        refusal = ConfigError, "signed with SHA-1"
    machine.assert_refused(machine.kubeconfig(user), *refusal, by_kubectl=False)


def test_an_old_cipher_is_named_as_a_cause(machine, servers):
    context = ROOT.serving()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("ECDHE-ECDSA-AES128-SHA")
    path = machine.kubeconfig(cluster=behind(servers.gateway(context)))
    machine.assert_refused(path, TransportError, "shares no cipher", by_kubectl=False)
