"""The example operator, started with its manifests' arguments and under their ServiceAccount.

There is no kubelet and no Deployment controller, so the tests write a Deployment's status.
"""

import re
import socket
import urllib.request
from contextlib import ExitStack, closing, redirect_stdout
from io import StringIO
from pathlib import Path
from unittest import mock

import pytest
from kubernetes.client import V1ConfigMap, V1Deployment, V1Namespace

from examples import website_operator
from examples.website_operator import DIRECTORY, FINALIZER, NEXT_WEBSITES, WEBSITES, deployment
from pyclientgo import Client, Resource, load_manifests
from pyclientgo.errors import Forbidden, Invalid
from pyclientgo.testing import eventually
from tests.election.candidates import LEASES
from tests.production.processes import ROOT, running
from tests.support.faultproxy import FaultProxy

pytestmark = pytest.mark.e2e

DEPLOY = ROOT / "examples" / "deploy"
RELEASED = Path(__file__).with_name("released")  # the manifests of version 0.1
HOME = "website-system"
ACCOUNT = f"{HOME}/website-operator"
STRICT = ["--validate=strict", "--warnings-as-errors"]
SHARDS = {
    "label-a": "--selector=example.com/shard=a",
    "label-rest": "--selector=example.com/shard notin (a)",
    "team-a": "--namespace=team-a",
    "team-b": "--namespace=team-b",
}


def manifests(*flags):
    with (
        mock.patch("sys.argv", ["website_operator", "manifests", *flags]),
        redirect_stdout(StringIO()) as output,
    ):
        website_operator.main()
    return output.getvalue()


@pytest.fixture(scope="module")
def plane(control_plane):
    """The control plane, with the manifests of version 0.1 applied."""
    control_plane.install_crds(RELEASED / "crd.yaml")
    for name in ("crd", "rbac", "lease-rbac", "deployment"):
        control_plane.kubectl("apply", *STRICT, "-f", RELEASED / f"{name}.yaml")
    return control_plane


@pytest.fixture(scope="module")
def shards(plane, tmp_path_factory):
    """Apply each shard's manifests, except the webhooks and the CRD: Services do not work here."""
    path = tmp_path_factory.mktemp("shards") / "shard.yaml"
    with plane.client() as client:
        for team in ("team-a", "team-b"):
            client.create(V1Namespace, {"metadata": {"name": team}})
        for name, flag in SHARDS.items():
            path.write_text(manifests("--image=website-operator:dev", f"--instance={name}", flag))
            for manifest in load_manifests(path):
                if not re.search("Webhook|CustomResource", manifest["kind"]):
                    options = {"field_manager": "test", "field_validation": "Strict"}
                    client.apply(manifest.resource, manifest, **options)


@pytest.fixture
def start(plane, kube_client, tmp_path):
    """Runs one replica of a Deployment, with other addresses and no webhooks."""

    def start(name, address="127.0.0.1:0"):
        pod = kube_client.get(V1Deployment, f"{HOME}/{name}").spec.template.spec
        account = plane.kubeconfig_for(f"{HOME}/{pod.service_account_name}")
        proxy = stack.enter_context(FaultProxy(plane, account))
        flags = [flag for flag in pod.containers[0].args if not flag.startswith("--webhooks")]
        flags = [re.sub(r"=:\d+$", f"={address}", flag) for flag in flags]
        flags.append(f"--kubeconfig={proxy.kubeconfig}")
        process = stack.enter_context(running(tmp_path / name, "examples.website_operator", *flags))
        return process, proxy

    with ExitStack() as stack:
        yield start


def website(client, namespace, name, labels=None):
    metadata = {"namespace": namespace, "name": name, "labels": labels or {}}
    spec = {"host": f"{name}.example.com", "image": "nginx"}
    return client.create(WEBSITES, {"metadata": metadata, "spec": spec})


def await_ready_condition(client, key, status, reason):
    def check():
        site = client.get(WEBSITES, key)
        found = site.field("status", "conditions", 0, default={})
        assert (found.get("status"), found.get("reason")) == (status, reason)
        return found["observedGeneration"] == site.generation

    eventually(check, 60)


def written_by(proxy, namespace):
    """The Websites whose status was written through `proxy`."""
    pattern = rf"/namespaces/{namespace}/websites/(.+)/status"
    return {name for r in proxy.writes("websites") for name in re.findall(pattern, r.path)}


def test_a_websites_whole_life_with_the_flags_the_rights_and_the_crd_of_version_0_1(
    plane, start, kube_client, kube_namespace
):
    key, directory = f"{kube_namespace}/hello", f"{kube_namespace}/{DIRECTORY}"
    with closing(socket.create_server(("127.0.0.1", 0))) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    operator, proxy = start("website-operator", address)
    plane.kubectl("apply", *STRICT, "-n", kube_namespace, "-f", DEPLOY / "website.yaml")
    await_ready_condition(kube_client, key, "False", "Progressing")
    site, child = kube_client.get(WEBSITES, key), kube_client.get(V1Deployment, key)
    assert site.finalizers == (FINALIZER,)
    assert (child.controller.uid, child.spec.replicas) == (site.uid, 2)
    assert kube_client.get(V1ConfigMap, directory).model.data == {"hello": "hello.example.com"}

    counts = ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"]
    status = dict.fromkeys(counts, 2) | {"observedGeneration": child.generation}
    kube_client.patch(V1Deployment, key, {"status": status}, subresource="status")
    await_ready_condition(kube_client, key, "True", "Available")

    kube_client.delete(V1Deployment, key)
    assert eventually(lambda: kube_client.get(V1Deployment, key)).uid != child.uid
    await_ready_condition(kube_client, key, "False", "Progressing")
    describe = ["describe", "website", "hello", "-n", kube_namespace]
    eventually(lambda: re.search(r"Progressing .*\(x2 over", plane.kubectl(*describe)))

    # A Deployment that is someone else's stays theirs.
    theirs = deployment(site) | {"metadata": {"namespace": kube_namespace, "name": "taken"}}
    theirs = kube_client.create(V1Deployment, theirs)
    taken = website(kube_client, kube_namespace, "taken")
    await_ready_condition(kube_client, taken.key, "False", "Rejected")
    assert kube_client.get(V1Deployment, taken.key) == theirs

    container = kube_client.get(V1Deployment, ACCOUNT).spec.template.spec.containers[0]
    probes = [container.startup_probe, container.liveness_probe, container.readiness_probe]
    for path in [*(probe.http_get.path for probe in probes), "/metrics"]:
        with urllib.request.urlopen(f"http://{address}{path}", timeout=30) as response:
            body = response.read().decode()
    assert 'leader_election_master_status{name="website-operator"} 1.0' in body

    kube_client.delete(WEBSITES, key)
    eventually(lambda: len(kube_client.list(WEBSITES, namespace=kube_namespace)) == 1)
    assert kube_client.get(V1ConfigMap, directory).model.data == {"taken": "taken.example.com"}
    kube_client.delete(WEBSITES, taken.key)
    eventually(lambda: not kube_client.list(WEBSITES, namespace=kube_namespace))

    assert operator.end() == 0
    assert kube_client.get(LEASES, ACCOUNT).field("spec", "holderIdentity") == ""
    events = kube_client.list(Resource("v1", "Event"), namespace=HOME)
    assert any(event.field("message").endswith("stopped leading") for event in events)
    assert [request for request in proxy.requests if request.status == 403] == []


def test_label_shards_split_the_websites_and_hand_one_over_when_it_is_relabelled(
    shards, start, kube_client, kube_namespace
):
    label = "example.com/shard"
    sites = [
        website(kube_client, kube_namespace, name, labels)
        for name, labels in [("mine", {label: "a"}), ("typo", {label: "z"}), ("bare", {})]
    ]
    names = ["website-operator-label-a", "website-operator-label-rest"]
    processes, (a, rest) = zip(*map(start, names), strict=True)
    for site in sites:
        await_ready_condition(kube_client, site.key, "False", "Progressing")
    assert written_by(a, kube_namespace) == {"mine"}
    assert written_by(rest, kube_namespace) == {"typo", "bare"}
    holders = {kube_client.get(LEASES, f"{HOME}/{n}").spec["holderIdentity"] for n in names}
    assert len(holders - {""}) == 2

    moved = sites[2].key
    child = kube_client.get(V1Deployment, moved)
    kube_client.patch(WEBSITES, moved, {"metadata": {"labels": {label: "a"}}})
    eventually(lambda: kube_client.get(V1Deployment, moved).labels.get(label) == "a")
    assert kube_client.get(V1Deployment, moved).uid == child.uid
    kube_client.patch(WEBSITES, moved, {"spec": {"replicas": 3}})
    await_ready_condition(kube_client, moved, "False", "Progressing")
    assert written_by(a, kube_namespace) == {"mine", "bare"}

    for site in sites:
        kube_client.delete(WEBSITES, site.key)
    eventually(lambda: not kube_client.list(WEBSITES, namespace=kube_namespace))
    assert [process.end() for process in processes] == [0, 0]
    assert [r for proxy in (a, rest) for r in proxy.requests if r.status == 403] == []


def test_namespace_shards_have_rights_in_their_own_namespaces_only(
    plane, shards, start, kube_client
):
    teams = ["team-a", "team-b"]
    started = [start(f"website-operator-{team}") for team in teams]
    for team in teams:
        website(kube_client, team, f"of-{team}")
        await_ready_condition(kube_client, f"{team}/of-{team}", "False", "Progressing")
        assert kube_client.get(LEASES, f"{ACCOUNT}-{team}").spec["holderIdentity"]
        kube_client.delete(WEBSITES, f"{team}/of-{team}")
        eventually(lambda team=team: not kube_client.list(WEBSITES, namespace=team))
    for team, (process, proxy) in zip(teams, started, strict=True):
        assert written_by(proxy, team) == {f"of-{team}"}
        paths = [request.path for request in proxy.requests if request.resource]
        assert {p.partition("/namespaces/")[2].split("/")[0] for p in paths} == {team, HOME}
        assert process.end() == 0
    account = plane.kubeconfig_for(f"{ACCOUNT}-team-a")
    with Client.from_kubeconfig(account) as client, pytest.raises(Forbidden):
        client.list(WEBSITES, namespace="team-b")


def test_the_pods_meet_the_restricted_standard_and_each_shard_selects_only_its_own(
    shards, kube_client
):
    deployments = [kube_client.get(V1Deployment, f"{ACCOUNT}-{name}") for name in SHARDS]
    for shard in deployments:
        assert shard.spec.replicas == 2
        pod = shard.field("spec", "template")
        pod["metadata"]["name"] = shard.name
        created = kube_client.create(Resource("v1", "Pod"), pod, namespace=HOME)
        container = created.field("spec", "containers", 0)
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        assert {f"--{name}=:{port}" for name, port in ports.items()} < set(container["args"])
    for shard in deployments:
        selector = ",".join(map("=".join, shard.spec.selector.match_labels.items()))
        pods = kube_client.list(Resource("v1", "Pod"), namespace=HOME, label_selector=selector)
        assert [pod.name for pod in pods] == [shard.name]


def test_the_manifests_can_be_applied_over_those_of_version_0_1(plane):
    printed = manifests("--image=website-operator:dev")
    answer = plane.kubectl("apply", *STRICT, "--dry-run=server", "-f", "-", input=printed)
    assert "deployment.apps/website-operator configured" in answer


def test_websites_of_version_0_1_are_converted_and_new_ones_defaulted_and_checked(
    plane, kube_client, kube_namespace
):
    old = website(kube_client, kube_namespace, "old")
    odd = kube_client.patch(WEBSITES, old.key, {"spec": {"host": "http://no longer allowed"}})

    def create(name, **spec):
        body = {"metadata": {"name": name}, "spec": {"server": {"image": "nginx"}, **spec}}
        return kube_client.create(NEXT_WEBSITES, body, namespace=kube_namespace)

    try:
        with plane.running(website_operator.setup, namespaces=[kube_namespace]):
            await_ready_condition(kube_client, old.key, "False", "Progressing")
            assert kube_client.get(WEBSITES, old.key).generation == odd.generation
            site = kube_client.get(NEXT_WEBSITES, old.key)
            assert (site.spec.host, site.spec.server.image) == (odd.spec.host, "nginx")
            kube_client.patch(NEXT_WEBSITES, old.key, {"spec": {"server": {"replicas": 3}}})
            eventually(lambda: kube_client.get(V1Deployment, old.key).spec.replicas == 3)

            new = create("new")
            spec = {"host": f"new.{kube_namespace}.example.com", "image": "nginx", "replicas": 1}
            assert kube_client.get(WEBSITES, new.key).field("spec") == spec
            with pytest.raises(Forbidden, match=r"spec\.host must be a name"):
                create("bad", host=odd.spec.host)
            with pytest.raises(Invalid, match="63 characters"):
                create("a" * 64)

        with plane.running(website_operator.setup, namespaces=[kube_namespace]):  # on another port
            assert len(kube_client.list(NEXT_WEBSITES, namespace=kube_namespace)) == 2
            kube_client.delete_collection(WEBSITES, namespace=kube_namespace)
            eventually(lambda: not kube_client.list(WEBSITES, namespace=kube_namespace))
    finally:
        plane.kubectl("delete", "crd", "websites.example.com")  # its converter has gone
        plane.install_crds(RELEASED / "crd.yaml")


def test_the_image_is_built_from_files_that_exist():
    wanted = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.M)
    assert "examples/website_operator.py" in wanted
    assert [name for name in wanted if name != "wheels" and not (ROOT / name).exists()] == []
