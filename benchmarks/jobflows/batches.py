"""Runs batches of flows through the Volcano manager, which runs as a separate process."""

import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue

import psutil
from kubernetes.client import V1CustomResourceDefinition

from benchmarks.harness.cluster import Cluster, cleaning_up
from benchmarks.harness.errors import BenchmarkError
from examples.volcano.models import JOB_FLOWS, JOB_TEMPLATES, JOBS, FlowPhase, JobFlow
from examples.volcano.stand_in import add_stand_in
from pyclientgo import Client, Manager, Object, load_manifests
from pyclientgo.testing import eventually

VOLCANO = Path(__file__).parents[2] / "examples/volcano"
STEPS = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"], "e": ["d"]}
TASK = {"name": "main", "template": {"spec": {"containers": [{"name": "c", "image": "busybox"}]}}}
TIMEOUT = 600  # seconds for one batch


@dataclass(frozen=True)
class Batch:
    flows: int
    jobs: int
    seconds: float
    cpu_seconds: float


def measure(cluster: Cluster, sizes: Sequence[int]) -> Iterator[Batch]:
    """Yield the result of each batch. Clean-up waits until the end, so that it slows no batch."""
    with ExitStack() as stack:
        client = stack.enter_context(Client.from_kubeconfig(cluster.kubeconfig))
        stack.enter_context(_crds(cluster, client))
        first, *others = [stack.enter_context(cluster.namespace()) for _ in range(1 + len(sizes))]
        command = [
            *(sys.executable, str(VOLCANO), f"--kubeconfig={cluster.kubeconfig}"),
            f"--namespaces={','.join([first, *others])}",
            "--controllers=jobflow-controller,jobtemplate-controller",
            "--leader-elect=false",
            "--log-level=warning",
            # At the default of 50 requests a second, the rate limit alone would decide the times.
            "--kube-api-qps=100000",
        ]
        process = stack.enter_context(psutil.Popen(command, stdin=subprocess.DEVNULL))
        stack.callback(_kill, process)
        _run_batch(client, process, first, 1)  # not counted: this waits for the manager to start
        for namespace, size in zip(others, sizes, strict=True):
            yield _run_batch(client, process, namespace, size)


@contextmanager
def _crds(cluster: Cluster, client: Client) -> Iterator[None]:
    """Install the CRDs that the cluster lacks, and remove only those afterwards."""

    def install(name: str) -> None:
        kind = V1CustomResourceDefinition
        client.create(kind, ours[name])
        stack.callback(remove, name)
        eventually(lambda: (c := client.get(kind, name).condition("Established")) and c.is_true, 60)

    def remove(name: str) -> None:
        with cleaning_up(f"the CRD {name}"):
            cluster.call(
                "DELETE", f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}"
            )

    ours = {crd["metadata"]["name"]: crd for crd in load_manifests(VOLCANO / "manifests/crds.yaml")}
    present = {crd.name for crd in client.list(V1CustomResourceDefinition, metadata_only=True)}
    with ExitStack() as stack:
        for name in sorted(ours.keys() - present):
            install(name)
        yield


def _run_batch(client: Client, process: psutil.Popen, namespace: str, size: int) -> Batch:
    with ExitStack() as stack:
        for step in STEPS:
            template = {"metadata": {"name": step}, "spec": {"tasks": [TASK]}}
            client.create(JOB_TEMPLATES, template, namespace=namespace)

        driver = Manager(client)
        add_stand_in(driver, namespace)
        updates: SimpleQueue[Object[JobFlow]] = SimpleQueue()
        flows = driver.informers.informer(JOB_FLOWS, namespaces=[namespace])
        flows.add_handler(on_add=updates.put, on_update=lambda _, new: updates.put(new))
        outcome = stack.enter_context(ThreadPoolExecutor(1)).submit(driver.run)
        stack.callback(outcome.result)
        stack.callback(driver.stop)
        driver.wait_until_ready(TIMEOUT)

        steps = [{"name": step, "dependsOn": {"targets": after}} for step, after in STEPS.items()]
        began, cpu = time.monotonic(), _cpu_seconds(process)
        for number in range(size):
            flow = {"metadata": {"name": f"flow{number}"}, "spec": {"flows": steps}}
            client.create(JOB_FLOWS, flow, namespace=namespace)
        _await_success(updates, size, process)
        seconds, cpu = time.monotonic() - began, _cpu_seconds(process) - cpu

        jobs = len(client.list(JOBS, namespace=namespace, metadata_only=True))
        if jobs != size * len(STEPS):
            raise BenchmarkError(f"{size} flows of {len(STEPS)} steps made {jobs} vcjobs")
        return Batch(size, jobs, seconds, cpu)


def _await_success(updates: SimpleQueue[Object[JobFlow]], size: int, process: psutil.Popen) -> None:
    deadline = time.monotonic() + TIMEOUT
    succeeded: set[str] = set()
    while len(succeeded) < size:
        try:
            flow = updates.get(timeout=1)
        except Empty:
            if process.poll() is not None:
                raise BenchmarkError(f"the manager exited with {process.returncode}") from None
        else:
            if flow.field("status", "state", "phase") == FlowPhase.SUCCEED:
                succeeded.add(flow.key)
        if time.monotonic() > deadline:
            raise BenchmarkError(f"only {len(succeeded)} of {size} flows succeeded in {TIMEOUT} s")


def _kill(process: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):  # it has already exited, and an error says so
        process.kill()


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system
