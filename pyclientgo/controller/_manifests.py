"""Everything that a cluster needs for one Manager, in the order in which to apply it."""

import argparse
import logging
import math
from dataclasses import replace
from typing import Any

from pyclientgo.controller._manager import Manager, parts_of
from pyclientgo.controller._server import Address
from pyclientgo.errors import ConfigError
from pyclientgo.manifests._internal import (
    NAME_LABEL,
    Workload,
    restricted_namespace,
    rights_in,
    roles,
)
from pyclientgo.webhooks._internal import Installation

_log = logging.getLogger("pyclientgo.manager")

_WEBHOOK_DRAIN = 15  # the longest that webhooks serve after a stop, while the work drains
_RELEASE = 15  # seconds to release the Lease, write the last Events and exit


def for_local_run(manager: Manager) -> list[dict[str, Any]]:
    """The manifests for an operator that runs outside the cluster, with its user's own rights."""
    installation = parts_of(manager).webhooks.installation()
    if installation.url is not None:
        return [*installation.crds(), *_configurations(manager, installation)]
    crds = installation.crds()
    converted = {definition.name for definition in installation.registry.converted()}
    for crd in crds:
        if crd["metadata"]["name"] in converted:  # nothing could convert the other versions
            del crd["spec"]["conversion"]
            for version in crd["spec"]["versions"]:
                version["served"] = bool(version.get("storage"))
    return crds


def for_cluster(
    manager: Manager,
    options: argparse.Namespace,
    *,
    name: str,
    labels: dict[str, str],
    args: list[str],
    with_namespace: bool,
) -> list[dict[str, Any]]:
    """The manifests for an operator that runs in the cluster.

    `options` are the flags of the `manifests` command. `name`, `labels` and `args` are the
    Deployment's.
    """
    parts = parts_of(manager)
    settings, installation = parts.webhooks.settings, parts.webhooks.installation()
    if options.instance:  # the instances share their webhooks, whatever each one watches
        installation = replace(installation, namespaces=())
    namespace, has_webhooks = installation.namespace, installation.registry.has_handlers
    webhooks_at = Address(settings.host, settings.port) if has_webhooks else None
    addresses = {"probes": parts.probes_at, "metrics": parts.metrics_at}
    is_mounted = has_webhooks and settings.cert_dir is not None
    drain = parts.shutdown_timeout
    workload = Workload(
        name=name,
        namespace=namespace,
        labels=labels,
        image=options.image,
        args=args,
        replicas=options.replicas,
        memory=options.memory,
        ports=_ports(addresses | {"webhooks": webhooks_at}),
        secrets={str(settings.cert_dir): installation.secret_name} if is_mounted else {},
        grace_period=math.ceil(max(3600 if drain is None else drain, _WEBHOOK_DRAIN)) + _RELEASE,
    )
    rights = set(parts.rights)
    if not is_mounted:
        rights |= {*rights_in(installation.role_rules(), namespace)}
        rights |= {*rights_in(installation.cluster_rules())}
    shared = {NAME_LABEL: labels[NAME_LABEL]}
    # The Service names its target port, so it skips the Pods of an earlier version without
    # webhooks.
    services = [installation.service(shared, "webhooks")] if has_webhooks else []
    own = [workload.account(), *roles(rights, namespace, name)]
    return [
        *([restricted_namespace(namespace)] if with_namespace else []),
        *installation.crds(),
        *_labelled(own, labels),
        *_labelled(services, shared),
        *_labelled([workload.deployment(), workload.disruption_budget()], labels),
        *_labelled(_configurations(manager, installation), shared),
    ]


def _configurations(manager: Manager, installation: Installation) -> list[dict[str, Any]]:
    plurals = parts_of(manager).rights.guessed_plurals()
    for resource, plural in plurals.items():
        _log.warning("guessed %r as the plural of %s: give its Resource plural=", plural, resource)
    return installation.configurations(plurals)


def _ports(addresses: dict[str, Address | None]) -> dict[str, int]:
    ports: dict[str, int] = {}
    for name, address in addresses.items():
        if address is None:
            continue
        if address.host not in ("", "0.0.0.0", "::") or address.port == 0:
            raise ConfigError(f"a Pod cannot be reached at --{name}={address}: give just :PORT")
        if address.port not in ports.values():  # probes and metrics may share one
            ports[name] = address.port
        elif name == "webhooks":
            raise ConfigError(f"--webhooks={address} needs a port of its own")
    return ports


def _labelled(documents: list[dict[str, Any]], labels: dict[str, str]) -> list[dict[str, Any]]:
    return [each | {"metadata": each["metadata"] | {"labels": dict(labels)}} for each in documents]
