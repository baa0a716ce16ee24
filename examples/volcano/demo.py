"""A tour of the controllers: a PodGroup, a diamond-shaped JobFlow and a TTL expiry."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue

from kubernetes.client import V1CustomResourceDefinition, V1Namespace, V1Pod

if not __package__:  # started as a script, so the `examples` package is not on sys.path
    sys.path[0] = str(Path(__file__).resolve().parents[2])

from examples.volcano.flags import parse_flags
from examples.volcano.manager import build_manager, builtin_controllers
from examples.volcano.models import JOB_FLOWS, JOBS, POD_GROUPS, FlowPhase, JobFlow
from examples.volcano.podgroup.group import GROUP_NAME
from examples.volcano.stand_in import add_stand_in
from pyclientgo import Client, Manager, Object, SharedInformerFactory, load_manifests
from pyclientgo.testing import ControlPlane, ControlPlaneError, eventually

MANIFESTS = Path(__file__).with_name("manifests")
TIMEOUT = 60


def run(plane: ControlPlane) -> None:
    """Print each step as it happens. Raises if a step fails or times out."""
    with plane.client() as client:
        _install_missing_crds(plane, client)
        namespace = client.create(V1Namespace, {"metadata": {"generateName": "volcano-demo-"}}).name

        def create(sample: str) -> None:
            plane.kubectl("create", "-n", namespace, "-f", MANIFESTS / "samples" / sample)

        flags = parse_flags(builtin_controllers(), ["--leader-elect=false"])
        stand_in = Manager(client)
        add_stand_in(stand_in, namespace, pause=0.25)
        print("No pod runs here: a stand-in for Volcano's job controller moves each vcjob's phase.")
        with plane.running(build_manager(client, flags)), plane.running(stand_in):
            print("\nA pod that names Volcano's scheduler gets a PodGroup.")
            create("pod.yaml")
            _show_group(client, f"{namespace}/solo")

            print("\nA JobFlow runs prepare, then train and validate side by side, then publish.")
            with _flow_versions(client, namespace) as versions:
                create("diamond.yaml")
                _show_flow(versions)

            print("\nA vcjob is deleted once its ttlSecondsAfterFinished has passed.")
            create("short-lived.yaml")
            _show_expiry(client, f"{namespace}/short-lived")


def _install_missing_crds(plane: ControlPlane, client: Client) -> None:
    present = {crd.name for crd in client.list(V1CustomResourceDefinition, metadata_only=True)}
    ours = load_manifests(MANIFESTS / "crds.yaml")
    plane.install_crds(*(crd for crd in ours if crd["metadata"]["name"] not in present))


def _show_group(client: Client, key: str) -> None:
    name = eventually(lambda: client.get(V1Pod, key).annotations.get(GROUP_NAME), TIMEOUT)
    pod = client.get(V1Pod, key)
    spec = client.get(POD_GROUPS, f"{pod.namespace}/{name}").spec
    resources = spec.min_resources or {}
    print(f"  pod {pod.name} joined {name}")
    print(f"  minMember {spec.min_member}, cpu {resources['cpu']}, memory {resources['memory']}")


def _show_flow(versions: SimpleQueue[Object[JobFlow]]) -> None:
    shown, phase = "", None
    while phase != FlowPhase.SUCCEED:
        try:
            flow = versions.get(timeout=TIMEOUT)
        except Empty:
            raise TimeoutError(f"the flow has stood still for {TIMEOUT} s") from None
        phase = flow.status.state.phase
        steps = [
            f"{record.name.removeprefix(flow.name + '-')} {record.state}"
            for record in flow.status.job_status_list or []
            if record.state
        ]
        line = f"  flow {phase!s:8} {', '.join(steps)}"
        if steps and line != shown:
            print(shown := line)
        if phase == FlowPhase.FAILED:
            raise RuntimeError("the flow failed")


def _show_expiry(client: Client, key: str) -> None:
    # No garbage collector runs here to finish the foreground deletion, so the vcjob stays.
    deleted = eventually(lambda: client.get(JOBS, key).deletion_timestamp, TIMEOUT)
    job = client.get(JOBS, key)
    state, ttl = job.status.state, job.spec.ttl_seconds_after_finished
    print(
        f"  {job.name} was {state.phase} at {state.last_transition_time:%X}, with a TTL of {ttl} s"
    )
    print(f"  gc-controller deleted it at {deleted:%X}")


@contextmanager
def _flow_versions(client: Client, namespace: str) -> Iterator[SimpleQueue[Object[JobFlow]]]:
    versions: SimpleQueue[Object[JobFlow]] = SimpleQueue()
    with SharedInformerFactory(client) as informers:
        flows = informers.informer(JOB_FLOWS, namespaces=[namespace])
        flows.add_handler(on_update=lambda _, new: versions.put(new))
        informers.start()
        informers.wait_for_sync(TIMEOUT)
        yield versions


if __name__ == "__main__":
    argparse.ArgumentParser(description=f"{__doc__} It starts a local API server.").parse_args()
    try:
        with ControlPlane() as local:
            run(local)
    except ControlPlaneError as error:
        raise SystemExit(f"demo: {error}") from error
