"""The page's blocks are run one at a time, each with the imports and the client of the first."""

import logging

import pytest
from kubernetes.client import V1ConfigMap, V1Deployment, V1Secret

from pyclientgo import Client, Manager, Object, SharedInformerFactory
from pyclientgo.controller import Expectations
from pyclientgo.testing import eventually
from tests.manual.in_process import running
from tests.manual.pages import block_of, code_of
from tests.support.faultproxy import FaultProxy

PAGE = "docs/controllers.md"
MIRROR, ROLL, TOKENS = 'name="mirror"', "def roll", "def keep_three"
LOGS, ASYNCIO, ALONE = "add_log_fields", "async def main", "def once"


@pytest.fixture
def client(control_plane, kube_namespace):
    with control_plane.client(namespace=kube_namespace) as client:
        yield client


@pytest.fixture
def block(client, monkeypatch):
    """`block(text)` runs the block with that text, up to its `manager.run()`. Returns its names."""
    monkeypatch.setattr(Client, "from_environment", lambda: client)

    def block(containing, **given):
        names = {"V1ConfigMap": V1ConfigMap, "V1Secret": V1Secret, "Manager": Manager}
        names |= {"client": client} | given
        exec(block_of(PAGE, containing).partition("\nmanager.run()")[0], names)
        return names

    return block


def labelled(name, label, **fields):
    return {"metadata": {"name": name, "labels": {label: "true"}}} | fields


def test_every_block_is_tested_here():
    blocks = [block_of(PAGE, text) for text in (MIRROR, ROLL, TOKENS, LOGS, ASYNCIO, ALONE)]
    assert "\n\n".join(blocks) == code_of(PAGE)


def test_the_secret_follows_its_source(block, client):
    def holds(**data):
        eventually(lambda: dict(client.get(V1Secret, "settings").secret_data) == data)

    body = labelled("settings", "example.com/mirror", data={"a": "1", "b": "2"})
    source = client.create(V1ConfigMap, body)
    with running(block(MIRROR)["manager"]):
        holds(a=b"1", b=b"2")
        assert client.get(V1Secret, "settings").controller.uid == source.uid

        client.patch(V1ConfigMap, "settings", {"data": {"b": None}})
        holds(a=b"1")
        client.patch(V1Secret, "settings", {"stringData": {"a": "edited"}})
        holds(a=b"1")
        client.delete(V1Secret, "settings")
        holds(a=b"1")
        client.patch(V1ConfigMap, "settings", {"data": None})
        holds()


def test_a_source_that_is_being_deleted_gets_no_new_secret(block, client):
    client.create(V1ConfigMap, labelled("leaving", "example.com/mirror"))
    client.delete(V1ConfigMap, "leaving", propagation="Foreground")
    names = block(MIRROR)
    with running(names["manager"]):
        names["reconcile"](f"{client.namespace}/leaving")

    assert client.list(V1Secret, namespace=client.namespace) == []


def test_a_mounted_secret_wakes_its_deployment(block, client):
    pod = {
        "metadata": {"labels": {"a": "b"}},
        "spec": {
            "containers": [{"name": "c", "image": "c"}],
            "volumes": [{"name": "tls", "secret": {"secretName": "tls"}}, {"name": "scratch"}],
        },
    }
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": pod}
    key = client.create(V1Deployment, {"metadata": {"name": "web"}, "spec": spec}).key
    checked = []
    names = block(ROLL, print=lambda _, key: checked.append(key))
    with running(names["manager"]):
        eventually(lambda: checked.count(key) == 1)

        client.create(V1Secret, {"metadata": {"name": "tls"}})
        eventually(lambda: checked.count(key) == 2)
        assert names["users"](client.create(V1Secret, {"metadata": {"name": "other"}})) == []


def test_a_pool_gets_three_tokens_although_their_events_are_late(block, client, control_plane):
    def tokens():
        return {token.key for token in client.list(V1Secret, namespace=client.namespace)}

    pool = client.create(V1ConfigMap, labelled("pool", "example.com/pool"))
    with FaultProxy(control_plane) as proxy, proxy.client() as lagging:
        manager = block(TOKENS, client=lagging)["manager"]
        late = proxy.delay_events(0.3, lambda request: request.resource == "secrets")
        with late, running(manager):
            eventually(tokens)
            client.patch(V1ConfigMap, "pool", {"data": {"wake": "up"}})
            eventually(lambda: len(tokens()) == 3)

            client.create(V1Secret, labelled("surplus", "example.com/token"), owner=pool)
            eventually(lambda: len(tokens()) == 3)
        methods = [request.method for request in proxy.writes("secrets")]
    client.delete(V1ConfigMap, "pool")
    assert methods == ["POST", "POST", "POST", "DELETE"]


def test_expectations_prevent_a_second_top_up(block, client, control_plane):
    pool = client.create(V1ConfigMap, {"metadata": {"name": "pool"}})
    with (
        FaultProxy(control_plane) as proxy,
        proxy.client() as lagging,
        SharedInformerFactory(lagging) as factory,
    ):
        tokens = factory.informer(V1Secret, namespaces=[client.namespace])
        factory.start()
        factory.wait_for_sync(30)
        names = block("def top_up", tokens=tokens, Expectations=Expectations, Object=Object)
        with proxy.hold_events():
            names["top_up"](pool)
            names["top_up"](pool)
        eventually(lambda: names["expectations"].satisfied(pool.key))
        names["top_up"](pool)

    assert len(client.list(V1Secret, namespace=client.namespace)) == 3


def test_the_log_filter_adds_the_controller_and_the_key(block, client, capsys):
    key = client.create(V1ConfigMap, {"metadata": {"name": "a"}}).key
    manager, log = Manager(client, namespaces=[client.namespace]), logging.getLogger("shop")
    logged = []
    manager.controller(V1ConfigMap)(lambda key: logged.append(log.warning("inside")))
    handler = block(LOGS)["handler"]
    try:
        with running(manager):
            eventually(lambda: logged)
        log.warning("outside")
    finally:
        logging.getLogger().removeHandler(handler)

    lines = capsys.readouterr().err.splitlines()
    assert lines == [f"WARNING configmap {key} inside", "WARNING   outside"]


def test_the_coroutine_greets_the_visitor(block, client):
    block(ASYNCIO)

    assert client.get(V1ConfigMap, "visitor").field("data") == {"greeting": "hello"}


def test_a_controller_runs_without_a_manager(block, client, kube_client):
    client.create(V1ConfigMap, {"metadata": {"name": "a"}})
    reconciled = []

    block(ALONE, print=lambda _, key: reconciled.append(key))

    assert reconciled and set(reconciled) <= {each.key for each in kube_client.list(V1ConfigMap)}
