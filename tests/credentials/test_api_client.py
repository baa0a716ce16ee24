"""`Client(api_client)`: borrowing the settings of an official client."""

import copy
import os
import ssl
import subprocess
import sys

import pytest
from kubernetes import config
from kubernetes.client import ApiClient, Configuration, CoreV1Api, VersionApi

from pyclientgo.client import Client
from pyclientgo.errors import ConfigError, CredentialError, TransportError
from tests.credentials.machine import ALICE, BOB, STALE, b64, whoami
from tests.credentials.pki import Certificate


@pytest.fixture
def official(machine, accounts):
    """An official `Configuration` that is built in code, and not loaded from a kubeconfig."""
    return Configuration(
        host=f"{machine.plane.server}/",
        ca_cert_data=accounts.authority,
        api_key={"BearerToken": accounts.alice},
        api_key_prefix={"BearerToken": "Bearer"},
    )


def borrowed_user(api_client):
    with Client(api_client) as client:
        return whoami(client)


def test_each_kind_of_user_from_the_official_loader(machine, accounts):
    machine.set_plugin_output(token=accounts.bob)
    pair = {
        "client-certificate-data": b64(accounts.dave),
        "client-key-data": b64(accounts.dave_key),
    }
    for user, name in ((None, ALICE), (pair, "dave"), (machine.plugin(), BOB)):
        assert borrowed_user(config.new_client_from_config(str(machine.kubeconfig(user)))) == name


def test_the_official_client_is_neither_changed_nor_closed(machine):
    with config.new_client_from_config(str(machine.kubeconfig())) as api_client:
        VersionApi(api_client).get_code()
        pools = api_client.rest_client.pool_manager.pools
        official = api_client.configuration
        # The official refresh hook would undo this change, if it ran on the original configuration.
        official.host = official.host.replace("127.0.0.1", "localhost")
        before = copy.copy(vars(official)), dict(official.api_key), dict(api_client.default_headers)
        with Client(api_client) as client:
            assert (whoami(client), client.server) == (ALICE, official.host)
        assert (vars(official), official.api_key, api_client.default_headers) == before
        assert [pools[key].num_requests for key in pools.keys()] == [1]  # noqa: SIM118


def test_a_new_api_key_is_followed(official, accounts):
    official.api_key["BearerToken"] = STALE
    with Client(ApiClient(official)) as client:
        official.api_key["BearerToken"] = accounts.bob
        assert whoami(client) == BOB


def test_a_refresh_hook_is_asked_again_after_a_401(official, accounts):
    tokens = [accounts.bob, STALE]
    official.refresh_api_key_hook = lambda it: it.api_key.update(BearerToken=tokens.pop())
    assert borrowed_user(ApiClient(official)) == BOB


def test_a_failing_hook_is_reported(machine, official):
    official.refresh_api_key_hook = lambda it: 1 / 0
    with machine.raises(CredentialError, "refresh_api_key_hook failed: division by zero"):
        borrowed_user(ApiClient(official))


def test_default_headers_are_sent(official, accounts):
    official.api_key.clear()
    api_client = ApiClient(official, "Authorization", f"Bearer {accounts.admin}")
    api_client.set_default_header("Impersonate-User", "eve")
    assert borrowed_user(api_client) == "eve"


def test_tls_settings(machine, official):
    official.tls_server_name = "other.invalid"
    with machine.raises(TransportError, "not valid for 'other.invalid'"):
        borrowed_user(ApiClient(official))
    official.assert_hostname = False
    assert borrowed_user(ApiClient(official)) == ALICE
    official.ca_cert_data = None
    with machine.raises(TransportError, "certificate-authority"):
        borrowed_user(ApiClient(official))
    official.verify_ssl = False
    assert borrowed_user(ApiClient(official)) == ALICE


def test_proxy_settings(official, servers):
    authority = Certificate("proxy")
    proxy = servers.http_proxy(authority.serving())
    official.proxy = f"https://{proxy.address}"
    official.proxy_headers = {"X-Team": "storage"}
    official.proxy_ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    official.proxy_ssl_context.load_verify_locations(cadata=authority.pem)
    assert borrowed_user(ApiClient(official)) == ALICE
    official.no_proxy = "127.0.0.0/8"
    assert borrowed_user(ApiClient(official)) == ALICE
    assert [headers["X-Team"] for _, headers in proxy.seen] == ["storage"]


def test_a_client_that_was_never_configured():
    with pytest.raises(ConfigError, match="load_config"):
        Client(ApiClient(Configuration()))


def test_other_things_are_refused_with_the_remedy(official):
    class AsyncClient:
        async def call_api(self): ...

    for wrong, remedy in [
        (AsyncClient(), "asyncio clients cannot be borrowed.*from_environment"),
        (official, r"pass ApiClient\(configuration\)"),
        (CoreV1Api(ApiClient(official)), r"pass its \.api_client"),
        ("~/.kube/config", "from_kubeconfig"),
    ]:
        with pytest.raises(TypeError, match=remedy):
            Client(wrong)


def test_a_change_in_the_official_package_is_loud(official, monkeypatch):
    api_client = ApiClient(official)
    elsewhere = {"in": "header", "key": "X-Key", "value": "abc"}
    monkeypatch.setattr(Configuration, "auth_settings", lambda _: {"ApiKey": elsewhere})
    with pytest.raises(ConfigError, match="cannot be borrowed: it sends a credential as the head"):
        borrowed_user(api_client)
    del api_client.configuration.tls_server_name
    with pytest.raises(ConfigError, match="its Configuration has no tls_server_name"):
        Client(api_client)


def test_only_borrowing_imports_the_official_package(machine, accounts):
    machine.write("serviceaccount/token", accounts.alice)
    machine.write("serviceaccount/ca.crt", accounts.authority)
    program = """if True:
        import pathlib, sys
        from pyclientgo import Client, Resource
        from pyclientgo.client._config import _in_cluster
        _in_cluster.SERVICE_ACCOUNT = pathlib.Path(sys.argv[1]).with_name("serviceaccount")
        for client in (Client.from_kubeconfig(sys.argv[1]), Client.from_environment()):
            client.resolve(Resource("v1", "Pod"))
        assert not {"kubernetes", "urllib3"} & sys.modules.keys()
    """
    pod = {
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": machine.plane.server.rpartition(":")[2],
    }
    command = [sys.executable, "-c", program, machine.kubeconfig()]
    subprocess.run(command, env=os.environ | pod, check=True, timeout=60)
