"""Installs the control plane's programs from conda-forge.

The work is done in a child process. That keeps the installer's event loop and native threads out of
the test run, and lets Ctrl-C end the installation.
"""

import asyncio
import importlib.util
import os
import subprocess
import sys
import threading
from pathlib import Path

from pyclientgo.testing._errors import ControlPlaneError, missing_extra
from pyclientgo.testing._progress import Progress

_NO_BUILD = 3  # the child's exit status


def install(version: str, staging: Path, lock: int) -> bool:
    """Fill `staging/prefix/bin`. Return False if the channel has no such build for this platform.

    The child inherits the file descriptor `lock`, so the lock stays held even if this process is
    killed.
    """
    if importlib.util.find_spec("rattler") is None:
        raise missing_extra("py-rattler")
    channel = os.environ.get("PYCLIENTGO_CONDA_CHANNEL") or "conda-forge"
    command = [sys.executable, "-m", __name__, channel, version, str(staging)]
    child = subprocess.run(command, stdout=subprocess.PIPE, text=True, pass_fds=[lock])
    if child.returncode not in (0, _NO_BUILD):
        raise ControlPlaneError(
            f"cannot install Kubernetes {version} from {channel}: "
            f"{child.stdout.strip() or f'the installer ended with status {child.returncode}'}. "
            "Without a network, point KUBEBUILDER_ASSETS at a folder with etcd and kube-apiserver"
        )
    return child.returncode == 0


async def _install(channel: str, version: str, staging: Path) -> int:
    import rattler
    from rattler.exceptions import SolverError
    from rattler.install import InstallerReporter

    specs = [f"kubernetes-server {version}.*", f"kubernetes-client {version}.*", "etcd >=3.4.16"]
    try:
        solved = await rattler.solve(
            [channel],
            specs,
            gateway=rattler.Gateway(cache_dir=staging / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
    except SolverError:
        return _NO_BUILD
    # The package kubernetes-node has the kubelet, which is not needed.
    records = [r for r in solved if r.name.normalized != "kubernetes-node"]
    total = sum(record.size or 0 for record in records)
    progress = Progress(f"Kubernetes {version}", total)
    received: dict[int, int] = {}
    lock = threading.Lock()  # guards `progress` and `received`; each download has its own thread

    class DownloadListener(InstallerReporter):
        def on_populate_cache_start(self, operation: int, package_name: str) -> int:
            return operation

        def on_download_start(self, cache_entry: int) -> int:
            return cache_entry

        def on_download_progress(self, download_idx: int, done: int, total: int | None) -> None:
            with lock:
                received[download_idx] = done
                progress.show(sum(received.values()))

    # The inherited methods do nothing, by design, although they are marked as abstract.
    reporter = DownloadListener()  # type: ignore[abstract]
    await rattler.install(
        records, staging / "prefix", cache_dir=staging / "packages", reporter=reporter
    )
    progress.show(total)
    return 0


if __name__ == "__main__":
    try:
        status = asyncio.run(_install(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
    except Exception as error:  # the installer's errors share no base class
        print(f"{type(error).__name__}: {error}", flush=True)
        status = 1
    # Skip the normal shutdown, during which the installer's native threads might still call into
    # the interpreter.
    os._exit(status)
