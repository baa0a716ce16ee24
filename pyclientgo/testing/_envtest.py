"""Installs the control plane from the envtest releases of kubernetes-sigs/controller-tools."""

import hashlib
import http.client
import os
import platform
import re
import shutil
import tarfile
import urllib.error
import urllib.request
from pathlib import Path, PurePosixPath

from pyclientgo import _yaml
from pyclientgo.testing._errors import ControlPlaneError
from pyclientgo.testing._progress import Progress

_INDEX = (
    "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml"
)
_PROGRAMS = {"etcd", "kube-apiserver", "kubectl"}


def platform_name() -> str:
    """Return this machine's system and architecture in Go's spelling, such as `darwin-arm64`."""
    machine = platform.machine().lower()
    machine = {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)
    return f"{platform.system().lower()}-{machine}"


def install(version: str, staging: Path) -> None:
    """Fill `staging/prefix/bin` from the newest matching release, after checking its SHA-512."""
    index = os.environ.get("PYCLIENTGO_ENVTEST_INDEX") or _INDEX
    archive = staging / "envtest.tar.gz"
    url = index
    try:
        url, expected = _choose(index, version)
        actual = _download(url, archive, f"Kubernetes {version}")
        if actual != expected.lower():
            raise ControlPlaneError(
                f"{url} fails its checksum: the SHA-512 is {actual}, but {index} says {expected}"
            )
        _unpack(archive, staging / "prefix" / "bin")
    except (OSError, ValueError, EOFError, http.client.HTTPException, tarfile.TarError) as error:
        if isinstance(error, urllib.error.HTTPError):  # an HTTPError holds the open response
            error.close()
        raise ControlPlaneError(f"cannot install from {url}: {error}") from error


def _choose(index: str, version: str) -> tuple[str, str]:
    with urllib.request.urlopen(index, timeout=60) as response:
        text = response.read()
    wanted = re.compile(rf"v{re.escape(version)}(\.\d+)?")
    try:
        builds = [
            ([int(n) for n in tag[1:].split(".")], str(build["selfLink"]), str(build["hash"]))
            for tag, archives in _yaml.load(text.decode())["releases"].items()
            if wanted.fullmatch(tag)
            and (build := archives.get(f"envtest-{tag}-{platform_name()}.tar.gz"))
        ]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ControlPlaneError(f"{index} is not an index of envtest releases") from error
    if not builds:
        raise ControlPlaneError(
            f"neither conda-forge nor {index} has Kubernetes {version} for {platform_name()}"
        )
    return max(builds)[1:]


def _download(url: str, target: Path, label: str) -> str:
    digest = hashlib.sha512()
    with urllib.request.urlopen(url, timeout=60) as response, target.open("wb") as file:
        progress = Progress(label, int(response.headers.get("Content-Length", 0)))
        while block := response.read(1 << 18):
            digest.update(block)
            file.write(block)
            progress.show(file.tell())
    return digest.hexdigest()


def _unpack(archive: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    with tarfile.open(archive) as tar:
        for member in tar:
            name = PurePosixPath(member.name).name  # ignore any folders in the archive's path
            if name in _PROGRAMS and member.isfile() and (content := tar.extractfile(member)):
                with content, (folder / name).open("wb") as file:
                    shutil.copyfileobj(content, file)
                (folder / name).chmod(0o755)
