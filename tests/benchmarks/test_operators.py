"""The operator benchmark does the work that it claims, and notices when a subject does not."""

import json
import sys

import pytest
import yaml
from pydantic import ValidationError

from benchmarks.harness import cluster as cluster_module
from benchmarks.harness.cluster import Cluster
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.results import Run
from benchmarks.operators import __main__ as command
from benchmarks.operators import workload as workload_module
from benchmarks.operators.subjects.own_models import Deployment
from benchmarks.operators.subjects.protocol import LABELS
from benchmarks.operators.workload import workload_in

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")


@pytest.fixture
def cluster(control_plane):
    """As if it had been named in --kubeconfig."""
    with Cluster(control_plane.kubeconfig) as given:
        yield given


@pytest.fixture
def workload(cluster):
    with workload_in(cluster) as made:
        made.prepare(1)
        yield made


def test_a_run_counts_the_work_and_survives_a_broken_or_missing_subject(
    control_plane, tmp_path, monkeypatch
):
    real = command.roster.command

    def broken(subject, *others):
        crash = [sys.executable, "-c", "raise SystemExit('out of order')"]
        return crash if subject.name == "pyclientgo" else real(subject, *others)

    monkeypatch.setattr(command.roster, "command", broken)
    monkeypatch.setattr(workload_module, "_CONTROLLER_WAIT", 0)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or all is compiled afresh
    context = yaml.safe_load(control_plane.kubeconfig.read_text())["current-context"]
    arguments = [
        *("--parents=5", "--repeats=1", "--measures=work", "--cloudcoil-python=no-such-python"),
        "--subjects=pyclientgo,pyclientgo-own-models,cloudcoil",
        *(f"--kubeconfig={control_plane.kubeconfig}", f"--allow-context={context}"),
        *("--json", str(tmp_path / "run.json")),
    ]
    assert command.main(arguments) == 1
    run = Run.load(tmp_path / "run.json")
    ours = {name: by["pyclientgo-own-models"][0] for name, by in run.samples.items()}
    assert (ours["child_writes"], ours["status_writes"], ours["conflicts"]) == (5, 5, 0)
    assert ours["reconciles"] >= 10 and ours["cpu"] > 0 and ours["typed_read"] > 0
    assert list(run.skipped) == ["cloudcoil"]
    assert len(run.failures) == 1 and "out of order" in run.failures[0]
    assert str(tmp_path) not in run.command


def test_each_way_of_getting_the_work_wrong_is_noticed(cluster, workload):
    (parent,) = cluster.items(workload.deployments)
    name, uid = parent["metadata"]["name"], parent["metadata"]["uid"]
    child, status = f"{workload.config_maps}/{name}", f"{workload.deployments}/{name}/status"
    image = parent["spec"]["template"]["spec"]["containers"][0]["image"]
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": uid}
    owned = {"metadata": {"ownerReferences": [owner | {"controller": True}]}}

    assert "0 ConfigMaps" in workload.unfinished()
    cluster.call("POST", workload.config_maps, {"metadata": {"name": name, "labels": LABELS}})
    assert "does not hold the image" in workload.unfinished()
    cluster.call("PATCH", child, {"data": {"image": image}})
    assert "not controlled" in workload.unfinished()
    cluster.call("PATCH", child, owned)
    assert "lacks its observedGeneration" in workload.unfinished()
    cluster.call("PATCH", status, {"status": {"observedGeneration": 1}})
    assert workload.unfinished() is None
    cluster.call("PATCH", status, {"status": {"conditions": None}})
    assert "more of Deployment" in workload.unfinished()

    workload.prepare(1)
    (reset,) = cluster.items(workload.deployments)
    assert reset["status"] == parent["status"] and "0 ConfigMaps" in workload.unfinished()


def test_the_own_models_declare_every_field_of_a_realistic_deployment(cluster, workload):
    (parent,) = cluster.items(workload.deployments)
    assert 5000 < len(json.dumps(parent, separators=(",", ":"))) < 8000
    # Built by hand, a `Model` refuses a field that it does not declare.
    model = Deployment.model_validate({part: parent[part] for part in ("spec", "status")})
    assert model.spec.template.spec.containers[0].image and model.status.conditions
    with pytest.raises(ValidationError):
        Deployment.model_validate({"spec": parent["spec"] | {"paused": True}})


def test_a_cluster_that_reconciles_deployments_is_refused(cluster, workload, monkeypatch):
    def controller(seconds):
        body = {"status": {"observedGeneration": 1}}
        cluster.call("PATCH", f"{workload.deployments}/probe/status", body)

    monkeypatch.setattr(workload_module, "sleep", controller)
    with pytest.raises(BenchmarkError, match="runs the Deployment controller"):
        workload.refuse_deployment_controller()


def test_objects_are_deleted_by_the_page_and_a_failure_is_a_warning(
    cluster, workload, monkeypatch, capsys
):
    monkeypatch.setattr(cluster_module, "_PAGE", 2)
    for name in "abcde":
        cluster.call("POST", workload.config_maps, {"metadata": {"name": name}})
    cluster.call("PATCH", f"{workload.config_maps}/e", {"metadata": {"finalizers": ["a.b/c"]}})
    assert len(list(cluster.items(workload.config_maps))) == 5
    cluster.clean_up(workload.config_maps)
    assert [item["metadata"]["name"] for item in cluster.items(workload.config_maps)] == ["e"]
    assert "warning: could not clean up" in capsys.readouterr().err
