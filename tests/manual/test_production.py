import contextvars
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from kubernetes.client import CoreV1Event, V1ConfigMap, V1Deployment, V1Lease, V1Pod, V1Secret

from pyclientgo import Manager
from pyclientgo.errors import Forbidden, Stopped
from pyclientgo.testing import ControlPlaneError, FakeCluster
from tests.manual.in_process import run_fragment, running
from tests.manual.pages import block_of, code_of

PAGE = "docs/production.md"
POD_SPEC = {"containers": [{"name": "c", "image": "c"}]}

# `run` stops a manager whose queue is empty, as it also is just before the first reconcile.
LAST_LINES = """
        print(key)

    manager.run()
"""
UNTIL_RECONCILED = """
        if key.startswith(f"{client.namespace}/"):
            print(key)
            manager.stop()

    import asyncio
    asyncio.run(manager.serve())
    print("cached:", *(each.name for each in mine.lister.list(namespace=client.namespace)))
"""


def test_the_program_leads_records_and_reconciles_only_its_own(run, kube_client, kube_namespace):
    for shard in "ab":
        labels = {"example.com/shard": shard}
        template = {"metadata": {"labels": labels}, "spec": POD_SPEC}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        body = {"metadata": {"name": shard, "labels": labels}, "spec": spec}
        kube_client.create(V1Deployment, body, namespace=kube_namespace)

    printed = run(code_of(PAGE).replace(LAST_LINES, UNTIL_RECONCILED)).splitlines()

    assert printed[:3] == ["working on 0", "working on 1", "working on 2"]
    assert printed[3:] == [f"{kube_namespace}/a", "cached: a"]

    leases = kube_client.list(V1Lease, namespace=kube_namespace)
    assert {lease.name for lease in leases} == {"my-operator", "nightly-report", "my-operator-a"}
    for lease in leases:  # each has been released
        assert (lease.spec.holder_identity, lease.spec.lease_duration_seconds) == ("", 1)

    events = [event.model for event in kube_client.list(CoreV1Event, namespace=kube_namespace)]
    assert {
        (e.type, e.reason, e.message) for e in events if e.involved_object.name == "settings"
    } == {
        ("Normal", "Loaded", "3 rules are active"),
        ("Warning", "BadRule", "rule 4 has no action"),
    }


def test_the_permits_grant_just_what_they_name(control_plane, kube_client, kube_namespace):
    exec(block_of(PAGE, "def setup").replace('"shared"', repr(kube_namespace)), page := {})
    for name in ("registry", "other"):
        kube_client.create(V1Secret, {"metadata": {"name": name}}, namespace=kube_namespace)
    pod = {"metadata": {"name": "web"}, "spec": POD_SPEC}
    pod = kube_client.create(V1Pod, pod, namespace=kube_namespace)

    with (
        pytest.raises(ControlPlaneError, match="RBAC refused"),
        control_plane.running(page["setup"]) as manager,
    ):
        assert manager.client.get(V1Secret, f"{kube_namespace}/registry").name == "registry"
        manager.client.evict(pod.key)
        with pytest.raises(Forbidden) as refusal:
            manager.client.get(V1Secret, f"{kube_namespace}/other")

    assert str(refusal.value).endswith(block_of(PAGE, "403 Forbidden").strip(". \n"))
    assert kube_client.get(V1Pod, pod.key, missing_ok=True) is None


def test_a_job_in_the_context_of_a_reconcile_is_fenced_on_an_older_pool():
    client = FakeCluster().client()
    manager, term_is_over, outcomes = Manager(client), threading.Event(), queue.SimpleQueue()
    submitted = threading.Event()
    client.create(V1Pod, {"metadata": {"name": "web"}, "spec": POD_SPEC})

    def function():
        term_is_over.wait(30)
        try:
            outcomes.put(client.create(V1ConfigMap, {"metadata": {"generateName": "late-"}}))
        except Stopped as error:
            outcomes.put(error)

    @manager.controller(V1Pod)
    def reconcile(key):
        run_fragment(PAGE, "pool.submit", pool=pool, contextvars=contextvars, function=function)
        pool.submit(function)
        submitted.set()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # starts the pool's thread before the term
        with running(manager):
            assert submitted.wait(30)
        term_is_over.set()

    assert isinstance(outcomes.get(), Stopped)
    assert client.list(V1ConfigMap) == [outcomes.get()]  # the job with no context escaped
