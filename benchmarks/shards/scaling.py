"""Measures the throughput of real replicas. A second replica joins and leaves in each round."""

import json
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness.cluster import Cluster
from benchmarks.harness.process import Process
from benchmarks.shards.replica import LEASE

_KEYS = 128
_TIMEOUT = 90


class Sample(NamedTuple):
    reconciles_per_second: float
    cores: float


class _Replica:
    def __init__(self, cluster: Cluster, namespace: str, report: Path) -> None:
        command = [sys.executable, "-m", "benchmarks.shards.replica", namespace, str(report)]
        self.process = Process(command, cluster.kubeconfig, report.with_name("bytecode"))
        self._report = report

    def read(self) -> dict[str, float]:
        self.process.check_alive()
        return json.loads(self._report.read_text()) if self._report.exists() else {"keys": 0}


def measure(
    cluster: Cluster, rounds: int, seconds: float, progress: Callable[[str], None]
) -> dict[int, list[Sample]]:
    """Return one sample per round for one replica, and one for two, keyed by that count."""
    samples: dict[int, list[Sample]] = {1: [], 2: []}
    with ExitStack() as stack:
        namespace = stack.enter_context(cluster.namespace())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pyclientgo-bench-")))
        maps = f"/api/v1/namespaces/{namespace}/configmaps"
        for number in range(_KEYS):
            cluster.call("POST", maps, {"metadata": {"name": f"map-{number}"}})
        leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        # Create the Lease now, which saves the first replica a wait at its start.
        cluster.call("POST", leases, {"metadata": {"name": LEASE}})
        first = _Replica(cluster, namespace, folder / "first")
        stack.enter_context(first.process)
        for number in range(1, rounds + 1):
            progress(f"round {number} of {rounds}: one replica")
            samples[1].append(_sample([first], seconds))
            progress(f"round {number} of {rounds}: two replicas")
            second = _Replica(cluster, namespace, folder / f"second-{number}")
            stack.enter_context(second.process)
            samples[2].append(_sample([first, second], seconds))
            os.kill(second.process.pid, signal.SIGTERM)
    return samples


def _sample(replicas: list[_Replica], seconds: float) -> Sample:
    deadline = time.monotonic() + _TIMEOUT
    # A real cluster adds a ConfigMap of its own to each namespace.
    while not (
        all(keys := [r.read()["keys"] for r in replicas]) and _KEYS <= sum(keys) <= _KEYS + 1
    ):
        if time.monotonic() > deadline:
            raise replicas[-1].process.failure(f"the replicas serve {keys} of {_KEYS} keys")
        time.sleep(0.1)
    before = [replica.read() for replica in replicas]
    time.sleep(seconds)
    pairs = list(zip(before, [replica.read() for replica in replicas], strict=True))

    def rate(name: str) -> float:
        return sum((b[name] - a[name]) / (b["time"] - a["time"] or seconds) for a, b in pairs)

    return Sample(rate("reconciles"), rate("cpu"))
