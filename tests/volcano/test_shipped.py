"""The CRDs, the demo and the benchmark."""

import re

import pytest
from kubernetes.client import V1CustomResourceDefinition

from benchmarks.jobflows import __main__ as jobflows
from examples.volcano import demo
from examples.volcano.models import JOB_FLOWS, JOB_TEMPLATES, JOBS, POD_GROUPS
from pyclientgo.errors import Invalid
from pyclientgo.testing import ControlPlaneError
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


def test_the_benchmark_puts_its_figures_into_a_page(plane, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"before\n{jobflows.BEGIN}\nold\n{jobflows.END}\nafter\n")
    cluster = [f"--kubeconfig={plane.kubeconfig}", "--allow-context=local"]
    assert jobflows.main([*cluster, f"--page={page}", "--flows", "1", "2"]) == 0
    assert re.fullmatch(r"before\n.*\| 1 \| 5 \|.*\| 2 \| 10 \|.*\nafter\n", page.read_text(), re.S)
    assert "\nold\n" not in page.read_text()


def test_the_benchmark_refuses_a_cluster_that_was_not_named(plane, capsys):
    assert jobflows.main([f"--kubeconfig={plane.kubeconfig}"]) == 1
    assert "refusing context 'local'" in capsys.readouterr().err
