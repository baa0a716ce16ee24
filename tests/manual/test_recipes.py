"""Each recipe runs with only the rights of its generated manifests, unless it needs a proxy."""

import socket

import pytest
from kubernetes.client import V1ConfigMap, V1Secret

from pyclientgo import Manager, run_operator
from pyclientgo.errors import Error, UnknownKind
from pyclientgo.manifests import crd
from pyclientgo.testing import ControlPlaneError, eventually
from tests.manual.in_process import load, running
from tests.manual.pages import block_of, code_of
from tests.support import crds
from tests.support.faultproxy import FaultProxy

PAGE = "docs/recipes.md"
SECRET, PROBE, VERSIONS, REWRITE, NOTES = (
    block_of(PAGE, text)
    for text in ("class Account", "class Target", "class OldPool", "def rewrite", "KOPF_FINALIZER")
)


@pytest.fixture
def client(control_plane, kube_namespace):
    with control_plane.client(namespace=kube_namespace) as client:
        yield client


def named(name, **fields):
    return {"metadata": {"name": name}} | fields


def test_every_block_is_tested_here():
    assert "\n\n".join([SECRET, PROBE, VERSIONS, REWRITE, NOTES]) == code_of(PAGE)


def password_of(client, account):
    return client.get(V1Secret, f"{account}-password").secret_data["password"]


def test_a_password_is_made_once_and_again_only_if_deleted(monkeypatch, control_plane, client):
    page = load(SECRET, monkeypatch)

    def wait_for_earlier_work(marker):
        """There is one worker, so the keys that were queued before this one are done."""
        client.create(page.ACCOUNTS, named(marker))
        return eventually(lambda: password_of(client, marker))

    with control_plane.running(page.setup, namespaces=[client.namespace]):
        account = client.create(page.ACCOUNTS, named("a"))
        first = eventually(lambda: password_of(client, "a"))
        assert len(first) > 32 and client.get(V1Secret, "a-password").controller.uid == account.uid

        client.patch(page.ACCOUNTS, "a", {"metadata": {"labels": {"changed": "yes"}}})
        assert wait_for_earlier_work("b") != first
        assert password_of(client, "a") == first

    client.delete(V1Secret, "b-password")
    with control_plane.running(page.setup, namespaces=[client.namespace]):
        eventually(lambda: password_of(client, "b"))  # the first list has "a" before "b"
        wait_for_earlier_work("c")
        assert password_of(client, "a") == first

        client.patch(V1Secret, "a-password", {"stringData": {"password": "edited"}})
        wait_for_earlier_work("d")
        assert password_of(client, "a") == b"edited"

        client.delete(V1Secret, "a-password")
        assert eventually(lambda: password_of(client, "a")) not in (first, b"edited")


def test_a_stale_cache_or_a_taken_name_replaces_no_password(monkeypatch, control_plane, client):
    page = load(SECRET, monkeypatch)
    control_plane.install_crds(crd(page.ACCOUNTS))
    with FaultProxy(control_plane) as proxy, proxy.client() as lagging:
        manager = Manager(lagging, namespaces=[client.namespace])
        page.setup(manager)

        def refusals():
            return sum(request.status == 409 for request in proxy.writes("secrets"))

        with running(manager), proxy.hold_events(lambda request: request.resource == "secrets"):
            with proxy.hold_events():  # meanwhile, another replica makes the Secret
                account = client.create(page.ACCOUNTS, named("a"))
                metadata = {"name": "a-password", "labels": {page.LABEL: "true"}}
                secret = {"metadata": metadata, "stringData": {"password": "first"}}
                client.create(V1Secret, secret, owner=account)
            eventually(refusals)
        assert password_of(client, "a") == b"first"

    client.create(V1Secret, named("b-password", stringData={"password": "theirs"}))
    with control_plane.running(page.setup, namespaces=[client.namespace]):
        client.create(page.ACCOUNTS, named("b"))
        client.create(page.ACCOUNTS, named("c"))
        eventually(lambda: password_of(client, "c"))
        assert password_of(client, "b") == b"theirs"

        client.delete(V1Secret, "b-password")
        assert eventually(lambda: password_of(client, "b")) != b"theirs"


def test_a_target_is_probed_each_minute_and_written_only_on_a_change(
    monkeypatch, control_plane, client, fake_clock
):
    page, probes = load(PROBE, monkeypatch), []

    class CountingSocket:
        @staticmethod
        def create_connection(address, timeout):
            probes.append(address)
            return socket.create_connection(address, timeout)

    page.socket = CountingSocket

    def reachable(name):
        condition = client.get(page.TARGETS, name).condition("Reachable")
        return condition and condition.status

    def after_some_minutes(check):
        eventually(lambda: check() or fake_clock.advance(60))

    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        control_plane.running(page.setup, namespaces=[client.namespace], clock=fake_clock),
    ):
        address = host, port = server.getsockname()
        client.create(page.TARGETS, named("db", spec={"host": host, "port": port}))
        eventually(lambda: reachable("db") == "True")
        version = client.get(page.TARGETS, "db").resource_version

        # This later change is reconciled, and the status write before it was not.
        client.create(page.TARGETS, named("typo", spec={"host": "a..b", "port": port}))
        eventually(lambda: reachable("typo") == "False")
        assert probes.count(address) == 1

        after_some_minutes(lambda: probes.count(address) >= 3)
        assert client.get(page.TARGETS, "db").resource_version == version

        client.patch(page.TARGETS, "typo", {"spec": {"host": host}})
        eventually(lambda: reachable("typo") == "True")

        server.close()
        after_some_minutes(lambda: reachable("db") == "False")


def test_pools_move_to_v2_and_outlive_v1(
    monkeypatch, capsys, control_plane, client, operator, environment
):
    page = load(VERSIONS, monkeypatch)
    old, new = page.OLD_POOLS, page.POOLS
    monkeypatch.setenv("KUBECONFIG", environment["KUBECONFIG"])
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    webhooks = ["--webhooks", address, "--webhook-url", f"https://{address}"]

    def release(setup):
        args = ["manifests", "--local", "--install-namespace", client.namespace, *webhooks]
        capsys.readouterr()
        run_operator(setup, name="pools", args=args)
        control_plane.kubectl("apply", "-f", "-", input=capsys.readouterr().out)

    def only(version):
        return lambda manager: manager.define(crd(version))

    def succeeds(call):
        """The API server takes a moment to act on a change of the CRD."""
        try:
            return call()
        except Error as error:
            raise AssertionError(error) from error

    release(only(old))
    body = named("applied", spec={"count": 3})
    eventually(lambda: succeeds(lambda: client.apply(old, body, field_manager="git")))
    client.create(old, named("created", spec={"count": 4}))
    with pytest.raises(SystemExit, match="not the stored version"):
        load(REWRITE, monkeypatch, "rewrite")

    release(page.setup)
    with operator(VERSIONS, *webhooks):
        assert (
            eventually(lambda: succeeds(lambda: client.get(new, "applied")), 60).spec.replicas == 3
        )
        client.create(new, named("new", spec={"replicas": 5}))
        assert client.get(old, "new").spec.count == 5

        with pytest.raises(ControlPlaneError, match="storedVersions"):
            release(only(new))
        load(REWRITE, monkeypatch, "rewrite")
        load(REWRITE, monkeypatch, "rewrite")
        release(only(new))

    with pytest.raises(UnknownKind):
        eventually(lambda: not client.list(old))  # until the server stops serving v1
    control_plane.kubectl("delete", "validatingwebhookconfiguration", f"pools.{client.namespace}")
    pools = client.list(new, namespace=client.namespace)
    assert {pool.name: pool.spec.replicas for pool in pools} == {
        "applied": 3,
        "created": 4,
        "new": 5,
    }
    changed = client.apply(new, named("applied", spec={"replicas": 6}), field_manager="git")
    assert changed.spec.replicas == 6


def test_notes_are_taken_over_from_kopf(monkeypatch, capsys, caplog, control_plane, client):
    page = load(NOTES, monkeypatch)
    control_plane.install_crds(crds.crd("Note", "recipes.example.com"))

    def as_kopf_leaves_it(name):
        metadata = {
            "name": name,
            "finalizers": ["kopf.zalando.org/KopfFinalizerMarker"],
            "annotations": {
                "kopf.zalando.org/last-handled-configuration": '{"spec":{"text":"old"}}\n',
                "example.com/team": "a",
            },
        }
        note = client.create(page.NOTES, {"metadata": metadata, "spec": {"text": "old"}})
        return client.create(V1ConfigMap, named(name, data={"text": "old"}), owner=note)

    def text():
        return client.get(V1ConfigMap, "kept").field("data", "text")

    child = as_kopf_leaves_it("kept")
    as_kopf_leaves_it("deleted")
    client.delete(page.NOTES, "deleted")
    client.patch(page.NOTES, "kept", {"spec": {"text": "new"}})

    with control_plane.running(page.setup, namespaces=[client.namespace]):
        eventually(lambda: text() == "new")
        note = client.get(page.NOTES, "kept")
        assert list(note.finalizers) == [page.FINALIZER]
        assert note.annotations == {"example.com/team": "a"}
        assert client.get(V1ConfigMap, "kept").uid == child.uid

        client.patch(V1ConfigMap, "kept", {"data": {"text": "edited"}})
        eventually(lambda: text() == "new")

        theirs = client.create(V1ConfigMap, named("taken", data={"text": "precious"}))
        client.create(page.NOTES, named("taken", spec={"text": "mine"}))
        eventually(lambda: "taken belongs to someone else" in caplog.text)
        assert client.get(V1ConfigMap, "taken").to_dict() == theirs.to_dict()

        client.delete(page.NOTES, "taken")
        client.delete(page.NOTES, "kept")
        eventually(lambda: not client.list(page.NOTES, namespace=client.namespace))

    cleaned = set(capsys.readouterr().out.splitlines())
    assert cleaned == {f"cleaning up after {name}" for name in ("deleted", "kept", "taken")}
