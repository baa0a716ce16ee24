"""Turning a kubeconfig's context, cluster and user into a `Config`, by kubectl's rules."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pyclientgo.client._config._document import KubeconfigEntry, MergedKubeconfig
from pyclientgo.client._config._exec import Plugin
from pyclientgo.client._config._files import log, reloading_reader
from pyclientgo.client._config._headers import basic, bearer, impersonation
from pyclientgo.client._config._login import Fetch, Login, RenewingLogin, fixed, token_from
from pyclientgo.client._config._oidc import OpenID
from pyclientgo.client._config._proxies import proxy_from_environment
from pyclientgo.client._config._reloading import ReloadingCredentials, TlsContextCache
from pyclientgo.client._config._schema import Cluster, Context, User, decode_data
from pyclientgo.client._config._settings import Config
from pyclientgo.client._config._tls import TlsMaterial, pem_source
from pyclientgo.client._config._urls import proxy_url, server_url
from pyclientgo.clock import Clock
from pyclientgo.errors import ConfigError

_REPLACEMENTS = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}


def configure(
    merged: MergedKubeconfig, chosen: KubeconfigEntry, namespace: str, clock: Clock
) -> Config:
    """Build the settings for the `chosen` context.

    It validates everything that can be validated without a request. It runs no plugin.
    """
    context = chosen.body(Context)
    cluster_entry = merged.find("cluster", context.cluster)
    user_entry = replace(chosen, kind="user", name="", raw={})
    if context.user:
        user_entry = merged.find("user", context.user)
    cluster, user = cluster_entry.body(Cluster), user_entry.body(User)

    with cluster_entry.named_in_errors():
        server = _server(cluster)
        authority = _pem(cluster_entry, cluster, "certificate-authority")
        named_proxy = cluster.proxy_url and proxy_url(cluster.proxy_url, "proxy-url")

    with user_entry.named_in_errors():
        _check_user(user)
        headers = impersonation(user)
        if server.startswith("http:"):
            user = _without_credentials(user, server)
        certificate = _pem(user_entry, user, "client-certificate")
        key = _pem(user_entry, user, "client-key")

    def tls() -> TlsMaterial:
        if server.startswith("http:"):
            return TlsMaterial()
        return TlsMaterial(authority(), certificate(), key(), not cluster.insecure_skip_tls_verify)

    def proxy_for(destination: str) -> str | None:
        return named_proxy or proxy_from_environment(destination)

    with user_entry.named_in_errors():
        login = _login(user, user_entry, partial(Plugin, cluster=cluster, tls=tls), clock)
    with chosen.named_in_errors():
        proxy = proxy_for(server)
        return Config(
            server=server,
            tls_server_name=cluster.tls_server_name or None,
            proxy=proxy,
            proxy_for=proxy_for,
            namespace=context.namespace or namespace,
            credentials=ReloadingCredentials(
                login, TlsContextCache(tls, server, proxy), headers, clock
            ),
            compression=not cluster.disable_compression,
        )


def _server(cluster: Cluster) -> str:
    if not cluster.server:
        raise ConfigError("it has no server")
    has_authority = cluster.certificate_authority or cluster.certificate_authority_data
    if has_authority and cluster.insecure_skip_tls_verify:
        raise ConfigError("set a certificate authority or insecure-skip-tls-verify, not both")
    secure = has_authority or cluster.insecure_skip_tls_verify
    return server_url(cluster.server, default_scheme="https" if secure else "http")


def _pem(entry: KubeconfigEntry, section: Cluster | User, name: str) -> Callable[[], str]:
    """Return a function that reads the PEM text of a field such as `client-key`.

    The text comes from the file that the field names, or from the field `client-key-data`.
    """
    attribute = name.replace("-", "_")
    path, data = getattr(section, attribute), getattr(section, f"{attribute}_data")
    if path and data:
        raise ConfigError(f"set {name} or {name}-data, not both")
    if "-----BEGIN" in path or path.startswith("LS0tLS1CRUdJTi"):  # "-----BEGIN" in base64
        raise ConfigError(f"{name} must be a path; the content goes in {name}-data, as base64")
    text = decode_data(data, f"{name}-data")
    return pem_source(path and str(entry.locate(path)), name.replace("-", " "), text)


def _has_certificate(user: User) -> bool:
    return bool(user.client_certificate or user.client_certificate_data)


def _check_user(user: User) -> None:
    if not user.as_user and (user.as_uid or user.as_groups or user.as_user_extra):
        raise ConfigError("as-uid, as-groups and as-user-extra need a user name in `as`")
    if _has_certificate(user) != bool(user.client_key or user.client_key_data):
        raise ConfigError("a client-certificate and a client-key must be given together")
    if (user.token or user.token_file) and (user.username or user.password):
        raise ConfigError("set a token, or a username and password, not both")
    if user.exec and user.auth_provider:
        raise ConfigError("set exec or auth-provider, not both")
    if user.password and not user.username:
        raise ConfigError("a password needs a username")
    if user.token == "REDACTED" and not user.token_file:
        raise ConfigError("the token is a placeholder; export with `kubectl config view --raw`")


def _without_credentials(user: User, server: str) -> User:
    secret = user.token or user.token_file or user.username or user.exec or user.auth_provider
    if secret or _has_certificate(user):
        log.warning("%s is plain HTTP, so, as with kubectl, no credentials are sent to it", server)
    return User()


def _login(user: User, entry: KubeconfigEntry, plugin: Callable[..., Fetch], clock: Clock) -> Login:
    """Choose how the user logs in.

    A token or a password takes precedence over an auth provider or an exec plugin. A client
    certificate takes precedence over an exec plugin only.
    """
    if user.token_file:
        path = entry.locate(user.token_file)
        return token_from(reloading_reader(path, "tokenFile", user.token), f"the tokenFile {path}")
    if token := user.token.strip():
        return fixed(bearer(token, "the token"))
    if user.username:
        return fixed(basic(user.username, user.password))
    if provider := user.auth_provider:
        if provider.name != "oidc":
            raise ConfigError(
                f"the {provider.name!r} auth-provider is not supported, here or by kubectl; "
                f"use {_REPLACEMENTS.get(provider.name, 'a credential plugin')} under exec instead"
            )
        return RenewingLogin(OpenID(provider.config, entry, clock), clock)
    if user.exec and not _has_certificate(user):
        return RenewingLogin(plugin(user.exec, entry, clock=clock), clock)
    return fixed()
