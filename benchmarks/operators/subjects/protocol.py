"""What every subject does, and the commands that it answers. `clientgo/` does the same in Go.

A subject takes a namespace as its last argument and its cluster from `KUBECONFIG`. It starts at
once, and reconciles the Deployments of that namespace with four workers:

1. Read the first container's image from the spec.
2. If the cached ConfigMap of the same name does not hold that image, write it, with an owner.
3. If `status.observedGeneration` differs from `metadata.generation`, update it.

Meanwhile it answers each line of JSON on stdin with one line on stdout, and exits when stdin
closes. Its CPU, its memory and its requests are measured from outside.

    report   return the library's version and the number of reconciles so far
    read     time step 1 for every cached Deployment (pyclientgo only)
"""

import json
import os
import platform
import sys
import threading
import time
from collections.abc import Callable

WORKERS = 4
FIELD_MANAGER = "benchmark"
LABELS = {"app.kubernetes.io/managed-by": "benchmark"}


class Reporter:
    """Counts reconciles, and answers the benchmark's commands on a separate thread."""

    def __init__(self, package: str, read_images: Callable[[], int] | None = None) -> None:
        self._package = package
        self._read_images = read_images
        self._lock = threading.Lock()  # guards _reconciles
        self._reconciles = 0
        threading.Thread(target=self._answer, daemon=True).start()

    def count_reconcile(self) -> None:
        with self._lock:
            self._reconciles += 1

    def _answer(self) -> None:
        try:
            for line in sys.stdin:
                answer = self._time_read() if json.loads(line)["op"] == "read" else self._report()
                print(json.dumps(answer), flush=True)
        except BaseException:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
        os._exit(0)

    def _report(self) -> dict[str, object]:
        from importlib.metadata import version  # imported late, so that the figures exclude it

        own = getattr(sys.modules[self._package], "__version__", None) or version(self._package)
        with self._lock:
            count = self._reconciles
        return {"version": f"{own} on Python {platform.python_version()}", "reconciles": count}

    def _time_read(self) -> dict[str, object]:
        assert self._read_images
        start, images, passes = time.thread_time(), 0, 0
        while (seconds := time.thread_time() - start) < 0.3:
            images, passes = self._read_images(), passes + 1
        return {"seconds": seconds / passes, "found": images}
