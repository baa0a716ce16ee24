"""Runs a module as a real process, with its output in a file."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]


class Process(subprocess.Popen):
    def __init__(self, log, module, *args):
        self._log = log
        with log.open("w") as output:
            super().__init__(
                [sys.executable, "-u", "-m", module, *map(str, args)],
                cwd=ROOT,
                env=os.environ | {"PYTHONWARNINGS": "error"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    @property
    def output(self):
        return self._log.read_text()

    def end(self):
        """Send SIGTERM and return the exit status."""
        self.terminate()
        return self.wait(60)


@contextmanager
def running(log, module, *args):
    with Process(log, module, *args) as process:
        try:
            yield process
        finally:
            process.kill()
            print(f"--- {log.name}\n{process.output[-4000:]}", file=sys.stderr)  # shown on failure
