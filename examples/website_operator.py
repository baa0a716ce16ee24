"""A complete operator: each Website gets a Deployment and a line in its namespace's directory.

    kubectl apply -f examples/deploy/crd.yaml
    python -m examples.website_operator
    kubectl apply -f examples/deploy/website.yaml

The Deployment is owned by its Website, so Kubernetes removes it. The directory, a ConfigMap that
stands in for something like DNS, is shared, so a finalizer takes the line out.
docs/production.md shows how to deploy and shard it.
"""

import argparse
import logging
from contextlib import suppress
from typing import Any

from kubernetes.client import V1Condition, V1ConfigMap, V1Deployment, V1ObjectMeta

from pyclientgo import Client, Manager, Model, Object, Resource, TerminalError
from pyclientgo.errors import Error, Invalid, NotFound

NAME = "website-operator"
FINALIZER = "example.com/directory"
DIRECTORY = "website-directory"
MANAGED_BY = "app.kubernetes.io/managed-by"


class WebsiteSpec(Model):
    host: str
    image: str
    replicas: int


class WebsiteStatus(Model):
    conditions: list[V1Condition] | None = None


class Website(Model):
    metadata: V1ObjectMeta
    spec: WebsiteSpec
    status: WebsiteStatus | None = None


WEBSITES = Resource("example.com/v1", "Website", model=Website)


def add_controller(manager: Manager, namespaces: list[str] | None, selector: str | None) -> None:
    """Reconcile the Websites that are in `namespaces` and match `selector`; None means all."""
    client, recorder = manager.client, manager.recorder
    websites = manager.informers.informer(WEBSITES, namespaces=namespaces, label_selector=selector)
    deployments = manager.informers.informer(
        V1Deployment,
        namespaces=namespaces,
        label_selector=",".join(filter(None, [f"{MANAGED_BY}={NAME}", selector])),
    )

    # Nothing watches the directory, so an hourly resync repairs it.
    @manager.controller(websites, owns=[deployments], workers=4, resync=3600)
    def reconcile(key: str) -> None:
        site = websites.lister.get(key)
        if site is None:  # it is gone, or has moved to another shard
            return
        if site.deletion_timestamp:
            if site.remove_finalizer(FINALIZER):
                unlist(site)
                client.update(site)
            return
        # The finalizer comes first, so that a crash cannot leave a line that nobody removes.
        if site.add_finalizer(FINALIZER):
            site = client.update(site)
        client.apply(V1ConfigMap, listing(site), field_manager=f"{NAME}-{site.uid}", force=True)
        try:
            child = client.apply(V1Deployment, deployment(site), field_manager=NAME, force=True)
        except Invalid as error:
            report(site, False, "Rejected", error.message)
            raise TerminalError(error.message) from error
        wanted, updated = site.spec.replicas, child.field("status", "updatedReplicas", default=0)
        if (
            child.field("status", "observedGeneration") == child.generation
            and child.field("status", "replicas", default=0) == updated == wanted
            and child.field("status", "availableReplicas", default=0) == wanted
        ):
            report(site, True, "Available", f"{wanted} replicas serve {site.spec.host}")
        else:
            report(site, False, "Progressing", f"waiting for Deployment {child.name}")

    def report(site: Object[Website], ready: bool, reason: str, message: str) -> None:
        if site.set_condition("Ready", ready, reason=reason, message=message):
            client.update_status(site)
            (recorder.warning if reason == "Rejected" else recorder.normal)(site, reason, message)

    def unlist(site: Object[Website]) -> None:
        with suppress(NotFound):
            client.patch(V1ConfigMap, f"{site.namespace}/{DIRECTORY}", {"data": {site.name: None}})


def listing(site: Object[Website]) -> dict[str, Any]:
    return {
        "metadata": {"namespace": site.namespace, "name": DIRECTORY},
        "data": {site.name: site.spec.host},
    }


def deployment(site: Object[Website]) -> dict[str, Any]:
    pod_labels = {"example.com/website": site.name}
    return {
        "metadata": {
            "namespace": site.namespace,
            "name": site.name,
            # With its parent's labels, the child is always in its parent's shard.
            "labels": {**site.labels, MANAGED_BY: NAME},
            "ownerReferences": [site.controller_reference()],
        },
        "spec": {
            "replicas": site.spec.replicas,
            # A selector cannot change, so applying over a stranger's Deployment is rejected.
            "selector": {"matchLabels": pod_labels},
            "template": {
                "metadata": {"labels": pod_labels},
                "spec": {"containers": [{"name": "web", "image": site.spec.image}]},
            },
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs a Deployment for each Website.")
    parser.add_argument("--kubeconfig", help="default: KUBECONFIG, ~/.kube/config or in-cluster")
    parser.add_argument("--lease", metavar="[NAMESPACE/]NAME", help="elect a leader on this Lease")
    parser.add_argument("--probes", metavar="HOST:PORT", help="serve /healthz and /readyz")
    parser.add_argument("--metrics", metavar="HOST:PORT", help="serve /metrics")
    parser.add_argument("--namespace", action="append", help="only this namespace; repeatable")
    parser.add_argument("--selector", help="only the Websites that match this label selector")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s %(message)s")

    try:
        path = args.kubeconfig
        with Client.from_environment() if path is None else Client.from_kubeconfig(path) as client:
            manager = Manager(
                client,
                name=NAME,
                leader_election=args.lease,
                probes=args.probes,
                metrics=args.metrics,
            )
            add_controller(manager, args.namespace, args.selector)
            manager.run()
    except (Error, ValueError) as error:  # a lost Lease, too: exit, and be restarted as a candidate
        raise SystemExit(f"{NAME}: {error}") from error


if __name__ == "__main__":
    main()
