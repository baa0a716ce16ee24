"""The special behaviour of each built-in kind is the same on the fake and on the real server."""

import pytest

from pyclientgo import Client, Object, Resource
from pyclientgo.testing import FakeCluster
from pyclientgo.testing._fake import _builtin
from tests.fake import table
from tests.fake.samples import pod_spec, workload_spec
from tests.fake.twins import Twins

TEMPLATE = workload_spec()["template"]
JOB = {"template": {"spec": pod_spec(restartPolicy="Never")}}
STORAGE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
VOLUME = {
    "accessModes": ["ReadWriteOnce"],
    "capacity": {"storage": "1Gi"},
    "hostPath": {"path": "/a"},
}
ROLE = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "none"}
CLAIM = {"devices": {"requests": [{"name": "a", "exactly": {"deviceClassName": "a"}}]}}
RULE = {"apiGroups": ["a.b"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["a"]}
POLICY = {"matchConstraints": {"resourceRules": [RULE]}, "validations": [{"expression": "true"}]}
TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}
POOL = {"name": "a", "resourceSliceCount": 1}
ATTACHMENT = {"attacher": "a", "nodeName": "a", "source": {"persistentVolumeName": "a"}}
LEVEL = {"type": "Limited", "limited": {"limitResponse": {"type": "Reject"}}}

BODIES = {
    "v1 ConfigMap": {},
    "v1 Endpoints": {},
    "v1 Event": {},
    "v1 LimitRange": {},
    "v1 Namespace": {},
    "v1 Node": {"status": {"phase": "Running"}},
    "v1 PersistentVolume": {"spec": VOLUME},
    "v1 PersistentVolumeClaim": {"spec": STORAGE},
    "v1 Pod": {"spec": pod_spec(), "status": {"phase": "Running"}},
    "v1 PodTemplate": {"template": TEMPLATE},
    "v1 ReplicationController": {"spec": {"selector": {"app": "web"}, "template": TEMPLATE}},
    "v1 ResourceQuota": {},
    "v1 Secret": {},
    "v1 Service": {"spec": {"clusterIP": "None"}},
    "v1 ServiceAccount": {},
    "admissionregistration.k8s.io/v1 MutatingWebhookConfiguration": {},
    "admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy": {"spec": POLICY},
    "admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding": {
        "spec": {"policyName": "none", "validationActions": ["Audit"]}
    },
    "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration": {},
    "apps/v1 ControllerRevision": {"revision": 1, "data": {}},
    "apps/v1 DaemonSet": {"spec": workload_spec()},
    "apps/v1 Deployment": {"spec": workload_spec()},
    "apps/v1 ReplicaSet": {"spec": workload_spec()},
    "apps/v1 StatefulSet": {"spec": workload_spec()},
    "autoscaling/v2 HorizontalPodAutoscaler": {
        "spec": {"scaleTargetRef": TARGET, "maxReplicas": 2}
    },
    "batch/v1 CronJob": {"spec": {"schedule": "@daily", "jobTemplate": {"spec": JOB}}},
    "batch/v1 Job": {"spec": JOB},
    "coordination.k8s.io/v1 Lease": {},
    "discovery.k8s.io/v1 EndpointSlice": {"addressType": "IPv4"},
    "flowcontrol.apiserver.k8s.io/v1 PriorityLevelConfiguration": {"spec": LEVEL},
    "networking.k8s.io/v1 Ingress": {"spec": {"rules": [{"host": "a.example.com"}]}},
    "networking.k8s.io/v1 IngressClass": {"spec": {"controller": "example.com/a"}},
    "networking.k8s.io/v1 NetworkPolicy": {},
    "node.k8s.io/v1 RuntimeClass": {"handler": "a"},
    "policy/v1 PodDisruptionBudget": {},
    "rbac.authorization.k8s.io/v1 ClusterRole": {},
    "rbac.authorization.k8s.io/v1 ClusterRoleBinding": {"roleRef": ROLE},
    "rbac.authorization.k8s.io/v1 Role": {},
    "rbac.authorization.k8s.io/v1 RoleBinding": {"roleRef": ROLE},
    "resource.k8s.io/v1 DeviceClass": {},
    "resource.k8s.io/v1 ResourceClaim": {"spec": CLAIM},
    "resource.k8s.io/v1 ResourceClaimTemplate": {"spec": {"spec": CLAIM}},
    "resource.k8s.io/v1 ResourceSlice": {"spec": {"driver": "a.b", "pool": POOL, "nodeName": "a"}},
    "scheduling.k8s.io/v1 PriorityClass": {"value": 1},
    "storage.k8s.io/v1 CSIDriver": {},
    "storage.k8s.io/v1 CSINode": {},
    "storage.k8s.io/v1 StorageClass": {"provisioner": "a"},
    "storage.k8s.io/v1 VolumeAttachment": {"spec": ATTACHMENT},
    "storage.k8s.io/v1 VolumeAttributesClass": {"driverName": "a", "parameters": {"a": "b"}},
}


pytestmark = pytest.mark.usefixtures("same_version")


def test_the_table_is_current():
    assert table.TABLE.read_text() == table.derive(), "run python -m tests.fake.table"


def summary(obj):
    """Return the fields to compare, leaving out those that the server's defaults would change."""
    marks = [obj.labels.get("mark"), obj.annotations.get("mark"), [o.name for o in obj.owners]]
    finalizers = [name for name in obj.finalizers if not name.endswith("-protection")]
    deleting = obj.deletion_timestamp is not None
    return obj.generation, marks, finalizers, deleting, obj.field("status", "phase")


@pytest.mark.parametrize("name", BODIES)
def test_the_life_of_an_object(name, control_plane, kube_namespace):
    kind, key = Resource(*name.split()), f"{kube_namespace}-a"
    body = {"metadata": {"name": key}} | BODIES[name]
    if kind.kind == "Event":
        body["involvedObject"] = {"namespace": kube_namespace}
    owner = {"apiVersion": "v1", "kind": "Node", "name": "n", "uid": "1"}

    with Client.from_kubeconfig(control_plane.kubeconfig_for(namespace=kube_namespace)) as real:
        twins = Twins(real, FakeCluster().client(namespace=kube_namespace))

        def both(title, verb):
            def action(side):
                result = verb(side.client)
                if isinstance(result, Object):
                    side.last = result
                    return summary(result)
                return result

            return twins.both(title, action)

        def patch(subresource=None, **metadata):
            body = {"metadata": metadata}
            both(str(body), lambda c: c.patch(kind, key, body, subresource=subresource))

        plain = body | {"metadata": {"name": key, "finalizers": ["cleanup"]}}
        both("create with a plain finalizer", lambda c: c.create(kind, plain, dry_run=True))
        assert isinstance(both("create", lambda c: c.create(kind, body))[0], int)
        patch(labels={"mark": "1"})
        patch(annotations={"mark": "1"})
        patch("status", labels={"mark": "2"}, annotations={"mark": "2"})
        patch("status", finalizers=["a.io/b"], ownerReferences=[owner])
        for field in _builtin.SELECTABLE.get(kind.kind, {}).keys() - {"spec.clusterIP"} | {"a.b"}:
            for value in ("", "0", "false"):
                selector = f"metadata.name={key},{field}={value}"
                both(selector, lambda c, s=selector: len(c.list(kind, field_selector=s)))
        patch("status", finalizers=["cleanup"])
        patch(finalizers=["cleanup"])
        patch(finalizers=["a.io/c"])
        both("delete", lambda c: c.delete(kind, key))
        both("get", lambda c: c.get(kind, key))
        patch(finalizers=None)
        both("get again", lambda c: c.get(kind, key))

        def update(side):
            side.last.metadata["labels"] = {"mark": "3"}
            return summary(side.client.update(side.last))

        twins.both("update", update)
