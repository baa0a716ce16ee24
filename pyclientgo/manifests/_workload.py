"""The Deployment that runs an operator, and the objects that go with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

NAME_LABEL = "app.kubernetes.io/name"
INSTANCE_LABEL = "app.kubernetes.io/instance"

_USER = 65532  # the user `nonroot` in distroless images
# This gives every node time to route Service traffic to a new Pod, before an old Pod is stopped.
_MIN_READY_SECONDS = 5


def restricted_namespace(name: str) -> dict[str, Any]:
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


@dataclass(frozen=True, kw_only=True)
class Workload:
    """The settings from which an operator's Deployment and its related objects are built.

    `ports` maps port names to numbers, and must include "probes". `secrets` maps each folder in the
    container to the name of the Secret that is mounted there.
    """

    name: str
    namespace: str
    labels: Mapping[str, str]
    image: str
    args: Sequence[str]
    replicas: int
    memory: str
    ports: Mapping[str, int]
    secrets: Mapping[str, str]
    grace_period: int

    def account(self) -> dict[str, Any]:
        return self._head("v1", "ServiceAccount")

    def deployment(self) -> dict[str, Any]:
        rolling = {"maxUnavailable": 0, "maxSurge": 1}
        spec = {
            "replicas": self.replicas,
            "minReadySeconds": _MIN_READY_SECONDS,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": rolling},
            "selector": self._selector(),
            "template": {"metadata": {"labels": dict(self.labels)}, "spec": self._pod()},
        }
        return self._head("apps/v1", "Deployment") | {"spec": spec}

    def disruption_budget(self) -> dict[str, Any]:
        spec = {
            "maxUnavailable": 1,
            "unhealthyPodEvictionPolicy": "AlwaysAllow",  # a broken operator must not block a drain
            "selector": self._selector(),
        }
        return self._head("policy/v1", "PodDisruptionBudget") | {"spec": spec}

    def _head(self, api_version: str, kind: str) -> dict[str, Any]:
        metadata = {"name": self.name, "namespace": self.namespace}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata}

    def _selector(self) -> dict[str, Any]:
        return {"matchLabels": dict(self.labels)}

    def _pod(self) -> dict[str, Any]:
        spread = {
            "maxSkew": 1,
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": self._selector(),
        }
        volumes = {"/tmp": {"name": "tmp", "emptyDir": {}}} | {
            folder: {"name": secret, "secret": {"secretName": secret}}
            for folder, secret in self.secrets.items()
        }
        mounts = [{"name": volume["name"], "mountPath": path} for path, volume in volumes.items()]
        return {
            "serviceAccountName": self.name,
            "terminationGracePeriodSeconds": self.grace_period,
            "enableServiceLinks": False,
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _USER,  # needed if the image names no user
                "runAsGroup": _USER,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "topologySpreadConstraints": [spread],
            "containers": [self._container() | {"volumeMounts": mounts}],
            "volumes": list(volumes.values()),
        }

    def _container(self) -> dict[str, Any]:
        return {
            "name": "operator",
            "image": self.image,
            # Escape `$`, because the kubelet expands `$(NAME)` and reads `$$` as `$`.
            "args": [arg.replace("$", "$$") for arg in self.args],
            "ports": [{"name": name, "containerPort": port} for name, port in self.ports.items()],
            "startupProbe": _probe("/healthz", period=2) | {"failureThreshold": 60},
            "livenessProbe": _probe("/healthz", period=20),
            "readinessProbe": _probe("/readyz", period=5),
            # There is no CPU limit, because throttling could delay the renewal of the Lease.
            "resources": {
                "requests": {"cpu": "100m", "memory": self.memory},
                "limits": {"memory": self.memory},
            },
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
        }


def _probe(path: str, period: int) -> dict[str, Any]:
    request = {"path": path, "port": "probes"}
    return {"httpGet": request, "periodSeconds": period, "timeoutSeconds": 5}
