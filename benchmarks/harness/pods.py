"""The two data sets: Pods of about 6 KB as served, with status and managedFields.

`replica` resembles the Pods of Deployments: 100 workloads made from one chart, each with as many
replicas as the total requires. `diverse` is deliberately hard to compress: every Pod is a workload
of its own, with its own shape, names, images, settings and random tokens.

A Pod is determined by its data set and its index, so every run and process sees the same data.
"""

import base64
import random
import uuid
from datetime import UTC, datetime, timedelta
from typing import Any

Json = dict[str, Any]

DATA_SETS = ("replica", "diverse")
WORKLOADS = 100
# No scheduler has this name, so on a real cluster the Pods never reach a node.
SCHEDULER = "pyclientgo-benchmark-never"
CREATOR = "kube-controller-manager"
STATUS_WRITER = "kubelet"

_EPOCH = datetime(2025, 1, 1, tzinfo=UTC)
_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady")
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"


def pod(data_set: str, index: int, namespace: str = "default") -> Json:
    """Return the Pod to create, with the status to write afterwards."""
    rng = random.Random(f"{data_set}/{index}")
    if data_set == "replica":
        metadata, spec = _replica(index, rng)
    elif data_set == "diverse":
        metadata, spec = _diverse(index, rng)
    else:
        raise ValueError(f"unknown data set {data_set!r}; choose from {', '.join(DATA_SETS)}")
    return {
        "kind": "Pod",
        "apiVersion": "v1",
        "metadata": {**metadata, "namespace": namespace},
        "spec": spec,
        "status": _status(spec, rng),
    }


def served(data_set: str, index: int, namespace: str = "default") -> Json:
    """Return the Pod with what an API server adds to it, for use where there is no server."""
    body = pod(data_set, index, namespace)
    rng = random.Random(f"served/{data_set}/{index}")
    metadata, status = body["metadata"], body["status"]
    created = status["startTime"]
    authored = {k: v for k, v in metadata.items() if k not in ("name", "namespace")}
    written = {k: v for k, v in status.items() if k != "qosClass"}
    entry = {"operation": "Update", "apiVersion": "v1", "time": created, "fieldsType": "FieldsV1"}
    metadata.update(
        uid=_uid(rng),
        resourceVersion=str(1000 + index),
        generation=1,
        creationTimestamp=created,
        managedFields=[
            {
                "manager": CREATOR,
                **entry,
                "fieldsV1": {
                    "f:metadata": _fields(authored, owned=False),
                    "f:spec": _fields(body["spec"], owned=False),
                },
            },
            {
                "manager": STATUS_WRITER,
                **entry,
                "fieldsV1": {"f:status": _fields(written, owned=False)},
                "subresource": "status",
            },
        ],
    )
    body["spec"].update(priority=0, preemptionPolicy="PreemptLowerPriority")
    return body


def _replica(index: int, rng: random.Random) -> tuple[Json, Json]:
    app = f"shop-{index % WORKLOADS:02d}"
    workload = random.Random(app)
    container = _container(
        "server",
        f"registry.example.com/shop/{app}:1.{workload.randrange(40)}.{workload.randrange(9)}",
        env={"LOG_LEVEL": "info", "DATABASE_HOST": f"{app}-db.storage.svc.cluster.local"},
        cpu=250,
        memory=256,
    )
    container["ports"] = [{"name": "http", "containerPort": 8080, "protocol": "TCP"}]
    container["readinessProbe"] = _probe("/readyz", 8080, 10)
    metadata = _metadata(app, index, workload, rng)
    metadata["annotations"] = {"prometheus.io/scrape": "true", "prometheus.io/port": "8080"}
    return metadata, _spec([container], rng)


def _diverse(index: int, rng: random.Random) -> tuple[Json, Json]:
    containers = []
    for number in range(rng.choice((1, 1, 1, 1, 2))):
        container = _container(
            f"{_word(rng)}-{number}",
            f"{_word(rng)}.example.com/{_word(rng)}/{_word(rng)}:{rng.randbytes(4).hex()}",
            env={
                f"{_word(rng)}_{_word(rng)}".upper(): _value(rng) for _ in range(rng.randrange(4))
            },
            cpu=rng.randrange(1, 100) * 10 - 5,
            memory=rng.randrange(16, 1000),
        )
        port = rng.randrange(1024, 65000)
        if rng.random() < 0.5:
            container["args"] = [f"--{_word(rng)}={_value(rng)}" for _ in range(rng.randint(1, 4))]
        if rng.random() < 0.4:
            container["ports"] = [{"name": _word(rng), "containerPort": port, "protocol": "TCP"}]
        for kind in ("livenessProbe", "readinessProbe"):
            if rng.random() < 0.2:
                container[kind] = _probe(f"/{_word(rng)}", port, rng.randint(2, 60))
        containers.append(container)
    metadata = _metadata(f"{_word(rng)}-{_word(rng)}", index, rng, rng)
    metadata["labels"].update({_word(rng): _word(rng) for _ in range(rng.randrange(4))})
    metadata["annotations"] = {
        f"{_word(rng)}.example.com/{_word(rng)}": _value(rng) for _ in range(rng.randint(1, 4))
    }
    spec = _spec(containers, rng)
    if rng.random() < 0.3:
        spec["nodeSelector"] = {f"example.com/{_word(rng)}": _word(rng)}
    if rng.random() < 0.3:
        name = f"{_word(rng)}-secret"
        spec["volumes"].append(
            {"name": name, "secret": {"secretName": _word(rng), "defaultMode": 420}}
        )
        containers[0]["volumeMounts"].append({"name": name, "mountPath": f"/etc/{_word(rng)}"})
    return metadata, spec


def _metadata(app: str, index: int, workload: random.Random, rng: random.Random) -> Json:
    template = _suffix(workload, 10)
    return {
        # The index makes the name unique. Five random letters alone could collide.
        "name": f"{app}-{template}-{_suffix(rng, 2)}{index:x}",
        "generateName": f"{app}-{template}-",
        "labels": {
            "app": app,
            "tier": workload.choice(("web", "api", "worker", "cache")),
            "pod-template-hash": template,
        },
        "ownerReferences": [
            {
                "apiVersion": "apps/v1",
                "kind": "ReplicaSet",
                "name": f"{app}-{template}",
                "uid": _uid(workload),
                "controller": True,
                "blockOwnerDeletion": True,
            }
        ],
    }


def _container(name: str, image: str, *, env: dict[str, str], cpu: int, memory: int) -> Json:
    container: Json = {
        "name": name,
        "image": image,
        "resources": {
            "limits": {"memory": f"{memory}Mi"},
            "requests": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"},
        },
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "imagePullPolicy": "IfNotPresent",
    }
    if env:
        container["env"] = [{"name": key, "value": value} for key, value in env.items()]
    return container


def _probe(path: str, port: int, period: int) -> Json:
    return {
        "httpGet": {"path": path, "port": port, "scheme": "HTTP"},
        "timeoutSeconds": 1,
        "periodSeconds": period,
        "successThreshold": 1,
        "failureThreshold": 3,
    }


def _spec(containers: list[Json], rng: random.Random) -> Json:
    token = f"kube-api-access-{_suffix(rng, 5)}"
    for container in containers:
        container["volumeMounts"] = [{"name": token, "readOnly": True, "mountPath": _TOKEN_PATH}]
    namespace_file = {
        "path": "namespace",
        "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"},
    }
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace_file]}},
    ]
    return {
        "volumes": [{"name": token, "projected": {"sources": sources, "defaultMode": 420}}],
        "containers": containers,
        "restartPolicy": "Always",
        "terminationGracePeriodSeconds": 30,
        "dnsPolicy": "ClusterFirst",
        "serviceAccountName": "default",
        "serviceAccount": "default",
        "securityContext": {},
        "schedulerName": SCHEDULER,
        "tolerations": [
            {
                "key": f"node.kubernetes.io/{taint}",
                "operator": "Exists",
                "effect": "NoExecute",
                "tolerationSeconds": 300,
            }
            for taint in ("not-ready", "unreachable")
        ],
        "enableServiceLinks": True,
    }


def _status(spec: Json, rng: random.Random) -> Json:
    started = _EPOCH + timedelta(seconds=rng.randrange(30 * 86400))

    def soon() -> str:
        return f"{started + timedelta(seconds=rng.randrange(1, 20)):%Y-%m-%dT%H:%M:%SZ}"

    host = f"10.0.{rng.randrange(4)}.{rng.randrange(1, 255)}"
    address = f"10.244.{rng.randrange(256)}.{rng.randrange(1, 255)}"
    return {
        "phase": "Running",
        "conditions": [
            {"type": kind, "status": "True", "lastProbeTime": None, "lastTransitionTime": soon()}
            for kind in _CONDITIONS
        ],
        "hostIP": host,
        "hostIPs": [{"ip": host}],
        "podIP": address,
        "podIPs": [{"ip": address}],
        "startTime": f"{started:%Y-%m-%dT%H:%M:%SZ}",
        "containerStatuses": [
            {
                "name": container["name"],
                "state": {"running": {"startedAt": soon()}},
                "lastState": {},
                "ready": True,
                "restartCount": 0,
                "image": container["image"],
                "imageID": container["image"].rpartition(":")[0]
                + f"@sha256:{random.Random(container['image']).randbytes(32).hex()}",
                "containerID": f"containerd://{rng.randbytes(32).hex()}",
                "started": True,
            }
            for container in spec["containers"]
        ],
        "qosClass": "Burstable",
    }


# The lists whose items the server tracks one by one, and the fields that identify an item.
_LIST_KEYS = {
    "conditions": ("type",),
    "containers": ("name",),
    "env": ("name",),
    "ownerReferences": ("uid",),
    "podIPs": ("ip",),
    "ports": ("containerPort", "protocol"),
    "volumeMounts": ("mountPath",),
    "volumes": ("name",),
}


def _fields(value: Json, *, owned: bool = True) -> Json:
    """Describe `value` in the FieldsV1 notation of managedFields."""
    fields: Json = {".": {}} if owned and value else {}
    for name, child in sorted(value.items()):
        if isinstance(child, dict) and name != "nodeSelector":
            fields[f"f:{name}"] = _fields(child)
        elif name in _LIST_KEYS:
            fields[f"f:{name}"] = {".": {}} | {
                _item_key(item, name): {} if name == "ownerReferences" else _fields(item)
                for item in child
            }
        else:
            fields[f"f:{name}"] = {}
    return fields


def _item_key(item: Json, list_name: str) -> str:
    pairs = (f'"{key}":{item[key]!r}'.replace("'", '"') for key in _LIST_KEYS[list_name])
    return "k:{" + ",".join(pairs) + "}"


def _word(rng: random.Random) -> str:
    syllables = range(rng.randint(2, 5))
    return "".join(rng.choice("bcdfghjklmnprstvwz") + rng.choice("aeiou") for _ in syllables)


def _value(rng: random.Random) -> str:
    match rng.randrange(4):
        case 0:
            return rng.randbytes(rng.choice((8, 20, 32))).hex()
        case 1:
            return base64.b64encode(rng.randbytes(rng.randint(12, 120))).decode()
        case 2:
            return f"https://{_word(rng)}.example.com/{_word(rng)}/{_uid(rng)}"
        case _:
            return " ".join(_word(rng) for _ in range(rng.randint(1, 8)))


def _suffix(rng: random.Random, length: int) -> str:
    return "".join(rng.choices(_SUFFIX_LETTERS, k=length))


def _uid(rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))
