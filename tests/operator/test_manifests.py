"""The `manifests` command, which needs no cluster."""

import argparse

import pytest
from kubernetes.client import V1ConfigMap, V1Namespace, V1Node, V1Pod, V1Secret

from examples import website_operator
from pyclientgo import Resource, Watch, load_manifests, run_operator
from pyclientgo.manifests._rbac import rights_in

HOME = "db-system"
WRITE = {"create", "update", "patch", "delete"}
READ = {"get", "list", "watch"}
ELECTION = {
    (HOME, "leases", "db"): {"get", "update", "patch"},
    (HOME, "leases", ""): {"create"},
}
EVENTS = {"create", "patch"}
DBS = Resource("example.com/v1", "Database")


def definition(scope="Namespaced", **version):
    spec = {
        "group": "example.com",
        "scope": scope,
        "names": {"kind": "Database", "plural": "dbs"},
        "versions": [{"name": "v1", "served": True, "storage": True, **version}],
    }
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return head | {"metadata": {"name": "dbs.example.com"}, "spec": spec}


def databases(manager):
    manager.controller(DBS, owns=[V1ConfigMap], watches=[Watch(V1Node)])(lambda key: None)
    manager.define(definition(subresources={"status": {}}))


@pytest.fixture
def printed(capsys, tmp_path):
    def printed(setup, *flags, image=("--image", "db:1"), **options):
        run_operator(setup, name="db", args=["manifests", *image, *flags], **options)
        (tmp_path / "all.yaml").write_text(capsys.readouterr().out)
        return load_manifests(tmp_path / "all.yaml")

    return printed


def one(documents, kind):
    (found,) = [document for document in documents if document["kind"] == kind]
    return found


def pod(documents):
    return one(documents, "Deployment")["spec"]["template"]["spec"]


def granted(documents):
    verbs = {}
    for role in (d for d in documents if d["kind"] in ("Role", "ClusterRole")):
        for right in rights_in(role["rules"], role["metadata"].get("namespace", "")):
            verbs.setdefault((right.namespace, right.resource, right.name), set()).add(right.verb)
    return verbs


def test_rights_follow_from_the_controller(printed):
    assert granted(printed(databases)) == ELECTION | {
        ("", "dbs", ""): READ | {"update", "patch"},
        ("", "dbs/status", ""): {"update", "patch"},
        ("", "dbs/finalizers", ""): {"update"},
        ("", "configmaps", ""): READ | WRITE,
        ("", "nodes", ""): READ,
        ("", "events", ""): EVENTS,
    }


def test_with_namespaces_only_what_has_none_is_cluster_wide(printed):
    def setup(manager):
        databases(manager)
        manager.informers.informer(V1Pod, namespaces=["other"], field_selector="metadata.name=p")
        manager.permit(V1Secret, "get", names=["key"])
        manager.permit(V1Pod, "create", subresource="eviction", namespaces=["other"])
        manager.permit(V1Namespace, "get")

    rights = granted(printed(setup, "--namespaces", "a,b", "--namespace=c"))
    assert {resource for namespace, resource, _ in rights if not namespace} == {
        "nodes",
        "namespaces",
    }
    for key in [("dbs", ""), ("configmaps", ""), ("secrets", "key")]:
        assert {namespace for namespace, *rest in rights if tuple(rest) == key} == {"a", "b", "c"}
    assert {key: verbs for key, verbs in rights.items() if key[0] == "other"} == {
        ("other", "pods", "p"): READ,
        ("other", "pods/eviction", ""): {"create"},
    }


def test_a_namespaced_operator_gets_no_cluster_role_and_no_status_that_does_not_exist(printed):
    documents = printed(lambda m: m.controller(V1ConfigMap)(lambda key: None), "--namespace=a")
    assert not [document for document in documents if document["kind"].startswith("Cluster")]
    assert ("a", "configmaps/status", "") not in granted(documents)


def test_events_about_a_cluster_scoped_kind_go_to_the_default_namespace(printed):
    rights = granted(printed(lambda manager: manager.controller(V1Node)(lambda key: None)))
    assert {namespace for namespace, resource, _ in rights if resource == "events"} == {
        "default",
        HOME,
    }


def test_a_guessed_plural_is_pointed_out(printed, caplog):
    rights = granted(printed(lambda manager: manager.informers.informer(DBS)))
    assert rights["", "databases", ""] == READ
    assert "guessed 'databases' as the plural of example.com/v1 Database" in caplog.text


def test_the_output_is_stable_and_holds_nothing_that_setup_prints(printed):
    def setup(manager):
        print("not: yaml: at all")
        website_operator.setup(manager)

    assert printed(setup) == printed(website_operator.setup)


def test_the_deployment_gets_the_flags_of_a_run_but_not_those_of_this_machine(printed):
    parser, seen = argparse.ArgumentParser(), []
    parser.add_argument("--greeting")
    flags = ["--kubeconfig", "/nowhere", "--context=c", "--greeting", "$(HOME): 'y'"]
    flags += ["--replicas=3", "--metrics=:8081", "--memory=1Gi"]
    documents = printed(lambda _, own: seen.append(own.greeting), *flags, parser=parser)
    (container,) = pod(documents)["containers"]
    assert seen == ["$(HOME): 'y'"]
    assert container["args"] == [
        *("--lease=db", "--probes=:8081", "--greeting", "$$(HOME): 'y'", "--metrics=:8081")
    ]
    assert container["ports"] == [{"name": "probes", "containerPort": 8081}]
    assert container["resources"]["limits"] == {"memory": "1Gi"}
    assert one(documents, "Deployment")["spec"]["replicas"] == 3
    assert vars(parser.parse_args([])) == {"greeting": None}


def test_a_flag_of_the_programs_that_clashes_is_named(printed):
    parser = argparse.ArgumentParser()
    parser.add_argument("--image")
    with pytest.raises(ValueError, match=r"rename yours.*--image"):
        printed(lambda manager, flags: None, parser=parser)


def test_the_grace_period_outlasts_the_drain(printed):
    assert pod(printed(databases, shutdown_timeout=100))["terminationGracePeriodSeconds"] > 110


def test_a_namespace_of_the_users_is_neither_labelled_nor_deleted_with_the_operator(printed):
    assert one(printed(databases), "Namespace")["metadata"]["name"] == HOME
    documents = printed(website_operator.setup, "--install-namespace=tools")
    assert "Namespace" not in [document["kind"] for document in documents]
    assert HOME not in str(documents)


def test_webhooks_are_limited_to_the_namespaces_unless_instances_share_them(printed):
    def mutator(*flags):
        documents = printed(website_operator.setup, *flags)
        return one(documents, "MutatingWebhookConfiguration"), one(documents, "Service")

    (limit,) = mutator("--namespace=a")[0]["webhooks"][0]["namespaceSelector"]["matchExpressions"]
    assert (limit["operator"], limit["values"]) == ("In", ["a"])
    assert mutator("--namespace=a", "--instance=a") == mutator()


def test_a_mounted_certificate_needs_no_rights(printed):
    own = granted(printed(website_operator.setup))
    documents = printed(website_operator.setup, "--cert-dir=/tls")
    assert {resource for _, resource, _ in own.keys() - granted(documents).keys()} == {
        "secrets",
        "customresourcedefinitions",
        "mutatingwebhookconfigurations",
        "validatingwebhookconfigurations",
    }
    assert pod(documents)["volumes"][1]["secret"] == {"secretName": "db-webhook-tls"}
    assert pod(documents)["containers"][0]["volumeMounts"][1]["mountPath"] == "/tls"


def test_a_local_run_is_offered_only_the_versions_that_work(printed):
    (crd,) = printed(website_operator.setup, "--local", image=())
    assert [version["served"] for version in crd["spec"]["versions"]] == [True, False]
    assert "conversion" not in crd["spec"]
    crd, *configurations = printed(
        website_operator.setup, "--local", "--webhook-url=https://laptop:9443", image=()
    )
    assert crd["spec"]["conversion"]["webhook"]["clientConfig"]["url"].startswith("https://laptop")
    assert len(configurations) == 2


def cluster_scoped(manager):
    manager.informers.informer(DBS)
    manager.define(definition("Cluster"))


@pytest.mark.parametrize(
    ("setup", "flags", "message"),
    [
        (lambda manager: manager.client.get(V1Secret, "s"), [], "move that call into a reconcile"),
        (cluster_scoped, ["--namespace=a"], "give its Resource namespaced=False"),
        (databases, ["--probes=127.0.0.1:8081"], "a Pod cannot be reached at --probes"),
        (databases, ["--lease=No/Lease"], "not a valid namespace"),
        (website_operator.setup, ["--webhooks=:8081"], "needs a port of its own"),
    ],
)
def test_a_failure_prints_nothing_and_names_its_cause(
    printed, capsys, caplog, setup, flags, message
):
    with pytest.raises(SystemExit) as ended:
        printed(setup, *flags)
    assert (ended.value.code, capsys.readouterr().out) == (1, "")
    assert message in caplog.text and "Traceback" not in caplog.text


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("manifests", "either --image or --local"),
        ("manifests --local --image=db", "either --image or --local"),
        ("manifests --imag=db", "unrecognized"),
        ("manifests --image=db --replicas=0", "at least 1"),
        ("manifests --image=db --memory=256", "such as 512Mi"),
        ("--namespace=a,,b", "'' is not a name"),
        ("manifests --image=db --probes=8081", "--probes: it must be like"),
        ("--metrics=8081x", "--metrics: it must be like"),
        ("--webhooks=:70000", "--webhooks: it must be like"),
        ("manifests --image=db --cert-dir=certs", "must be an absolute path"),
        ("--lease-duration=9", "needs an election"),
        ("--shards=0", "from 1 to 1024"),
        ("--shards=1025", "from 1 to 1024"),
        ("--lease-duration=nan", "positive number"),
        ("--namespace=a manifests", "must come first"),
    ],
)
def test_a_wrong_command_line_exits_with_2(capsys, args, message):
    with pytest.raises(SystemExit) as ended:
        run_operator(databases, name="db", args=args.split())
    assert ended.value.code == 2 and message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "My Operator"}, "name must be like"),
        ({"install_namespace": "a.b"}, "install_namespace"),
        ({"parser": argparse.ArgumentParser()}, r"called with \(manager, flags\)"),
        ({"probes": ":1"}, "no option probes="),
    ],
)
def test_wrong_arguments_raise(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run_operator(databases, **{"name": "db", "args": []} | options)


def test_namespaces_do_not_limit_a_validator_of_namespaces(printed):
    def setup(manager):
        for kind in (V1Namespace, V1Pod):
            manager.validator(kind, name="check")(lambda request: None)

    hooks = one(printed(setup, "--namespace=a"), "ValidatingWebhookConfiguration")["webhooks"]
    assert {
        hook["rules"][0]["resources"][0]: [
            each["operator"] for each in hook["namespaceSelector"]["matchExpressions"]
        ]
        for hook in hooks
    } == {"namespaces": ["NotIn"], "pods": ["In", "NotIn"]}


def test_shards_are_passed_on_and_need_no_other_rights(printed):
    sharded, plain = printed(databases, "--shards=16"), printed(databases)
    assert {"--lease=db", "--shards=16"} <= set(pod(sharded)["containers"][0]["args"])
    pod(sharded)["containers"][0]["args"].remove("--shards=16")
    assert sharded == plain  # so that the Pods of a rollout, either way, can share a Role


def test_a_deployment_always_has_an_election_for_its_lease_duration(printed):
    args = pod(printed(databases, "--lease-duration=30"))["containers"][0]["args"]
    assert {"--lease=db", "--lease-duration=30"} <= set(args)
