"""Decides which PodGroup a pod belongs to, and what that group should contain. No I/O."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from kubernetes.client import V1ObjectMeta, V1OwnerReference, V1Pod

from examples.volcano.framework import COMPONENT
from examples.volcano.models import (
    NetworkTopology,
    PodGroup,
    PodGroupSpec,
    PodGroupStatus,
    ResourceList,
)
from examples.volcano.podgroup.usage import is_finished, quota_usage
from pyclientgo import Object, Quantity

PREFIX = "volcano.sh/"  # every label and annotation that we set on a group starts with this
GROUP_NAME = "scheduling.k8s.io/group-name"
QUEUE_NAME = "scheduling.volcano.sh/queue-name"
MIN_MEMBER = "scheduling.volcano.sh/group-min-member"
PREEMPTABLE = "volcano.sh/preemptable"
COOLDOWN_TIME = "volcano.sh/cooldown-time"
REVOCABLE_ZONE = "volcano.sh/revocable-zone"
MIN_AVAILABLE = "volcano.sh/jdb-min-available"
MAX_UNAVAILABLE = "volcano.sh/jdb-max-unavailable"
TOPOLOGY_MODE = "volcano.sh/network-topology-mode"
TOPOLOGY_TIER = "volcano.sh/network-topology-highest-tier"

# Stricter than int(), which also accepts " 2", "1_0" and non-ASCII digits.
_DECIMAL = re.compile(r"([+-]?)0*([0-9]{1,19})")


def group_name(uid: str) -> str:
    return f"podgroup-{uid}"


def group_name_for(pod: Object[V1Pod]) -> str:
    """Pods with the same controlling owner share a group; a bare pod has its own."""
    return group_name((pod.controller or pod).uid)


def representative(workload: Object[Any], pods: Iterable[Object[V1Pod]]) -> Object[V1Pod] | None:
    """Return the pod to build the workload's group from: its first live, up-to-date pod by name."""

    def is_eligible(pod: Object[V1Pod]) -> bool:
        if pod.namespace != workload.namespace:
            return False
        if pod.controller is None or pod.controller.uid != workload.uid:
            return False
        if workload.resource.kind == "StatefulSet":
            revision = workload.field("status", "updateRevision")
            if revision is None or pod.labels.get("controller-revision-hash") != revision:
                return False
        return pod.deletion_timestamp is None and not is_finished(pod)

    return next(filter(is_eligible, sorted(pods, key=lambda pod: pod.name)), None)


def desired_group(pod: Object[V1Pod], inherited: Mapping[str, str], now: datetime) -> PodGroup:
    """Return the group that `pod` should have. `inherited` holds its owners' annotations."""
    members = _parse_count(inherited.get(MIN_MEMBER), bits=32)
    if members is None:
        members = 1
    usage = quota_usage(pod, now) if members else {}
    return PodGroup(
        metadata=V1ObjectMeta(
            name=group_name_for(pod),
            namespace=pod.namespace,
            owner_references=_owners(pod),
            labels=_pick(pod.labels, PREEMPTABLE, COOLDOWN_TIME),
            annotations=_annotations(pod.annotations, inherited),
        ),
        spec=PodGroupSpec(
            min_member=members,
            min_resources={name: str(amount * members) for name, amount in usage.items()},
            queue=pod.annotations.get(QUEUE_NAME) or None,
            priority_class_name=pod.field("spec", "priorityClassName") or None,
            network_topology=_topology(pod.annotations),
        ),
        status=PodGroupStatus(phase="Pending"),
    )


def bring_up_to_date(group: PodGroup, desired: PodGroup) -> None:
    """Copy what `desired` sets into `group`, and remove what we set earlier but no longer want.

    The status is kept, and so is anything that another client has added.
    """
    for part in ("labels", "annotations"):
        stored = getattr(group.metadata, part) or {}
        kept = {
            key: value
            for key, value in stored.items()
            if not key.startswith(PREFIX) or _is_set_by_others(group, "metadata", part, key)
        }
        if (merged := kept | (getattr(desired.metadata, part) or {})) != stored:
            setattr(group.metadata, part, merged or None)

    spec, wanted = group.spec, desired.spec
    if (spec.min_member or 0) != wanted.min_member:  # Go clients drop a zero when they write
        spec.min_member = wanted.min_member
    if _by_value(spec.min_resources) != _by_value(wanted.min_resources):
        spec.min_resources = wanted.min_resources
    if wanted.queue:  # if the pod names no queue, see `may_have_lost_its_queue`
        spec.queue = wanted.queue
    if wanted.priority_class_name or not _is_set_by_others(group, "spec", "priorityClassName"):
        spec.priority_class_name = wanted.priority_class_name
    if wanted.network_topology or not _is_set_by_others(group, "spec", "networkTopology"):
        spec.network_topology = wanted.network_topology


def may_have_lost_its_queue(group: PodGroup, desired: PodGroup) -> bool:
    """Whether the group has a queue that its pod does not name, and that no other client set.

    Either the pod used to name that queue, or admission chose it. `managedFields` shows both as
    ours.
    """
    if desired.spec.queue or group.spec.queue in (None, "default"):
        return False
    return not _is_set_by_others(group, "spec", "queue")


def _is_set_by_others(group: PodGroup, *path: str) -> bool:
    """Whether `managedFields` says that another client set the field at `path`.

    The client that set the owner references created the group. It counts as this manager, renamed.
    """

    def has(fields: Any, *path: str) -> bool:
        for name in path:
            fields = (fields or {}).get(f"f:{name}")
        return fields is not None

    return any(
        has(entry.fields_v1, *path)
        for entry in group.metadata.managed_fields or []
        if entry.manager != COMPONENT and not has(entry.fields_v1, "metadata", "ownerReferences")
    )


def _owners(pod: Object[V1Pod]) -> list[V1OwnerReference] | None:
    if pod.controller and pod.metadata:
        return pod.metadata.owner_references
    return [pod.controller_reference()]


def _annotations(own: Mapping[str, str], inherited: Mapping[str, str]) -> dict[str, str]:
    budget = MIN_AVAILABLE if MIN_AVAILABLE in own else MAX_UNAVAILABLE
    base = {key: value for key, value in inherited.items() if key.startswith(PREFIX)}
    return base | _pick(own, PREEMPTABLE, COOLDOWN_TIME, REVOCABLE_ZONE, budget)


def _topology(annotations: Mapping[str, str]) -> NetworkTopology | None:
    if TOPOLOGY_MODE not in annotations and TOPOLOGY_TIER not in annotations:
        return None
    return NetworkTopology(
        mode="soft" if annotations.get(TOPOLOGY_MODE, "").lower() == "soft" else "hard",
        highest_tier_allowed=_parse_count(annotations.get(TOPOLOGY_TIER), bits=64),
    )


def _parse_count(text: str | None, *, bits: int) -> int | None:
    """Parse a decimal. Returns None if it is malformed, negative or too large for `bits` bits."""
    if match := _DECIMAL.fullmatch(text or ""):
        value = int(match[1] + match[2])
        if 0 <= value < 2 ** (bits - 1):
            return value
    return None


def _pick(values: Mapping[str, str], *keys: str) -> dict[str, str]:
    return {key: values[key] for key in keys if key in values}


def _by_value(resources: ResourceList | None) -> dict[str, Quantity]:
    return {name: Quantity(amount) for name, amount in (resources or {}).items()}
