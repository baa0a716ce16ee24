"""Uses the library and each example that writes, and saves what is then stored in the cluster.

record.py runs this with version 0.1. tests/release/test_stored_objects.py imports the model and the
command lines, so both versions are given the same ones. Use only what version 0.1 has.
"""

import json
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kubernetes.client import (
    CoreV1Event,
    V1Condition,
    V1ConfigMap,
    V1CronJob,
    V1Deployment,
    V1Job,
    V1Lease,
    V1Namespace,
    V1ObjectMeta,
    V1Pod,
    V1Secret,
)
from pydantic import SecretStr

import pyclientgo
from pyclientgo import Model, Resource
from pyclientgo.controller import EventRecorder, LeaderElector
from pyclientgo.objects import Quantity
from pyclientgo.testing import ControlPlane, eventually
from tests.support.crds import crd

# Each example works in a namespace of its own, and keeps its Lease there.
EXAMPLES = {
    "website": "examples.website_operator --namespace=website --lease=website-operator",
    "sample": "examples.sample_controller",
    "cronjob": "examples.cronjob --namespace=cronjob",
    "volcano": "examples.volcano --leader-elect-resource-namespace=volcano",
}


class GadgetSpec(Model):
    k8s_version: str
    from_: str
    max_size: Quantity
    interval: timedelta
    not_before: datetime
    seed: bytes
    token: SecretStr
    note: str | None = None


class GadgetStatus(Model):
    conditions: list[V1Condition] | None = None


class Gadget(Model):
    metadata: V1ObjectMeta
    spec: GadgetSpec
    status: GadgetStatus | None = None


SPEC = GadgetSpec(
    k8s_version="1.34",
    from_="here",
    max_size=Quantity("1536Mi"),
    interval=timedelta(minutes=90),
    not_before=datetime(2025, 1, 2, 3, 4, 5, tzinfo=UTC),
    seed=b"seed",
    token=SecretStr("sample"),
)
GADGETS = Resource("example.com/v1", "Gadget", model=Gadget)
WEBSITES = Resource("example.com/v1", "Website")
FOOS = Resource("example.com/v1", "Foo")
TEMPLATES = Resource("flow.volcano.sh/v1alpha1", "JobTemplate")
FLOWS = Resource("flow.volcano.sh/v1alpha1", "JobFlow")
VCJOBS = Resource("batch.volcano.sh/v1alpha1", "Job")
GROUPS = Resource("scheduling.volcano.sh/v1beta1", "PodGroup")

# Owners come before the objects that they own, so that the file can be restored in order.
KINDS = [GADGETS, WEBSITES, FOOS, V1CronJob, TEMPLATES, FLOWS, V1Pod]
KINDS += [V1ConfigMap, V1Secret, V1Deployment, V1Job, VCJOBS, GROUPS, V1Lease, CoreV1Event]
NAMESPACES = ["library", *EXAMPLES]


def gadget_crd():
    definition = crd("Gadget", "example.com")
    definition["spec"]["versions"][0]["subresources"] = {"status": {}}
    return definition


def apply_child(client, gadget, data):
    metadata = {"name": "child", "namespace": "library", "labels": {"example.com/gadget": "g"}}
    metadata["ownerReferences"] = [gadget.controller_reference()]
    return client.apply(V1ConfigMap, {"metadata": metadata, "data": data}, field_manager="gadgets")


def record_events(client, gadget):
    """The repeat is counted in the first Event."""
    with EventRecorder(client, "gadgets") as recorder:
        for _ in range(2):
            recorder.warning(gadget, "Overheated", "it is too hot")
            assert recorder.flush(30)


def lead_once(client, lease, identity, **options):
    """Wait to be elected, and then stop."""
    stop = threading.Event()
    LeaderElector(client, lease, identity=identity, retry_period=0.2, **options).run(
        lambda ended: stop.set(), stop
    )


def report_available(client, key, count):
    """Do the part of the Deployment controller, as soon as the Deployment exists."""
    generation = eventually(lambda: client.get(V1Deployment, key), 60).generation
    status = dict.fromkeys(
        ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), count
    )
    status["observedGeneration"] = generation
    client.patch(V1Deployment, key, {"status": status}, subresource="status")


def event_reasons(client, namespace):
    return [event.field("reason") for event in client.list(CoreV1Event, namespace=namespace)]


def use_library(client):
    metadata = V1ObjectMeta(name="g", labels={"tier": "gold"}, annotations={"example.com/by": "é"})
    gadget = client.create(GADGETS, Gadget(metadata=metadata, spec=SPEC), namespace="library")
    gadget.add_finalizer("example.com/keep")
    gadget = client.update(gadget)
    gadget.set_condition("Ready", True, reason="Built", message="it works")
    gadget = client.update_status(gadget)
    apply_child(client, gadget, {"a": "1", "b": "2"})
    client.create(
        V1Secret, {"metadata": {"name": "s"}, "data": {"k": b"\xff\x00"}}, namespace="library"
    )
    record_events(client, gadget)
    lead_once(client, "library/released", "old")
    lead_once(client, "library/held", "old", release=False, lease_duration=2, renew_deadline=1.5)


def use_website_operator(client):
    for name in ("shop", "blog"):
        body = {"metadata": {"name": name, "labels": {"team": "web"}}}
        body["spec"] = {"host": f"{name}.example.com", "image": "nginx"}
        client.create(WEBSITES, body, namespace="website")
    eventually(lambda: event_reasons(client, "website").count("Progressing") == 2, 60)
    report_available(client, "website/shop", 1)
    eventually(lambda: "Available" in event_reasons(client, "website"))


def use_sample_controller(client):
    body = {"metadata": {"name": "web"}, "spec": {"image": "nginx", "replicas": 2}}
    client.create(FOOS, body, namespace="sample")
    report_available(client, "sample/web", 1)
    eventually(lambda: client.get(FOOS, "sample/web").field("status", "availableReplicas") == 1)


def use_cronjob_controller(client):
    """One Job is started. The CronJob is then suspended, so no more become due as the file ages."""
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]}
    due = datetime.now(UTC) - timedelta(minutes=5)
    spec = {"schedule": f"{due.minute} {due.hour} * * *", "timeZone": "UTC"}
    spec["jobTemplate"] = {"spec": {"template": {"spec": pod}}}
    body = {"metadata": {"name": "report"}, "spec": spec}
    key = client.create(V1CronJob, body, namespace="cronjob").key
    status = {"lastScheduleTime": f"{due - timedelta(hours=12):%Y-%m-%dT%H:%M:%SZ}"}
    client.patch(V1CronJob, key, {"status": status}, subresource="status")
    eventually(lambda: client.get(V1CronJob, key).field("status", "active"), 60)
    eventually(lambda: "SuccessfulCreate" in event_reasons(client, "cronjob"))
    client.patch(V1CronJob, key, {"spec": {"suspend": True}})


def use_volcano(plane, client):
    for name in ("pod", "diamond"):
        plane.kubectl(
            "create", "-n", "volcano", "-f", f"examples/volcano/manifests/samples/{name}.yaml"
        )
    eventually(lambda: client.get(V1Pod, "volcano/solo").annotations, 60)
    eventually(lambda: "Created" in event_reasons(client, "volcano"))
    state = {"phase": "Running", "lastTransitionTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
    client.patch(
        VCJOBS, "volcano/diamond-prepare", {"status": {"state": state}}, subresource="status"
    )
    eventually(lambda: client.get(FLOWS, "volcano/diamond").field("status", "runningJobs"))
    eventually(lambda: client.get(TEMPLATES, "volcano/prepare").field("status", "jobDependsOnList"))


def kubeconfig_flag(plane, namespace):
    path = plane.kubeconfig_for(user=namespace, groups=["system:masters"], namespace=namespace)
    return f"--kubeconfig={path}"


@contextmanager
def running(plane, namespace):
    command = [
        sys.executable,
        "-m",
        *EXAMPLES[namespace].split(),
        kubeconfig_flag(plane, namespace),
    ]
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


def main(output):
    assert Path(pyclientgo.__file__).resolve().is_relative_to(Path.cwd()), "run record.py instead"
    crds = [
        "examples/deploy/crd.yaml",
        "examples/foo-crd.yaml",
        "examples/volcano/manifests/crds.yaml",
    ]
    with ControlPlane(crds=[gadget_crd(), *crds]) as plane, plane.client(user_agent="user") as user:
        for name in NAMESPACES:
            user.create(V1Namespace, {"metadata": {"name": name}})
        with ExitStack() as stack:
            for namespace in EXAMPLES:
                stack.enter_context(running(plane, namespace))
            use_website_operator(user)
            use_sample_controller(user)
            use_cronjob_controller(user)
            use_volcano(plane, user)
        with plane.client() as client:
            use_library(client)
        stored = [o for kind in KINDS for o in user.list(kind) if o.namespace in NAMESPACES]
    Path(output).write_text("".join(json.dumps(obj.to_dict()) + "\n" for obj in stored))


if __name__ == "__main__":
    main(sys.argv[1])
