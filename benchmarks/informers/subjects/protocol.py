"""The commands that the benchmark sends to a subject. `clientgo/` implements the same ones in Go.

A subject takes a namespace as its last argument and its cluster from `KUBECONFIG`. It prints
`{"version": ...}` once loaded, then answers each line of JSON on stdin with one line on stdout,
and exits when stdin closes. It never measures its own CPU or memory.

    expect     reset the handler; it is done after `count` events, or on seeing the Pod `name`
    start      start the informer
    wait       block until the handler is done, and return the last event's resourceVersion
    arrivals   return the time at which each resourceVersion reached the handler
    size       count the cached Pods, and for a library that can stream, its list requests
    collect    collect garbage and return free memory to the system
    reads      time reads of the cache
    queue      time the work queue
"""

import ctypes
import gc
import json
import os
import sys
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from queue import SimpleQueue
from typing import Any, NamedTuple

Read = Callable[[], int]  # returns how many Pods it found, which the benchmark checks


class Query(NamedTuple):
    """The arguments of the reads. `selector` matches the label `app`, and any of `tiers`."""

    namespace: str
    names: Sequence[str]
    app: str
    tiers: Sequence[str]
    selector: str

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Apply the selector by hand, for libraries whose cache cannot filter by selector."""
        return labels.get("app") == self.app and labels.get("tier") in self.tiers


class EventCounter:
    """Counts a handler's events. Not thread-safe: call `seen` from one thread at a time."""

    def __init__(self) -> None:
        self.expect()

    def expect(
        self, count: int = 0, name: str = "", record: bool = False, read_spec: bool = False
    ) -> None:
        self._remaining, self._name, self._record = count, name, record
        self.read_spec = read_spec
        self.images = 0
        self.arrivals: dict[str | None, int] = {}
        self.done: SimpleQueue[str | None] = SimpleQueue()

    def seen(self, name: str | None, version: str | None, image: str | None) -> None:
        if image:
            self.images += 1
        if self._record:
            self.arrivals[version] = time.time_ns()
        self._remaining -= 1
        if self._remaining == 0 or name == self._name:
            self.done.put(version)


class Informer(ABC):
    """A cache of the Pods in `namespace`, whose handler calls `counter.seen`."""

    def __init__(self) -> None:
        self.namespace = sys.argv[-1]
        self.counter = EventCounter()
        self.lists: int | None = None  # list requests so far; None if the library cannot stream

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def reads(self, query: Query) -> dict[str, Read]:
        """Return the reads to time, by name.

        `scan`, `get`, `typed` and `selector` are required. `index` and `shape_scan` are optional.
        """


class Queue(ABC):
    @abstractmethod
    def fill(self, keys: Sequence[str]) -> None:
        """Add each key."""

    @abstractmethod
    def take(self, count: int) -> None:
        """Get that many keys, and mark each as done."""


def serve(version: str, informer: Informer | None = None, queue: Queue | None = None) -> None:
    """Answer commands until stdin closes. An error in any thread ends the process."""
    threading.excepthook = _crash
    print(json.dumps({"version": version}), flush=True)
    for line in sys.stdin:
        arguments = json.loads(line)
        op = arguments.pop("op")
        if op == "queue" and queue is not None:
            answer = _time_queue(queue, **arguments)
        elif informer is not None:
            answer = _answer(informer, op, arguments)
        else:
            raise ValueError(f"{op!r} needs an informer")
        print(json.dumps(answer), flush=True)
    os._exit(0)  # not every library can be stopped in the middle of a watch


def _answer(informer: Informer, op: str, arguments: dict[str, Any]) -> dict[str, Any]:
    counter = informer.counter
    match op:
        case "expect":
            counter.expect(**arguments)
        case "start":
            informer.start()
        case "wait":
            return {"version": counter.done.get()}
        case "arrivals":
            arrivals, counter.arrivals = counter.arrivals, {}
            return {"arrivals": arrivals, "images": counter.images}
        case "size":
            return {"size": informer.size(), "lists": informer.lists}
        case "collect":
            gc.collect()
            if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
                trim(0)
        case "reads":
            seconds = arguments.pop("seconds")
            reads = informer.reads(Query(informer.namespace, **arguments))
            first = {"first_scan": _timed(0, reads["scan"])}
            if "shape_scan" in reads:
                # A warm-up, so that only repeated scans are timed, as for `scan`.
                reads["shape_scan"]()
            return first | {name: _timed(seconds, read) for name, read in reads.items()}
        case _:
            raise ValueError(f"unknown command {op!r}")
    return {}


def _time_queue(queue: Queue, count: int, workers: int) -> dict[str, Any]:
    keys = [f"default/pod-{number}" for number in range(count)]
    start = time.perf_counter()
    queue.fill(keys)
    queue.take(count)
    alone = time.perf_counter() - start

    threads = [threading.Thread(target=queue.take, args=[count // workers]) for _ in range(workers)]
    start = time.perf_counter()
    for thread in threads:
        thread.start()
    queue.fill(keys)
    for thread in threads:
        thread.join()
    return {"alone": alone, "shared": time.perf_counter() - start}


def _timed(seconds: float, read: Read) -> dict[str, float]:
    start, calls = time.perf_counter(), 0
    while True:
        found = read()
        calls += 1
        if (elapsed := time.perf_counter() - start) >= seconds:
            return {"seconds": elapsed / calls, "found": found}


def _crash(failure: threading.ExceptHookArgs) -> None:
    traceback.print_exception(failure.exc_value)
    os._exit(1)
