"""The data set: Deployments as a Helm chart would make them, each for a service of its own."""

import random
from typing import Any

from benchmarks.harness.pods import SCHEDULER

Json = dict[str, Any]


def deployment(index: int) -> Json:
    """Return the Deployment to create. The same index always gives the same Deployment."""
    rng = random.Random(index)
    name = f"service-{index:05d}"
    version = f"1.{rng.randrange(40)}.{rng.randrange(9)}"
    selector = {"app.kubernetes.io/name": name, "app.kubernetes.io/instance": f"shop-{index % 50}"}
    labels = selector | {
        "app.kubernetes.io/version": version,
        "app.kubernetes.io/managed-by": "Helm",
    }
    pod = {
        "containers": [_container(name, version, rng)],
        "volumes": [
            {"name": "config", "configMap": {"name": f"{name}-config"}},
            {"name": "scratch", "emptyDir": {"sizeLimit": "64Mi"}},
        ],
        "securityContext": {"runAsNonRoot": True, "runAsUser": 10001},
        "schedulerName": SCHEDULER,
    }
    annotations = {"checksum/config": rng.randbytes(32).hex(), "prometheus.io/scrape": "true"}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {
            "name": name,
            "labels": labels,
            "annotations": {
                "deployment.kubernetes.io/revision": "1",
                "meta.helm.sh/release-name": selector["app.kubernetes.io/instance"],
            },
        },
        "spec": {
            "replicas": 3,
            "selector": {"matchLabels": selector},
            "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod},
        },
    }


def status(name: str) -> Json:
    """Return a finished rollout's status, as a merge patch that removes `observedGeneration`."""
    time = "2025-01-01T00:00:00Z"
    conditions = {
        "Available": ("MinimumReplicasAvailable", "Deployment has minimum availability."),
        "Progressing": (
            "NewReplicaSetAvailable",
            f'ReplicaSet "{name}-6d4cf56db6" has successfully progressed.',
        ),
    }
    return {
        "observedGeneration": None,
        **dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 3),
        "conditions": [
            {
                "type": kind,
                "status": "True",
                "reason": reason,
                "message": message,
                "lastUpdateTime": time,
                "lastTransitionTime": time,
            }
            for kind, (reason, message) in conditions.items()
        ],
    }


def _container(name: str, version: str, rng: random.Random) -> Json:
    password = {"secretKeyRef": {"name": f"{name}-database", "key": "password"}}
    memory = f"{rng.choice((128, 256, 512))}Mi"
    return {
        "name": "server",
        "image": f"registry.example.com/shop/{name}:{version}",
        "args": ["--listen=:8080", "--config=/etc/service/config.yaml"],
        "env": [
            {"name": "LOG_LEVEL", "value": "info"},
            {"name": "DATABASE_HOST", "value": f"{name}-db.storage.svc.cluster.local"},
            {"name": "DATABASE_PASSWORD", "valueFrom": password},
            {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        ],
        "ports": [
            {"name": "http", "containerPort": 8080},
            {"name": "metrics", "containerPort": 9090},
        ],
        "resources": {
            "limits": {"memory": memory},
            "requests": {"cpu": f"{rng.choice((100, 250, 500))}m", "memory": memory},
        },
        "livenessProbe": {
            "httpGet": {"path": "/healthz", "port": "http"},
            "initialDelaySeconds": 10,
        },
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": "http"}},
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/service", "readOnly": True},
            {"name": "scratch", "mountPath": "/tmp"},
        ],
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
