"""The service account that the kubelet mounts in a pod."""

import os
from pathlib import Path

from pyclientgo.client._config._files import following, read_text
from pyclientgo.client._config._login import token_from
from pyclientgo.client._config._official import certificates, load_service_account, settings
from pyclientgo.client._config._settings import Config
from pyclientgo.client._config._urls import proxy_from_environment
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
    token = SERVICE_ACCOUNT / "token"
    try:
        official = load_service_account(token, SERVICE_ACCOUNT / "ca.crt")
    except ConfigError as error:
        raise ConfigError(
            f"this is a pod with no kubeconfig, and its service account in {SERVICE_ACCOUNT} is "
            f"unusable: {str(error).rstrip('.')}; is automountServiceAccountToken false?"
        ) from error
    return settings(
        official,
        tls=certificates(official),
        # The official hook would read the token once a minute, and not after a 401.
        login=token_from(following(token, "service account token"), f"the token {token}"),
        proxy=proxy_from_environment(official.host),
        clock=clock,
        namespace=namespace,
    )
