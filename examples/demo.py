"""Runs the examples on a local control plane, and removes the control plane afterwards."""

import argparse
import logging
import sys
from pathlib import Path

from kubernetes.client import V1Deployment, V1Namespace

if not __package__:  # started as a script, so the `examples` package is not on sys.path
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from examples import sample_controller
from examples.cronjob import demo as cronjob_demo
from examples.sample_controller import FOOS
from examples.volcano import demo as volcano_demo
from pyclientgo import Client, Manager, load_manifests
from pyclientgo.testing import ControlPlane, ControlPlaneError, eventually

HERE = Path(__file__).parent


def run_sample_controller(plane: ControlPlane) -> None:
    plane.install_crds(HERE / "foo-crd.yaml")
    with plane.client() as client:
        manager = Manager(client)
        sample_controller.setup(manager)
        with plane.running(manager):
            _act_as_user(client)


def _act_as_user(client: Client) -> None:
    """Make changes as a user would. After each one, wait until the controller has responded."""
    namespace = client.create(V1Namespace, {"metadata": {"generateName": "demo-"}}).name
    key = f"{namespace}/web"

    def settle(replicas: int, available: int) -> None:
        def settled() -> bool:
            spec = client.get(V1Deployment, key).field("spec")
            image = spec["template"]["spec"]["containers"][0]["image"]
            reported = client.get(FOOS, key).field("status", "availableReplicas")
            return (spec["replicas"], image, reported) == (replicas, "nginx:1.27", available)

        eventually(settled)

    print("You create a Foo that asks for 2 replicas of nginx:1.27.")
    (foo,) = load_manifests(HERE / "foo.yaml")
    client.create(FOOS, foo, namespace=namespace)
    settle(replicas=2, available=0)

    print("Both Pods become ready (there is no kubelet: the demo writes that status itself).")
    status = {"replicas": 2, "readyReplicas": 2, "availableReplicas": 2}
    client.patch(V1Deployment, key, {"status": status}, subresource="status")
    settle(replicas=2, available=2)

    print("Someone scales the Deployment to 7, and changes its image.")
    pod = {"spec": {"containers": [{"name": "main", "image": "nginx:broken"}]}}
    client.patch(V1Deployment, key, {"spec": {"replicas": 7, "template": pod}}, type="strategic")
    settle(replicas=2, available=2)

    print("Someone deletes the Deployment.")
    client.delete(V1Deployment, key)
    settle(replicas=2, available=0)

    print("You ask for 3 replicas.")
    client.patch(FOOS, key, {"spec": {"replicas": 3}})
    settle(replicas=3, available=0)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(logging.Formatter("    controller: %(message)s"))
    sample_controller.log.addHandler(handler)
    sample_controller.log.setLevel(logging.INFO)

    print("Starting etcd and kube-apiserver on this machine...", flush=True)
    with ControlPlane() as plane:
        print(f"Kubernetes {'.'.join(map(str, plane.version))} is at {plane.server}.")
        for title, run in (
            ("The sample controller (examples/sample_controller.py)", run_sample_controller),
            ("The Volcano controllers (examples/volcano)", volcano_demo.run),
            ("The CronJob controller (examples/cronjob)", cronjob_demo.run),
        ):
            print(f"\n{title}\n{'=' * len(title)}", flush=True)
            run(plane)
    print("\nDone. The control plane has been stopped and removed.")


if __name__ == "__main__":
    try:
        main()
    except ControlPlaneError as error:
        raise SystemExit(f"demo: {error}") from error
