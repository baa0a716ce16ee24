"""Choosing which settings to use: a kubeconfig's context, or the Pod's service account."""

import os
from pathlib import Path

from pyclientgo.client._config._document import KubeconfigEntry, MergedKubeconfig
from pyclientgo.client._config._files import log
from pyclientgo.client._config._in_cluster import configure_in_cluster, in_pod, pod_namespace
from pyclientgo.client._config._kubeconfig import configure
from pyclientgo.client._config._schema import Context
from pyclientgo.client._config._settings import Config
from pyclientgo.clock import Clock
from pyclientgo.errors import ConfigError


def from_kubeconfig(
    path: str | os.PathLike[str], context: str | None = None, *, clock: Clock | None = None
) -> Config:
    """Read the settings from this one file, which must exist."""
    merged = MergedKubeconfig([_path(os.fspath(path), "the kubeconfig path")])
    return configure(merged, _choose(merged, context), "default", clock or Clock())


def from_environment(context: str | None = None, *, clock: Clock | None = None) -> Config:
    """Read the settings from `KUBECONFIG` or `~/.kube/config`, or else use the Pod's account."""
    clock = clock or Clock()
    listed = os.environ.get("KUBECONFIG", "")
    # Check before splitting at colons, because a kubeconfig's content has colons too.
    _refuse_content(listed, "KUBECONFIG")
    names = [name for name in listed.split(os.pathsep) if name] or ["~/.kube/config"]
    paths = list(dict.fromkeys(_path(name, "KUBECONFIG") for name in names))
    merged = MergedKubeconfig(filter(_exists, paths))
    if not in_pod():
        if not merged.paths:
            raise ConfigError(
                f"there is no kubeconfig at {' or '.join(map(str, paths))}, and this is not a pod "
                "(KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set); set KUBECONFIG"
            )
        return configure(merged, _choose(merged, context), "default", clock)
    namespace = pod_namespace()
    if context or merged.current_context:
        chosen = _choose(merged, context)
        fields = chosen.body(Context)
        if fields.cluster or fields.user:
            return configure(merged, chosen, namespace, clock)
        namespace = fields.namespace or namespace
    if listed:
        log.warning("KUBECONFIG (%s) chooses no cluster; using the pod's service account", listed)
    return configure_in_cluster(namespace, clock)


def _choose(merged: MergedKubeconfig, context: str | None) -> KubeconfigEntry:
    if not (name := context or merged.current_context):
        raise ConfigError(
            f"no current-context is set in {merged}; pass context=, or run "
            f"`kubectl config use-context` (contexts: {merged.names('context')})"
        )
    return merged.find("context", name)


def _refuse_content(text: str, what: str) -> None:
    """Raise if `text` is a kubeconfig's content instead of a path.

    That mistake is easy to make with a CI secret, and a "file not found" error would print the
    secret.
    """
    if "\n" in text.strip() or text.startswith(("{", "YXBpVmVyc2lvbj")):  # "apiVersion" in base64
        raise ConfigError(f"{what} seems to hold a kubeconfig's content; it must name a file")


def _path(name: str, what: str) -> Path:
    _refuse_content(name, what)
    try:
        return Path(name).expanduser()
    except RuntimeError:  # a container's user often has no home folder
        return Path(name)


def _exists(path: Path) -> bool:
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        # Treat the file as present, so that reading it reports the error. The exception is
        # `~/.kube/config` in a Pod, whose user may have no access to the image's home folder.
        return not in_pod() or bool(os.environ.get("KUBECONFIG"))
    return True
