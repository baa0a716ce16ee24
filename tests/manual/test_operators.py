import json
import shlex

import yaml
from kubernetes.client import V1ConfigMap

from pyclientgo.testing import eventually
from tests.manual.pages import block_of, code_of

PAGE = "docs/operators.md"


def test_the_printer_prints_the_keys_of_its_namespace(
    operator, environment, capfd, kube_client, kube_namespace
):
    key = kube_client.create(V1ConfigMap, {"metadata": {"name": "a"}}, namespace=kube_namespace).key
    environment["PYTHONUNBUFFERED"] = "1"
    flags = ["--namespace", kube_namespace, "--workers", "4", "--log-format", "json"]
    captured = []

    def printed():
        captured.append(capfd.readouterr())
        return "".join(each.out for each in captured)

    with operator(code_of(PAGE), *flags):
        eventually(lambda: key in printed(), 60)

    assert printed().split() == [key]
    records = [json.loads(line) for line in "".join(each.err for each in captured).splitlines()]
    (started,) = [record for record in records if "started 4 workers" in record["message"]]
    assert started.keys() == json.loads(block_of(PAGE, '"time"')).keys() - {"key"}


def test_the_flags_of_the_manifests_command_reach_the_deployment(run):
    command = block_of(PAGE, "printer.py manifests").partition("|")[0]

    output = run(f"import sys; sys.argv = {shlex.split(command)[2:]}\n{code_of(PAGE)}")

    printed = {each["kind"]: each for each in yaml.safe_load_all(output)}
    (container,) = printed["Deployment"]["spec"]["template"]["spec"]["containers"]
    assert printed["Namespace"]["metadata"]["name"] == "printer-system"
    assert container["image"] == "printer:1"
    assert container["resources"]["limits"] == {"memory": "256Mi"}
    expected = "--lease=printer --probes=:8081 --workers 8 --log-format json"
    assert container["args"] == expected.split()
