"""Bodies of the objects that the tests use, and views of them for tests without a server."""

from datetime import UTC, datetime

from pyclientgo.objects import Object

NOW = datetime(2025, 1, 1, 12, 0, tzinfo=UTC)
HIGH = {"metadata": {"name": "volcano-high"}, "value": 10}  # a PriorityClass


def stamp(moment):
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def view(kind, body, **metadata):
    """`body` as if the server had stored it in namespace `ns`."""
    name = body["metadata"]["name"]
    stored = {"namespace": "ns", "uid": f"uid-{name}", "resourceVersion": "1"}
    return Object.of(kind, body | {"metadata": stored | body["metadata"] | metadata})


def reference(owner, controller=True):
    resource = owner.resource
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "name": owner.name,
        "uid": owner.uid,
        "controller": controller,
        "blockOwnerDeletion": True,
    }


def container(name="main", requests=None, limits=None, **fields):
    resources = {"requests": requests or {}, "limits": limits or {}}
    return {"name": name, "image": "busybox", "resources": resources, **fields}


def pod(name="p", *, annotations=None, labels=None, owners=(), requests=None, phase=None, **spec):
    return {
        "metadata": {
            "name": name,
            "annotations": annotations or {},
            "labels": labels or {},
            "ownerReferences": list(owners),
        },
        "spec": {"schedulerName": "volcano", "containers": [container(requests=requests)], **spec},
        "status": {"phase": phase or "Pending"},
    }


def workload(name="w", *, annotations=None, replicas=1, **spec):
    """A ReplicaSet, or with `serviceName` a StatefulSet, or without replicas a DaemonSet."""
    labels = {"app": name}
    return {
        "metadata": {"name": name, "annotations": annotations or {}},
        "spec": {
            **({} if replicas is None else {"replicas": replicas}),
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod()["spec"]},
            **spec,
        },
    }


def job_spec(**fields):
    task = {"name": "main", "replicas": 1, "template": {"spec": {"containers": [container()]}}}
    return {"tasks": [task], **fields}


def job(name="j", *, phase=None, finished=None, labels=None, owners=(), status=None, **spec):
    state = {"phase": phase} if phase else {}
    if finished:
        state["lastTransitionTime"] = stamp(finished)
    return {
        "metadata": {"name": name, "labels": labels or {}, "ownerReferences": list(owners)},
        "spec": job_spec(**spec),
        "status": {"state": state, **(status or {})},
    }


def template(name, **spec):
    return {"metadata": {"name": name}, "spec": job_spec(**spec)}


def flow(*steps, name="f", **spec):
    """Steps are entries of `spec.flows`, or text such as "d:b,c": d, which depends on b and c."""
    flows = [step if isinstance(step, dict) else _step(*step.split(":")) for step in steps]
    return {"metadata": {"name": name}, "spec": {"flows": flows, **spec}}


def _step(name, targets=None):
    if targets is None:
        return {"name": name}
    return {"name": name, "dependsOn": {"targets": targets.split(",") if targets else []}}
