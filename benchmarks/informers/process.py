"""An informer subject's process, which takes the commands of `subjects.protocol`."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness.process import Process
from benchmarks.informers.roster import Subject


class InformerProcess(Process):
    """Starts the subject, and waits until it has loaded."""

    def __init__(
        self,
        subject: Subject,
        command: Sequence[str],
        kubeconfig: Path,
        namespace: str,
        bytecode: Path,
    ) -> None:
        super().__init__(
            [*command, namespace], kubeconfig, bytecode, variables=dict(subject.environment)
        )
        self.subject = subject
        try:
            self.version = str(self.receive("launch")["version"])
        except BaseException:
            self.close()
            raise
