"""Facts about built-in Kubernetes types that the classes of the `kubernetes` package lack.

They are needed when a custom resource embeds such a type, for example a Pod template. The tables
name each class without its group and version: `PodSpec` stands for `V1PodSpec`.
"""

import re

from pyclientgo.manifests._scalar_schemas import QUANTITY
from pyclientgo.manifests._structural import LIST_KEYS, LIST_TYPE, Schema
from pyclientgo.manifests._unions import int_or_string

# The fields that hold a quantity, or a list or map of quantities. Their classes say only `str`.
QUANTITIES = {
    "CSIStorageCapacity": ("capacity", "maximumVolumeSize"),
    "CapacityRequestPolicy": ("default", "validValues"),
    "CapacityRequestPolicyRange": ("max", "min", "step"),
    "CapacityRequirements": ("requests",),
    "ContainerStatus": ("allocatedResources",),
    "Counter": ("value",),
    "DeviceCapacity": ("value",),
    "DeviceRequestAllocationResult": ("consumedCapacity",),
    "EmptyDirVolumeSource": ("sizeLimit",),
    "HPAScalingRules": ("tolerance",),
    "LimitRangeItem": ("default", "defaultRequest", "max", "maxLimitRequestRatio", "min"),
    "MetricTarget": ("averageValue", "value"),
    "MetricValueStatus": ("averageValue", "value"),
    "NodeAllocatableMappedResources": ("quantity",),
    "NodeAllocatableMapping": ("capacityMultiplier", "deviceMultiplier"),
    "NodeAllocatableOverhead": ("perContainer", "perPod"),
    "NodeAllocatableOverheadResources": ("perContainer", "perPod"),
    "NodeStatus": ("allocatable", "capacity"),
    "Overhead": ("podFixed",),
    "PersistentVolumeClaimStatus": ("allocatedResources", "capacity"),
    "PersistentVolumeSpec": ("capacity",),
    "PodSpec": ("overhead",),
    "PodStatus": ("allocatedResources",),
    "ResourceFieldSelector": ("divisor",),
    "ResourceQuotaSpec": ("hard",),
    "ResourceQuotaStatus": ("hard", "used"),
    "ResourceRequirements": ("limits", "requests"),
    "ShareableCapacityStatus": ("available", "consumed", "total"),
    "VolumeResourceRequirements": ("limits", "requests"),
}

_CONTAINER: dict[str, tuple[str, ...]] = {
    "env": ("name",),
    "ports": ("containerPort", "protocol"),
    "volumeDevices": ("devicePath",),
    "volumeMounts": ("mountPath",),
}
# The keyed lists and their keys. Only Pods and Services are covered, since those are the types that
# custom resources usually embed.
KEYED_LISTS: dict[str, dict[str, tuple[str, ...]]] = {
    "Container": _CONTAINER,
    "EphemeralContainer": _CONTAINER,
    "PodSpec": {
        "containers": ("name",),
        "ephemeralContainers": ("name",),
        "hostAliases": ("ip",),
        "initContainers": ("name",),
        "resourceClaims": ("name",),
        "schedulingGates": ("name",),
        "topologySpreadConstraints": ("topologyKey", "whenUnsatisfiable"),
        "volumes": ("name",),
    },
    "ResourceRequirements": {"claims": ("name",)},
    "ServiceSpec": {"ports": ("port", "protocol")},
}


def short_name(class_name: str) -> str:
    return re.sub(r"^\w*?V\d+(?:(?:alpha|beta)\d+)?", "", class_name)


def refine(name: str, schema: Schema) -> None:
    """Add these facts, in place, to the schema of the official class that has this short name."""
    fields = schema.get("properties", {})
    for key in fields.keys() & QUANTITIES.get(name, ()):
        text = fields[key].get("items") or fields[key].get("additionalProperties") or fields[key]
        if text.get("type") == "string":  # a subclass may have given the field another type
            del text["type"]
            text |= int_or_string() | {"pattern": QUANTITY}
    for key, keys in KEYED_LISTS.get(name, {}).items():
        if set(keys) <= fields.get(key, {}).get("items", {}).get("properties", {}).keys():
            fields[key] |= {LIST_TYPE: "map", LIST_KEYS: list(keys)}
            if "protocol" in keys:  # a key needs a value, and TCP is the default in a Pod too
                fields[key]["items"]["properties"]["protocol"].setdefault("default", "TCP")
    if name == "LabelSelector":
        schema["x-kubernetes-map-type"] = "atomic"
