"""Runs a subject as a process and measures it from outside, in the same way for every subject."""

import json
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from benchmarks.harness.errors import SubjectError

_ROOT = Path(__file__).parents[2]
# These variables would change a subject's default settings, or point it at another cluster.
_UNSET = ("GOGC", "GOMEMLIMIT", "GOMAXPROCS", "GODEBUG", "PYTHONMALLOC", "PYTHONDEVMODE", "KUBE")


class Process:
    """Starts `command` in the checkout. Methods raise `SubjectError` if it crashes or hangs.

    The process gets `kubeconfig` as its `KUBECONFIG`. If PYTHONDONTWRITEBYTECODE is set, bytecode
    is written to the folder `bytecode` instead. Run a Python subject once before measuring it, so
    that its figures do not include compiling.
    """

    def __init__(
        self,
        command: Sequence[str],
        kubeconfig: Path,
        bytecode: Path,
        *,
        variables: Mapping[str, str] | None = None,
        timeout: float = 60,
    ) -> None:
        self._timeout = timeout
        environment = {k: v for k, v in os.environ.items() if not k.startswith(_UNSET)}
        direct = f"127.0.0.1,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}"
        environment.update(
            KUBECONFIG=str(kubeconfig), NO_PROXY=direct.strip(","), no_proxy=direct.strip(",")
        )
        environment.update(variables or {})
        if environment.pop("PYTHONDONTWRITEBYTECODE", None):
            environment.setdefault("PYTHONPYCACHEPREFIX", str(bytecode))
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed in close())
        self._child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=_ROOT,
            env=environment,
            # With its own process group, a paused subject gets SIGHUP from the kernel if we die.
            process_group=0,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    @property
    def pid(self) -> int:
        return self._child.pid

    def close(self) -> None:
        if self._log.closed:
            return
        self._child.kill()
        self._child.communicate()
        self._log.close()

    def check_alive(self) -> None:
        if (status := self._child.poll()) is not None:
            raise self.failure(f"exited with status {status}")

    def call(self, op: str, **arguments: Any) -> dict[str, Any]:
        """Send a command as a line of JSON on stdin, and return the line that answers it."""
        assert self._child.stdin
        try:
            os.write(
                self._child.stdin.fileno(), b"%b\n" % json.dumps({"op": op, **arguments}).encode()
            )
        except BrokenPipeError:
            raise self.failure(f"had exited before {op!r}") from None
        return self.receive(op)

    def receive(self, op: str) -> dict[str, Any]:
        """Return the next line of JSON from stdout.

        Raises if the process is idle for `timeout` seconds, or has not answered after ten times
        that.
        """
        assert self._child.stdout
        for _ in range(10):
            before = self.cpu()
            if select.select([self._child.stdout], [], [], self._timeout)[0]:
                break
            if self.cpu() - before < self._timeout / 200:
                raise self.failure(f"sat idle for {self._timeout:g} s without finishing {op!r}")
        else:
            raise self.failure(f"did not finish {op!r} in {10 * self._timeout:g} s")
        if not (line := self._child.stdout.readline()):
            raise self.failure(f"exited during {op!r}")
        return dict(json.loads(line))

    def pause(self) -> None:
        self._child.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._child.send_signal(signal.SIGCONT)

    def cpu(self) -> float:
        """Return the CPU seconds used so far by all threads. /proc would round them to 10 ms."""
        clock = (~self._child.pid << 3) | 2  # what clock_getcpuclockid(3) returns
        try:
            return time.clock_gettime(clock)
        except OSError:
            raise self.failure("has exited") from None

    def resident(self) -> int:
        return self._memory("VmRSS")

    def peak(self) -> int:
        """Return the highest resident size so far. ru_maxrss would include the parent's memory."""
        return self._memory("VmHWM")

    def settle(self) -> float:
        """Wait until the process is idle, so that deferred work counts too, and return `cpu()`."""
        deadline = time.monotonic() + self._timeout
        while time.monotonic() < deadline:
            if self.stays_idle():
                return self.cpu()
        raise self.failure("never became idle")

    def stays_idle(self) -> bool:
        """Whether the process stays idle for the next tenth of a second."""
        before = self.cpu()
        time.sleep(0.1)
        return self.cpu() - before < 0.005 and not self._runnable()

    def _runnable(self) -> bool:
        """Whether a thread is ready to run. On a busy machine it may be, though it got no CPU."""
        try:
            threads = Path(f"/proc/{self._child.pid}/task").glob("*/status")
            return any("State:\tR" in thread.read_text() for thread in threads)
        except OSError:  # a thread has just ended
            return True

    def _memory(self, field: str) -> int:
        if self._child.poll() is None:
            for line in Path(f"/proc/{self._child.pid}/status").read_text().splitlines():
                if line.startswith(f"{field}:"):
                    return int(line.split()[1]) * 1024
        raise self.failure("has exited")

    def failure(self, what: str) -> SubjectError:
        """Return an error whose message is `what`, followed by the end of the process's stderr."""
        size = os.fstat(self._log.fileno()).st_size
        tail = os.pread(self._log.fileno(), 1500, max(0, size - 1500)).decode(errors="replace")
        return SubjectError(f"{what}\n{tail}".strip())
