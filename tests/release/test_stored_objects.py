"""The current library and examples take over the objects that version 0.1 stored.

v0_1/cluster.jsonl holds those objects, with their managedFields. v0_1/scenario.py shows how they
came about. The tests of the CronJob and Volcano examples cover more states of their own objects.
"""

import json
import time
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest
from kubernetes.client import (
    CoreV1Event,
    V1ConfigMap,
    V1CronJob,
    V1Deployment,
    V1Job,
    V1Lease,
    V1Namespace,
    V1Pod,
    V1Secret,
)

from pyclientgo import Resource
from pyclientgo.testing import ControlPlane, eventually
from tests.production.processes import ROOT, running
from tests.release.v0_1 import scenario
from tests.release.v0_1.scenario import FLOWS, FOOS, GADGETS, GROUPS, VCJOBS, WEBSITES

pytestmark = pytest.mark.e2e

SAMPLES = Path(__file__).parent / "v0_1" / "cluster.jsonl"
CRDS = [
    ROOT / "tests/production/released/crd.yaml",
    ROOT / "examples/foo-crd.yaml",
    ROOT / "examples/volcano/manifests/crds.yaml",
]


def restore(client):
    """Store the samples. The server assigns new UIDs, so each mention of an old one is replaced."""
    lines, uids = SAMPLES.read_text().splitlines(), {}

    def read(line):
        for old, new in uids.items():
            line = line.replace(old, new)
        body = json.loads(line)
        return Resource(body["apiVersion"], body["kind"]), body, body["metadata"]

    for line in lines:
        kind, body, metadata = read(line)
        del metadata["resourceVersion"], metadata["managedFields"]
        if body["apiVersion"] == "batch/v1" and kind.kind == "Job":
            # The server derives these from the new UID.
            del metadata["labels"], body["spec"]["selector"], body["spec"]["template"]["metadata"]
        old = metadata.pop("uid")
        uids[old] = client.create(kind, body).uid
    for line in lines:
        kind, body, metadata = read(line)
        key = f"{metadata['namespace']}/{metadata['name']}"
        if any(entry.get("subresource") == "status" for entry in metadata["managedFields"]):
            client.patch(kind, key, {"status": body["status"]}, subresource="status")
        # An annotation may hold the object's own UID, which was not known until now.
        if "annotations" in metadata:
            client.patch(kind, key, {"metadata": {"annotations": metadata["annotations"]}})
        stored = client.patch(kind, key, {"metadata": {"managedFields": metadata["managedFields"]}})
        assert managers(stored) == {entry["manager"] for entry in metadata["managedFields"]}


def managers(obj):
    return {entry["manager"] for entry in obj.field("metadata", "managedFields")}


@pytest.fixture(scope="module")
def plane():
    """Not the shared server, since two of the examples act on every namespace."""
    with ControlPlane(crds=[scenario.gadget_crd(), *CRDS]) as plane:
        yield plane


@pytest.fixture(scope="module")
def client(plane):
    with plane.client(user_agent="user") as client:
        for name in scenario.NAMESPACES:
            client.create(V1Namespace, {"metadata": {"name": name}})
        restore(client)
        yield client


@pytest.fixture(scope="module")
def before(client):
    """Returns an object as it was restored, before any current code wrote to it."""
    stored = {kind: {obj.key: obj for obj in client.list(kind)} for kind in scenario.KINDS}
    return lambda kind, key=None: stored[kind][key] if key else list(stored[kind].values())


@pytest.fixture(scope="module")
def examples(plane, before, tmp_path_factory):
    """Runs the current examples, with the command lines that the released ones had."""
    logs = tmp_path_factory.mktemp("logs")
    with ExitStack() as stack:
        processes = [
            stack.enter_context(
                running(logs / name, *command.split(), scenario.kubeconfig_flag(plane, name))
            )
            for name, command in scenario.EXAMPLES.items()
        ]
        yield
        assert [
            p.output for p in processes if p.poll() is not None or "Traceback" in p.output
        ] == []


def test_a_model_reads_the_same_values_and_an_edit_leaves_the_rest_as_stored(client, before):
    gadget = client.get(GADGETS, "library/g")
    assert gadget.spec.model_dump() == scenario.SPEC.model_dump()
    assert (gadget.labels, gadget.annotations) == ({"tier": "gold"}, {"example.com/by": "é"})
    assert not gadget.add_finalizer("example.com/keep")
    assert not gadget.set_condition("Ready", True, reason="Built", message="it works")
    assert not gadget.modified

    gadget.spec.note = "edited"
    stored = before(GADGETS, "library/g").field("spec")
    assert client.update(gadget).field("spec") == stored | {"note": "edited"}
    assert client.get(V1Secret, "library/s").field("data") == {"k": "/wA="}


def test_the_same_apply_changes_nothing_and_a_smaller_one_removes_a_key(client, before):
    gadget = client.get(GADGETS, "library/g")
    assert scenario.apply_child(client, gadget, {"a": "1", "b": "2"}) == before(
        V1ConfigMap, "library/child"
    )
    assert scenario.apply_child(client, gadget, {"a": "1"}).field("data") == {"a": "1"}


def test_a_program_writes_the_same_event_under_the_same_manager_name(plane, client, before):
    def lasting_fields(event):
        body = event.to_dict()
        del body["involvedObject"]["resourceVersion"], body["source"]["host"]
        varying = ("metadata", "firstTimestamp", "lastTimestamp", "reportingInstance")
        return managers(event), {name: body[name] for name in body if name not in varying}

    with mock.patch("sys.argv", [scenario.__file__]), plane.client() as program:
        scenario.record_events(program, client.get(GADGETS, "library/g"))
    old, new = client.list(CoreV1Event, namespace="library")
    assert old.model.count == 2
    assert lasting_fields(new) == lasting_fields(old)


def test_a_released_lease_is_free_and_a_held_one_is_taken_only_when_it_expires(client):
    for name, holders, seconds in (("released", ["new"], 0), ("held", ["old", "new"], 2)):
        seen, start = [], time.monotonic()
        scenario.lead_once(
            client, f"library/{name}", "new", release=False, on_new_leader=seen.append
        )
        assert time.monotonic() - start >= seconds
        assert list(filter(None, seen)) == holders
        spec = client.get(V1Lease, f"library/{name}").spec
        assert (spec.holder_identity, spec.lease_transitions) == ("new", 1)


@pytest.mark.parametrize("namespace", ["website", "cronjob", "volcano"])
def test_an_example_is_elected_on_the_lease_that_it_used_before(
    examples, client, before, namespace
):
    (old,) = (lease for lease in before(V1Lease) if lease.namespace == namespace)
    eventually(lambda: client.get(V1Lease, old.key).spec.holder_identity, 60)
    assert [lease.key for lease in client.list(V1Lease, namespace=namespace)] == [old.key]


def event_sources(client, namespace):
    events = client.list(CoreV1Event, namespace=namespace)
    return {event.model.source.component for event in events}


def test_the_website_operator_updates_and_cleans_up_what_it_made(examples, client, before):
    directory = "website/website-directory"
    client.patch(WEBSITES, "website/shop", {"spec": {"host": "store.example.com"}})
    client.delete(WEBSITES, "website/blog")
    eventually(lambda: client.get(WEBSITES, "website/blog", missing_ok=True) is None, 60)
    eventually(lambda: scenario.event_reasons(client, "website").count("Available") == 2)

    old, new = before(WEBSITES, "website/shop"), client.get(WEBSITES, "website/shop")
    changed = {"message": "1 replicas serve store.example.com", "observedGeneration": 2}
    assert new.field("status", "conditions") == [old.field("status", "conditions", 0) | changed]
    assert new.finalizers == old.finalizers
    assert client.get(V1Deployment, old.key) == before(V1Deployment, old.key)
    assert client.get(V1ConfigMap, directory).field("data") == {"shop": "store.example.com"}
    assert managers(client.get(V1ConfigMap, directory)) < managers(before(V1ConfigMap, directory))
    assert event_sources(client, "website") == {"website-operator"}


def test_the_sample_controller_recognises_its_deployment(examples, client, before):
    scenario.report_available(client, "sample/web", 2)
    eventually(lambda: client.get(FOOS, "sample/web").field("status", "availableReplicas") == 2, 60)
    old, new = before(V1Deployment, "sample/web"), client.get(V1Deployment, "sample/web")
    assert (new.uid, new.generation) == (old.uid, old.generation)


def test_the_cronjob_controller_sees_its_job_finish(examples, client, before):
    (job,), now = before(V1Job), "2100-01-01T00:00:00Z"
    conditions = [{"type": type, "status": "True"} for type in ("SuccessCriteriaMet", "Complete")]
    status = {"startTime": now, "completionTime": now, "conditions": conditions}
    client.patch(V1Job, job.key, {"status": status}, subresource="status")

    last = before(V1CronJob, "cronjob/report").field("status", "lastScheduleTime")
    expected = {"lastScheduleTime": last, "lastSuccessfulTime": now}
    eventually(lambda: client.get(V1CronJob, "cronjob/report").field("status") == expected, 60)
    eventually(lambda: "SawCompletedJob" in scenario.event_reasons(client, "cronjob"))
    assert len(event_sources(client, "cronjob")) == 1


def test_volcano_continues_its_flow_and_keeps_its_pod_group(examples, client, before):
    (first,), (group,), (pod,) = before(VCJOBS), before(GROUPS), before(V1Pod)
    client.patch(
        VCJOBS, first.key, {"status": {"state": {"phase": "Completed"}}}, subresource="status"
    )
    eventually(lambda: client.get(FLOWS, "volcano/diamond").field("status", "completedJobs"), 60)
    eventually(lambda: scenario.event_reasons(client, "volcano").count("Created") == 3)

    jobs = {job.name: job.uid for job in client.list(VCJOBS)}
    assert jobs.keys() == {first.name, "diamond-train", "diamond-validate"}
    assert jobs[first.name] == first.uid
    assert pod.annotations["scheduling.k8s.io/group-name"] == group.name
    assert (client.list(GROUPS), client.list(V1Pod)) == ([group], [pod])
    assert len(event_sources(client, "volcano")) == 1
