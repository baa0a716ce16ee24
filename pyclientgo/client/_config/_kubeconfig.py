"""From a context's cluster and user to settings, by kubectl's rules."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pyclientgo.client._config._document import Entry, Merged
from pyclientgo.client._config._exec import Plugin
from pyclientgo.client._config._files import following, log
from pyclientgo.client._config._headers import basic, bearer, impersonation
from pyclientgo.client._config._login import Login, Renewing, fixed, token_from
from pyclientgo.client._config._oidc import OpenID
from pyclientgo.client._config._reloading import Contexts, ReloadingCredentials
from pyclientgo.client._config._schema import Cluster, Context, User, decode_data
from pyclientgo.client._config._settings import Config
from pyclientgo.client._config._tls import Material, build_context
from pyclientgo.client._config._urls import proxy_from_environment, proxy_url, server_url
from pyclientgo.clock import Clock
from pyclientgo.errors import ConfigError

_REPLACEMENTS = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}


def configure(merged: Merged, context: Context, namespace: str, clock: Clock) -> Config:
    """Check everything that can be checked without a request. No plugin runs yet."""
    cluster_entry = merged.find("cluster", context.cluster)
    user_entry = replace(cluster_entry, kind="user", name="", raw={})
    if context.user:
        user_entry = merged.find("user", context.user)
    cluster, user = cluster_entry.body(Cluster), user_entry.body(User)

    with cluster_entry.blamed():
        server = _server(cluster)
        if cluster.proxy_url:
            proxy: str | None = proxy_url(cluster.proxy_url, "proxy-url")
        else:
            proxy = proxy_from_environment(server)
        trust = _trust(cluster, cluster_entry) if server.startswith("https:") else Material

    with user_entry.blamed():
        if not user.as_user and (user.as_uid or user.as_groups or user.as_user_extra):
            raise ConfigError("as-uid, as-groups and as-user-extra need a user name in `as`")
        headers = impersonation(user)
        if server.startswith("http:"):
            user = _without_credentials(user, server)
        tls = _with_certificate(trust, user, user_entry)
        login = _login(user, user_entry, partial(Plugin, cluster=cluster, tls=trust), clock)
        contexts = Contexts(tls, server, proxy)

    return Config(
        server,
        context.namespace or namespace,
        ReloadingCredentials(login, contexts, headers, clock),
        tls_server_name=cluster.tls_server_name or None,
        proxy=proxy,
        compression=not cluster.disable_compression,
    )


def _server(cluster: Cluster) -> str:
    if not cluster.server:
        raise ConfigError("it has no server")
    secure = _has_authority(cluster) or cluster.insecure_skip_tls_verify
    return server_url(cluster.server, default_scheme="https" if secure else "http")


def _has_authority(cluster: Cluster) -> bool:
    return bool(cluster.certificate_authority or cluster.certificate_authority_data)


def _trust(cluster: Cluster, entry: Entry) -> Callable[[], Material]:
    if cluster.insecure_skip_tls_verify and _has_authority(cluster):
        raise ConfigError("set a certificate authority or insecure-skip-tls-verify, not both")
    authority = _pem(
        entry,
        "certificate-authority",
        cluster.certificate_authority,
        cluster.certificate_authority_data,
    )
    if _has_authority(cluster):
        build_context(Material(authority()))  # so that a fault in it is blamed on this entry
    return lambda: Material(authority(), verify=not cluster.insecure_skip_tls_verify)


def _with_certificate(
    trust: Callable[[], Material], user: User, entry: Entry
) -> Callable[[], Material]:
    certificate = _pem(
        entry, "client-certificate", user.client_certificate, user.client_certificate_data
    )
    key = _pem(entry, "client-key", user.client_key, user.client_key_data)
    if bool(certificate()) != bool(key()):
        raise ConfigError("a client-certificate and a client-key must be given together")
    return lambda: replace(trust(), certificate=certificate(), key=key())


def _pem(entry: Entry, name: str, path: str, data: str) -> Callable[[], str]:
    if path and data:
        raise ConfigError(f"set {name} or {name}-data, not both")
    if "-----BEGIN" in path or path.startswith("LS0tLS1CRUdJTi"):  # the same, in base64
        raise ConfigError(f"{name} must be a path; the content goes in {name}-data, as base64")
    if path:
        return following(entry.locate(path), name)
    text = decode_data(data, f"{name}-data")
    return lambda: text


def _without_credentials(user: User, server: str) -> User:
    if user.token or user.token_file or user.username or user.exec or user.auth_provider:
        log.warning("%s is plain HTTP, so, as with kubectl, no credentials are sent to it", server)
    return User()


def _login(user: User, entry: Entry, plugin: Callable[..., Login], clock: Clock) -> Login:
    """A token or password comes before a plugin, and a certificate before an exec plugin."""
    if (user.token or user.token_file) and (user.username or user.password):
        raise ConfigError("set a token, or a username and password, not both")
    if user.exec and user.auth_provider:
        raise ConfigError("set exec or auth-provider, not both")
    if user.password and not user.username:
        raise ConfigError("a password needs a username")
    if user.token_file:
        path = entry.locate(user.token_file)
        return token_from(following(path, "tokenFile", user.token), f"the tokenFile {path}")
    if user.token == "REDACTED":
        raise ConfigError("the token is a placeholder; export with `kubectl config view --raw`")
    if user.token:
        return fixed(bearer(user.token, "the token"))
    if user.username:
        return fixed(basic(user.username, user.password))
    if provider := user.auth_provider:
        if provider.name != "oidc":
            raise ConfigError(
                f"the {provider.name!r} auth-provider is not supported, here or by kubectl; "
                f"use {_REPLACEMENTS.get(provider.name, 'a credential plugin')} under exec instead"
            )
        return Renewing(OpenID(provider.config, entry, clock), clock)
    if user.exec and not (user.client_certificate or user.client_certificate_data):
        return Renewing(plugin(user.exec, entry, clock=clock), clock)
    return fixed()
