"""The official loaders, and the step from their `Configuration` to our settings.

`kubernetes` is imported on first use: it is slow to load, and a fake source needs none of it.
"""

import ssl
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pyclientgo.client._config._files import following
from pyclientgo.client._config._headers import encoded
from pyclientgo.client._config._login import Login
from pyclientgo.client._config._reloading import Contexts, ReloadingCredentials
from pyclientgo.client._config._settings import Config, Headers
from pyclientgo.client._config._tls import Material
from pyclientgo.client._config._urls import server_url
from pyclientgo.clock import Clock
from pyclientgo.errors import ConfigError


def load_entries(cluster: Mapping[str, object], user: Mapping[str, object]) -> Any:
    """The `Configuration` for these fields. Empty ones are left out: the loader trips on them."""
    from kubernetes.config.kube_config import KubeConfigLoader

    def listed(kind: str, fields: Mapping[str, object]) -> list[dict[str, object]]:
        return [{"name": "it", kind: {name: value for name, value in fields.items() if value}}]

    document = {
        "contexts": listed("context", {"cluster": "it", "user": "it"}),
        "clusters": listed("cluster", cluster),
        "users": listed("user", user),
    }
    return _load(KubeConfigLoader, document, active_context="it")


def load_service_account(token: Path, authority: Path) -> Any:
    from kubernetes.config.incluster_config import InClusterConfigLoader

    return _load(InClusterConfigLoader, str(token), str(authority), try_refresh_token=False)


def _load(loader: Callable[..., Any], *args: object, **options: object) -> Any:
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException

    official = Configuration()
    try:
        loader(*args, **options).load_and_set(official)
    except (ConfigException, OSError) as error:
        raise ConfigError(str(error)) from error
    return official


def certificates(official: Any, certificate: str = "", key: str = "") -> Callable[[], Material]:
    """A reader of the latest certificates. `certificate` and `key` stand in for absent files."""
    if not official.host.lower().startswith("https:"):
        return Material

    def follow(path: str | None, what: str, text: str = "") -> Callable[[], str]:
        return following(Path(path).absolute(), what) if path else lambda: text

    verify, check_name = bool(official.verify_ssl), official.assert_hostname is not False
    data = official.ca_cert_data or ""
    inline = ssl.DER_cert_to_PEM_cert(data) if isinstance(data, bytes) else data
    authority = follow(official.ssl_ca_cert if verify else None, "certificate authority")
    chain = follow(official.cert_file, "client certificate", certificate)
    secret = follow(official.key_file or (None if key else official.cert_file), "client key", key)
    return lambda: Material(authority() + inline, chain(), secret(), verify, check_name)


def settings(
    official: Any,
    *,
    tls: Callable[[], Material],
    login: Login,
    proxy: str | None,
    clock: Clock,
    namespace: str = "default",
    headers: Headers = (),
    compression: bool = True,
) -> Config:
    server = server_url(official.host)
    contexts = Contexts(tls, server, proxy, official.proxy_ssl_context)
    asserted = official.assert_hostname if isinstance(official.assert_hostname, str) else None
    return Config(
        server=server,
        tls_server_name=official.tls_server_name or asserted,
        proxy=proxy,
        proxy_headers=encoded((official.proxy_headers or {}).items()),
        namespace=namespace,
        credentials=ReloadingCredentials(login, contexts, headers, clock),
        compression=compression,
    )
