"""Redirects are followed as kubectl follows them, but no other host gets the credentials."""

import json
import ssl

import pytest

from pyclientgo import Client, Resource
from pyclientgo.errors import ApiError, Forbidden
from tests.credentials.machine import PASSWORD, b64
from tests.credentials.pki import Certificate
from tests.credentials.servers import read_request

ROOT = Certificate("root")
ME = Certificate("me", ROOT, hosts=())
MAPS = Resource("v1", "ConfigMap", plural="configmaps", namespaced=True)
BODY = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}})


@pytest.fixture
def host(servers):
    """A function that starts a server.

    `answer(target)` returns a status code and a Location to redirect, or None to serve the object.
    """

    def start(answer=lambda target: None, *, tls=True):
        def serve(server, sock):
            while True:
                line, headers, body = read_request(sock)
                method, target, _ = line.split()
                certificate = tls and sock.getpeercert()
                server.seen.append((method, target, headers, body, certificate))
                code, location = answer(target) or (200, "")
                head = f"HTTP/1.1 {code} X\r\nLocation: {location}\r\nContent-Length: {len(BODY)}"
                sock.sendall(f"{head}\r\nContent-Type: application/json\r\n\r\n{BODY}".encode())

        context = ROOT.serving()
        context.verify_mode = ssl.CERT_OPTIONAL
        context.load_verify_locations(cadata=ROOT.pem)
        return servers.start(serve, context if tls else None)

    return start


@pytest.fixture
def config(machine, accounts):
    user = {
        "token": accounts.alice,
        "as": "eve",
        "client-certificate-data": b64(ME.pem),
        "client-key-data": b64(ME.key()),
    }
    return lambda server: machine.kubeconfig(
        user, {"server": f"https://{server.address}", "certificate-authority-data": b64(ROOT.pem)}
    )


def moved(code, location="/moved"):
    return lambda target: None if target.startswith("/moved") else (code, location)


def presented(request):
    _, _, headers, _, certificate = request
    return [bool(it) for it in (headers["Authorization"], headers["Impersonate-User"], certificate)]


@pytest.mark.parametrize("code", [301, 302, 303, 307, 308])
def test_a_read_follows_with_its_credentials_on_the_same_server(machine, host, config, code):
    server = host(moved(code, "/moved here?a=b#c"))
    with Client.from_kubeconfig(config(server)) as client:
        assert client.get(MAPS, "a").name == "a"
    assert server.seen[1][:2] == ("GET", "/moved%20here?a=b")
    assert presented(server.seen[1]) == [True] * 3


def test_another_host_gets_no_credentials_and_nor_does_a_redirect_back(host, config):
    other = host(lambda target: (302, f"https://{server.address}/moved"))
    server = host(moved(302, f"https://me:{PASSWORD}@{other.address}/"))
    with Client.from_kubeconfig(config(server)) as client:
        client.get(MAPS, "a")
        client.get(MAPS, "a")
    assert [presented(request) for request in other.seen] == [[False] * 3] * 2
    assert other.seen[0][2]["Host"] == other.address
    assert [presented(request) for request in server.seen] == [[True] * 3, [False] * 3] * 2


def test_a_refusal_from_another_host_says_where_it_came_from(host, config):
    other = host(lambda target: (403, ""))
    with (
        Client.from_kubeconfig(config(host(moved(302, f"https://{other.address}")))) as client,
        pytest.raises(Forbidden, match=f"redirected to https://{other.address}, with no cred"),
    ):
        client.get(MAPS, "a")


@pytest.mark.parametrize("code", [307, 308])
def test_a_write_follows_whole(host, config, code):
    server = host(moved(code))
    with Client.from_kubeconfig(config(server)) as client:
        client.create(MAPS, {"metadata": {"name": "a"}})
    first, second = server.seen
    assert (second[0], second[1], second[3]) == ("POST", "/moved", first[3])


@pytest.mark.parametrize(
    ("code", "location", "options", "problem"),
    [
        *((code, "/moved", {}, "turn the write into a read") for code in (301, 302, 303)),
        (307, "https://{other}/", {}, "never sent to another host"),
        (307, "/moved", {"dry_run": True}, "leaves out dryRun"),
    ],
)
def test_a_write_that_cannot_follow_raises(host, config, code, location, options, problem):
    other = host()
    server = host(moved(code, location.format(other=other.address)))
    with Client.from_kubeconfig(config(server)) as client, pytest.raises(ApiError, match=problem):
        client.delete(MAPS, "a", **options)
    assert (len(server.seen), other.seen) == (1, [])


@pytest.mark.parametrize(
    ("location", "problem"),
    [
        (f"http://{{other}}/?token={PASSWORD}", "does not use TLS"),
        ("ftp://{other}/", "not an http or https address"),
        ("https://[", "not an http or https address"),
        ("https://127.0.0.1:99999/", "not an http or https address"),
        ("", "302"),
    ],
)
def test_a_location_that_is_not_followed(machine, host, config, location, problem):
    other = host(tls=False)
    server = host(moved(302, location.format(other=other.address)))
    with Client.from_kubeconfig(config(server)) as client, machine.raises(ApiError, problem):
        client.get(MAPS, "a")
    assert other.seen == []


def test_a_loop_ends_where_kubectl_ends_it(machine, host, config):
    server = host(lambda target: None if target.startswith("/version") else (302, "/again"))
    with Client.from_kubeconfig(config(server)) as client, machine.raises(ApiError, "10 redirects"):
        client.get(MAPS, "a")
    ours = len(server.seen)
    assert machine.kubectl(config(server), "get", "--raw", "/api").returncode != 0
    assert len(server.seen) == 2 * ours
