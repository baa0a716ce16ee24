"""The benchmark counts what happened, and calls a miss a miss."""

import math
from dataclasses import replace

import pytest

from benchmarks.cronjobs import __main__ as command
from benchmarks.cronjobs import report
from benchmarks.cronjobs.cold import Backlog, Cold
from benchmarks.cronjobs.plan import FULL, QUICK
from benchmarks.cronjobs.rig import rig_for
from benchmarks.cronjobs.steady import Steady
from benchmarks.cronjobs.subjects import OURS, POLLING, UNTHROTTLED
from benchmarks.harness.pages import BEGIN, END
from tests.cronjob.stage import ROOT

PUNCTUAL = Steady([0.2] * 99 + [3], cpu=1, peak=1)
THEIRS = Cold(seconds=8, started=FULL.backlog, cpu=1, peak=100 * 2**20)


@pytest.mark.parametrize(
    ("delays", "ours", "results"),
    [
        (PUNCTUAL.delays, {"seconds": 16}, [True, True, True, True]),
        ([0.2] * 98 + [1.1, -0.5], {"seconds": 16.1}, [False, True, False, True]),
        ([0.2] * 99 + [math.inf], {"peak": THEIRS.peak + 1}, [True, False, True, False]),
        ([math.inf], {"started": FULL.backlog - 1}, [False, False, False, False]),
    ],
)
def test_each_target_is_marked_met_or_missed(delays, ours, results):
    steady = {OURS.name: replace(PUNCTUAL, delays=delays)}
    cold = {OURS.name: [replace(THEIRS, **ours)], UNTHROTTLED.name: [THEIRS]}
    rows = report.markdown(FULL, steady, cold).splitlines()[-4:]
    assert [row.split(" | ")[-1] for row in rows] == [
        "met |" if met else "**missed** |" for met in results
    ]


def test_percentiles_cover_the_jobs_that_came():
    result = replace(PUNCTUAL, delays=[3, 1, math.inf, 2])
    assert (result.percentile(50), result.percentile(99), result.missed) == (2, 3, 1)


def test_the_figures_replace_those_in_the_manual(tmp_path, monkeypatch):
    manual = (ROOT / "docs/cronjob.md").read_text(encoding="utf-8")
    page = tmp_path / "page.md"
    page.write_text(manual, encoding="utf-8")
    monkeypatch.setattr(command, "run", lambda plan, progress: f"{plan.idle} idle")
    assert command.main([f"--page={page}"]) == 0
    before, after = manual.partition(BEGIN)[0], manual.partition(END)[2]
    assert page.read_text(encoding="utf-8") == f"{before}{BEGIN}\n\n5120 idle\n\n{END}{after}"


@pytest.mark.parametrize("name", ["absent.md", "unmarked.md"])
def test_a_wrong_page_is_refused_before_the_run(name, tmp_path, monkeypatch, capsys):
    (tmp_path / "unmarked.md").write_text("no marks")
    monkeypatch.setattr(command, "run", lambda plan, progress: pytest.fail("it ran"))
    assert command.main([f"--page={tmp_path / name}"]) == 1
    assert name in capsys.readouterr().err


@pytest.mark.e2e
@pytest.mark.usefixtures("control_plane")  # so that the programs are installed
def test_a_cold_start_is_measured_to_its_end_or_reported_as_cut_short():
    plan = replace(QUICK, idle=6, backlog=3, patience=120)
    with rig_for(POLLING, plan.idle) as rig:
        backlog = Backlog(rig, plan)
        backlog.arm()
        assert backlog.measure().started == 3
        rig.remove_busy()
        hopeless = Backlog(rig, replace(plan, patience=0))
        hopeless.arm()
        assert hopeless.measure().started == 0
