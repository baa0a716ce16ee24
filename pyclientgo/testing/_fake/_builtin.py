"""Special behaviour of built-in kinds that their schemas do not show. Tables are keyed by kind."""

import base64
from typing import Any

from pyclientgo.testing._fake._shapes import Json

# The kinds that have a `metadata.generation`. It rises with each change outside `metadata` and
# `status`. For some kinds, it also rises when the `metadata` field that is named here changes.
GENERATIONS = {"Deployment": "annotations", "EndpointSlice": "labels"} | dict.fromkeys(
    (
        "CronJob",
        "CustomResourceDefinition",
        "DaemonSet",
        "DeviceClass",
        "FlowSchema",
        "Ingress",
        "IngressClass",
        "Job",
        "MutatingWebhookConfiguration",
        "NetworkPolicy",
        "Pod",
        "PodDisruptionBudget",
        "PodTemplate",
        "PriorityClass",
        "PriorityLevelConfiguration",
        "ReplicaSet",
        "ReplicationController",
        "ResourceSlice",
        "StatefulSet",
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
        "ValidatingWebhookConfiguration",
    ),
    "",
)

# A write to the status of a built-in kind can change its metadata, except for the fields listed
# here.
_ALL = ("annotations", "finalizers", "labels", "ownerReferences")
SAFE_FROM_STATUS: dict[str, tuple[str, ...]] = {
    "APIService": _ALL,
    "CustomResourceDefinition": _ALL,
    "Deployment": ("labels",),
    "FlowSchema": _ALL,
    "Pod": ("ownerReferences",),
    "PriorityLevelConfiguration": _ALL,
    "ResourceClaim": _ALL,
    "ServiceCIDR": _ALL,
    "ValidatingAdmissionPolicy": _ALL,
    "VolumeAttachment": _ALL,
}

# Only the defaults that scaling, field selectors or deletion depend on.
DEFAULTS: dict[str, dict[str, Any]] = {
    "Deployment": {"spec.replicas": 1},
    "Namespace": {"status.phase": "Active"},
    "PersistentVolume": {"status.phase": "Pending"},
    "PersistentVolumeClaim": {"status.phase": "Pending"},
    "Pod": {
        "spec.restartPolicy": "Always",
        "spec.schedulerName": "default-scheduler",
        "spec.terminationGracePeriodSeconds": 30,
    },
    "ReplicaSet": {"spec.replicas": 1},
    "ReplicationController": {"spec.replicas": 1},
    "Secret": {"type": "Opaque"},
    "Service": {"spec.type": "ClusterIP"},
    "StatefulSet": {"spec.replicas": 1},
}

# `SELECTABLE` lists the fields that a field selector can use. Each maps to the path that is read,
# and the text that an absent value is compared as.
_INVOLVED = ("apiVersion", "fieldPath", "kind", "name", "namespace", "resourceVersion", "uid")


def _as_named(*paths: str) -> dict[str, tuple[str, str]]:
    return {path: (path, "") for path in paths}


SELECTABLE: dict[str, dict[str, tuple[str, str]]] = {
    "CertificateSigningRequest": _as_named("spec.signerName"),
    "Event": _as_named("reason", "reportingComponent", "type")
    | _as_named(*(f"involvedObject.{name}" for name in _INVOLVED))
    | {"source": ("source.component", "")},
    "Job": {"status.successful": ("status.succeeded", "0")},
    "Namespace": _as_named("status.phase"),
    "Node": {"spec.unschedulable": ("spec.unschedulable", "false")},
    "Pod": _as_named("spec.nodeName", "spec.restartPolicy", "spec.schedulerName")
    | _as_named("spec.serviceAccountName", "status.nominatedNodeName")
    | _as_named("status.phase", "status.podIP")
    | {"spec.hostNetwork": ("spec.hostNetwork", "false")},
    "ReplicationController": {"status.replicas": ("status.replicas", "0")},
    "ResourceSlice": _as_named("spec.driver", "spec.nodeName"),
    "Secret": _as_named("type"),
    "Service": _as_named("spec.clusterIP", "spec.type"),
}

# A real server lets an update create these kinds. So updating a deleted object fails with a
# Conflict on its uid, instead of NotFound.
CREATED_BY_UPDATE = (
    "ClusterRole",
    "ClusterRoleBinding",
    "Endpoints",
    "Event",
    "Lease",
    "LimitRange",
    "Role",
    "RoleBinding",
    "RuntimeClass",
    "Service",
)
ORPHANS_BY_DEFAULT = ("Job", "ReplicationController")
IGNORES_PROPAGATION = ("Event",)
DELETE_RETURNS_OBJECT = (
    "CSIDriver",
    "CSINode",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Pod",
    "PodTemplate",
    "ResourceClaim",
    "ResourceClaimTemplate",
    "ResourceQuota",
    "Service",
    "ServiceAccount",
    "StorageClass",
    "VolumeAttachment",
    "VolumeAttributesClass",
)
_TAKE_ANY_FINALIZER = (
    "APIService",
    "CustomResourceDefinition",
    "Lease",
    "MutatingWebhookConfiguration",
    "PodDisruptionBudget",
    "RuntimeClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
)


def finalizers_need_domain(api_version: str, kind: str, subresource: str) -> bool:
    """Whether a finalizer with no domain, such as "cleanup", is refused.

    For a custom kind, `kind` is empty and the answer is no.
    """
    if (api_version, kind) == ("v1", "Event") or (kind, subresource) == ("CronJob", "status"):
        return False
    return bool(kind) and kind not in _TAKE_ANY_FINALIZER


def complete(kind: str, obj: Json) -> None:
    """Fill in defaults, as the server does when it decodes the body of a built-in kind."""
    for path, value in DEFAULTS.get(kind, {}).items():
        holder, _, name = path.rpartition(".")
        (obj[holder] if holder else obj).setdefault(name, value)
    if kind == "Secret":
        for key, text in obj.pop("stringData", {}).items():
            obj.setdefault("data", {})[key] = base64.b64encode(text.encode()).decode()
    if kind == "Namespace" and (name := obj["metadata"].get("name", "")):
        obj["metadata"].setdefault("labels", {})["kubernetes.io/metadata.name"] = name


def prepare(kind: str, obj: Json, live: Json | None) -> None:
    """Make the changes that the server makes to a built-in kind just before storing it."""
    if kind == "Pod" and live is None:
        obj["status"]["phase"] = "Pending"
    if kind == "Namespace":
        obj["spec"] = live["spec"] if live else {"finalizers": ["kubernetes"]}
    if kind == "CustomResourceDefinition" and live is None:
        conditions = [{"type": t, "status": "True"} for t in ("NamesAccepted", "Established")]
        obj["status"] = {"acceptedNames": obj["spec"]["names"], "conditions": conditions}
