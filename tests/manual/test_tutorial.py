import pytest
import yaml

from pyclientgo import run_operator
from pyclientgo.testing import eventually
from tests.manual.in_process import load
from tests.manual.pages import block_of, code_of

PAGE = "docs/tutorial.md"
TEST = block_of(PAGE, "def test_")


@pytest.fixture
def greeter(monkeypatch):
    return load(code_of(PAGE).replace(TEST, ""), monkeypatch, "greeter")


def test_the_readers_test_passes_and_the_operator_says_goodbye(
    greeter, monkeypatch, capsys, control_plane, kube_client, kube_namespace
):
    load(TEST, monkeypatch).test_a_greetings_life(control_plane, kube_client, kube_namespace)

    assert "Goodbye, World\n" in capsys.readouterr().out


def test_a_name_that_is_changed_or_removed_shows_in_the_text(
    greeter, control_plane, kube_client, kube_namespace
):
    key = f"{kube_namespace}/r2"

    def text():
        return kube_client.get(greeter.V1ConfigMap, key).field("data", "text")

    with control_plane.running(greeter.setup, namespaces=[kube_namespace]):
        body = {"metadata": {"name": "r2"}, "spec": {"displayName": "Artoo"}}
        kube_client.create(greeter.GREETINGS, body, namespace=kube_namespace)
        eventually(lambda: text() == "Hello, Artoo!")

        kube_client.patch(greeter.GREETINGS, key, {"spec": {"displayName": None}})
        eventually(lambda: text() == "Hello, R2!")


def test_someone_elses_config_map_is_left_alone_until_the_name_is_free(
    monkeypatch, control_plane, kube_client, kube_namespace
):
    code = code_of(PAGE).replace(TEST, "").replace("after=30", "after=0.1")
    greeter, client, key = load(code, monkeypatch), kube_client, f"{kube_namespace}/billing"
    named = {"metadata": {"name": "billing", "namespace": kube_namespace}}
    theirs = client.create(greeter.V1ConfigMap, named | {"data": {"text": "precious"}})

    def ready():
        condition = client.get(greeter.GREETINGS, key).condition("Ready")
        return condition and (condition.status, condition.reason)

    with control_plane.running(greeter.setup, namespaces=[kube_namespace]):
        greeting = client.create(greeter.GREETINGS, named | {"spec": {}})
        assert eventually(ready) == ("False", "NameTaken")
        assert client.get(greeter.V1ConfigMap, key).to_dict() == theirs.to_dict()

        client.delete(greeter.V1ConfigMap, key)
        eventually(lambda: ready() == ("True", "Written"))
        ours = client.get(greeter.V1ConfigMap, key)
        assert (ours.field("data", "text"), ours.controller.uid) == (
            "Hello, Billing!",
            greeting.uid,
        )


def test_the_manifests_hold_what_the_page_lists(greeter, capsys):
    run_operator(greeter.setup, name="greeter", args=["manifests", "--image", "greeter:1"])

    printed = {each["kind"]: each for each in yaml.safe_load_all(capsys.readouterr().out)}
    webhooks = {"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}
    assert {"CustomResourceDefinition", "ClusterRole", *webhooks} <= printed.keys()
    metadata, spec = printed["Deployment"]["metadata"], printed["Deployment"]["spec"]
    assert (metadata["namespace"], metadata["name"]) == ("greeter-system", "greeter")
    assert spec["replicas"] == 2
    assert "--lease=greeter" in spec["template"]["spec"]["containers"][0]["args"]
