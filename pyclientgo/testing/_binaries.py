"""Finds etcd, kube-apiserver and related programs such as kubectl, or installs them."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from pyclientgo.testing import _conda, _envtest
from pyclientgo.testing._errors import ControlPlaneError

_DEFAULT_VERSION = "1.34"
_OLDEST_MINOR = 29


@dataclass(frozen=True)
class Binaries:
    """The folder that contains kube-apiserver.

    Programs are looked for there before PATH, because those in the folder match the server's
    version.
    """

    folder: Path

    def find(self, name: str) -> Path:
        found = shutil.which(name, path=self.folder) or shutil.which(name)
        if found is None:
            raise ControlPlaneError(f"{name} is neither in {self.folder} nor on PATH")
        return Path(found).absolute()


def choose_version(version: str | None) -> str | None:
    """Return `version`, or else `PYCLIENTGO_KUBERNETES_VERSION`, without a leading `v`.

    Returns None if neither is set. Raises `ValueError` if the version is malformed or too old.
    """
    name = "version"
    if version is None:
        name = "PYCLIENTGO_KUBERNETES_VERSION"
        if not (version := os.environ.get(name)):
            return None
    if not isinstance(version, str):
        raise TypeError(f"version must be text such as '1.30', not {version!r}")
    match = re.fullmatch(r"v?(1\.([0-9]+)(\.[0-9]+)?)", version)
    if not match or int(match[2]) < _OLDEST_MINOR:
        raise ValueError(
            f"{name} must be 1.{_OLDEST_MINOR} or later, written like 1.34 or 1.34.3, "
            f"but is {version!r}"
        )
    return match[1]


def locate(version: str | None, *, need_etcd: bool = True) -> Binaries:
    """Look in `KUBEBUILDER_ASSETS`, then on PATH, then in the user's cache.

    If the cache lacks the programs too, download them into it.
    """
    if sys.platform == "win32":
        raise ControlPlaneError("ControlPlane runs on Linux and macOS; on Windows, use WSL")
    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        server = shutil.which("kube-apiserver", path=assets)
        if server is None:
            raise ControlPlaneError(f"KUBEBUILDER_ASSETS is {assets}, which has no kube-apiserver")
        if not _is_version(server, version):
            raise ControlPlaneError(
                f"Kubernetes {version} was asked for, but KUBEBUILDER_ASSETS ({assets}) holds "
                "another version: unset one of the two"
            )
        return Binaries(Path(assets))
    server = shutil.which("kube-apiserver")
    if server and (shutil.which("etcd") or not need_etcd) and _is_version(server, version):
        return Binaries(Path(server).parent)
    version = version or _DEFAULT_VERSION
    prefix = _cache() / f"kubernetes-{version}-{_envtest.platform_name()}"
    if not _complete(prefix):
        try:
            _install(version, prefix)
        except OSError as error:
            raise ControlPlaneError(
                f"cannot install into {prefix}: {error}. XDG_CACHE_HOME chooses another folder"
            ) from error
    return Binaries(prefix / "bin")


def _is_version(server: str, version: str | None) -> bool:
    if version is None:
        return True
    try:
        answer = subprocess.run([server, "--version"], capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ControlPlaneError(f"cannot run {server}: {error}") from error
    return re.search(rf"\bv{re.escape(version)}\b", answer.stdout) is not None


def _cache() -> Path:
    usual = "Library/Caches" if sys.platform == "darwin" else ".cache"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / usual).absolute() / "pyclientgo"


def _complete(prefix: Path) -> bool:
    return all((prefix / "bin" / name).is_file() for name in ("etcd", "kube-apiserver"))


def _install(version: str, prefix: Path) -> None:
    """Download the programs into `prefix`, which appears either complete or not at all.

    A file lock makes concurrent test runs wait for each other.
    """
    import fcntl  # not at the top: Windows has no fcntl, and must reach the error in `locate`

    prefix.parent.mkdir(parents=True, exist_ok=True)
    staging = prefix.with_name(f"{prefix.name}.partial")
    with prefix.with_name(f"{prefix.name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for another run to install Kubernetes {version}", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
        if _complete(prefix):
            return
        print(f"Installing etcd and Kubernetes {version} into {prefix}, once", file=sys.stderr)
        for leftover in (staging, prefix):
            shutil.rmtree(leftover, ignore_errors=True)
        staging.mkdir()
        try:
            if not _conda.install(version, staging, lock.fileno()):
                _envtest.install(version, staging)
            if not _complete(staging / "prefix"):
                raise ControlPlaneError("the download lacks etcd or kube-apiserver")
            (staging / "prefix").rename(prefix)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
