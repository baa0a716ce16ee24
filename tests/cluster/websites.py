"""The website operator on kind: built, installed from its own manifests, and kept busy."""

import base64
import itertools
import json
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from kubernetes.client import V1ConfigMap, V1Deployment

from examples.website_operator import DIRECTORY, NAME, NEXT_WEBSITES, WEBSITES
from pyclientgo import Resource, encode_secret_data
from pyclientgo.errors import Forbidden
from pyclientgo.testing import eventually
from tests.cluster.commands import run
from tests.cluster.conftest import required

pytestmark = pytest.mark.timeout(900)

HOME = "website-system"
SECRET = f"{HOME}/{NAME}-webhook-tls"
OPERATOR_IMAGE, SERVER_IMAGE = "website-operator:test", "website-server:test"
PODS, SECRETS = Resource("v1", "Pod"), Resource("v1", "Secret")
LEASES = Resource("coordination.k8s.io/v1", "Lease")
CRDS = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition")
CRD = "websites.example.com"
WRITERS = 3
LAST_LINE = b"-----END CERTIFICATE-----\n"


@pytest.fixture(scope="module")
def manifests(pytestconfig, build_example):
    base, cluster = (required(pytestconfig, f"--cluster-{o}") for o in ("base", "kind-name"))
    build_example("website_operator.py", OPERATOR_IMAGE)
    server = f'FROM {base}\nENTRYPOINT ["python3", "-m", "http.server"]\nSTOPSIGNAL SIGKILL\n'
    run("docker", "build", "-t", SERVER_IMAGE, "-", input=server)
    run("kind", "load", "docker-image", "--name", cluster, SERVER_IMAGE)
    flags = [f"--image={OPERATOR_IMAGE}", "--metrics=:8080", "--log-format=json"]
    return run(sys.executable, "-m", "examples.website_operator", "manifests", *flags)


@pytest.fixture(scope="module", autouse=True)
def installed(client, kubectl, manifests, namespace):
    if client.get(CRDS, CRD, missing_ok=True):
        pytest.fail(f"this cluster has {CRD} already, and the test would delete its objects")
    kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", "-", input=manifests)
    try:
        await_rollout(client, kubectl)
        yield
        kubectl("delete", "websites", "--all", "-n", namespace, "--timeout=120s")
    finally:
        print(kubectl("get", "pods,events", "-n", HOME))  # shown on failure
        print(kubectl("logs", "-n", HOME, "-l", f"app.kubernetes.io/name={NAME}", "--tail=40"))
        kubectl("delete", "--wait=false", "-f", "-", input=manifests)


def await_rollout(client, kubectl):
    """The Pods, once those that they replace have gone."""
    kubectl("rollout", "status", "-n", HOME, f"deployment/{NAME}", "--timeout=300s")
    eventually(lambda: len(client.list(PODS, namespace=HOME)) == 2, 120)
    return client.list(PODS, namespace=HOME)


def log_of(kubectl, pod):
    return [json.loads(line) for line in kubectl("logs", "-n", HOME, pod.name).splitlines()]


def website(name, replicas=0, **spec):
    server = {"image": SERVER_IMAGE, "replicas": replicas}
    return {"metadata": {"name": name}, "spec": {"server": server, **spec}}


def test_two_replicas_default_deny_convert_and_reconcile(client, kubectl, namespace):
    site = client.create(NEXT_WEBSITES, website("shop", replicas=1), namespace=namespace)
    host = f"shop.{namespace}.example.com"
    assert site.spec.host == host
    stored = client.get(WEBSITES, site.key)
    assert stored.field("spec") == {"host": host, "image": SERVER_IMAGE, "replicas": 1}
    with pytest.raises(Forbidden, match=r"spec\.host must be a name"):
        client.patch(NEXT_WEBSITES, site.key, {"spec": {"host": "https://shop"}})

    kubectl("wait", "-n", namespace, "website/shop", "--for=condition=Ready", "--timeout=180s")
    assert client.get(NEXT_WEBSITES, site.key).condition("Ready").is_true
    assert client.get(V1Deployment, site.key).status.available_replicas == 1
    assert client.get(V1ConfigMap, f"{namespace}/{DIRECTORY}").model.data == {"shop": host}

    client.delete(NEXT_WEBSITES, site.key)
    eventually(lambda: not client.get(V1Deployment, site.key, missing_ok=True), 120)
    assert not client.get(V1ConfigMap, f"{namespace}/{DIRECTORY}").model.data

    pods = await_rollout(client, kubectl)
    leader = client.get(LEASES, f"{HOME}/{NAME}").spec["holderIdentity"].partition("_")[0]
    assert leader in [pod.name for pod in pods]
    for pod in pods:
        assert [line for line in log_of(kubectl, pod) if "403" in line["message"]] == []


class Stream:
    """Writes that need every webhook. None is tried twice, and each answer is checked."""

    def __init__(self, client, namespace):
        self.client, self.namespace = client, namespace
        self.writes, self.failures = [], []
        self.stop = threading.Event()

    def flow(self, writer):
        for name in (f"w{writer}-{number}" for number in itertools.count()):
            try:
                self.one_life(name)
            except (Exception, pytest.fail.Exception) as error:
                self.failures.append(f"{name}: {error!r}")
            if self.stop.wait(0.1):
                return

    def one_life(self, name):
        client, key = self.client, f"{self.namespace}/{name}"
        site = client.create(NEXT_WEBSITES, website(name), namespace=self.namespace)
        assert site.spec.host == f"{name}.{self.namespace}.example.com"
        self.writes.append("create")
        site = client.patch(NEXT_WEBSITES, key, {"spec": {"host": "next.example.com"}})
        assert (site.spec.host, site.spec.server.image) == ("next.example.com", SERVER_IMAGE)
        self.writes.append("patch")
        with pytest.raises(Forbidden, match=r"spec\.host must be a name"):
            client.patch(WEBSITES, key, {"spec": {"host": "no name"}})
        self.writes.append("denied")
        client.delete(NEXT_WEBSITES, key)
        self.writes.append("delete")

    def await_more(self, count=40):
        wanted = len(self.writes) + count
        eventually(lambda: self.failures or len(self.writes) >= wanted, 120)


@contextmanager
def steady_writes(client, namespace, during, capsys):
    stream, began = Stream(client, namespace), time.monotonic()
    threads = [threading.Thread(target=stream.flow, args=[n]) for n in range(WRITERS)]
    for thread in threads:
        thread.start()
    try:
        stream.await_more()
        yield stream
        stream.await_more()
    finally:
        stream.stop.set()
        for thread in threads:
            thread.join()
        with capsys.disabled():
            took = f"{len(stream.writes)} writes in {time.monotonic() - began:.0f} s"
            print(f"\n{during}: {took}, {len(stream.failures)} failed")
    assert stream.failures == []
    eventually(lambda: not client.list(WEBSITES, namespace=namespace), 180)  # it still reconciles
    for pod in client.list(PODS, namespace=HOME):
        assert pod.field("status", "containerStatuses", 0, "restartCount") == 0


def test_a_rolling_restart_fails_no_write(client, kubectl, manifests, namespace, capsys):
    before = {pod.uid for pod in await_rollout(client, kubectl)}
    with steady_writes(client, namespace, "A rolling restart", capsys):
        kubectl("apply", "-f", "-", input=manifests)  # as for an upgrade: the CA bundle must stay
        kubectl("rollout", "restart", "-n", HOME, f"deployment/{NAME}")
        assert not before & {pod.uid for pod in await_rollout(client, kubectl)}


def test_a_certificate_rotation_fails_no_write(client, kubectl, namespace, capsys):
    def certificates_served(pod):
        return sum("with a certificate" in line["message"] for line in log_of(kubectl, pod))

    def bundles():
        name = f"{NAME}.{HOME}"
        crd = client.get(CRDS, CRD).field("spec", "conversion", "webhook")
        entries = [crd]
        for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
            resource = Resource("admissionregistration.k8s.io/v1", kind)
            entries += client.get(resource, name).field("webhooks")
        return {base64.b64decode(entry["clientConfig"]["caBundle"]) for entry in entries}

    served = [(pod, certificates_served(pod)) for pod in await_rollout(client, kubectl)]
    old = client.get(SECRETS, SECRET).secret_data["ca.crt"]
    with steady_writes(client, namespace, "A certificate rotation", capsys) as stream:
        kubectl("annotate", "secret", "-n", HOME, f"{NAME}-webhook-tls", "pyclientgo/rotate=now")
        eventually(lambda: all(certificates_served(pod) > count for pod, count in served), 120)
        stream.await_more()
        # The operator would drop the old authority after ten minutes. Once it has gone, a write
        # can only pass if the new certificate is served.
        new = client.get(SECRETS, SECRET).secret_data["ca.crt"].partition(LAST_LINE)[0] + LAST_LINE
        assert new not in old
        client.patch(SECRETS, SECRET, {"data": encode_secret_data({"ca.crt": new})})
        eventually(lambda: bundles() == {new}, 60)
        stream.await_more()
