"""The CRDs, the demo and the benchmark."""

import json
import re

import pytest
import yaml
from kubernetes.client import V1CustomResourceDefinition

from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.pages import BEGIN, END
from benchmarks.jobflows import __main__ as jobflows
from examples.volcano import demo
from examples.volcano.models import JOB_FLOWS, JOB_TEMPLATES, JOBS, POD_GROUPS
from pyclientgo.errors import Invalid
from pyclientgo.testing import ControlPlaneError
from tests.support.faultproxy import FaultProxy, faults
from tests.volcano import build
from tests.volcano.harness import MANIFESTS

pytestmark = pytest.mark.e2e


def generations(client):
    crds = client.list(V1CustomResourceDefinition, metadata_only=True)
    return {crd.name: crd.generation for crd in crds if crd.name.endswith(".volcano.sh")}


@pytest.mark.parametrize(
    ("resource", "short_names", "has_status"),
    [
        (JOBS, ["vcjob", "vj"], True),
        (JOB_FLOWS, ["jf"], True),
        (JOB_TEMPLATES, ["jt"], True),
        (POD_GROUPS, ["pg", "podgroup-v1beta1"], False),
    ],
    ids=str,
)
def test_the_crds_have_volcanos_names_and_subresources(user, resource, short_names, has_status):
    crd = user.client.get(V1CustomResourceDefinition, f"{resource.kind.lower()}s.{resource.group}")
    assert crd.field("spec", "scope") == "Namespaced"
    assert crd.field("spec", "names", "shortNames") == short_names
    assert ("status" in crd.field("spec", "versions", 0, "subresources", default={})) == has_status


def test_a_vcjob_gets_defaults_and_only_a_known_phase(user):
    job = user.create(JOBS, build.job())
    assert (job.field("spec", "queue"), job.field("spec", "maxRetry")) == ("default", 3)
    with pytest.raises(Invalid):
        user.move("j", "Succeeded")


def test_installing_our_crds_as_documented_replaces_nothing(plane, user):
    before = generations(user.client)
    with pytest.raises(ControlPlaneError, match="already exists"):
        plane.kubectl("create", "-f", MANIFESTS / "crds.yaml")
    assert generations(user.client) == before


def test_the_demo_shows_each_step_and_leaves_the_crds_alone(plane, user, capsys):
    before = generations(user.client)
    demo.run(plane)
    shown = capsys.readouterr().out
    assert "minMember 1, cpu 300m, memory 64Mi" in shown
    assert re.search(
        "flow Succeed +prepare Completed, train Completed, validate Completed, pub", shown
    )
    assert "gc-controller deleted it" in shown
    assert generations(user.client) == before


def test_the_benchmark_saves_its_figures_though_it_cannot_clean_up(plane, tmp_path, capsys):
    page, saved = tmp_path / "page.md", tmp_path / "run.json"
    page.write_text(f"before\n{BEGIN}\nold\n{END}\nafter\n")
    with (
        FaultProxy(plane, plane.kubeconfig) as proxy,
        proxy.inject(faults.status(500), lambda request: request.method == "DELETE"),
    ):
        context = yaml.safe_load(proxy.kubeconfig.read_text())["current-context"]
        flags = [f"--kubeconfig={proxy.kubeconfig}", f"--allow-context={context}"]
        assert (
            jobflows.main([*flags, f"--page={page}", f"--json={saved}", "--flows", "1", "2"]) == 0
        )
    assert "could not clean up namespace" in capsys.readouterr().err
    assert re.fullmatch(r"before\n.*\| 1 \| 5 \|.*\| 2 \| 10 \|.*\nafter\n", page.read_text(), re.S)
    assert "\nold\n" not in page.read_text()
    assert [batch["jobs"] for batch in json.loads(saved.read_text())["batches"]] == [5, 10]


def test_the_benchmark_refuses_a_cluster_that_was_not_named(plane):
    with pytest.raises(BenchmarkError, match="refusing context 'local'"):
        jobflows.main([f"--kubeconfig={plane.kubeconfig}"])
