"""The four controllers, each a process that is started and measured in the same way."""

import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Subject:
    name: str
    program: str  # "python" or "kube-controller-manager"
    arguments: tuple[str, ...]
    throttled: bool = False  # if true, its rate limit sets its pace, and not the machine
    polls: bool = False

    def command(self, controller_manager: str, kubeconfig: str) -> list[str]:
        program = sys.executable if self.program == "python" else controller_manager
        return [program, *self.arguments, f"--kubeconfig={kubeconfig}"]


_ALONE = ("--controllers=cronjob", "--leader-elect=false", "--secure-port=0")

OURS = Subject("examples.cronjob", "python", ("-m", "examples.cronjob", "--leader-elect=false"))
UNTHROTTLED = Subject(
    "kube-controller-manager, no rate limit",
    "kube-controller-manager",
    (*_ALONE, "--kube-api-qps=2000", "--kube-api-burst=2000"),
)
THROTTLED = Subject(
    "kube-controller-manager, default rate limit", "kube-controller-manager", _ALONE, throttled=True
)
POLLING = Subject(
    "polling baseline", "python", ("-m", "benchmarks.cronjobs.poller"), throttled=True, polls=True
)
SUBJECTS = (OURS, UNTHROTTLED, THROTTLED, POLLING)
