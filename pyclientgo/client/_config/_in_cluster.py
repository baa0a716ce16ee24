"""Settings from the service account that the kubelet mounts in a Pod."""

import os
from pathlib import Path

from pyclientgo.client._config._files import read_text, reloading_reader
from pyclientgo.client._config._login import token_from
from pyclientgo.client._config._proxies import proxy_from_environment
from pyclientgo.client._config._reloading import ReloadingCredentials, TlsContextCache
from pyclientgo.client._config._settings import Config
from pyclientgo.client._config._tls import TlsMaterial
from pyclientgo.client._config._urls import server_url
from pyclientgo.clock import Clock
from pyclientgo.errors import ConfigError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def in_pod() -> bool:
    return all(os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))


def pod_namespace() -> str:
    if namespace := os.environ.get("POD_NAMESPACE"):
        return namespace
    path = SERVICE_ACCOUNT / "namespace"
    return (path.exists() and read_text(path, "namespace file").strip()) or "default"


def configure_in_cluster(namespace: str, clock: Clock) -> Config:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    is_bare_ipv6 = ":" in host and not host.startswith("[")
    server = server_url(f"https://[{host}]:{port}" if is_bare_ipv6 else f"https://{host}:{port}")
    proxy = proxy_from_environment(server)
    token, authority = SERVICE_ACCOUNT / "token", SERVICE_ACCOUNT / "ca.crt"
    read_authority = reloading_reader(authority, "certificate authority")
    try:
        login = token_from(reloading_reader(token, "service account token"), f"the token {token}")
        contexts = TlsContextCache(lambda: TlsMaterial(read_authority()), server, proxy)
    except ConfigError as error:
        raise ConfigError(
            f"this is a pod with no kubeconfig, and its service account is unusable: {error}; "
            "is automountServiceAccountToken false?"
        ) from error
    return Config(
        server=server,
        proxy=proxy,
        proxy_for=proxy_from_environment,
        namespace=namespace,
        credentials=ReloadingCredentials(login, contexts, (), clock),
    )
