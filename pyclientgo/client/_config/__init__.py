"""Where the cluster is and who we are: kubeconfigs, in-cluster settings and official clients."""

import os
import ssl
from typing import Any

from pyclientgo._cancel import Cancel
from pyclientgo.client._config._settings import Config, Credentials, Identity

__all__ = [
    "Config",
    "Credentials",
    "Identity",
    "from_api_client",
    "from_environment",
    "from_kubeconfig",
]


class _Official:
    def __init__(self, official: Any) -> None:
        self._official = official
        self._tls = None
        if official.host.startswith("https"):
            self._tls = ssl.create_default_context(cafile=official.ssl_ca_cert)
            self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
            if not official.verify_ssl:
                self._tls.check_hostname = False
                self._tls.verify_mode = ssl.CERT_NONE
            if official.cert_file:
                self._tls.load_cert_chain(official.cert_file, official.key_file)

    def current(self, cancel: Cancel) -> Identity:
        settings = self._official.auth_settings().values()
        return Identity(tuple(("Authorization", each["value"]) for each in settings), self._tls)

    def rejected(self, identity: Identity) -> None:
        """The official client has no way to force a refresh."""


def _convert(official: Any, namespace: str) -> Config:
    return Config(official.host, namespace, _Official(official), official.tls_server_name)


def from_api_client(api_client: Any) -> Config:
    return _convert(api_client.configuration, "default")


def from_kubeconfig(path: str | os.PathLike[str], context: str | None = None) -> Config:
    from kubernetes.client import Configuration
    from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

    loader = KubeConfigLoader(KubeConfigMerger(os.fspath(path)).config, context, None, None)
    official = Configuration()
    loader.load_and_set(official)
    return _convert(official, loader.current_context["context"].get("namespace") or "default")


def from_environment(context: str | None = None) -> Config:
    return from_kubeconfig(os.environ.get("KUBECONFIG") or "~/.kube/config", context)
