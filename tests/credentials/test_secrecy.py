"""No repr or error shows a credential. The `machine` fixture also checks each test's log."""

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pyclientgo.client import Client
from pyclientgo.errors import ConfigError, TransportError
from tests.credentials.machine import PASSWORD, b64, whoami


@pytest.fixture
def user(accounts):
    return {
        "token": accounts.admin,
        "client-certificate-data": b64(accounts.carol),
        "client-key-data": b64(accounts.carol_key),
    }


def test_reprs(machine, servers, user):
    proxy = servers.http_proxy(login=f"me:{PASSWORD}")
    path = machine.kubeconfig(user, {"proxy-url": f"http://me:{PASSWORD}@{proxy.address}"})
    with Client.from_kubeconfig(path) as client:
        whoami(client)
        config = client._dispatcher.backend.config
        credentials = config.credentials
        machine.assert_no_secret(
            repr([client, config, vars(credentials), vars(credentials._contexts)])
        )


def test_a_proxy_password_in_a_malformed_url(machine):
    for url in (f"http://me:{PASSWORD}", f"http://me:#{PASSWORD} @[", f"me:{PASSWORD}://x"):
        with machine.raises(ConfigError, "proxy-url"):
            Client.from_kubeconfig(machine.kubeconfig(cluster={"proxy-url": url}))


def test_a_proxy_that_hangs_up(machine, servers):
    proxy = servers.start(lambda server, sock: None)
    for scheme in ("http", "https", "socks5"):
        path = machine.kubeconfig(
            cluster={"proxy-url": f"{scheme}://me:{PASSWORD}@{proxy.address}"}
        )
        machine.assert_refused(path, TransportError, "through the proxy", by_kubectl=False)


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(
    line=st.integers(0, 30),
    place=st.sampled_from(["start", "indent", "colon", "value", "end"]),
    cut=st.integers(0, 2),
    typed=st.sampled_from(["", "  ", "- ", "? ", ": ", "!!int ", *" \t\n\0\"'{[*&!|>#%:"]),
)
def test_a_typo_in_a_kubeconfig_never_crashes_or_leaks(machine, user, line, place, cut, typed):
    """Put a random typo into a kubeconfig, and load it. No connection is made."""
    lines = yaml.safe_dump(machine.document(user), sort_keys=False).splitlines(keepends=True)
    text = lines[line := line % len(lines)]
    at = {
        "start": 0,
        "indent": len(text) - len(text.lstrip()),
        "colon": text.index(":"),
        "value": text.index(":") + 2,
        "end": len(text) - 1,
    }[place]
    lines[line] = text[:at] + typed + text[at + cut :]
    try:
        Client.from_kubeconfig(machine.write("config", "".join(lines))).close()
    except ConfigError as error:
        machine.assert_clean(error)
