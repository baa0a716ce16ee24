import re

import pytest
from kubernetes.client import V1ConfigMap, V1Pod, V1Secret

from pyclientgo.errors import Conflict, Forbidden, TransportError
from pyclientgo.testing import FakeCluster, eventually
from tests.manual.in_process import run_fragment
from tests.manual.pages import code_of

PAGE = "docs/testing.md"

# The page's tests would start a second API server, which takes longer than all of them together.
# So they are collected here, and use this run's.
_page = {"__name__": __name__}
exec(code_of(PAGE), _page)
globals().update(
    {name: _page[name] for name in re.findall(r"^def (test_\w+)", code_of(PAGE), re.M)}
)


def test_the_site_follows_a_change_and_its_deletion_is_no_error():
    client, sites, reconcile = FakeCluster().client(), _page["SITES"], _page["reconcile"]
    key = client.create(sites, {"metadata": {"name": "home"}, "spec": {"html": "Hello"}}).key
    reconcile(client, key)

    client.patch(sites, key, {"spec": {"html": "Goodbye"}})
    reconcile(client, key)
    assert client.get(V1ConfigMap, key).model.data == {"index.html": "Goodbye"}

    client.delete(sites, key)
    reconcile(client, key)
    assert client.get(V1ConfigMap, key).model.data  # the fake has no garbage collector


def test_the_count_follows_the_removal_of_keys(control_plane, kube_client, kube_namespace):
    with control_plane.running(_page["setup"], namespaces=[kube_namespace]):
        body = {"metadata": {"name": "colours"}, "data": {"sky": "blue", "grass": "green"}}
        created = kube_client.create(V1ConfigMap, body, namespace=kube_namespace)
        names = {"kube_client": kube_client, "created": created, "V1ConfigMap": V1ConfigMap}
        run_fragment(PAGE, "def is_counted", eventually=eventually, **names)

        kube_client.patch(V1ConfigMap, created.key, {"data": None})
        eventually(lambda: kube_client.get(V1ConfigMap, created.key).labels["keys"] == "0")


def test_the_injected_failures_happen_as_often_as_they_say():
    cluster = FakeCluster()
    client = cluster.client()
    kinds = {kind.__name__: kind for kind in (Conflict, Forbidden, TransportError, V1Secret)}
    run_fragment(PAGE, "applied=True", cluster=cluster, **kinds)

    with pytest.raises(TransportError):
        client.create(V1Pod, {"metadata": {"name": "web"}, "spec": {"containers": []}})
    pod = client.get(V1Pod, "web")  # it was stored all the same
    pod.set_condition("Ready", True, reason="Running")
    for _ in range(2):
        with pytest.raises(Conflict):
            client.update_status(pod)
    assert client.update_status(pod).status.conditions[0].type == "Ready"
    assert client.list(V1Secret) == []  # that failure ended with its block


def test_the_fake_rewrites_a_quantity_as_the_page_says():
    container = {"name": "c", "resources": {"requests": {"cpu": "0.5"}}}
    body = {"metadata": {"name": "web"}, "spec": {"containers": [container]}}
    pod = FakeCluster().client().create(V1Pod, body)

    assert pod.field("spec", "containers", 0, "resources", "requests") == {"cpu": "500m"}
