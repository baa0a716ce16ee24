"""Settings taken from an `ApiClient` of the official package."""

import copy
import inspect
import ssl
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

from pyclientgo._cancel import Cancel
from pyclientgo.client._config._headers import encoded, header_value
from pyclientgo.client._config._login import Grant, Login, RenewingLogin
from pyclientgo.client._config._reloading import ReloadingCredentials, TlsContextCache
from pyclientgo.client._config._settings import Config
from pyclientgo.client._config._tls import TlsMaterial, pem_source
from pyclientgo.client._config._urls import proxy_url, server_url
from pyclientgo.clock import Clock
from pyclientgo.errors import ConfigError, CredentialError

# How long we keep a token before calling the refresh hook again. The official hook starts a plugin
# on every call once its token has less than five minutes left.
_HOOK_INTERVAL = timedelta(seconds=10)
_SET_PER_REQUEST = {"accept", "accept-encoding", "authorization", "content-type", "user-agent"}
_INSTEAD = "use Client.from_environment() or Client.from_kubeconfig(path)"
_CONFIGURATION = (
    *("host", "server_index", "proxy", "no_proxy", "proxy_headers", "proxy_ssl_context"),
    *("verify_ssl", "assert_hostname", "tls_server_name", "ssl_ca_cert", "ca_cert_data"),
    *("cert_file", "key_file", "api_key", "refresh_api_key_hook", "auth_settings"),
)


def from_api_client(api_client: object, *, clock: Clock | None = None) -> Config:
    """Copy the official client's address, TLS and proxy settings, and keep reading its token."""
    client = _checked(api_client)
    official, clock = client.configuration, clock or Clock()
    if official.host in ("", "http://localhost") and official.server_index is not None:
        raise ConfigError(
            "this ApiClient has no server: call kubernetes.config.load_config() first, "
            f"or {_INSTEAD}"
        )
    server = server_url(official.host)
    proxy_for = partial(_proxy, official.proxy, official.no_proxy or "")
    proxy = proxy_for(server)
    headers = {k: v for k, v in client.default_headers.items() if k.lower() not in _SET_PER_REQUEST}
    if client.cookie:
        headers["Cookie"] = client.cookie
    contexts = TlsContextCache(_certificates(official), server, proxy, official.proxy_ssl_context)
    login = _login(client, clock)
    asserted = official.assert_hostname if isinstance(official.assert_hostname, str) else None
    return Config(
        server=server,
        tls_server_name=official.tls_server_name or asserted,
        proxy=proxy,
        proxy_for=proxy_for,
        proxy_headers=encoded((official.proxy_headers or {}).items()),
        namespace="default",
        credentials=ReloadingCredentials(login, contexts, encoded(headers.items()), clock),
    )


def _proxy(proxy: str | None, no_proxy: str, server: str) -> str | None:
    """The proxy for `server`, or None, by the official client's own rules.

    One addition: `*.example.com` in `no_proxy` is read as the domain `.example.com`.
    """
    from kubernetes.client.rest import should_bypass_proxies

    if not proxy or should_bypass_proxies(server, no_proxy.replace("*.", ".")):
        return None
    return proxy_url(proxy, "the ApiClient's proxy")


def _certificates(official: Any) -> Callable[[], TlsMaterial]:
    if not official.host.lower().startswith("https:"):
        return TlsMaterial
    verify, check_name = bool(official.verify_ssl), official.assert_hostname is not False
    data = official.ca_cert_data or ""
    inline = ssl.DER_cert_to_PEM_cert(data) if isinstance(data, bytes) else data
    authority = pem_source(official.ssl_ca_cert if verify else None, "certificate authority")
    chain = pem_source(official.cert_file, "client certificate")
    key = pem_source(official.key_file or official.cert_file, "client key")
    return lambda: TlsMaterial(authority() + inline, chain(), key(), verify, check_name)


def _checked(candidate: object) -> Any:
    """Return `candidate` if it is an `ApiClient` that we can read, or raise with a remedy."""
    from kubernetes.client import ApiClient, Configuration

    if isinstance(candidate, ApiClient):
        _require(candidate, ("configuration", "default_headers", "cookie"))
        _require(candidate.configuration, _CONFIGURATION)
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


def _require(part: object, names: tuple[str, ...]) -> None:
    if missing := [name for name in names if not hasattr(part, name)]:
        raise _changed(f"its {type(part).__name__} has no {', '.join(missing)}")


def _changed(how: str) -> ConfigError:
    from kubernetes import __version__

    return ConfigError(
        f"a client of kubernetes {__version__} cannot be borrowed: {how}; {_INSTEAD}"
    )


def _login(client: Any, clock: Clock) -> Login:
    def ask(cancel: Cancel, rejected: bool) -> Grant:
        value = header_value(_authorization(client), "the ApiClient's token")
        return Grant(value, expires=clock.now() + _HOOK_INTERVAL)

    if client.configuration.refresh_api_key_hook:
        return RenewingLogin(ask, clock)
    return lambda cancel, background, rejected: ask(cancel, rejected)


def _authorization(client: Any) -> str:
    """The Authorization header that the official client would send now, or "" if none."""
    official = client.configuration
    if getattr(official.refresh_api_key_hook, "__module__", "").startswith("kubernetes.config."):
        # The official loaders' hooks write the host and TLS settings back into the configuration,
        # over any changes that the user has made, so they get a copy. Other hooks get the original,
        # because they may keep their state on it.
        official = copy.copy(official)
        official.api_key = dict(official.api_key)
    try:
        methods = official.auth_settings()
    except Exception as error:
        raise CredentialError(f"the ApiClient's refresh_api_key_hook failed: {error}") from error
    for setting in methods.values():
        if setting["value"]:
            if (setting["in"], setting["key"].lower()) != ("header", "authorization"):
                raise _changed(f"it sends a credential as the {setting['in']} {setting['key']}")
            return str(setting["value"])
    defaults = {name.lower(): value for name, value in client.default_headers.items()}
    return str(defaults.get("authorization", ""))
