"""The informer benchmark's pyclientgo subject, plus `BUSY_THREADS` CPU-bound threads."""

import os
import threading

from benchmarks.informers.subjects.protocol import serve
from benchmarks.informers.subjects.with_pyclientgo import Pyclientgo
from pyclientgo import __version__


class Busy(Pyclientgo):
    def start(self) -> None:
        super().start()
        for _ in range(int(os.environ["BUSY_THREADS"])):
            threading.Thread(target=_compute, daemon=True).start()


def _compute() -> None:
    while True:
        sum(n * n for n in range(1000))


if __name__ == "__main__":
    serve(__version__, Busy())
