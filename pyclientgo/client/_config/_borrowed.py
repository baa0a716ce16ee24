"""Settings taken from an `ApiClient` of the official package."""

import copy
import inspect
import ssl
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from pyclientgo._cancel import Cancel
from pyclientgo.client._config._files import following
from pyclientgo.client._config._headers import header_value
from pyclientgo.client._config._login import Grant, Login, Renewing
from pyclientgo.client._config._reloading import Contexts, ReloadingCredentials
from pyclientgo.client._config._settings import Config, Headers
from pyclientgo.client._config._tls import Material
from pyclientgo.client._config._urls import bypasses, proxy_url, server_url
from pyclientgo.clock import Clock
from pyclientgo.errors import ConfigError, CredentialError

# The official hook starts a plugin on every call once its token has under five minutes left.
_HOOK_INTERVAL = timedelta(seconds=10)
_SET_PER_REQUEST = {"accept", "accept-encoding", "authorization", "content-type", "user-agent"}
_INSTEAD = "use Client.from_environment() or Client.from_kubeconfig(path)"


def from_api_client(api_client: object, *, clock: Clock | None = None) -> Config:
    """Borrow the client's address, TLS and proxy settings and follow its token. It stays as it is."""
    client = _checked(api_client)
    official, clock = client.configuration, clock or Clock()
    if official.host == "http://localhost" and official.server_index is not None:
        raise ConfigError(
            f"this ApiClient has no server: call kubernetes.config.load_config() first, or {_INSTEAD}"
        )
    server = server_url(official.host, default_scheme="http")
    proxy = None
    if official.proxy and not bypasses(server, official.no_proxy or ""):
        proxy = proxy_url(official.proxy, "the ApiClient's proxy")
    headers = {k: v for k, v in client.default_headers.items() if k.lower() not in _SET_PER_REQUEST}
    if client.cookie:
        headers["Cookie"] = client.cookie
    tls = _tls(official) if server.startswith("https:") else Material
    contexts = Contexts(tls, server, proxy, official.proxy_ssl_context)
    asserted = official.assert_hostname if isinstance(official.assert_hostname, str) else None
    return Config(
        server,
        "default",  # the official client keeps none
        ReloadingCredentials(_login(client, clock), contexts, _headers(headers), clock),
        tls_server_name=official.tls_server_name or asserted,
        proxy=proxy,
        proxy_headers=_headers(official.proxy_headers or {}),
    )


def _checked(candidate: object) -> Any:
    from kubernetes.client import ApiClient, Configuration

    if isinstance(candidate, ApiClient):
        return candidate
    kind = type(candidate)
    remedy = _INSTEAD
    if kind.__module__.startswith(("kubernetes.aio", "kubernetes_asyncio")) or (
        inspect.iscoroutinefunction(getattr(kind, "call_api", None))
    ):
        remedy = (
            f"asyncio clients cannot be borrowed: {remedy}, and call it through asyncio.to_thread"
        )
    elif isinstance(candidate, Configuration):
        remedy = "pass ApiClient(configuration)"
    elif isinstance(getattr(candidate, "api_client", None), ApiClient):
        remedy = "pass its .api_client"
    raise TypeError(
        f"expected a kubernetes.client.ApiClient, not {kind.__module__}.{kind.__name__}; {remedy}"
    )


def _headers(headers: Mapping[str, object]) -> Headers:
    return tuple((name, header_value(str(value), name)) for name, value in headers.items())


def _tls(official: Any) -> Callable[[], Material]:
    def follow(path: str | None, what: str) -> Callable[[], str]:
        return following(Path(path).absolute(), what) if path else str

    verify, check_name = bool(official.verify_ssl), official.assert_hostname is not False
    data = official.ca_cert_data or ""
    inline = ssl.DER_cert_to_PEM_cert(data) if isinstance(data, bytes) else data
    authority = follow(official.ssl_ca_cert if verify else None, "ssl_ca_cert")
    certificate = follow(official.cert_file, "cert_file")
    key = follow(official.key_file or official.cert_file, "key_file")
    return lambda: Material(authority() + inline, certificate(), key(), verify, check_name)


def _login(client: Any, clock: Clock) -> Login:
    def ask(cancel: Cancel, rejected: bool) -> Grant:
        value = header_value(_authorization(client), "the ApiClient's token")
        return Grant(value, expires=clock.now() + _HOOK_INTERVAL)

    return Renewing(ask, clock) if client.configuration.refresh_api_key_hook else ask


def _authorization(client: Any) -> str:
    official = client.configuration
    if getattr(official.refresh_api_key_hook, "__module__", "").startswith("kubernetes.config."):
        # These hooks write the loaded host and TLS settings back over their owner's changes. Other
        # hooks get the original, where they may be keeping their state.
        official = copy.copy(official)
        official.api_key = dict(official.api_key)
    try:
        settings = official.auth_settings()
    except Exception as error:
        raise CredentialError(f"the ApiClient's refresh_api_key_hook failed: {error}") from error
    for setting in settings.values():
        if setting["value"]:
            return str(setting["value"])
    defaults = {name.lower(): value for name, value in client.default_headers.items()}
    return str(defaults.get("authorization", ""))
