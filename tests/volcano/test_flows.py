import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client import REGISTRY

from examples.volcano.jobflow.departed import DepartedJobs
from examples.volcano.models import JOB_FLOWS, JOB_TEMPLATES, JOBS
from pyclientgo import SharedInformerFactory
from pyclientgo.testing import FakeClock, FakeSource, eventually
from tests.support.faultproxy import faults
from tests.volcano import build
from tests.volcano.harness import call

pytestmark = pytest.mark.e2e

ONLY = "--controllers=jobflow-controller"


@pytest.fixture
def operator(start, user):
    user.templates(*"abcd")
    return start(ONLY)


def status(user, name="f"):
    return user.get(JOB_FLOWS, name).field("status", default={})


def reaches(user, phase, name="f"):
    eventually(lambda: user.flow_phase(name) == phase)


def ended(user, phase):
    labels = {"jobflow_namespace": user.namespace}
    return REGISTRY.get_sample_value(f"volcano_jobflow_{phase}_phase_count", labels) or 0


def test_a_diamond_runs_in_dependency_order(operator, user, writes):
    user.flow("d:b,c", "b:a", "c:a", "a")
    for move, jobs, phase in [
        (None, "a", "Pending"),
        (("f-a", "Running"), "a", "Running"),
        (("f-a", "Completed"), "abc", "Running"),
        (("f-b", "Completed"), "abc", "Running"),
        (("f-c", "Completed"), "abcd", "Running"),
        (("f-d", "Completed"), "abcd", "Succeed"),
    ]:
        if move:
            user.move(*move)
        operator.settle()
        assert (user.names(JOBS), user.flow_phase()) == ([f"f-{step}" for step in jobs], phase)

    assert status(user)["completedJobs"] == user.names(JOBS)
    assert writes("jobs") == [("POST", "jobs")] * 4
    assert sorted(
        (e.type, e.reason, e.message, e.involved_object.name, e.source.component)
        for e in user.events()
    ) == [
        ("Normal", "Created", f"Created vcjob f-{s}", "f", "vc-controller-manager") for s in "abcd"
    ]


def test_a_job_is_a_copy_of_its_templates_spec_at_the_time(operator, user):
    body = build.template("train", minAvailable=1, plugins={"ssh": []})
    body["metadata"] |= {"labels": {"team": "a"}, "annotations": {"note": "b"}}
    template = user.create(JOB_TEMPLATES, body)
    flow = user.flow("train")
    user.wait_for(JOBS, "f-train")
    user.patch(JOB_TEMPLATES, "train", spec={"minAvailable": 0})
    operator.settle()

    job = user.get(JOBS, "f-train")
    assert job.field("spec") == template.field("spec")
    assert job.field("spec") == body["spec"] | {"queue": "default", "maxRetry": 3}
    assert job.field("metadata", "ownerReferences") == [build.reference(flow)]
    origin = {
        "volcano.sh/createdByJobTemplate": f"{user.namespace}.train",
        "volcano.sh/createdByJobFlow": f"{user.namespace}.f",
    }
    assert (job.labels, job.annotations) == (origin, origin)


def test_the_server_keeps_the_whole_status_so_a_further_pass_writes_nothing(
    operator, user, proxy, writes
):
    user.flow("a")
    user.move("f-a", "Pending")
    operator.settle()
    counts = {"main": {"phase": {"Running": 1}}}
    user.move("f-a", "Running", runningDuration="1m30.5s", retryCount=1, taskStatusCount=counts)
    operator.settle()
    stored = status(user)
    (record,) = stored["jobStatusList"]
    assert stored["conditions"]["f-a"]["taskStatusCount"] == counts
    assert (record["restartCount"], record["state"]) == (1, "Running")
    assert [span["state"] for span in record["runningHistories"]] == ["Pending", "Running"]

    proxy.clear()
    passes = operator.passes(user.key("f"))
    user.patch(JOBS, "f-a", metadata={"labels": {"touched": "yes"}})
    operator.settle()
    assert operator.passes(user.key("f")) > passes
    assert writes() == []


def test_a_relist_that_finds_nothing_new_queues_no_flow(operator, user, proxy):
    key = user.flow("a").key
    operator.settle()
    passes = operator.passes(key)
    proxy.clear()
    operator.relist(JOBS)
    eventually(lambda: proxy.open_watches("jobs"))
    operator.settle()
    assert operator.passes(key) == passes


def test_a_step_added_to_a_flow_is_started(operator, user):
    user.flow()
    reaches(user, "Pending")
    user.patch(JOB_FLOWS, "f", spec={"flows": [{"name": "a"}, {"name": "a"}]})
    user.move("f-a", "Completed")
    reaches(user, "Succeed")


def test_a_failed_flow_starts_nothing_keeps_its_jobs_and_freezes_its_status(operator, user):
    user.flow("a", "b", "c:b", jobRetainPolicy="delete")
    user.move("f-b", "Running")
    user.move("f-a", "Failed")
    reaches(user, "Failed")
    frozen = status(user)

    user.move("f-b", "Completed")
    operator.settle()
    assert (status(user), user.names(JOBS)) == (frozen, ["f-a", "f-b"])
    assert (ended(user, "failed"), ended(user, "succeed")) == (1, 0)


def test_a_terminating_flow_is_left_alone(start, user, writes):
    user.templates("a")
    user.flow("a")
    user.set_status(JOB_FLOWS, "f", state={"phase": "Terminating"})
    start(ONLY).settle()
    assert writes() == []


@pytest.mark.parametrize("policy", [None, "retain"])
def test_a_flow_that_succeeded_keeps_its_jobs_and_never_runs_them_again(
    operator, start, user, policy
):
    user.flow("a", "b", jobRetainPolicy=policy)
    user.move("f-a", "Completed")
    user.move("f-b", "Completed")
    operator.settle()
    operator.stop()
    user.delete(JOBS, "f-a")
    start(ONLY).settle()
    assert (user.flow_phase(), user.names(JOBS)) == ("Succeed", ["f-b"])
    assert ended(user, "succeed") == 1


def test_jobs_are_deleted_and_the_flow_counted_only_once_success_is_stored(operator, user, proxy):
    user.flow("a", "b", jobRetainPolicy="delete")
    user.move("f-a", "Completed")
    operator.settle()
    with proxy.inject(faults.status(409, "Conflict"), call("PUT", "jobflows")) as conflicts:
        user.move("f-b", "Completed")
        operator.settle()
        assert conflicts.hits
        assert (user.names(JOBS), ended(user, "succeed")) == (["f-a", "f-b"], 0)

    with operator.lagging("jobs"):
        user.delete(JOBS, "f-a")  # so that the controller's own delete meets NotFound
        user.patch(JOB_FLOWS, "f", metadata={"labels": {"the": "conflicting-write"}})
        eventually(lambda: user.names(JOBS) == [])
    operator.settle()
    assert (status(user)["completedJobs"], ended(user, "succeed")) == (["f-a", "f-b"], 1)
    deletes = [request for request in proxy.writes("jobs") if request.method == "DELETE"]
    assert [request.status for request in deletes[:2]] == [404, 200]  # in one pass
    assert not any("propagationPolicy" in request.json() for request in deletes)


def test_a_job_deleted_while_unfinished_is_created_again(operator, user):
    user.flow("a")
    first = user.move("f-a", "Running")
    user.delete(JOBS, "f-a")
    assert user.wait_for(JOBS, "f-a").uid != first.uid


def test_a_result_outlives_its_job_and_the_process_that_saw_it(operator, start, user, writes):
    user.flow("a", "b:a")
    user.move("f-a", "Completed")
    operator.settle()
    operator.stop()
    user.delete(JOBS, "f-a")
    start(ONLY)
    user.move("f-b", "Completed")
    reaches(user, "Succeed")
    assert writes("jobs") == [("POST", "jobs")] * 2


@pytest.mark.parametrize(("result", "jobs"), [("Completed", ["f-b"]), ("Failed", [])])
def test_a_job_that_came_finished_and_went_behind_a_lagging_cache_is_not_run_again(
    operator, user, result, jobs
):
    with operator.lagging("jobs"):
        user.flow("a", "b:a")
        user.move("f-a", result)
        user.delete(JOBS, "f-a")
        user.patch(JOB_FLOWS, "f", metadata={"labels": {"another": "pass"}})
        operator.settle(lagging=["Job"])
        assert user.names(JOBS) == []
    eventually(lambda: status(user).get(f"{result.lower()}Jobs") == ["f-a"])
    operator.settle()
    assert user.names(JOBS) == jobs


def test_a_result_that_only_the_delete_notification_holds_is_kept(operator, user, proxy):
    user.flow("a", "b:a", "c")
    operator.settle()
    with proxy.inject(faults.status(409, "Conflict"), call("PUT", "jobflows")):
        user.move("f-a", "Completed")
        user.delete(JOBS, "f-a")
        operator.settle()
    user.move("f-c", "Running")
    operator.settle()
    assert (status(user)["completedJobs"], user.names(JOBS)) == (["f-a"], ["f-b", "f-c"])


def test_a_result_is_kept_though_the_cache_shows_the_delete_before_its_handler_hears(monkeypatch):
    remember, released = DepartedJobs._remember, threading.Event()
    monkeypatch.setattr(DepartedJobs, "_remember", lambda *a: released.wait(30) and remember(*a))
    source = FakeSource()
    flow = source.add(JOB_FLOWS, build.view(JOB_FLOWS, build.flow("a")).to_dict())
    job = build.job("f-a", phase="Completed", owners=[build.reference(flow)])
    source.add(JOBS, build.view(JOBS, job).to_dict())
    with SharedInformerFactory(source) as informers, ThreadPoolExecutor(1) as pool:
        flows, jobs = informers.informer(JOB_FLOWS), informers.informer(JOBS)
        departed = DepartedJobs(flows, jobs)
        informers.start()
        informers.wait_for_sync(30)
        source.delete(JOBS, "ns/f-a")
        eventually(lambda: not jobs.lister.owned_by(flow))
        answer = pool.submit(departed.of, flow)
        with pytest.raises(TimeoutError):
            answer.result(0.05)
        released.set()
        assert [job.name for job in answer.result(30)] == ["f-a"]

        source.delete(JOB_FLOWS, flow.key)
        eventually(lambda: departed.of(flow) == [])


def test_a_job_that_came_and_went_between_two_lists_is_created_again(operator, user, proxy):
    with operator.lagging("jobs"):
        user.flow("a")
        first = user.wait_for(JOBS, "f-a")
        user.delete(JOBS, "f-a")
        operator.relist(JOBS)
        assert user.wait_for(JOBS, "f-a").uid != first.uid


@pytest.mark.parametrize("propagation", ["Foreground", "Background"])
def test_a_deleted_flow_creates_nothing_even_before_the_cache_knows(operator, user, propagation):
    key = user.flow("a").key
    operator.settle()
    with operator.lagging("jobflows"):
        user.delete(JOB_FLOWS, "f", propagation=propagation)
        user.delete(JOBS, "f-a")  # as the garbage collector would
        operator.settle(lagging=["JobFlow"])
    operator.settle()
    assert user.names(JOBS) == []
    assert operator.queue("jobflow-controller").num_requeues(key) == 0


def test_a_create_whose_answer_was_lost_is_no_error_and_no_event_the_second_time(
    start, user, proxy
):
    clock = FakeClock()
    user.templates("a")
    operator = start(ONLY, clock=clock)
    with operator.lagging("jobs"), proxy.inject(faults.lose_answer, call("POST", "jobs"), times=1):
        key = user.flow("a").key
        eventually(lambda: operator.passes(key))
        # The key waits for as long as the write could still land, and then meets AlreadyExists.
        eventually(lambda: clock.advance(5) or proxy.writes("jobs")[-1].status == 409)
        operator.settle(lagging=["Job"])
        assert operator.queue("jobflow-controller").num_requeues(key) == 0
    user.move("f-a", "Completed")
    reaches(user, "Succeed")
    operator.settle()
    assert user.events() == []


def test_invalid_flows_fail_with_a_warning_and_block_no_other(operator, user):
    user.flow("a", "b:c", "c:b", name="cyclic")
    user.flow("a", "b:ghost", name="dangling")
    user.flow("a", name="x" * 63)
    user.flow("a")
    operator.settle()
    assert user.names(JOBS) == ["f-a"]
    warnings = {e.involved_object.name: e for e in user.events("InvalidFlow")}
    assert {(user.flow_phase(name), e.type, e.count) for name, e in warnings.items()} == {
        ("Failed", "Warning", 1)
    }
    assert "b -> c -> b" in warnings["cyclic"].message
    assert "step b depends on ghost" in warnings["dangling"].message
    assert "step a needs the label" in warnings["x" * 63].message
    assert ended(user, "failed") == 3


def test_a_missing_template_holds_back_only_its_step_and_dependants_until_it_comes(operator, user):
    user.flow("late", "b:late", "a")
    user.move("f-a", "Completed")
    operator.settle()
    assert (user.names(JOBS), status(user)["completedJobs"]) == (["f-a"], ["f-a"])
    assert [(e.type, e.message, e.count) for e in user.events("TemplateNotFound")] == [
        ("Warning", "There is no JobTemplate late", 1)
    ]

    user.templates("late")
    user.move("f-late", "Completed")
    user.wait_for(JOBS, "f-b")


def test_patches_and_probes_are_not_applied_and_get_one_warning(operator, user):
    probe = {"httpGetList": [{"taskName": "main", "path": "/", "port": 80}]}
    user.flow({"name": "a", "patch": {"jobSpec": {"maxRetry": 9}}, "dependsOn": {"probe": probe}})
    assert user.move("f-a", "Running").field("spec", "maxRetry") == 3
    operator.settle()
    assert [(e.type, e.message, e.count) for e in user.events("UnsupportedField")] == [
        ("Warning", "Not applied: patch.jobSpec of step a, dependsOn.probe of step a", 1)
    ]


def test_another_flows_job_of_the_same_name_is_not_counted_depended_on_or_deleted(start, user):
    user.templates("c", "b-c", "d", "e")
    operator = start(ONLY, "--max-requeue-num=1")
    user.flow("c", name="a-b")
    foreign = user.move("a-b-c", "Completed")
    operator.settle()

    user.flow("b-c", "d:b-c", "e", name="a", jobRetainPolicy="delete")
    warning, *_ = eventually(lambda: user.events("ReconcileFailed"))
    assert "vcjob a-b-c exists, but does not belong to this flow" in warning.message
    assert user.names(JOBS) == ["a-b-c", "a-e"]
    assert list(status(user, "a")["conditions"]) == ["a-e"]

    user.patch(JOB_FLOWS, "a", spec={"flows": [{"name": "e"}]})
    labels = {"volcano.sh/createdByJobFlow": f"{user.namespace}.a"}
    user.patch(JOBS, "a-b-c", metadata={"labels": labels})
    user.move("a-e", "Completed")
    operator.settle()
    assert [job.uid for job in user.list(JOBS)] == [foreign.uid]


def test_a_new_flow_does_not_inherit_the_jobs_of_an_old_one_of_the_same_name(operator, user):
    user.flow("a", "b")
    user.move("f-a", "Completed")
    operator.settle()
    user.delete(JOB_FLOWS, "f")
    user.delete(JOBS, "f-a")
    flow = user.flow("a")
    assert user.wait_for(JOBS, "f-a").controller.uid == flow.uid
    reaches(user, "Pending")
