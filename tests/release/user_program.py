"""What a user writes. It is run, and checked by strict mypy, against the installed package."""

import sys
from typing import Any, assert_type

from kubernetes.client import V1ConfigMap, V1ObjectMeta, V1Pod, V1PodSpec, V1PodStatus

import pyclientgo
from pyclientgo import Client, Model, Object, Resource, SharedInformerFactory
from pyclientgo.workqueue import RateLimitingQueue


class Settings(Model):
    metadata: V1ObjectMeta
    data: dict[str, str]


namespace = sys.argv[1]
queue = RateLimitingQueue[str]()
with Client.from_environment() as client, SharedInformerFactory(client) as factory:
    pods = factory.informer(V1Pod, namespaces=[namespace])
    pods.add_index("node", lambda pod: [pod.field("spec", "nodeName") or ""])
    pods.add_handler(on_add=lambda pod: queue.add(pod.key))
    factory.start()
    factory.wait_for_sync(timeout=60)

    spec = {"nodeName": "node-7", "containers": [{"name": "main", "image": "nginx"}]}
    body = {"metadata": {"name": "web", "labels": {"app": "web"}}, "spec": spec}
    written = client.create(V1Pod, body, namespace=namespace)
    pods.wait_for(written, timeout=30)
    key = assert_type(queue.get(timeout=30), str)
    pod = assert_type(pods.lister.get(key), Object[V1Pod] | None)
    assert pod is not None
    assert_type(pod.spec, V1PodSpec | None)
    assert_type(pod.metadata, V1ObjectMeta)
    assert pods.lister.list(namespace=namespace, selector="app=web") == [pod]
    assert pods.lister.by_index("node", "node-7") == [pod]

    pod.add_finalizer("example.com/keep")
    pod = client.update(pod)
    pod.status = V1PodStatus(phase="Running")
    assert client.update_status(pod).field("status", "phase") == "Running"
    client.patch(V1Pod, key, {"metadata": {"finalizers": None}}, type="merge")

    body = {"metadata": {"name": "settings", "namespace": namespace}, "data": {"a": "b"}}
    key = client.apply(V1ConfigMap, body, field_manager="user").key
    as_dict = client.get(Resource("v1", "ConfigMap"), key)
    assert assert_type(as_dict.model, dict[str, Any])["data"] == {"a": "b"}
    (typed,) = client.list(Resource("v1", "ConfigMap", model=Settings), namespace=namespace)
    assert assert_type(typed.metadata, V1ObjectMeta).name == "settings"
    assert client.delete(V1ConfigMap, key, uid=typed.uid)

print(pyclientgo.__file__)
