"""A temporary folder, ports and processes that are all cleaned up, however their owner ends."""

import itertools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from pyclientgo.testing._errors import ControlPlaneError


class Sandbox:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="pyclientgo-"))
        self._serial = itertools.count(1)
        self._reserved: list[socket.socket] = []
        self._processes: list[subprocess.Popen[bytes]] = []
        # The servers join the watchdog's process group. That also shields them from Ctrl-C, so
        # fixtures can still talk to them during teardown.
        script = Path(__file__).with_name("_watchdog.py")
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", script, self.folder, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def write(self, name: str, content: bytes) -> Path:
        """Write a new file that only this user can read."""
        path = self.folder / f"{next(self._serial)}-{name}"
        path.touch(0o600)
        path.write_bytes(content)
        return path

    def port(self) -> int:
        """Return a free loopback port. On Linux, the port stays reserved until `close`."""
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port: int = holder.getsockname()[1]
        # Linux lets a server listen on a port that another socket has only bound. Other systems do
        # not.
        if sys.platform == "linux":
            self._reserved.append(holder)
        else:
            holder.close()
        return port

    def launch(
        self, command: Sequence[str | Path], *, ready: Callable[[], bool], timeout: float
    ) -> subprocess.Popen[bytes]:
        """Start a server, and poll `ready` until it returns True. A process cannot notify us.

        If the server exits or times out, the `ControlPlaneError` includes the end of its log.
        """
        name = Path(command[0]).name
        log = self.write(f"{name}.log", b"")
        # Hide these variables: etcd reads ETCD_* as flags, and the other programs read
        # KUBERNETES_*.
        ambient = ("ETCD_", "KUBERNETES_", "KUBECONFIG")
        with log.open("wb") as output:
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env={k: v for k, v in os.environ.items() if not k.startswith(ambient)},
                    process_group=self._watchdog.pid,
                )
            except OSError as error:
                raise ControlPlaneError(f"cannot run {command[0]}: {error}") from error
        self._processes.append(process)
        deadline = time.monotonic() + timeout
        try:
            while not ready():
                if process.poll() is not None:
                    raise _failure(f"{name} exited with status {process.returncode}", log)
                if time.monotonic() > deadline:
                    raise _failure(f"{name} was not ready after {timeout:g} s", log)
                time.sleep(0.05)
        except BaseException:
            self.end(process)
            raise
        return process

    def end(self, process: subprocess.Popen[bytes]) -> None:
        # Kill it outright. The data is disposable, and a graceful kube-apiserver would wait up to a
        # minute for open watches.
        process.kill()
        process.wait()
        if process in self._processes:
            self._processes.remove(process)

    def close(self) -> None:
        while self._processes:
            self.end(self._processes[-1])
        for holder in self._reserved:
            holder.close()
        shutil.rmtree(self.folder, ignore_errors=True)
        self._watchdog.kill()
        self._watchdog.communicate()


def _failure(what: str, log: Path) -> ControlPlaneError:
    lines = log.read_text(errors="replace").strip().splitlines()[-12:]
    return ControlPlaneError("\n  ".join([f"{what}. Its log ends:", *(s[:400] for s in lines)]))
