"""The sample controller, as a process, on the real API server."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from kubernetes.client import V1Deployment

from examples.sample_controller import FOOS, new_deployment
from pyclientgo.testing import eventually

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "examples.sample_controller"]
FOO = {"metadata": {"name": "web"}, "spec": {"image": "nginx", "replicas": 2}}


@pytest.fixture(scope="module")
def log(control_plane, tmp_path_factory):
    """Runs the controller, and yields the file that it logs to."""
    control_plane.install_crds(ROOT / "examples/foo-crd.yaml")
    path = tmp_path_factory.mktemp("sample") / "log"
    command = [*COMMAND, f"--kubeconfig={control_plane.kubeconfig}"]
    with path.open("w") as file, subprocess.Popen(command, cwd=ROOT, stderr=file) as process:
        try:
            yield path
            process.send_signal(signal.SIGTERM)
            assert process.wait(30) == 0
        finally:
            process.kill()


def test_a_foo_gets_a_deployment_that_is_repaired_and_reported(log, kube_client, kube_namespace):
    foo = kube_client.create(FOOS, FOO, namespace=kube_namespace)

    def conforms():
        deployment = kube_client.get(V1Deployment, foo.key)
        return (deployment.spec.replicas, deployment.controller.uid) == (2, foo.uid)

    eventually(conforms, 60)
    kube_client.patch(V1Deployment, foo.key, {"spec": {"replicas": 7}})
    eventually(conforms)
    kube_client.delete(V1Deployment, foo.key)
    eventually(conforms)
    status = {"replicas": 2, "readyReplicas": 1, "availableReplicas": 1}
    kube_client.patch(V1Deployment, foo.key, {"status": status}, subresource="status")
    eventually(lambda: kube_client.get(FOOS, foo.key).field("status", "availableReplicas") == 1)


def test_someone_elses_deployment_is_left_alone(log, kube_client, kube_namespace):
    other = kube_client.create(FOOS, FOO | {"metadata": {"name": "x"}}, namespace=kube_namespace)
    body = new_deployment(other) | {"metadata": {"name": "web"}}
    theirs = kube_client.create(V1Deployment, body, namespace=kube_namespace)
    kube_client.create(FOOS, FOO | {"spec": {"image": "other"}}, namespace=kube_namespace)
    eventually(lambda: f"left Deployment {theirs.key} alone" in log.read_text(), 60)
    assert kube_client.get(V1Deployment, theirs.key) == theirs


@pytest.mark.parametrize("example", ["sample_controller", "pod_watcher", "website_operator"])
@pytest.mark.parametrize("path", ["nowhere", ""])
def test_a_bad_kubeconfig_is_one_line_and_no_other_is_tried(control_plane, example, path):
    done = subprocess.run(
        [sys.executable, "-m", f"examples.{example}", f"--kubeconfig={path}"],
        cwd=ROOT,
        env=os.environ | {"KUBECONFIG": str(control_plane.kubeconfig)},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "kubeconfig" in done.stderr
