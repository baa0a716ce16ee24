"""`make bench-kind`, with a script in kind's place: what is kept, and that the cluster goes."""

import os
import signal
import sys

import pytest

from benchmarks import on_kind
from benchmarks.harness.errors import BenchmarkError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")

KIND = """#!/bin/sh
[ "$1" = version ] && { echo "kind v9.9.9 go1"; exit; }
echo "$1 $3 KUBECONFIG=$KUBECONFIG" >>"$0.log"
[ "$1" != "$FAILING" ]
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run stand-ins for benchmarks, each given as its source. Checks the cluster's deletion."""
    (tmp_path / "kind").write_text(KIND)
    (tmp_path / "kind").chmod(0o755)
    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "benchmarks/__init__.py").touch()
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "ambient"))
    monkeypatch.setattr(on_kind, "ROOT", tmp_path)

    def run(**sources):
        for name, source in sources.items():
            (tmp_path / f"benchmarks/{name}.py").write_text(source)
        try:
            return on_kind.main([f"--benchmarks={','.join(sources)}", f"--results={tmp_path}/out"])
        finally:
            created, deleted = (tmp_path / "kind.log").read_text().splitlines()
            assert deleted == created.replace("create", "delete")
            assert deleted.startswith("delete --name=") and deleted.endswith("KUBECONFIG=")

    return run


def test_one_failed_benchmark_costs_no_other_its_results(run, tmp_path):
    assert run(operators="raise SystemExit(1)", cronjobs="import sys; print(sys.argv)") == 1
    assert "kind v9.9.9" in (tmp_path / "out/cronjobs.md").read_text()
    assert not (tmp_path / "out/operators.md").exists()
    with pytest.raises(BenchmarkError, match=r"cronjobs\.md exists"):
        run(cronjobs="")


def test_a_cluster_that_was_half_created_is_deleted(run, monkeypatch):
    monkeypatch.setenv("FAILING", "create")
    with pytest.raises(BenchmarkError, match="could not create"):
        run(cronjobs="")


def test_a_failed_deletion_is_a_warning(run, monkeypatch, capsys):
    monkeypatch.setenv("FAILING", "delete")
    assert run(cronjobs="") == 0
    assert "Try: kind delete cluster --name=pyclientgo-bench-" in capsys.readouterr().err


def test_an_interruption_ends_the_benchmark_and_deletes_the_cluster(run, tmp_path):
    interrupting = "import os, signal; os.kill(os.getppid(), signal.SIGTERM); signal.pause()"
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # as `run_command` does
    try:
        with pytest.raises(KeyboardInterrupt):
            run(operators=interrupting, cronjobs="")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert not list(tmp_path.glob("out/cronjobs.*"))
