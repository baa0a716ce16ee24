"""The benchmark and the soak run to their ends at a tiny size. No figure is judged here."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from kubernetes.client import V1Namespace, V1Pod

from benchmarks.harness import kubeconfig, pods
from benchmarks.harness.cluster import LABEL, LABEL_VALUE
from benchmarks.harness.errors import BenchmarkError
from benchmarks.informers.figures import FIGURES
from benchmarks.soak import run as soak
from pyclientgo.testing import ControlPlane


def config(folder, context, server="https://127.0.0.1:1"):
    path = kubeconfig.write(folder / "given", {"server": server}, {"token": "t"})
    path.write_text(path.read_text().replace("benchmark", context))
    return path


@pytest.mark.parametrize(
    ("context", "server", "allowed"),
    [
        ("production", "https://127.0.0.1:1", None),
        ("kind-of-production", "https://api.invalid", None),
        ("kind-a", "https://127.0.0.1:1", "kind-b"),
    ],
)
def test_a_context_that_is_not_a_local_kinds_is_refused(tmp_path, context, server, allowed):
    with pytest.raises(BenchmarkError, match=context):
        kubeconfig.pin(config(tmp_path, context, server), tmp_path, allow_context=allowed)


@pytest.mark.parametrize(("context", "allowed"), [("kind-bench", None), ("lab", "lab")])
def test_kinds_context_or_a_named_one_is_copied_privately(tmp_path, context, allowed):
    pinned = kubeconfig.pin(config(tmp_path, context), tmp_path, allow_context=allowed)
    assert pinned.stat().st_mode & 0o077 == 0 and "127.0.0.1:1" in pinned.read_text()


@pytest.mark.parametrize("data_set", pods.DATA_SETS)
def test_pods_are_repeatable_of_a_real_size_and_never_scheduled(data_set):
    bodies = [pods.served(data_set, index) for index in range(200)]
    assert bodies[7] == pods.served(data_set, 7)
    assert 5000 < len(json.dumps(bodies, separators=(",", ":"))) / len(bodies) < 8000
    for body in bodies:
        assert body["spec"]["schedulerName"] == pods.SCHEDULER and "nodeName" not in body["spec"]


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
def test_a_run_on_an_existing_cluster_measures_skips_and_cleans_up(
    control_plane, kube_client, tmp_path
):
    context = yaml.safe_load(control_plane.kubeconfig.read_text())["current-context"]
    done = subprocess.run(
        [
            *(sys.executable, "-m", "benchmarks", "--quick", "--pods=20", "--updates=10"),
            *("--delays=10", "--subjects=pyclientgo,client-go-json,stdlib-queue"),
            *(f"--kubeconfig={control_plane.kubeconfig}", f"--allow-context={context}"),
            f"--json={tmp_path / 'results.json'}",
        ],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GO": "no-such-go"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    assert {name for name, by in results["samples"].items() if "pyclientgo" in by} == set(FIGURES)
    assert list(results["skipped"]) == ["client-go-json"]
    made = kube_client.list(V1Namespace, label_selector=f"{LABEL}={LABEL_VALUE}")
    assert made and all(namespace.deletion_timestamp for namespace in made)
    assert not [pod for ns in made for pod in kube_client.list(V1Pod, namespace=ns.name)]


def test_a_short_soak_injects_a_fault_and_finds_no_divergence():
    with ControlPlane() as plane:
        outcome = soak.soak(plane, seconds=1, seed=1)
    assert outcome.faults.total() == 1 and outcome.divergences == []


def test_the_soak_fails_on_divergence_growth_or_too_little_evidence():
    def outcome(memory, **fields):
        samples = [{"memory (MiB)": value, "threads": 9, "sockets": 5} for value in memory]
        return soak.Outcome(samples=samples, **fields)

    assert soak.failures(outcome([50, 60, 60, 61])) == []
    assert soak.failures(outcome([50, 60, 62, 64])) == ["memory (MiB) grew from 60 to 64"]
    assert soak.failures(outcome([60] * 4, divergences=["a ghost"])) == ["a ghost"]
    assert "too few rounds" in soak.failures(outcome([60]))[0]
