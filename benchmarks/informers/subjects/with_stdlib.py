"""`queue.Queue`, the baseline for the work queue. It neither deduplicates nor delays keys."""

import platform
import queue
from collections.abc import Sequence

from benchmarks.informers.subjects.protocol import Queue, serve


class StandardQueue(Queue):
    def __init__(self) -> None:
        self.queue = queue.Queue[str]()

    def fill(self, keys: Sequence[str]) -> None:
        for key in keys:
            self.queue.put(key)

    def take(self, count: int) -> None:
        for _ in range(count):
            self.queue.get()
            self.queue.task_done()


if __name__ == "__main__":
    serve(platform.python_version(), queue=StandardQueue())
