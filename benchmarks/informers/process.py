"""An informer subject's process, which takes the commands of `subjects.protocol`."""

import json
import os
import select
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.harness.process import Process
from benchmarks.informers.roster import Subject


class InformerProcess(Process):
    """It hangs if an answer is due and it has been idle for a minute, or busy for ten."""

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
            self.version = str(self._receive("launch")["version"])
        except BaseException:
            self.close()
            raise

    def call(self, op: str, **arguments: Any) -> dict[str, Any]:
        """Send one command of the protocol, and return its answer."""
        assert self._child.stdin
        try:
            os.write(
                self._child.stdin.fileno(), b"%b\n" % json.dumps({"op": op, **arguments}).encode()
            )
        except BrokenPipeError:
            raise self.failure(f"had exited before {op!r}") from None
        return self._receive(op)

    def _receive(self, op: str) -> dict[str, Any]:
        assert self._child.stdout
        for _ in range(10):
            before = self.cpu()
            if select.select([self._child.stdout], [], [], self._patience)[0]:
                break
            if self.cpu() - before < self._patience / 200:
                raise self.failure(f"sat idle for {self._patience:g} s without finishing {op!r}")
        else:
            raise self.failure(f"did not finish {op!r} in {10 * self._patience:g} s")
        if not (line := self._child.stdout.readline()):
            raise self.failure(f"exited during {op!r}")
        return dict(json.loads(line))
