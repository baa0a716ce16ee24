"""Time batches of five-step JobFlows, to see whether the time grows in proportion to their size."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

import psutil
from kubernetes.client import V1Namespace

from benchmarks.harness import kubeconfig, machine
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.pages import BEGIN, END, spliced
from examples.volcano.framework import require_crds
from examples.volcano.models import JOB_FLOWS, JOB_TEMPLATES, JOBS, FlowPhase, JobFlow
from examples.volcano.stand_in import add_stand_in
from pyclientgo import Client, Manager, Object
from pyclientgo.errors import Error
from pyclientgo.testing import ControlPlane

ROOT = Path(__file__).parents[2]
STEPS = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"], "e": ["d"]}
TASK = {"name": "main", "template": {"spec": {"containers": [{"name": "c", "image": "busybox"}]}}}
PATIENCE = 600  # seconds for one batch


class Result(NamedTuple):
    flows: int
    jobs: int
    seconds: float
    cpu_seconds: float


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.jobflows", description=__doc__)
    parser.add_argument("--flows", type=int, nargs="+", default=[20, 50, 100, 200], metavar="N")
    parser.add_argument("--page", type=Path, help=f"also write between its {BEGIN} and {END}")
    parser.add_argument(
        "--kubeconfig",
        type=Path,
        help="a kind cluster with the CRDs but without Volcano (default: a local control plane)",
    )
    parser.add_argument("--allow-context", help="accept this context although it is not kind's")
    options = parser.parse_args(argv)
    if min(options.flows) < 1:
        parser.error("each of --flows must be 1 or more")
    try:
        load = machine.LoadMeter()
        with _cluster(options.kubeconfig, options.allow_context) as (config, where):
            results = _measure(config, options.flows)
        text = _render(results, where, load.other_cores())
        print(text, end="")
        if options.page:
            options.page.write_text(spliced(options.page, text), encoding="utf-8")
    except (BenchmarkError, Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


@contextmanager
def _cluster(given: Path | None, allow_context: str | None) -> Iterator[tuple[Path, str]]:
    if given:
        with tempfile.TemporaryDirectory() as folder:
            pinned = kubeconfig.pin(given, Path(folder), allow_context=allow_context)
            yield pinned, "the cluster in --kubeconfig"
    else:
        with ControlPlane(crds=[ROOT / "examples/volcano/manifests/crds.yaml"]) as plane:
            version = ".".join(map(str, plane.version))
            yield plane.kubeconfig, f"a local kube-apiserver {version} on the same cores"


def _measure(config: Path, sizes: Sequence[int]) -> list[Result]:
    command = [
        *(sys.executable, "-m", "examples.volcano", f"--kubeconfig={config}"),
        "--controllers=jobflow-controller,jobtemplate-controller",
        "--leader-elect=false",
        # At the default of 50 a second, the throttle alone would make the times proportional.
        "--kube-api-qps=100000",
    ]
    with Client.from_kubeconfig(config) as client:
        require_crds(client, JOB_FLOWS, JOB_TEMPLATES, JOBS)
        with psutil.Popen(command, cwd=ROOT, stdin=subprocess.DEVNULL) as process:
            try:
                _run_batch(client, process, 1)  # not counted: it waits for the process to start
                return [_run_batch(client, process, size) for size in sizes]
            finally:
                process.kill()


def _run_batch(client: Client, process: psutil.Popen, size: int) -> Result:
    with ExitStack() as stack:
        body = {"metadata": {"generateName": "pyclientgo-bench-"}}
        namespace = client.create(V1Namespace, body).name
        stack.callback(client.delete, V1Namespace, namespace)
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
        driver.wait_until_ready(PATIENCE)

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
        print(f"a batch of {size} took {seconds:.1f} s", file=sys.stderr)
        return Result(size, jobs, seconds, cpu)


def _await_success(updates: SimpleQueue[Object[JobFlow]], size: int, process: psutil.Popen) -> None:
    deadline = time.monotonic() + PATIENCE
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
            raise BenchmarkError(f"only {len(succeeded)} of {size} flows succeeded in {PATIENCE} s")


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def _render(results: Sequence[Result], where: str, other_cores: float) -> str:
    rows = [
        f"| {flows} | {jobs} | {seconds:.1f} s | {1000 * seconds / flows:.0f} ms "
        f"| {1000 * cpu_seconds / flows:.0f} ms |"
        for flows, jobs, seconds, cpu_seconds in results
    ]
    lines = [
        "| Flows | vcjobs | Time | Time per flow | Manager's CPU per flow |",
        "|---:|---:|---:|---:|---:|",
        *rows,
        "",
        f"One run against {where}: {machine.describe()}.",
        f"Other programs kept {other_cores:.1f} cores busy.",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    sys.exit(main())
