"""The example operator, started with its manifests' arguments and under their ServiceAccount.

There is no kubelet and no Deployment controller, so the tests write a Deployment's status.
"""

import re
import socket
import urllib.request
from contextlib import ExitStack, closing

import pytest
from kubernetes.client import V1ConfigMap, V1Deployment, V1Namespace

from examples.website_operator import DIRECTORY, FINALIZER, WEBSITES, deployment
from pyclientgo import Resource, load_manifests
from pyclientgo.testing import eventually
from tests.election.candidates import LEASES
from tests.production.processes import ROOT, running
from tests.support.proxy import FaultProxy

pytestmark = pytest.mark.e2e

DEPLOY = ROOT / "examples" / "deploy"
HOME = "website-system"
ACCOUNT = f"{HOME}/website-operator"
VARIANTS = ["operator", *(f"shards/{path.name}" for path in sorted(DEPLOY.glob("shards/*")))]
STRICT = ["--validate=strict", "--warnings-as-errors"]


@pytest.fixture(scope="module")
def plane(control_plane):
    control_plane.install_crds(DEPLOY / "crd.yaml")
    control_plane.kubectl("apply", *STRICT, "-f", DEPLOY / "crd.yaml", "-f", DEPLOY / "rbac.yaml")
    for variant in VARIANTS:
        control_plane.kubectl("apply", *STRICT, "-k", DEPLOY / variant)
    return control_plane


@pytest.fixture
def start(plane, kube_client, tmp_path):
    """Runs one replica of a Deployment; only the addresses differ from the manifest's."""

    def start(name, kubeconfig=None, address="127.0.0.1:0"):
        shipped = kube_client.get(V1Deployment, f"{HOME}/{name}").spec.template.spec
        assert f"{HOME}/{shipped.service_account_name}" == ACCOUNT
        flags = [f"--kubeconfig={kubeconfig or plane.kubeconfig_for(ACCOUNT)}"]
        flags += [re.sub(r"=:\d+$", f"={address}", flag) for flag in shipped.containers[0].args]
        return stack.enter_context(running(tmp_path / name, "examples.website_operator", *flags))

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


def permissions_used(request):
    group = "" if request.path.startswith("/api/") else request.path.split("/")[2]
    resource = request.resource + ("/status" if request.path.endswith("/status") else "")
    verb = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch"}[request.method]
    verbs = ["watch" if request.is_watch else "list" if request.is_list else verb]
    return {(group, resource, v) for v in verbs + ["create"] * (request.status == 201)}


def permissions_granted():
    files = [DEPLOY / "rbac.yaml", DEPLOY / "operator" / "lease-rbac.yaml"]
    return {
        (group, resource, verb)
        for path in files
        for document in load_manifests(path)
        for rule in document.get("rules", [])
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def test_a_websites_whole_life_needs_the_shipped_rights_and_no_others(
    plane, start, kube_client, kube_namespace
):
    key, directory = f"{kube_namespace}/hello", f"{kube_namespace}/{DIRECTORY}"
    with closing(socket.create_server(("127.0.0.1", 0))) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    with FaultProxy(plane, plane.kubeconfig_for(ACCOUNT)) as proxy:
        operator = start("website-operator", proxy.kubeconfig, address)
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
        requests = [request for request in proxy.requests if request.resource]

    assert [request for request in requests if request.status == 403] == []
    used = set().union(*map(permissions_used, requests))
    # That one is checked only by an admission plugin, which some clusters turn on.
    assert used == permissions_granted() - {("example.com", "websites/finalizers", "update")}


def test_label_shards_split_the_websites_and_hand_one_over_when_it_is_relabelled(
    plane, start, kube_client, kube_namespace
):
    label = "example.com/shard"
    sites = [
        website(kube_client, kube_namespace, name, labels)
        for name, labels in [("mine", {label: "a"}), ("typo", {label: "z"}), ("bare", {})]
    ]
    account = plane.kubeconfig_for(ACCOUNT)
    with FaultProxy(plane, account) as a, FaultProxy(plane, account) as rest:
        names = ["website-operator-label-a", "website-operator-label-rest"]
        shards = [start(names[0], a.kubeconfig), start(names[1], rest.kubeconfig)]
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
        assert [shard.end() for shard in shards] == [0, 0]


def test_namespace_shards_need_rights_in_their_own_namespaces_only(plane, start, kube_client):
    teams = ["team-a", "team-b"]
    plane.kubectl("delete", "clusterrolebinding", "website-operator")
    with ExitStack() as stack:
        stack.callback(plane.kubectl, "apply", "-f", DEPLOY / "rbac.yaml")
        proxies, shards = [], []
        for team in teams:
            kube_client.create(V1Namespace, {"metadata": {"name": team}})
            grant = ["--clusterrole=website-operator", f"--serviceaccount={HOME}:website-operator"]
            plane.kubectl("create", "rolebinding", "website-operator", "-n", team, *grant)
            website(kube_client, team, f"of-{team}")
            proxies.append(stack.enter_context(FaultProxy(plane, plane.kubeconfig_for(ACCOUNT))))
            shards.append(start(f"website-operator-{team}", proxies[-1].kubeconfig))
        for team in teams:
            await_ready_condition(kube_client, f"{team}/of-{team}", "False", "Progressing")
            assert kube_client.get(LEASES, f"{ACCOUNT}-{team}").spec["holderIdentity"]
            kube_client.delete(WEBSITES, f"{team}/of-{team}")
            eventually(lambda team=team: not kube_client.list(WEBSITES, namespace=team))
        for team, proxy in zip(teams, proxies, strict=True):
            assert written_by(proxy, team) == {f"of-{team}"}
            paths = [request.path for request in proxy.requests if request.resource]
            assert {p.partition("/namespaces/")[2].split("/")[0] for p in paths} == {team, HOME}
        assert [shard.end() for shard in shards] == [0, 0]


def test_the_pods_meet_the_restricted_standard_and_each_shard_selects_only_its_own(
    plane, kube_client
):
    deployments = kube_client.list(V1Deployment, namespace=HOME)
    assert len(deployments) == len(VARIANTS)
    for shipped in deployments:
        assert shipped.spec.replicas == 2
        pod = shipped.field("spec", "template")
        pod["metadata"]["name"] = shipped.name
        created = kube_client.create(Resource("v1", "Pod"), pod, namespace=HOME)
        container = created.field("spec", "containers", 0)
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        assert {f"--{name}=:{port}" for name, port in ports.items()} < set(container["args"])
    for shard in deployments[1:]:
        selector = ",".join(map("=".join, shard.spec.selector.match_labels.items()))
        pods = kube_client.list(Resource("v1", "Pod"), namespace=HOME, label_selector=selector)
        assert [pod.name for pod in pods] == [shard.name]


def test_the_dockerfile_copies_files_that_exist():
    lines = re.findall(r"^COPY (?!--from)(.+) \S+$", (DEPLOY / "Dockerfile").read_text(), re.M)
    sources = " ".join(lines).split()
    assert "examples/website_operator.py" in sources
    assert [source for source in sources if not (ROOT / source).exists()] == []
