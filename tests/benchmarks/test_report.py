"""From samples to assessments and pages."""

import shutil
from xml.etree import ElementTree

import pytest

from benchmarks.catalog import BENCHMARKS, ROOT
from benchmarks.harness.pages import BEGIN, END
from benchmarks.harness.results import Run, percentile
from benchmarks.harness.targets import assess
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
    assert assess(MEMORY, [run_with(ours=ours, json=[200], protobuf=[100])]).outcome == outcome


def test_a_target_is_not_met_for_want_of_a_peer():
    assert assess(MEMORY, [run_with(ours=[1])]).outcome == "not measured"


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


def operator_run(**seconds):
    run = Run(benchmark="operators", started="today", plan={"parents": 2000}, seconds=1)
    for name, value in seconds.items():
        run.add(name.replace("_", "-"), cpu=value)
    return run


def test_the_headlines_name_each_miss_against_the_best_python_peer():
    run = operator_run(pyclientgo=6, client_go_json=4, kopf=20, cloudcoil=10)
    text = tables.Tables([run]).headlines()
    assert "it meets 1. Not measured: 4." in text
    assert (
        "**Missed:** CPU, official models (0.60, where the target is 0.5 times cloudcoil)" in text
    )


def test_publishing_a_folder_replaces_only_the_figures_that_it_holds(tmp_path, monkeypatch):
    root, folder = tmp_path / "checkout", tmp_path / "results"
    shutil.copytree(ROOT / "docs", root / "docs")
    shutil.copy(ROOT / "README.md", root)
    monkeypatch.setattr(report, "ROOT", root)
    folder.mkdir()
    operator_run(pyclientgo=987).save(folder / "operators.json")
    printing = {name: b for name, b in BENCHMARKS.items() if not b.from_samples}
    for name in printing:
        (folder / f"{name}.md").write_text(f"New figures of {name}.\n")
    assert report.main(["--publish", str(folder)]) == 0
    for name, benchmark in printing.items():
        assert f"New figures of {name}." in (root / benchmark.page).read_text(encoding="utf-8")

    run_with(ours=[654]).save(tmp_path / "later.json")
    assert report.main(["--publish", str(tmp_path / "later.json")]) == 0
    for page in ("README.md", "docs/performance.md"):
        text = (root / page).read_text(encoding="utf-8")
        assert "| CPU | 987 s |" in text and "| Process memory | 654 MiB |" in text


def test_results_of_the_first_release_are_still_read(tmp_path):
    path = tmp_path / "old.json"
    path.write_text('{"plan": {"pods": 10}, "pod_bytes": {"replica": 5781}}')
    assert "replica 5,781 bytes" in tables.render([Run.load(path)])
