"""HTTP, HTTPS and SOCKS5 proxies.

The server's name does not resolve, so a request can succeed only through the proxy.
"""

from urllib.parse import quote

import pytest

from pyclientgo.client import Client, _config
from pyclientgo.errors import Forbidden, TransportError
from tests.credentials.machine import ALICE, CONFIG_MAPS, PASSWORD, b64, whoami
from tests.credentials.pki import Certificate

ROOT = Certificate("proxies")
SCHEMES = ["http", "https", "socks5"]
LOGIN = f"zoë:@/:{PASSWORD}"
IN_URL = f"{quote('zoë')}:{quote(f'@/:{PASSWORD}', safe='')}@"


@pytest.fixture
def start(servers):
    def start(scheme, **options):
        if scheme == "socks5":
            return servers.socks_proxy(**options)
        return servers.http_proxy(
            ROOT.serving(["127.0.0.1", "kubernetes"]) if scheme == "https" else None, **options
        )

    return start


@pytest.fixture
def through(machine, accounts):
    def through(url, server="https://api.invalid:6443", user=None):
        cluster = {
            "server": server,
            "tls-server-name": "kubernetes",
            "certificate-authority-data": b64(accounts.authority + ROOT.pem),
            "proxy-url": url,
        }
        return machine.kubeconfig(user, cluster)

    return through


def targets(proxy):
    return [target for target, _ in proxy.seen]


@pytest.mark.parametrize("login", [None, LOGIN], ids=["open", "login"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_proxy_url(machine, start, through, scheme, login):
    proxy = start(scheme, login=login)
    path = through(f"{scheme}://{IN_URL if login else ''}{proxy.address}")
    assert machine.same_user_as_kubectl(path)["username"] == ALICE
    assert targets(proxy) == ["api.invalid:6443"] * 2  # one from us, one from kubectl
    assert not any("Authorization" in headers for _, headers in proxy.seen)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_addresses_and_large_bodies(accounts, start, through, scheme, kube_namespace):
    proxy = start(scheme)
    body = {"metadata": {"generateName": "large-"}, "data": {"text": "0123456789" * 30_000}}
    for server in (f"https://127.0.0.1:{proxy.port}", f"https://[::1]:{proxy.port}"):
        path = through(f"{scheme}://{proxy.address}", server, {"token": accounts.admin})
        with Client.from_kubeconfig(path) as client:
            created = client.create(CONFIG_MAPS, body, namespace=kube_namespace)
            assert created.field("data") == body["data"]
            client.delete(CONFIG_MAPS, created.key)
        assert targets(proxy)[-1] == server.removeprefix("https://")


@pytest.mark.parametrize(
    ("scheme", "login", "problem"),
    [
        ("http", "", "407 Proxy Authentication Required"),
        ("https", f"me:{PASSWORD}@", "407 Proxy Authentication Required"),
        ("socks5", "", "wants a login"),
        ("socks5", f"me:{PASSWORD}@", "refused the user name and password"),
    ],
)
def test_a_refused_login(machine, start, through, scheme, login, problem):
    path = through(f"{scheme}://{login}{start(scheme, login=LOGIN).address}")
    machine.assert_refused(path, TransportError, f"cannot connect through the proxy: .*{problem}")


def test_a_socks_proxy_that_cannot_reach_the_server(machine, start, through):
    path = through(f"socks5://{start('socks5', reply=5).address}")
    machine.assert_refused(path, TransportError, "the server refused the connection")


def test_a_proxy_that_is_not_socks(machine, servers, through):
    other = servers.start(lambda _, sock: sock.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n"))
    machine.assert_refused(
        through(f"socks5://{other.address}"), TransportError, "does not speak SOCKS5"
    )


def test_an_untrusted_https_proxy_is_told_nothing(machine, servers, through):
    proxy = servers.http_proxy(Certificate("unknown").serving())
    path = through(f"https://{IN_URL}{proxy.address}")
    machine.assert_refused(path, TransportError, "through the proxy: TLS verification failed")
    assert proxy.seen == []


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_plain_http_is_forwarded_without_a_tunnel(machine, servers, through, scheme, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(machine.write("system.pem", ROOT.pem)))
    proxy = servers.gateway(ROOT.serving() if scheme == "https" else None)
    path = through(f"{scheme}://{IN_URL}{proxy.address}", "http://api.invalid:8001")
    machine.assert_refused(path, Forbidden, "system:anonymous", by_kubectl=False)
    assert proxy.seen[0].startswith(b"POST http://api.invalid:8001/apis/")
    assert f"Proxy-Authorization: Basic {b64(LOGIN)}\r\n".encode() in proxy.seen[0]


@pytest.mark.parametrize("name", ["HTTPS_PROXY", "https_proxy"])
def test_a_proxy_from_the_environment(machine, start, through, monkeypatch, name):
    proxy = start("http")
    monkeypatch.setenv(name, proxy.address)
    assert machine.same_user_as_kubectl(through(None))["username"] == ALICE
    assert len(proxy.seen) == 2


def test_loopback_ignores_the_environment(machine, start, monkeypatch):
    proxy = start("http")
    monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy.address}")
    machine.same_user_as_kubectl(machine.kubeconfig())
    assert proxy.seen == []


def test_proxy_url_overrides_the_environment(machine, start, through, monkeypatch):
    chosen, other = start("http"), start("http")
    monkeypatch.setenv("HTTPS_PROXY", f"http://{other.address}")
    monkeypatch.setenv("NO_PROXY", "*")
    machine.same_user_as_kubectl(through(f"http://{chosen.address}", machine.plane.server))
    assert (len(chosen.seen), len(other.seen)) == (2, 0)


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        ("api.lab.invalid", "other.invalid, lab.invalid", False),
        ("api.lab.invalid", "*.lab.invalid", False),
        ("api.lab.invalid", "api.lab.invalid:6443", False),
        ("api.lab.invalid", "ab.invalid", True),
        ("192.0.2.1", "192.0.2.0/24", False),
        ("192.0.2.1", "192.0.2.128/25", True),
        ("lab.invalid", ".lab.invalid", True),
        ("lab.invalid", "*.lab.invalid", True),
        ("lab.invalid", "LAB.invalid", False),
        ("api.lab.invalid", ".lab.invalid:6443", False),
        ("api.lab.invalid", "lab.invalid:443", True),
        ("api.lab.invalid", "*lab.invalid", True),
        ("api.lab.invalid", "other.invalid,*", False),
        ("api.lab.invalid", "other.invalid lab.invalid", True),
        ("api.lab.invalid", ":6443,,.,192.0.2.0/24", True),
        ("api.xn--bcher-kva.invalid", "bücher.invalid", False),
        ("192.0.2.1", "192.0.2.1:6443", False),
        ("192.0.2.1", "192.0.2.1:443", True),
        ("192.0.2.1", "192.0.2.77/24", False),
        ("192.0.2.1", "192.0.2.0/255.255.255.0", True),
        ("192.0.2.1", "2.1", True),
        ("[::ffff:192.0.2.1]", "192.0.2.0/24", False),
        ("[2001:db8::1]", "2001:db8:0::1", False),
        ("[2001:db8::1]", "[2001:db8::1]:6443", False),
        ("[2001:db8::1]", "[2001:db8::1]:443", True),
        ("[2001:db8::1]", "2001:db8::/32", False),
    ],
)
def test_no_proxy(through, monkeypatch, host, no_proxy, proxied):
    """This checks only which proxy is chosen. It makes no connection."""
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.invalid")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    config = _config.from_kubeconfig(through(None, f"https://{host}:6443"))
    assert config.proxy == ("http://proxy.invalid" if proxied else None)


def test_no_proxy_may_name_the_default_port(through, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.invalid")
    monkeypatch.setenv("NO_PROXY", "api.invalid:443")
    assert _config.from_kubeconfig(through(None, "https://api.invalid")).proxy is None


def test_the_proxys_name_is_not_the_servers(servers, through):
    """Unlike us, kubectl would also require tls-server-name in the proxy's certificate."""
    proxy = servers.http_proxy(ROOT.serving(["127.0.0.1"]))
    with Client.from_kubeconfig(through(f"https://{proxy.address}")) as client:
        assert whoami(client) == ALICE
