"""The benchmark counts what happened, and calls a miss a miss."""

import json
import math
from dataclasses import replace

import pytest
import yaml

from benchmarks.cronjobs import __main__ as command
from benchmarks.cronjobs import report
from benchmarks.cronjobs.cold import Backlog, Cold
from benchmarks.cronjobs.plan import FULL, QUICK
from benchmarks.cronjobs.steady import Steady
from benchmarks.cronjobs.subjects import OURS, POLLING, UNTHROTTLED
from benchmarks.cronjobs.workload import workload_in
from benchmarks.harness.cluster import Cluster
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.pages import BEGIN, END
from pyclientgo.testing import ControlPlane
from tests.cronjob.harness import ROOT

KCM = "kube-controller-manager"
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


@pytest.fixture
def given(control_plane):
    """The flags for a cluster that is not the benchmark's own, and has no CronJobs."""
    with ControlPlane() as plane:
        context = yaml.safe_load(plane.kubeconfig.read_text())["current-context"]
        yield plane, [f"--kubeconfig={plane.kubeconfig}", f"--allow-context={context}", "--idle=3"]


@pytest.mark.e2e
def test_a_given_cluster_is_checked_and_a_failed_clean_up_costs_no_results(
    given, tmp_path, monkeypatch, capsys
):
    plane, flags = given
    manual = (ROOT / "docs/cronjob.md").read_text(encoding="utf-8")
    page, samples = tmp_path / "page.md", tmp_path / "run.json"
    page.write_text(manual, encoding="utf-8")
    monkeypatch.setattr("benchmarks.cronjobs.workload.PROBE_SECONDS", 0)
    monkeypatch.setattr(
        "benchmarks.cronjobs.workload._controller_manager", lambda _: plane.program(KCM)
    )
    monkeypatch.setattr("benchmarks.cronjobs.steady.measure", lambda *_: PUNCTUAL)

    def cut_off(*request):
        raise BenchmarkError("cut off")

    def measure(backlog, subject):
        if subject is UNTHROTTLED:  # the last to be measured
            backlog.workload.client.close()
            monkeypatch.setattr(backlog.workload.cluster, "call", cut_off)
        return THEIRS

    monkeypatch.setattr(Backlog, "measure", measure)
    assert command.main([*flags, "--quick", f"--page={page}", f"--json={samples}"]) == 0
    out, err = capsys.readouterr()
    assert err.count("could not clean up") == 4  # Jobs, CronJobs, events and the namespace
    assert "| No run is missed | 0 missed | met |" in out
    before, after = manual.partition(BEGIN)[0], manual.partition(END)[2]
    assert page.read_text(encoding="utf-8") == f"{before}{BEGIN}\n\n{out}\n{END}{after}"
    saved = json.loads(samples.read_text())["samples"]
    assert saved["steady_delay"][OURS.name] == PUNCTUAL.delays
    assert saved["cold_seconds"][UNTHROTTLED.name] == [THEIRS.seconds]

    with pytest.raises(BenchmarkError, match="must have no CronJobs, but has pyclientgo-bench-"):
        command.main(flags)


@pytest.mark.parametrize("name", ["absent.md", "unmarked.md"])
def test_a_wrong_page_is_refused_before_the_run(name, tmp_path, monkeypatch):
    (tmp_path / "unmarked.md").write_text("no marks")
    monkeypatch.setattr(command, "open_cluster", lambda options: pytest.fail("it ran"))
    with pytest.raises(BenchmarkError, match=name):
        command.main([f"--page={tmp_path / name}"])


@pytest.mark.e2e
def test_a_cold_start_is_measured_to_its_end_or_reported_as_cut_short(given):
    plane, _ = given
    plan = replace(QUICK, idle=6, backlog=3, patience=120)
    with Cluster(plane.kubeconfig, plane) as cluster, workload_in(cluster, plan.idle) as workload:
        backlog = Backlog(workload, plan)
        backlog.arm()
        assert backlog.measure(POLLING).started == 3
        workload.remove_busy()
        hopeless = Backlog(workload, replace(plan, patience=0))
        hopeless.arm()
        assert hopeless.measure(POLLING).started == 0
