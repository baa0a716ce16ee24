from datetime import timedelta

import pytest

from examples.volcano.jobflow.progress import next_status, steps_due
from examples.volcano.jobflow.steps import faults, unsupported_fields
from examples.volcano.models import JOB_FLOWS, JOBS
from tests.volcano import build
from tests.volcano.build import NOW, stamp, view

CREATED = NOW - timedelta(hours=1)
DIAMOND = ("a", "b:a", "c:a", "d:b,c")


def job(step, phase, **status):
    body = build.job(f"f-{step}", phase=phase, status=status)
    return view(JOBS, body, creationTimestamp=stamp(CREATED))


class Flow:
    """A flow that keeps its status from one pass to the next, as the server would."""

    def __init__(self, *steps, phase=None, **metadata):
        self.body = build.flow(*steps) | {"status": {"state": {"phase": phase} if phase else {}}}
        self.metadata = metadata

    def sees(self, *jobs, at=NOW, **phases):
        jobs = [*jobs, *(job(step, phase) for step, phase in phases.items())]
        flow = view(JOB_FLOWS, self.body, **self.metadata)
        flow.status = next_status(flow, jobs, at)
        self.due = steps_due(flow, flow.status, [job.name for job in jobs])
        self.changed = flow.modified
        self.status = self.body["status"] = flow.to_dict()["status"]
        self.phase = self.status["state"]["phase"]
        return self


@pytest.mark.parametrize(
    ("phases", "due"),
    [
        ({}, ["a"]),
        ({"a": None}, []),
        ({"a": "Running"}, []),
        ({"a": "Completing"}, []),
        ({"a": "Completed"}, ["b", "c"]),
        ({"a": "Completed", "b": "Completed", "c": "Running"}, []),
        ({"a": "Completed", "b": "Completed", "c": "Completed"}, ["d"]),
    ],
)
def test_a_step_is_due_once_all_of_its_targets_have_completed(phases, due):
    assert Flow(*DIAMOND).sees(**phases).due == due


def test_steps_without_targets_are_due_at_once_in_list_order():
    assert Flow("z", "m:", "a").sees().due == ["z", "m", "a"]


def test_a_step_may_be_listed_before_its_target():
    flow = Flow("b:a", "a")
    assert flow.sees().due == ["a"]
    assert flow.sees(a="Completed").due == ["b"]


def test_entries_with_one_name_are_one_step_with_all_of_their_targets():
    flow = Flow("a", "b", "c:a", "c:b", "a")
    assert flow.sees().due == ["a", "b"]
    assert flow.sees(a="Running", b="Completed").due == []
    assert flow.sees(a="Completed", b="Completed").due == ["c"]
    assert flow.sees(a="Completed", b="Completed", c="Completed").phase == "Succeed"


@pytest.mark.parametrize(
    ("before", "a", "b", "after"),
    [
        (None, None, None, "Pending"),
        ("Pending", "Pending", "Aborted", "Pending"),
        ("Pending", "Running", None, "Running"),
        ("Pending", "Completed", "Pending", "Running"),
        ("Pending", "Completed", "Completed", "Succeed"),
        ("Pending", "Terminated", "Running", "Failed"),
        ("Pending", "Terminated", "Completed", "Failed"),
        ("Pending", "Failed", None, "Failed"),
        ("Running", "Pending", "Restarting", "Running"),
        ("Running", "Aborted", "Completed", "Running"),
        ("Running", "Terminating", "Completed", "Running"),
        ("Running", "Completed", "Completed", "Succeed"),
        ("Running", "Completed", "Failed", "Failed"),
        ("Running", "Running", "Terminated", "Failed"),
    ],
)
def test_one_pass_takes_a_flow_to_the_phase_that_its_steps_call_for(before, a, b, after):
    assert Flow("a", "b", phase=before).sees(a=a, b=b).phase == after


def test_a_flow_without_steps_stays_pending():
    assert Flow().sees().status == {"state": {"phase": "Pending"}}


def test_a_job_that_is_no_longer_a_step_is_listed_but_does_not_decide_the_phase():
    flow = Flow("a").sees(a="Completed", removed="Failed")
    assert (flow.phase, flow.status["failedJobs"]) == ("Succeed", ["f-removed"])


@pytest.mark.parametrize("phase", ["Failed", "Terminated"])
def test_nothing_is_due_once_a_step_has_gone_wrong(phase):
    assert Flow("a", "b").sees(a=phase).due == []


def test_nothing_is_due_in_a_flow_that_is_being_deleted():
    assert Flow("a", deletionTimestamp=stamp(NOW)).sees().due == []


def test_jobs_are_listed_by_phase_in_name_order():
    phases = ["Pending", "Running", "Completed", "Failed", "Terminated", "Completing"]
    phases += ["Terminating", "Restarting", "Aborting", "Aborted"]
    status = Flow("a").sees(none=None, **{phase.lower(): phase for phase in phases}).status
    assert {name: jobs for name, jobs in status.items() if name.endswith("Jobs")} == {
        "pendingJobs": ["f-pending"],
        "runningJobs": ["f-running"],
        "completedJobs": ["f-completed"],
        "failedJobs": ["f-failed"],
        "terminatedJobs": ["f-terminated"],
        "unKnowJobs": ["f-aborted", "f-aborting", "f-none", "f-restarting"],
    }


def test_a_list_that_becomes_empty_is_omitted():
    status = Flow("a").sees(a="Pending").sees(a="Running").status
    assert [name for name in status if name.endswith("Jobs")] == ["runningJobs"]


def test_conditions_and_records_describe_each_job():
    details = {"runningDuration": "1m30.5s", "taskStatusCount": {"main": {"phase": {"Failed": 2}}}}
    status = Flow("a").sees(job("a", "Running", retryCount=2, **details)).status
    assert status["conditions"] == {
        "f-a": {"phase": "Running", "createTime": "2025-01-01T11:00:00Z", **details}
    }
    assert status["jobStatusList"] == [
        {
            "name": "f-a",
            "state": "Running",
            "startTimestamp": "2025-01-01T11:00:00Z",
            "endTimestamp": "2025-01-01T11:01:30Z",
            "restartCount": 2,
            "runningHistories": [{"state": "Running", "startTimestamp": "2025-01-01T12:00:00Z"}],
        }
    ]


@pytest.mark.parametrize("duration", [None, "", "soon", "90", "99999999h"])
def test_a_job_without_a_usable_duration_has_no_end(duration):
    status = Flow("a").sees(job("a", "Completed", runningDuration=duration)).status
    assert "endTimestamp" not in status["jobStatusList"][0]


def test_records_are_updated_in_place_and_never_removed():
    flow = Flow("a", "b").sees(b="Pending").sees(a="Pending", b="Running").sees(a="Running")
    records = [(record["name"], record["state"]) for record in flow.status["jobStatusList"]]
    assert records == [("f-b", "Running"), ("f-a", "Running")]


def test_each_new_phase_closes_one_span_of_history_and_opens_the_next():
    flow = Flow("a", "b")
    for minute, phase in enumerate([None, "Pending", "Pending", "Running", None, "Running"]):
        flow.sees(a=phase, at=NOW + timedelta(minutes=minute, microseconds=5))
    at = "2025-01-01T12:0{}:00Z".format
    assert flow.status["jobStatusList"][0]["runningHistories"] == [
        {"state": "Pending", "startTimestamp": at(1), "endTimestamp": at(3)},
        {"state": "Running", "startTimestamp": at(3), "endTimestamp": at(4)},
        {"state": "Running", "startTimestamp": at(5)},
    ]


@pytest.mark.parametrize("phase", [None, "Running", "Completed"])
def test_a_later_pass_over_the_same_jobs_changes_nothing(phase):
    seen = job("a", phase, runningDuration="1.5s")
    flow = Flow("a", "b").sees(seen)
    assert flow.changed
    assert not flow.sees(seen, at=NOW + timedelta(hours=1)).changed


def test_a_result_outlives_its_job():
    flow = Flow("a", "b:a").sees(a="Completed").sees()
    assert not flow.changed
    assert (flow.due, flow.status["completedJobs"]) == (["b"], ["f-a"])
    assert flow.sees(b="Completed").phase == "Succeed"


def test_an_out_of_date_copy_of_a_job_does_not_undo_its_result():
    assert not Flow("a", "b:a").sees(a="Completed").sees(a="Running").changed


def test_a_job_that_went_while_unfinished_is_due_again():
    flow = Flow("a").sees(a="Running").sees()
    assert (flow.due, flow.phase) == (["a"], "Running")
    assert "runningJobs" not in flow.status


@pytest.mark.parametrize(
    ("steps", "at_fault"),
    [
        (["ok", "left:ghost"], ["left", "ghost"]),
        (["ok", "left:left"], ["left -> left"]),
        (["ok", "left:right", "right:left", "up:down", "down:up"], ["left", "right", "up", "down"]),
        (["ok", "x" * 61], ["x" * 61]),
    ],
)
def test_an_invalid_flow_fails_without_starting_and_its_faults_name_the_steps(steps, at_fault):
    flow = Flow(*steps).sees()
    assert (flow.phase, flow.due) == ("Failed", [])
    text = "; ".join(faults(view(JOB_FLOWS, flow.body)))
    assert all(name in text for name in at_fault)
    assert "ok" not in text


def test_label_values_may_be_63_characters_long_and_no_longer():
    assert not faults(view(JOB_FLOWS, build.flow("x" * 60, name="y" * 60)))
    assert faults(view(JOB_FLOWS, build.flow("a", name="y" * 61)))


def test_a_long_chain_is_valid():
    chain = ["s0", *(f"s{n + 1}:s{n}" for n in range(2000))]
    assert not faults(view(JOB_FLOWS, build.flow(*chain)))


def test_patches_and_probes_are_reported_as_unsupported():
    patched = {"name": "a", "patch": {"jobSpec": {}}}
    probed = {"name": "b", "dependsOn": {"probe": {}}}
    assert unsupported_fields(view(JOB_FLOWS, build.flow(patched, probed, "c"))) == [
        "patch.jobSpec of step a",
        "dependsOn.probe of step b",
    ]
