"""The service account that the kubelet mounts in a pod."""

import os
from pathlib import Path

from pyclientgo.client._config._files import following, read_text
from pyclientgo.client._config._login import token_from
from pyclientgo.client._config._reloading import Contexts, ReloadingCredentials
from pyclientgo.client._config._settings import Config
from pyclientgo.client._config._tls import Material
from pyclientgo.client._config._urls import proxy_from_environment, server_url
from pyclientgo.clock import Clock
from pyclientgo.errors import ConfigError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def _address() -> str:
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not host or not port:
        return ""
    return f"[{host.strip('[]')}]:{port}" if ":" in host else f"{host}:{port}"


def in_pod() -> bool:
    return bool(_address())


def pod_namespace() -> str:
    """The pod's own namespace, or "default" outside one."""
    if not in_pod():
        return "default"
    if namespace := os.environ.get("POD_NAMESPACE"):
        return namespace
    path = SERVICE_ACCOUNT / "namespace"
    return (path.exists() and read_text(path, "namespace file").strip()) or "default"


def configure_in_cluster(namespace: str, clock: Clock) -> Config:
    token = SERVICE_ACCOUNT / "token"
    if not token.exists():
        raise ConfigError(
            f"this is a pod with no kubeconfig and no service account token at {token}; "
            "is automountServiceAccountToken false?"
        )
    server = server_url(_address())
    proxy = proxy_from_environment(server)
    login = token_from(following(token, "service account token"), f"the token {token}")
    path = SERVICE_ACCOUNT / "ca.crt"
    # Like client-go, trust the system's authorities if the cluster publishes none.
    authority = following(path, "service account authority") if path.exists() else str
    contexts = Contexts(lambda: Material(authority()), server, proxy)
    return Config(server, namespace, ReloadingCredentials(login, contexts, (), clock), proxy=proxy)
