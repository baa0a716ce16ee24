"""A complete operator: each Website gets a Deployment and an entry in its namespace's directory.

    python examples/website_operator.py manifests --local | kubectl apply -f -
    python examples/website_operator.py
    kubectl apply -f examples/deploy/website.yaml

The Website owns its Deployment, so Kubernetes deletes the two together. The directory is a
ConfigMap that stands in for an external system such as DNS. All Websites of a namespace share it,
so a finalizer removes a deleted Website's entry.

The CRD has two versions, a default and a validation. These use webhooks, which work only when the
operator runs in the cluster. docs/production.md shows how to deploy and shard the operator.
"""

import argparse
import re
from contextlib import suppress
from typing import Annotated, Any

from kubernetes.client import V1Condition, V1ConfigMap, V1Deployment, V1ObjectMeta
from pydantic import Field

from pyclientgo import Manager, Model, Object, Resource, TerminalError, run_operator
from pyclientgo.errors import Invalid, NotFound
from pyclientgo.manifests import Rule, crd
from pyclientgo.webhooks import AdmissionRequest, Denied

NAME = "website-operator"
FINALIZER = "example.com/directory"
DIRECTORY = "website-directory"
MANAGED_BY = "app.kubernetes.io/managed-by"
HOST_NAME = re.compile(r"(\*\.)?([-A-Za-z0-9]+\.)*[-A-Za-z0-9]+")
COLUMNS = {
    "Host": ".spec.host",
    "Ready": '.status.conditions[?(@.type=="Ready")].status',
    "Age": ".metadata.creationTimestamp",
}

short_name = Rule("size(self.metadata.name) <= 63", "the name must fit in a label: 63 characters")
Host = Annotated[str, Field(min_length=1, max_length=253)]


class Server(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, lt=2**31)


class WebsiteSpec(Server):
    host: Host | None = Field(default=None, description="By default NAME.NAMESPACE.example.com.")


class NextWebsiteSpec(Model):
    """Version 2 moves the image and the replicas under `server`."""

    host: Host | None = Field(default=None, description="By default NAME.NAMESPACE.example.com.")
    server: Server


class WebsiteStatus(Model):
    conditions: list[V1Condition] | None = None


@short_name
class Website(Model):
    metadata: V1ObjectMeta
    spec: WebsiteSpec
    status: WebsiteStatus | None = None


@short_name
class NextWebsite(Model):
    metadata: V1ObjectMeta
    spec: NextWebsiteSpec
    status: WebsiteStatus | None = None


WEBSITES = Resource("example.com/v1", "Website", model=Website)
NEXT_WEBSITES = Resource("example.com/v2beta1", "Website", model=NextWebsite)


def setup(manager: Manager, selector: str | None = None) -> None:
    manager.define(crd(WEBSITES, NEXT_WEBSITES, columns=COLUMNS))  # the first version is stored
    add_webhooks(manager)
    add_controller(manager, selector)


def add_webhooks(manager: Manager) -> None:
    """The mutator and the validator always get a v1 Website, whichever version was written."""

    @manager.mutator(WEBSITES)
    def default_host(request: AdmissionRequest[Website]) -> None:
        if request.object.name:  # with generateName, the name is still empty on create
            request.object.spec.host = host_of(request.object)

    @manager.validator(WEBSITES)
    def check_host(request: AdmissionRequest[Website]) -> None:
        host = request.object.spec.host
        if host is None or (request.old and request.old.spec.host == host):
            return  # an unchanged host passes, so older Websites can still be scaled and deleted
        if not HOST_NAME.fullmatch(host):
            raise Denied(f"spec.host must be a name such as shop.example.com, not {host!r}")

    @manager.converter(WEBSITES, NEXT_WEBSITES)
    def up(site: Object[Website]) -> dict[str, Any]:
        server = Server(image=site.spec.image, replicas=site.spec.replicas)
        return {"spec": NextWebsiteSpec(host=site.spec.host, server=server)}

    @manager.converter(NEXT_WEBSITES, WEBSITES)
    def down(site: Object[NextWebsite]) -> dict[str, Any]:
        return {"spec": WebsiteSpec(host=site.spec.host, **site.spec.server.model_dump())}


def add_controller(manager: Manager, selector: str | None) -> None:
    """Reconcile the Websites that match `selector`; None means all."""
    manager.permit(V1ConfigMap, "create", "patch", names=[DIRECTORY])
    client, recorder = manager.client, manager.recorder
    websites = manager.informers.informer(WEBSITES, label_selector=selector)
    deployments = manager.informers.informer(
        V1Deployment,
        label_selector=",".join(filter(None, [f"{MANAGED_BY}={NAME}", selector])),
    )

    # Nothing watches the directory, so an hourly resync repairs it.
    @manager.controller(websites, owns=[deployments], workers=4, resync=3600)
    def reconcile(key: str) -> None:
        site = websites.lister.get(key)
        if site is None:  # it was deleted, or has moved to another shard
            return
        if site.deletion_timestamp:
            if site.remove_finalizer(FINALIZER):
                unlist(site)
                client.update(site)
            return
        # Add the finalizer first, so that a crash cannot leave an entry that is never removed.
        if site.add_finalizer(FINALIZER):
            site = client.update(site)
        client.apply(V1ConfigMap, listing(site), field_manager=f"{NAME}-{site.uid}", force=True)
        try:
            child = client.apply(
                V1Deployment, deployment(site), owner=site, field_manager=NAME, force=True
            )
        except Invalid as error:
            report(site, False, "Rejected", error.message)
            raise TerminalError(error.message) from error
        wanted, updated = site.spec.replicas, child.field("status", "updatedReplicas", default=0)
        if (
            child.field("status", "observedGeneration") == child.generation
            and child.field("status", "replicas", default=0) == updated == wanted
            and child.field("status", "availableReplicas", default=0) == wanted
        ):
            report(site, True, "Available", f"{wanted} replicas serve {host_of(site)}")
        else:
            report(site, False, "Progressing", f"waiting for Deployment {child.name}")

    def report(site: Object[Website], ready: bool, reason: str, message: str) -> None:
        if site.set_condition("Ready", ready, reason=reason, message=message):
            client.update_status(site)
            (recorder.warning if reason == "Rejected" else recorder.normal)(site, reason, message)

    def unlist(site: Object[Website]) -> None:
        with suppress(NotFound):
            client.patch(V1ConfigMap, f"{site.namespace}/{DIRECTORY}", {"data": {site.name: None}})


def host_of(site: Object[Website]) -> str:
    return site.spec.host or f"{site.name}.{site.namespace}.example.com"


def listing(site: Object[Website]) -> dict[str, Any]:
    return {
        "metadata": {"namespace": site.namespace, "name": DIRECTORY},
        "data": {site.name: host_of(site)},
    }


def deployment(site: Object[Website]) -> dict[str, Any]:
    pod_labels = {"example.com/website": site.name}
    return {
        "metadata": {
            "name": site.name,
            # Copy the Website's labels, so that `--selector` matches both objects or neither.
            "labels": {**site.labels, MANAGED_BY: NAME},
        },
        "spec": {
            "replicas": site.spec.replicas,
            # A selector is immutable, so the server rejects an apply to someone else's Deployment.
            "selector": {"matchLabels": pod_labels},
            "template": {
                "metadata": {"labels": pod_labels},
                "spec": {"containers": [{"name": "web", "image": site.spec.image}]},
            },
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs a Deployment for each Website.")
    parser.add_argument("--selector", help="only the Websites that match this label selector")
    run_operator(
        lambda manager, flags: setup(manager, flags.selector),
        name=NAME,
        parser=parser,
        install_namespace="website-system",
    )


if __name__ == "__main__":
    main()
