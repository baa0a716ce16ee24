"""Seeded random writes ("churn") that create, change, delete and recreate ConfigMaps."""

import random
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from kubernetes.client import V1ConfigMap

from pyclientgo import Client


class RandomWrites:
    """Uses a fixed set of names, so the number of objects is steady and names get new UIDs."""

    def __init__(self, client: Client, namespaces: Sequence[str], *, names: int, seed: int) -> None:
        self.count = 0
        self._client = client
        self._random = random.Random(seed)
        self._keys = [f"{namespaces[i % len(namespaces)]}/churn-{i}" for i in range(names)]
        self._present: set[str] = set()

    def fill(self) -> None:
        """Create four fifths of the objects, which is the level that random writes settle at."""
        for key in self._keys[: len(self._keys) * 4 // 5]:
            self._write(key)

    def step(self) -> None:
        self._write(self._random.choice(self._keys))

    @contextmanager
    def running(self, per_second: float) -> Iterator[None]:
        """Write from another thread during the block.

        If a write fails, raise at the block's end.
        """
        stop = threading.Event()

        def run() -> None:
            while not stop.wait(1 / per_second):
                self.step()

        with ThreadPoolExecutor(1, "churn") as pool:
            writer = pool.submit(run)
            try:
                yield
            finally:
                stop.set()
            writer.result()

    def _write(self, key: str) -> None:
        namespace, name = key.split("/")
        data = {"text": self._random.randbytes(self._random.randrange(50, 1000)).hex()}
        if key not in self._present:
            body = {"metadata": {"name": name, "labels": {"churn": "yes"}}, "data": data}
            self._client.create(V1ConfigMap, body, namespace=namespace)
            self._present.add(key)
        elif self._random.random() < 0.25:
            self._client.delete(V1ConfigMap, key)
            self._present.remove(key)
        else:
            self._client.patch(V1ConfigMap, key, {"data": data})
        self.count += 1
