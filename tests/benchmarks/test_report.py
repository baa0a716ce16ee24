"""From samples to verdicts and pages."""

from xml.etree import ElementTree

import pytest

from benchmarks.harness.pages import BEGIN, END
from benchmarks.harness.results import Run, percentile
from benchmarks.harness.targets import judge
from benchmarks.informers.plan import FULL_SIZE
from benchmarks.informers.roster import GO_JSON, GO_PROTOBUF, OURS
from benchmarks.informers.targets import TARGETS
from benchmarks.report import __main__ as report
from benchmarks.report import chart, tables

MIB = 2**20
(MEMORY,) = (target for target in TARGETS if target.figure == "resident")


def run_with(**mebibytes):
    run = Run(started="today", plan={"pods": FULL_SIZE}, seconds=1)
    for subject, name in {"ours": OURS, "json": GO_JSON, "protobuf": GO_PROTOBUF}.items():
        for value in mebibytes.get(subject, ()):
            run.add(name, resident=value * MIB)
    return run


@pytest.mark.parametrize(
    ("ours", "outcome"),
    [([60], "met"), ([61], "missed"), ([1, 61, 62], "missed"), ([], "not measured")],
)
def test_the_median_is_judged_against_the_best_peer(ours, outcome):
    assert judge(MEMORY, [run_with(ours=ours, json=[200], protobuf=[100])]).outcome == outcome


def test_a_target_is_not_met_for_want_of_a_peer():
    assert judge(MEMORY, [run_with(ours=[1])]).outcome == "not measured"


def test_the_tables_own_up_to_misses_losses_and_bad_conditions():
    run = run_with(ours=[200], json=[100])
    run.other_load, run.skipped = 1.0, {"kopf": "it is not installed"}
    text = tables.render([run])
    for words in (
        "| 2.00 (once) | **missed** |",
        "client-go JSON (2.00)",
        "1.0 cores busy",
        "not installed",
    ):
        assert words in text


def test_a_close_call_and_a_mix_of_runs_are_marked():
    text = tables.render([run_with(json=[100]), run_with(ours=[50, 55, 70])])
    assert "met, within the spread, across two runs" in text


def test_bars_are_in_proportion():
    svg = ElementTree.fromstring(chart.render([run_with(ours=[50], json=[200])]))
    ours, theirs = (float(bar.get("width")) for bar in svg.findall("{*}g/{*}rect"))
    assert theirs == 4 * ours


def test_only_what_is_between_the_marks_is_rewritten(tmp_path, capsys):
    results, page = tmp_path / "results.json", tmp_path / "page.md"
    run_with(ours=[50]).save(results)
    page.write_text(f"above\n{BEGIN}\nstale\n{END}\nbelow\n")
    assert report.main([str(results), f"--page={page}"]) == 0
    text = page.read_text(encoding="utf-8")
    assert text.startswith("above\n") and text.endswith("\nbelow\n")
    assert "50.0" in text and "stale" not in text

    page.write_text("no marks")
    assert report.main([str(results), f"--page={page}"]) == 1
    assert page.read_text() == "no marks" and "lacks the lines" in capsys.readouterr().err


def test_a_percentile_is_one_of_the_samples():
    assert [percentile(range(1, 201), percent) for percent in (50, 99, 100)] == [100, 198, 200]
