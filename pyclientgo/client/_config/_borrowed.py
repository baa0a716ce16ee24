"""Settings taken from an `ApiClient` of the official package."""

import copy
import inspect
from datetime import timedelta
from typing import Any

from pyclientgo._cancel import Cancel
from pyclientgo.client._config._headers import encoded, header_value
from pyclientgo.client._config._login import Grant, Login, Renewing
from pyclientgo.client._config._official import certificates, settings
from pyclientgo.client._config._settings import Config
from pyclientgo.client._config._urls import bypasses, proxy_url, server_url
from pyclientgo.clock import Clock
from pyclientgo.errors import ConfigError, CredentialError

# The official hook starts a plugin on every call once its token has under five minutes left.
_HOOK_INTERVAL = timedelta(seconds=10)
_SET_PER_REQUEST = {"accept", "accept-encoding", "authorization", "content-type", "user-agent"}
_INSTEAD = "use Client.from_environment() or Client.from_kubeconfig(path)"


def from_api_client(api_client: object, *, clock: Clock | None = None) -> Config:
    """Borrow the client's address, TLS and proxy settings, and follow its token."""
    client = _checked(api_client)
    official, clock = client.configuration, clock or Clock()
    if official.host in ("", "http://localhost") and official.server_index is not None:
        raise ConfigError(
            "this ApiClient has no server: call kubernetes.config.load_config() first, "
            f"or {_INSTEAD}"
        )
    server = server_url(official.host)
    proxy = None
    if official.proxy and not bypasses(server, official.no_proxy or ""):
        proxy = proxy_url(official.proxy, "the ApiClient's proxy")
    headers = {k: v for k, v in client.default_headers.items() if k.lower() not in _SET_PER_REQUEST}
    if client.cookie:
        headers["Cookie"] = client.cookie
    return settings(
        official,
        tls=certificates(official),
        login=_login(client, clock),
        proxy=proxy,
        clock=clock,
        headers=encoded(headers.items()),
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
        methods = official.auth_settings()
    except Exception as error:
        raise CredentialError(f"the ApiClient's refresh_api_key_hook failed: {error}") from error
    for setting in methods.values():
        if setting["value"]:
            return str(setting["value"])
    defaults = {name.lower(): value for name, value in client.default_headers.items()}
    return str(defaults.get("authorization", ""))
