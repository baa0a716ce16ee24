"""The four controllers, each a process that is started and measured in the same way."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.harness.errors import SubjectError
from pyclientgo.testing import ControlPlane

Child = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Running:
    name: str
    child: Child

    def check(self) -> None:
        if self.child.poll() is not None:
            raise SubjectError(f"{self.name} exited with status {self.child.returncode}")

    def cpu(self) -> float:
        """Seconds of user and system time so far."""
        self.check()
        times = psutil.Process(self.child.pid).cpu_times()
        return float(times.user + times.system)

    def peak(self) -> int:
        """The highest resident size so far, in bytes."""
        self.check()
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024


@dataclass(frozen=True)
class Subject:
    name: str
    launch: Callable[[ControlPlane], AbstractContextManager[Child]]
    throttled: bool = False  # so its pace is set by its rate limit, and not by the machine
    polls: bool = False

    @contextmanager
    def running(self, plane: ControlPlane) -> Iterator[Running]:
        with self.launch(plane) as child:
            yield Running(self.name, child)


@contextmanager
def _module(plane: ControlPlane, *arguments: str | Path) -> Iterator[Child]:
    # pip compiles what it installs, and uv does not. With a cache of its own, filled by its first
    # start, a subject's cold start does not depend on which was used.
    cache = plane.kubeconfig.with_name("bytecode")
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(cache), "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-m", *arguments]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], env=environment) as child:
        try:
            yield child
        finally:
            child.kill()


# ControlPlane starts kube-controller-manager without an election, so ours holds none either.
OURS = Subject(
    "examples.cronjob",
    lambda plane: _module(
        plane, "examples.cronjob", "--kubeconfig", plane.kubeconfig, "--leader-elect=false"
    ),
)
UNTHROTTLED = Subject(
    "kube-controller-manager, no rate limit",
    lambda plane: plane.controller_manager(
        "cronjob", args=["--kube-api-qps=2000", "--kube-api-burst=2000"]
    ),
)
THROTTLED = Subject(
    "kube-controller-manager, default rate limit",
    lambda plane: plane.controller_manager("cronjob"),
    throttled=True,
)
POLLING = Subject(
    "polling baseline",
    lambda plane: _module(plane, "benchmarks.cronjobs.poller", plane.kubeconfig),
    throttled=True,
    polls=True,
)
SUBJECTS = (OURS, UNTHROTTLED, THROTTLED, POLLING)
