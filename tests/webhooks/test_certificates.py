"""Certificates that are shared through a Secret, or mounted in a folder."""

import base64
import socket
import ssl
import threading
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest
from kubernetes.client import V1ConfigMap, V1Secret

from pyclientgo import Client, Resource
from pyclientgo.errors import ConfigError, Forbidden
from pyclientgo.testing import FakeClock, eventually
from pyclientgo.webhooks import WebhookSettings, _pki
from pyclientgo.webhooks._installation import CRDS, Installation
from pyclientgo.webhooks._registry import Registry
from pyclientgo.webhooks._replica import Replica, listen
from pyclientgo.webhooks._rotation import OVERLAP, ROTATE, SETTLE, SharedSecret
from tests.webhooks.rig import NO_MANAGER, Caller, add_converters, databases, review

DAY = 24 * 3600


def apply(client, body):
    kind = Resource(body["apiVersion"], body["kind"])
    return client.apply(kind, body, field_manager="test", force=True)


class Deployed:
    """Applies an operator's manifests, and makes a client that has only the generated rights."""

    def __init__(self, control_plane, admin, namespace, stack, url=None):
        self.admin, self.dbs, registry = admin, databases(), Registry()
        registry.define(self.dbs.crd)
        add_converters(registry.conversion, self.dbs)
        registry.admission("mutate", self.dbs.v2, {})(lambda r: r.object.set_label("seen", "yes"))
        self.installation = installation = Installation(registry, "db", namespace, url)
        self.key = f"{namespace}/{installation.secret_name}"
        control_plane.install_crds(*installation.crds())
        stack.callback(admin.delete, CRDS, self.dbs.crd["metadata"]["name"])
        for body in installation.configurations():
            made = apply(admin, body)
            stack.callback(admin.delete, made.resource, made.key)
        group = "rbac.authorization.k8s.io"
        rules = {"Role": installation.role_rules(), "ClusterRole": installation.cluster_rules()}
        for kind, granted in rules.items():
            metadata = {"name": namespace} | ({"namespace": namespace} if kind == "Role" else {})
            head = {"apiVersion": f"{group}/v1", "metadata": metadata}
            apply(admin, head | {"kind": kind, "rules": granted})
            binding = {
                "kind": f"{kind}Binding",
                "roleRef": {"apiGroup": group, "kind": kind, "name": namespace},
                "subjects": [{"kind": "ServiceAccount", "name": "db", "namespace": namespace}],
            }
            apply(admin, head | binding)
        kubeconfig = control_plane.kubeconfig_for(f"{namespace}/db")
        self.client = stack.enter_context(Client.from_kubeconfig(kubeconfig))
        eventually(self.has_its_rights)
        # Start the clock in the past, so that both the first certificate and its replacement are
        # valid now for the real API server.
        self.clock = FakeClock(datetime.now(UTC) - timedelta(days=300))

    def has_its_rights(self):
        """The server's authorizer learns of each binding a moment after it is written."""
        with suppress(Forbidden):
            for kind, key in [(V1Secret, self.key), *self.installation.injection_targets()]:
                self.client.get(kind, key, missing_ok=True)
            return True
        return False

    def shared_secret(self):
        return SharedSecret(self.client, self.installation, self.clock)

    def secret(self):
        return dict(self.admin.get(V1Secret, self.key).secret_data)

    def bundles(self):
        found = set()
        for resource, name in self.installation.injection_targets():
            obj = self.admin.get(resource, name)
            for entry in obj.field("webhooks") or [obj.field("spec", "conversion", "webhook")]:
                found.add(base64.b64decode(entry["clientConfig"].get("caBundle", "")))
        return found

    def ask_for_rotation(self):
        self.admin.patch(V1Secret, self.key, {"metadata": {"annotations": {ROTATE: "now"}}})


@pytest.fixture
def deploy(control_plane, kube_client, kube_namespace):
    with ExitStack() as stack:
        yield lambda url=None: Deployed(control_plane, kube_client, kube_namespace, stack, url)


def test_replicas_that_start_at_once_agree(deploy):
    deployed = deploy()
    replicas, start = [deployed.shared_secret() for _ in range(4)], threading.Barrier(4)

    def settle(shared):
        start.wait()
        eventually(lambda: shared.refresh() and shared.trusted)

    threads = [threading.Thread(target=settle, args=[shared]) for shared in replicas]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    secret = deployed.secret()
    assert {shared.serving.certificate for shared in replicas} == {secret["tls.crt"]}
    assert deployed.bundles() == {secret["ca.crt"]} and secret["ca.crt"].count(b"BEGIN") == 1
    assert replicas[0].serving.hosts == {f"db-webhook.{deployed.installation.namespace}.svc"}
    with pytest.raises(Forbidden):
        body = {"metadata": {"name": "other", "namespace": deployed.installation.namespace}}
        deployed.client.apply(V1Secret, body, field_manager="test")


CAUSES = {
    "age": lambda d: d.clock.advance(244 * DAY),
    "annotation": Deployed.ask_for_rotation,
    "deletion": lambda d: d.admin.delete(V1Secret, d.key),
    "damage": lambda d: d.admin.patch(V1Secret, d.key, {"data": {"tls.key": b"\xff"}}),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_at_each_step_of_a_rotation_every_replica_is_trusted(deploy, cause):
    deployed = deploy()
    replicas = [deployed.shared_secret(), deployed.shared_secret()]

    def step(seconds):
        deployed.clock.advance(seconds)
        for shared in replicas:
            shared.refresh()
            ready = [r.serving for r in replicas if r.trusted]
            assert all(s.issuer_in(bundle) for bundle in deployed.bundles() for s in ready)
        return [r.serving.certificate for r in replicas if r.trusted]

    old, _ = step(0)
    before = deployed.secret()
    assert step(DAY) == [old, old] and deployed.secret() == before
    CAUSES[cause](deployed)
    replicas.insert(0, deployed.shared_secret())  # a newly started replica notices first
    assert step(0) == step(SETTLE - 1) == [old, old]
    new = deployed.secret()["tls.crt"]
    assert new != old and step(1) == step(OVERLAP - SETTLE - 1) == [new] * 3
    assert before["ca.crt"] in deployed.secret()["ca.crt"]
    assert step(1) == step(DAY) == [new] * 3
    (bundle,) = deployed.bundles()
    assert bundle.count(b"BEGIN") == 1 and bundle != before["ca.crt"]


def test_a_new_certificate_waits_for_an_injection_that_fails(deploy, monkeypatch):
    deployed = deploy()
    shared = deployed.shared_secret()
    shared.refresh()
    old = shared.serving
    deployed.ask_for_rotation()

    def refuse(*args):
        raise Forbidden("no")

    monkeypatch.setattr("pyclientgo.webhooks._injection.InjectionTarget.inject", refuse)
    for _ in range(2):
        with pytest.raises(Forbidden):
            shared.refresh()
        deployed.clock.advance(DAY)
    monkeypatch.undo()
    assert shared.refresh() == SETTLE and shared.serving is old


@contextmanager
def writing(write):
    """Call `write` in a loop on another thread. At the end, assert that no call failed.

    Yields a function that waits for five more calls to finish.
    """
    done, errors, count = threading.Event(), [], [0]

    def run():
        while not done.is_set():
            try:
                write(count[0])
            except Exception as error:
                errors.append(error)
            count[0] += 1

    def wait():
        target = count[0] + 5
        eventually(lambda: count[0] >= target)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield wait
    finally:
        done.set()
        thread.join()
    assert errors == []


def test_the_api_server_calls_through_a_rotation_and_after_a_wipe(deploy, kube_namespace):
    listener = listen("127.0.0.1", 0)
    deployed = deploy(f"https://127.0.0.1:{listener.getsockname()[1]}")
    admin, clock, installation = deployed.admin, deployed.clock, deployed.installation
    replica = Replica(deployed.client, installation, WebhookSettings(), clock, listener)

    def write(number):
        body = {"metadata": {"name": f"db-{number}"}, "spec": {"count": 1}}
        db = admin.create(deployed.dbs.v1, body, namespace=kube_namespace, dry_run=True)
        assert db.labels == {"seen": "yes"}

    def works():
        try:
            return write(0) or True
        except Exception:
            return False

    def advance_until(seconds, until):
        eventually(lambda: until() or clock.advance(seconds))

    with replica.serving(NO_MANAGER):
        eventually(lambda: replica.why_not_ready is None and works())
        old = deployed.secret()
        with writing(write) as some_more:
            clock.advance(244 * DAY)
            eventually(lambda: all(b.count(b"BEGIN") == 2 for b in deployed.bundles()))
            some_more()
            advance_until(
                SETTLE, lambda: replica._certificates.serving.certificate != old["tls.crt"]
            )
            some_more()
            advance_until(OVERLAP, lambda: all(b.count(b"BEGIN") == 1 for b in deployed.bundles()))
            some_more()
        bundles = deployed.bundles()
        assert old["ca.crt"] not in bundles

        for body in installation.configurations():  # as `kubectl replace` does
            obj = admin.get(Resource(body["apiVersion"], body["kind"]), body["metadata"]["name"])
            obj.model["webhooks"] = body["webhooks"]
            admin.update(obj)
        patch = {"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": None}}}}}
        admin.patch(CRDS, deployed.dbs.crd["metadata"]["name"], patch)
        # Advance far less than a refresh period in total, so that only the watch can cause the
        # repair.
        advance_until(0.01, lambda: deployed.bundles() == bundles)
        eventually(works)


def test_a_folder_is_reloaded_and_a_half_written_one_is_passed_over(tmp_path, caplog):
    clock, registry = FakeClock(datetime.now(UTC)), Registry()
    registry.admission("validate", V1ConfigMap, {"name": "a"})(lambda request: None)
    settings = WebhookSettings(host="127.0.0.1", port=0, cert_dir=tmp_path)
    (first, first_ca), (second, second_ca) = (_pki.issue(["127.0.0.1"], clock.now()) for _ in "12")

    def replica():
        return Replica(None, Installation(registry, "a", "b"), settings, clock)

    def after_writing(name, data):
        clock.wait_for_sleepers()
        (tmp_path / name).write_bytes(data)
        clock.advance(2)
        clock.wait_for_sleepers()

    def is_trusted(authority):
        try:
            return Caller(running, authority).post("/validate/configmap/a", review()).status == 200
        except ssl.SSLCertVerificationError:
            return False

    with pytest.raises(ConfigError, match=r"cert_dir .*tls\.crt"), replica().serving(NO_MANAGER):
        pass
    (tmp_path / "tls.crt").write_bytes(first.certificate)
    (tmp_path / "tls.key").write_bytes(first.key)
    with (running := replica()).serving(NO_MANAGER):
        after_writing("tls.crt", second.certificate)
        assert is_trusted(first_ca) and "cannot use the cert_dir" in caplog.text
        after_writing("tls.key", second.key)
        assert is_trusted(second_ca) and not is_trusted(first_ca)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", running.port))
