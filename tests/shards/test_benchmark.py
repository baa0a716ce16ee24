"""The benchmark's report. Its real replicas need two cores, so samples stand in for them here."""

import json
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from benchmarks.shards import __main__ as command
from benchmarks.shards import scaling, simulated


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
def test_it_reports_the_median_round_and_a_miss(tmp_path, capsys, monkeypatch):
    samples = {
        1: [scaling.Sample(rate, 1) for rate in (100, 200, 100)],
        2: [scaling.Sample(rate, 2) for rate in (190, 300, 120)],
    }
    cluster = SimpleNamespace(describe=lambda: "a cluster")
    monkeypatch.setattr(command, "open_cluster", lambda options: nullcontext(cluster))
    monkeypatch.setattr(scaling, "measure", lambda *arguments: samples)
    monkeypatch.setattr(simulated, "REPLICAS", 4)
    command.main(["--simulated=10", f"--json={tmp_path / 'run.json'}"])
    figures = json.loads((tmp_path / "run.json").read_text())
    assert (figures["speedup"], figures["faults"]["overlaps"]) == (1.5, 0)
    assert "from 1.20 to 1.90). The target is **missed**" in capsys.readouterr().out
