"""A typical user's program. test_package.py runs and type-checks it with the installed wheel."""

import asyncio
import sys
from typing import Any, assert_type

from kubernetes.client import (
    AuthenticationV1TokenRequest,
    V1ConfigMap,
    V1Deployment,
    V1ObjectMeta,
    V1Pod,
    V1PodSpec,
    V1PodStatus,
    V1Scale,
    V1ServiceAccount,
)

import pyclientgo
from pyclientgo import Client, Model, Object, Resource, SharedInformerFactory
from pyclientgo.errors import Conflict
from pyclientgo.testing import FakeCluster, FakeRequest
from pyclientgo.workqueue import RateLimitingQueue


class Settings(Model):
    metadata: V1ObjectMeta
    data: dict[str, str]


async def awaited(client: Client, namespace: str) -> None:
    """Each `type: ignore` marks a mistake. If mypy misses one, it reports an unused ignore."""
    aio, key = client.aio, f"{namespace}/app"
    pod = {
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [{"name": "a", "image": "a"}]},
    }
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": pod}
    body = {"metadata": {"name": "app", "namespace": namespace}, "spec": spec}
    app = assert_type(await aio.create(V1Deployment, body), Object[V1Deployment])
    assert_type(await aio.apply(V1Deployment, body, field_manager="user"), Object[V1Deployment])
    assert_type(await aio.get(V1Deployment, key), Object[V1Deployment])
    assert_type(await aio.get(V1Deployment, key, missing_ok=True), Object[V1Deployment] | None)
    assert_type(await aio.list(V1Deployment, namespace=namespace), list[Object[V1Deployment]])
    assert_type(await aio.update(app, dry_run=True), Object[V1Deployment])
    assert_type(await aio.update_status(app), Object[V1Deployment])
    assert_type(await aio.patch(V1Deployment, key, {}), Object[V1Deployment])
    assert_type(await aio.resolve(V1Deployment), Resource[V1Deployment])
    assert_type(await aio.subresource(V1Deployment, key, "scale").get(), Object[V1Scale])
    assert_type(await aio.subresource(V1Deployment, key, "status").get(), Object[V1Deployment])
    assert_type(client.subresource(V1Deployment, key, "scale").get(), Object[V1Scale])
    assert_type(await aio.evict(key, missing_ok=True), bool)
    assert_type(await aio.delete(V1Deployment, key, grace_period=0), bool)
    assert_type(await aio.delete_collection(V1Deployment, namespace=namespace), int)
    aio.delete(V1Deployment, key, grace_period="0").close()  # type: ignore[arg-type]
    aio.update(app, dryrun=True).close()  # type: ignore[call-arg]
    aio.apply(V1Deployment, body).close()  # type: ignore[call-arg]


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

    account = client.create(V1ServiceAccount, {"metadata": {"name": "robot"}}, owner=pod)
    token = client.subresource(V1ServiceAccount, account.key, "token").create({"spec": {}})
    assert assert_type(token, Object[AuthenticationV1TokenRequest]).field("status", "token")
    asyncio.run(awaited(client, namespace))

cluster = FakeCluster()
with cluster.fail("delete", Conflict, kind=V1Pod, times=None):
    asyncio.run(awaited(assert_type(cluster.client(), Client), namespace))
assert assert_type(cluster.requests, list[FakeRequest])[0].verb == "create"

print(pyclientgo.__file__)
