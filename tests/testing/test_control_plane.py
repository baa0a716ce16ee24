import errno
import json
import socket
import stat
import sys
from urllib.parse import urlsplit

import psutil
import pytest
import yaml

from pyclientgo.testing import ControlPlane, ControlPlaneError, eventually
from tests.support.crds import crd


def whoami(plane, kubeconfig):
    answer = plane.kubectl("--kubeconfig", kubeconfig, "auth", "whoami", "-o", "json")
    return json.loads(answer)["status"]["userInfo"]


def test_kubectl_matches_the_server(control_plane):
    versions = json.loads(control_plane.kubectl("version", "-o", "json"))
    expected = "v{}.{}.{}".format(*control_plane.version)
    assert versions["serverVersion"]["gitVersion"].startswith(expected)
    assert versions["clientVersion"]["minor"] == versions["serverVersion"]["minor"]


def test_a_failing_kubectl_raises_with_its_message(control_plane):
    with pytest.raises(ControlPlaneError, match='configmaps "absent" not found'):
        control_plane.kubectl("get", "configmap", "absent")


def test_a_user_is_known_by_its_certificate_and_has_no_rights(control_plane):
    kubeconfig = control_plane.kubeconfig_for(user="reader", groups=["staff"])
    user = whoami(control_plane, kubeconfig)
    assert (user["username"], user["groups"]) == ("reader", ["staff", "system:authenticated"])
    with pytest.raises(ControlPlaneError, match="Forbidden"):
        control_plane.kubectl("--kubeconfig", kubeconfig, "get", "pods")


def test_a_service_account_is_created_once_and_sets_the_namespace(control_plane, kube_namespace):
    control_plane.kubeconfig_for(f"{kube_namespace}/operator")
    kubeconfig = control_plane.kubeconfig_for(service_account=f"{kube_namespace}/operator")
    user = whoami(control_plane, kubeconfig)["username"]
    assert user == f"system:serviceaccount:{kube_namespace}:operator"
    context = yaml.safe_load(kubeconfig.read_text())["contexts"][0]["context"]
    assert context["namespace"] == kube_namespace


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"service_account": "bare"}, "namespace/name"),
        ({"service_account": "a/b", "user": "c"}, "not both"),
        ({"groups": ["staff"]}, "need a user"),
    ],
)
def test_a_senseless_identity_is_refused(control_plane, arguments, message):
    with pytest.raises(ValueError, match=message):
        control_plane.kubeconfig_for(**arguments)


def test_credentials_are_private_and_servers_listen_on_loopback_only(control_plane):
    assert stat.S_IMODE(control_plane.kubeconfig.stat().st_mode) == 0o600
    assert stat.S_IMODE(control_plane.kubeconfig.parent.stat().st_mode) == 0o700
    sockets = [s for child in psutil.Process().children() for s in child.net_connections()]
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_crds_come_from_folders_lists_and_dicts_and_are_served_on_return(control_plane, tmp_path):
    tricky = crd("Alpha", "install.example.com")
    schema = {"type": "string", "enum": ["EQUALS", "DATE"]}
    tricky["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = {"op": schema}
    text = yaml.safe_dump_all([{"kind": "Kustomization"}, None, tricky])
    (tmp_path / "a.yaml").write_text(text.replace("EQUALS", "=").replace("DATE", "2020-01-01"))
    listed = {"kind": "List", "items": [crd("Beta", "install.example.com")]}
    (tmp_path / "b.json").write_text(json.dumps(listed))
    (tmp_path / "README.md").write_text("not: [yaml")

    control_plane.install_crds(tmp_path, crd("Gamma", "install.example.com"))

    served = json.loads(control_plane.kubectl("get", "--raw", "/apis/install.example.com/v1"))
    assert {r["kind"] for r in served["resources"]} == {"Alpha", "Beta", "Gamma"}
    control_plane.install_crds(tmp_path)  # installing twice is harmless
    stored = control_plane.kubectl("get", "crd", "alphas.install.example.com", "-o", "json")
    stored_schema = json.loads(stored)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert stored_schema["properties"]["op"]["enum"] == ["=", "2020-01-01"]


def test_the_watch_cache_of_a_crd_is_filled_on_return(control_plane):
    """An empty cache answers with a 429, after which an informer on a `FakeClock` stays paused."""
    for kind in ("First", "Second", "Third"):
        control_plane.install_crds(crd(kind, "fresh.example.com"))
        path = f"/apis/fresh.example.com/v1/{kind.lower()}s?resourceVersion=0"
        assert control_plane._admin.call("GET", path)["items"] == []


def test_a_crd_that_the_server_rejects_raises_with_the_reason(control_plane):
    invalid = crd("Delta", "invalid.example.com")
    invalid["spec"]["scope"] = "Everywhere"
    with pytest.raises(ControlPlaneError, match=r"spec\.scope"):
        control_plane.install_crds(invalid)


def test_a_crd_whose_kind_is_taken_raises_without_waiting(control_plane):
    control_plane.install_crds(crd("Twin", "clash.example.com"))
    rival = crd("Other", "clash.example.com")
    rival["spec"]["names"]["kind"] = "Twin"
    with pytest.raises(ControlPlaneError, match=r"clashes.*already in use"):
        control_plane.install_crds(rival)
    control_plane.kubectl("delete", "crd", "others.clash.example.com")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind: Pod", "holds no CustomResourceDefinition"),
        ("kind: CustomResourceDefinition", "without metadata.name"),
        ("a: [", "not valid YAML"),
    ],
)
def test_a_bad_crd_file_is_named_before_anything_starts(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(ValueError, match=f"bad.yaml .*{message}"):
        ControlPlane(crds=[tmp_path / "bad.yaml"])


@pytest.mark.parametrize("name", ["controllers", "apiserver_args"])
def test_a_string_is_not_taken_for_a_list(name):
    with pytest.raises(TypeError, match=f"{name} must be a list"):
        ControlPlane(**{name: "text"})


def test_a_control_plane_that_is_not_running_says_so():
    plane = ControlPlane()
    plane.stop()
    with pytest.raises(ControlPlaneError, match="not running"):
        plane.client()


def test_starting_twice_is_refused(control_plane):
    with pytest.raises(ControlPlaneError, match="already running"):
        control_plane.start()


def test_the_controller_manager_runs_only_the_chosen_controllers(control_plane, kube_namespace):
    def names(kind):
        return control_plane.kubectl("-n", kube_namespace, "get", kind, "-o", "name")

    control_plane.kubectl("-n", kube_namespace, "create", "deployment", "web", "--image=web")
    with control_plane.controller_manager("deployment") as process:
        assert "web-" in eventually(lambda: names("replicasets"))
        assert names("pods") == ""
    assert process.returncode is not None


def test_an_unknown_controller_is_named(control_plane):
    manager = control_plane.controller_manager("nonesuch")
    with pytest.raises(ControlPlaneError, match="nonesuch"), manager:
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reserve a port")
def test_an_outage_keeps_the_port_and_the_data(control_plane, kube_namespace):
    address = ("127.0.0.1", urlsplit(control_plane.server).port)
    with control_plane.outage():
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
        with socket.socket() as rival, pytest.raises(OSError) as taken:
            rival.bind(address)
        assert taken.value.errno == errno.EADDRINUSE
    assert kube_namespace in control_plane.kubectl("get", "namespace", kube_namespace)
