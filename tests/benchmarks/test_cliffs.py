"""The cliffs benchmark judges ratios rightly, and one case of it runs at a tiny size."""

import json
import sys

import pytest

from benchmarks.cliffs import __main__ as command
from benchmarks.cliffs.cases import CASE, CONTROL
from benchmarks.cliffs.report import render
from benchmarks.harness.results import Run


@pytest.mark.parametrize(
    ("figure", "case", "control", "verdict"),
    [
        ("references", 1.4, 1, "met"),
        ("references", 1.6, 1, "**missed**"),
        ("busy_watch", 900, 8000, "met"),
        ("busy_watch", 100, 8000, "**missed**"),
        ("imported", False, True, "met"),
        ("imported", True, True, "**missed**"),
    ],
)
def test_a_cost_has_a_ceiling_and_a_rate_has_a_floor(figure, case, control, verdict):
    run = Run()
    run.add(CASE, **{figure: case})
    run.add(CONTROL, **{figure: control})
    assert render(run).splitlines()[2].endswith(f"| {verdict} |")


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
def test_a_run_rewrites_its_block_and_saves_its_samples(tmp_path):
    page, saved = tmp_path / "page.md", tmp_path / "run.json"
    page.write_text("above\n<!-- cliffs: begin -->\nstale\n<!-- cliffs: end -->\nbelow\n")
    assert command.main(["--quick", "--cases=references", f"--page={page}", f"--json={saved}"]) == 0
    text = page.read_text()
    assert "200 references" in text and "stale" not in text
    assert text.startswith("above\n") and text.endswith("below\n")
    assert json.loads(saved.read_text())["samples"]["references"].keys() == {CASE, CONTROL}
