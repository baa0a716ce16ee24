"""Checks that a kubeconfig names a cluster that the benchmark may use, and copies it."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from benchmarks.harness.errors import BenchmarkError

_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


def pin(source: Path, folder: Path, *, allow_context: str | None = None) -> Path:
    """Check the current context of `source`, and copy only that context into `folder`.

    The context must be named by `allow_context`, or belong to kind: its name starts with `kind-`
    and its server is on this machine. The run uses the copy, so `kubectl config use-context` in
    another terminal cannot redirect it.
    """
    try:
        config = yaml.safe_load(source.read_text(encoding="utf-8"))
    except OSError as error:
        raise BenchmarkError(f"cannot read {source}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError):  # not chained: these errors can quote credentials
        raise BenchmarkError(f"{source} is not valid YAML") from None
    if not isinstance(config, dict) or not isinstance(name := config.get("current-context"), str):
        raise BenchmarkError(f"{source} has no current-context")
    context = _entry(source, config, "context", name)
    cluster = _entry(source, config, "cluster", context.get("cluster"))
    user = _entry(source, config, "user", context.get("user"))

    host = urlsplit(str(cluster.get("server"))).hostname
    is_kind = name.startswith("kind-") and host in ("127.0.0.1", "::1", "localhost")
    if allow_context not in (None, name):
        raise BenchmarkError(f"the current context of {source} is {name!r}, not {allow_context!r}")
    if not is_kind and allow_context is None:
        raise BenchmarkError(
            f"refusing context {name!r} (server {host}): it is not a local kind cluster, and the "
            "benchmark creates thousands of Pods. To use it anyway, name it in --allow-context."
        )

    for section in (cluster, user):
        for field in _PATH_FIELDS:
            if section.get(field):
                section[field] = str(source.absolute().parent / section[field])
    if "/" in (plugin := user.get("exec") or {}).get("command", ""):
        plugin["command"] = str(source.absolute().parent / plugin["command"])
    return write(folder / "kubeconfig", cluster, user)


def write(path: Path, cluster: dict[str, Any], user: dict[str, Any]) -> Path:
    """Write a kubeconfig of one context, readable by its owner only."""
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "benchmark",
        "contexts": [{"name": "benchmark", "context": {"cluster": "cluster", "user": "user"}}],
        "clusters": [{"name": "cluster", "cluster": cluster}],
        "users": [{"name": "user", "user": user}],
    }
    with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(yaml.safe_dump(config))
    return path


def _entry(source: Path, config: dict[str, Any], kind: str, name: object) -> dict[str, Any]:
    for entry in config.get(f"{kind}s") or ():
        if isinstance(entry, dict) and entry.get("name") == name:
            return dict(entry.get(kind) or {})
    raise BenchmarkError(f"{source} has no {kind} named {name!r}")
