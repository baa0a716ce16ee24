"""At every step of connecting, closing the client ends the call, and so does a timeout."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from pyclientgo.client import Client
from pyclientgo.errors import Stopped, TransportError
from pyclientgo.testing import eventually
from tests.credentials.machine import ALICE, b64, whoami
from tests.credentials.pki import Certificate

ROOT = Certificate("root")
STAGES = {
    "TLS": (None, lambda s: s.silent()),
    "response": (None, lambda s: s.silent(ROOT.serving())),
    "CONNECT": ("http", lambda s: s.silent()),
    "TLS in a tunnel": ("http", lambda s: s.http_proxy(stall=True)),
    "TLS with the proxy": ("https", lambda s: s.silent()),
    "CONNECT in TLS": ("https", lambda s: s.silent(ROOT.serving())),
    "TLS in TLS": ("https", lambda s: s.http_proxy(ROOT.serving(), stall=True)),
    "SOCKS": ("socks5", lambda s: s.silent()),
    "TLS in SOCKS": ("socks5", lambda s: s.socks_proxy(stall=True)),
}


def check_both_ends(machine, path, stalled, problem="timed out"):
    with ThreadPoolExecutor() as pool, Client.from_kubeconfig(path) as client:
        call = pool.submit(whoami, client)
        eventually(stalled)
        client.close()
        # Five seconds is shorter than any of the client's timeouts, so the close ended the call.
        assert isinstance(call.exception(5), Stopped)
    with (
        Client.from_kubeconfig(path, timeout=0.1) as client,
        machine.raises(TransportError, problem),
    ):
        whoami(client)


@pytest.mark.parametrize("stage", STAGES)
def test_a_silent_peer(machine, servers, stage):
    scheme, start = STAGES[stage]
    peer = start(servers)
    cluster = {
        "server": f"https://{peer.address}",
        "certificate-authority-data": b64(ROOT.pem),
        "proxy-url": scheme and f"{scheme}://{peer.address}",
    }
    path = machine.kubeconfig(cluster=cluster)
    check_both_ends(machine, path, lambda: any(isinstance(item, bytes) for item in peer.seen))


@pytest.fixture
def resolver(monkeypatch):
    """Lets a test replace the system's DNS resolver with a function."""
    return lambda function: monkeypatch.setattr(socket, "getaddrinfo", function)


def addresses(*ports):
    return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", port)) for port in ports]


def named(machine):
    return machine.kubeconfig(
        cluster={"server": "https://api.invalid", "tls-server-name": "localhost"}
    )


def test_a_connect_that_gets_no_answer(machine, resolver):
    """Once a listener's queue is full, the kernel silently drops new connections."""
    asked = []
    with socket.create_server(("127.0.0.1", 0), backlog=0) as listener:
        address = listener.getsockname()
        with socket.create_connection(address):
            resolver(lambda *args, **options: asked.append(args) or addresses(address[1]))
            check_both_ends(machine, named(machine), lambda: asked)


def test_a_resolver_that_hangs(machine, resolver):
    asked, release = [], threading.Event()
    resolver(lambda *args, **options: asked.append(args) or release.wait(60))
    try:
        check_both_ends(
            machine, named(machine), lambda: asked, "does not resolve: the lookup timed out"
        )
    finally:
        release.set()


def test_a_name_that_does_not_resolve(machine, resolver):
    def fail(*args, **options):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    resolver(fail)
    machine.assert_refused(
        named(machine), TransportError, "does not resolve: Name or", by_kubectl=False
    )


def test_the_next_address_is_tried(machine, resolver):
    port = int(machine.plane.server.rpartition(":")[2])
    with socket.socket() as closed, Client.from_kubeconfig(named(machine)) as client:
        closed.bind(("127.0.0.1", 0))
        resolver(lambda *args, **options: addresses(closed.getsockname()[1], port))
        assert whoami(client) == ALICE
