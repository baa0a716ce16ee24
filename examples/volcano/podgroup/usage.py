"""Computes how much one pod counts against a ResourceQuota."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal

from kubernetes.client import V1Container, V1Pod, V1PodSpec

from pyclientgo import Object, Quantity

Amounts = dict[str, Quantity]
Bound = Literal["requests", "limits"]

STANDARD_RESOURCES = ("cpu", "memory", "ephemeral-storage")


def quota_usage(pod: Object[V1Pod], now: datetime) -> Amounts:
    """Return the pod's usage, under a ResourceQuota's names, such as `requests.cpu`."""
    usage = {"count/pods": Quantity(1)}
    if is_finished(pod) or _is_past_grace_period(pod, now) or pod.spec is None:
        return usage
    usage["pods"] = Quantity(1)

    overhead = _amounts(pod.spec.overhead)
    for name, amount in _sum(_peak(pod.spec, "requests"), overhead).items():
        if name in STANDARD_RESOURCES or name.startswith("hugepages-") or _is_extended(name):
            usage[name] = usage[f"requests.{name}"] = amount
    for name, amount in _peak(pod.spec, "limits").items():
        if name in STANDARD_RESOURCES:
            usage[f"limits.{name}"] = amount + overhead.get(name, Quantity()) if amount else amount
    return usage


def is_finished(pod: Object[V1Pod]) -> bool:
    return pod.field("status", "phase") in ("Succeeded", "Failed")


def _is_past_grace_period(pod: Object[V1Pod], now: datetime) -> bool:
    grace = pod.field("metadata", "deletionGracePeriodSeconds")
    if pod.deletion_timestamp is None or grace is None:
        return False
    return now - pod.deletion_timestamp > timedelta(seconds=grace)


def _is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


def _peak(spec: V1PodSpec, bound: Bound) -> Amounts:
    """Return, for each resource, the most that the pod's containers need at any one time.

    Init containers run one at a time. A sidecar starts in order among them, and then keeps running.
    """
    sidecars: Amounts = {}
    stages = []
    for container in spec.init_containers or []:
        stages.append(_sum(sidecars, _declared(container, bound)))
        if container.restart_policy == "Always":
            sidecars = stages[-1]
    stages.append(_sum(sidecars, *(_declared(container, bound) for container in spec.containers)))
    names = {name for stage in stages for name in stage}
    return {name: max(stage[name] for stage in stages if name in stage) for name in names}


def _declared(container: V1Container, bound: Bound) -> Amounts:
    return _amounts(getattr(container.resources, bound) if container.resources else None)


def _amounts(resources: Mapping[str, str] | None) -> Amounts:
    return {name: Quantity(text) for name, text in (resources or {}).items()}


def _sum(*parts: Amounts) -> Amounts:
    total: Amounts = {}
    for part in parts:
        for name, amount in part.items():
            total[name] = total.get(name, Quantity()) + amount
    return total
