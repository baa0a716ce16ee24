"""Each cause is set up for Kubernetes' own CronJob and Job controllers, and then explained."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from kubernetes.client import V1CronJob, V1Lease, V1Namespace, V1Pod, V1ResourceQuota

from examples.cronjob.__main__ import main
from examples.cronjob.explain import Cause, Certainty, Verdict, explain, gather
from examples.cronjob.explain.evidence import CONTROLLER_LEASE
from examples.cronjob.facts import Job
from examples.cronjob.rules import job_name
from examples.cronjob.zones import rfc3339
from pyclientgo.testing import ControlPlane, eventually
from tests.cronjob.harness import DAY, HOUR, MINUTE, POD, ROOT, UNTHROTTLED, CronNamespace, daily_at
from tests.cronjob.tables import utc
from tests.support.faultproxy import FaultProxy

pytestmark = pytest.mark.e2e


class Scenarios:
    """A cluster on which everything has gone wrong. Unless it says so, a run was due at `due`."""

    def __init__(self, plane, client):
        self.plane, self.client = plane, client
        self.now = datetime.now(UTC).replace(microsecond=0)
        self.due = self.now.replace(minute=0, second=0) - 2 * HOUR
        self.main, self.no_jobs, self.no_pods, self.ending = (
            CronNamespace(client) for _ in range(4)
        )

    def daily(self, name, ns=None, *, last=None, job=None, **spec):
        template = {"spec": {"template": POD, **(job or {})}}
        last = last or self.due - DAY
        ns = ns or self.main
        return ns.cronjob(name, daily_at(self.due), last=last, jobTemplate=template, **spec)

    def blocked(self, name, policy="Forbid", **job):
        cronjob = self.daily(name, concurrencyPolicy=policy)
        self.main.job(cronjob, self.due - DAY, listed=True, spec=job)

    def set_up(self):
        ns, due = self.main, self.due
        self.daily("suspended", suspend=True)
        self.daily("late", startingDeadlineSeconds=600)
        self.daily("no-time", startingDeadlineSeconds=0)
        self.daily("long-gap", last=due - 200 * DAY)
        self.blocked("hung")
        self.blocked("retrying", backoffLimit=50, activeDeadlineSeconds=10 * 86400)
        self.blocked("overlapping", "Allow")
        self.blocked("replaced", "Replace")
        slow = self.daily("slow", concurrencyPolicy="Forbid", startingDeadlineSeconds=600)
        ns.job(slow, due - DAY, "Complete", took=DAY + HOUR)
        self.daily("timed-out", job={"activeDeadlineSeconds": 1})
        self.daily("crashed", job={"backoffLimit": 0})
        self.daily("from-the-future", last=due + 3 * DAY)
        ns.cronjob("new", "0 9 * * *", timeZone="Asia/Tokyo")
        spring = utc("2025-03-08 07:30")
        ns.cronjob("gap", "30 2 * * *", timeZone="America/New_York", last=spring, suspend=True)
        ns.cronjob("never", "0 0 31 2 *")
        self.daily("no-jobs", self.no_jobs)
        forbid_by_quota(self.no_jobs, "count/jobs.batch")
        self.daily("ending", self.ending)
        self.client.delete(V1Namespace, self.ending.namespace)
        deleted = self.daily("deleted", metadata={"finalizers": ["example.com/keep"]})
        self.client.delete(V1CronJob, deleted.key)
        self.daily("no-pods", self.no_pods)
        forbid_by_quota(self.no_pods, "pods")
        self.daily("pending")
        self.daily("queued", job={"suspend": True})
        self.daily("passed-over", last=due - 2 * DAY)
        ns.cronjob("uneven", f"0,1 {due.hour} * * *", last=due - DAY + MINUTE)
        last = self.now - 65 * MINUTE
        ns.cronjob("interval", "@every 1h", last=last, startingDeadlineSeconds=1800)
        self.daily("name-taken")
        ns.job(None, None, name=job_name("name-taken", due))
        self.daily("healthy")
        ns.cronjob("edited", daily_at(due - HOUR), last=due - HOUR)
        self.daily("pruned", last=due)
        ns.set_status("pruned", lastSuccessfulTime=rfc3339(due + MINUTE))

    def await_controllers(self):
        ns, due = self.main, self.due
        self.set_pod_status(job_name("retrying", due - DAY), phase="Failed")
        self.set_pod_status(job_name("crashed", due), phase="Failed")
        self.set_pod_status(job_name("healthy", due), phase="Succeeded")
        unschedulable = {"type": "PodScheduled", "status": "False", "message": "no nodes"}
        self.set_pod_status(job_name("pending", due), conditions=[unschedulable])
        for name in ("timed-out", "crashed", "healthy"):
            eventually(lambda name=name: "SawCompletedJob" in ns.reasons(name), timeout=120)
        eventually(lambda: any(job.field("status", "failed") for job in self.jobs_of("retrying")))
        eventually(lambda: "FailedCreate" in self.no_jobs.reasons("no-jobs"))
        eventually(lambda: "FailedCreate" in self.no_pods.reasons(job_name("no-pods", due)))
        ns.edit("edited", schedule=daily_at(due))
        # With one worker and one event writer, all before this is done when this is reported.
        self.daily("last")
        eventually(lambda: "SuccessfulCreate" in ns.reasons("last"), timeout=120)

    def jobs_of(self, name):
        return [job for job in self.main.jobs() if job.controller and job.controller.name == name]

    def set_pod_status(self, job, **status):
        pods = eventually(lambda: self.client.list(V1Pod, label_selector=f"job-name={job}"), 120)
        self.client.patch(V1Pod, pods[0].key, {"status": status}, subresource="status")

    def explain(self, name, at=None, evidence=None):
        evidence = evidence or self.evidence
        [cronjob] = [cronjob for cronjob in evidence.cronjobs if cronjob.name == name]
        return explain(evidence, cronjob, at)


def forbid_by_quota(ns, resource):
    none = {resource: "0"}
    body = {"metadata": {"name": "none"}, "spec": {"hard": none}}
    quota = ns.client.create(V1ResourceQuota, body, namespace=ns.namespace)
    status = {"status": {"hard": none, "used": none}}
    ns.client.patch(V1ResourceQuota, quota.key, status, subresource="status")


@pytest.fixture(scope="module")
def scenarios(control_plane):  # asked for so that the programs are installed
    # A cluster of its own, or the Job controller would start Pods for other tests' Jobs.
    with ControlPlane() as plane, plane.client() as client:
        scenarios = Scenarios(plane, client)
        plane.kubectl("apply", "-f", ROOT / "examples/cronjob/rbac.yaml")
        role = "--clusterrole=pyclientgo-cronjob-explainer"
        plane.kubectl("create", "clusterrolebinding", "reader", role, "--user=reader")
        rights = ("--verb=list", "--resource=cronjobs")
        plane.kubectl("create", "clusterrole", "only-cronjobs", *rights)
        role = "--clusterrole=only-cronjobs"
        plane.kubectl("create", "clusterrolebinding", "visitor", role, "--user=visitor")
        scenarios.set_up()
        scenarios.unattended = gather(client, None)
        arguments = [*UNTHROTTLED, "--concurrent-cron-job-syncs=1", "--leader-elect=true"]
        with plane.controller_manager("cronjob", "job", args=arguments):
            scenarios.await_controllers()
            scenarios.evidence = gather(client, None)
        yield scenarios


def firm(findings):
    return {finding.cause for finding in findings if finding.certainty is not Certainty.POSSIBLE}


def facts(findings):
    return " ".join(fact for finding in findings for fact in finding.evidence)


@pytest.mark.parametrize(
    ("name", "causes", "evidence"),
    [
        ("suspended", {Cause.SUSPENDED}, "It was set by"),
        ("late", {Cause.DEADLINE_PASSED}, "600 s to start"),
        ("no-time", {Cause.DEADLINE_TOO_SHORT, Cause.DEADLINE_PASSED}, "no start can meet"),
        ("hung", {Cause.BLOCKED, Cause.BLOCKER_UNLIMITED}, "Event JobAlreadyActive"),
        (
            "retrying",
            {Cause.BLOCKED, Cause.BLOCKER_RETRYING, Cause.BLOCKER_UNLIMITED},
            "1 of its 50 retries",
        ),
        ("slow", {Cause.BLOCKED, Cause.OUTLASTS_INTERVAL, Cause.DEADLINE_PASSED}, "took 1d1h"),
        ("never", {Cause.INVALID_SCHEDULE}, "Event InvalidSchedule"),
        ("no-jobs", {Cause.JOB_REFUSED}, "exceeded quota"),
        ("ending", {Cause.JOB_REFUSED}, "is terminating"),
        ("deleted", {Cause.JOB_REFUSED}, "waits for finalizers"),
        ("uneven", {Cause.PASSED_OVER}, "uneven"),
        ("interval", {Cause.INTERVAL_OVER_DEADLINE}, "never over"),
        ("edited", {Cause.SCHEDULE_EDITED}, "does not fit today's schedule"),
        ("name-taken", {Cause.NAME_TAKEN}, "owned by nobody"),
    ],
)
def test_a_run_that_kubernetes_did_not_start(scenarios, name, causes, evidence):
    assert len(scenarios.jobs_of(name)) == (Cause.BLOCKED in causes)
    explanation = scenarios.explain(name)
    assert (explanation.verdict, firm(explanation.causes)) == (Verdict.MISSED, causes)
    assert evidence in facts(explanation.causes)


@pytest.mark.parametrize(
    ("name", "cause", "evidence"),
    [
        ("timed-out", Cause.JOB_FAILED, "DeadlineExceeded"),
        ("crashed", Cause.JOB_FAILED, "BackoffLimitExceeded"),
        ("no-pods", Cause.PODS_NOT_RUNNING, "exceeded quota"),
        ("pending", Cause.PODS_NOT_RUNNING, "Pending: no nodes"),
        ("queued", Cause.PODS_NOT_RUNNING, "itself suspended"),
    ],
)
def test_a_run_that_started_and_went_wrong(scenarios, name, cause, evidence):
    explanation = scenarios.explain(name)
    assert (explanation.verdict, explanation.time) == (Verdict.RAN, scenarios.due)
    assert firm(explanation.causes) == {cause}
    assert evidence in facts(explanation.causes)


@pytest.mark.parametrize(
    ("name", "risk", "evidence"),
    [
        ("long-gap", Cause.TOO_MANY_MISSED, "Event TooManyMissedTimes"),
        ("overlapping", Cause.OUTLASTS_INTERVAL, "2 of its Jobs"),
        ("replaced", Cause.OUTLASTS_INTERVAL, "replaced before it finished"),
    ],
)
def test_a_risk_is_not_given_as_a_cause(scenarios, name, risk, evidence):
    explanation = scenarios.explain(name)
    assert (explanation.verdict, firm(explanation.risks)) == (Verdict.RAN, {risk})
    assert evidence in facts(explanation.risks)


def test_a_run_that_was_replaced(scenarios):
    explanation = scenarios.explain("replaced", scenarios.due - DAY)
    assert explanation.verdict is Verdict.RAN
    assert firm(explanation.causes) == {Cause.OUTLASTS_INTERVAL}


def test_a_run_that_a_later_one_overtook(scenarios):
    explanation = scenarios.explain("passed-over", scenarios.due - DAY, scenarios.unattended)
    assert explanation.verdict is Verdict.MISSED
    assert Cause.PASSED_OVER in firm(explanation.causes)
    assert [job.scheduled for job in map(Job.of, scenarios.jobs_of("passed-over"))] == [
        scenarios.due
    ]


def test_a_last_run_in_the_future(scenarios):
    assert firm(scenarios.explain("from-the-future").risks) == {Cause.CLOCK_SKEW}
    tomorrow = replace(scenarios.evidence, now=scenarios.due + DAY + HOUR)
    explanation = scenarios.explain("from-the-future", evidence=tomorrow)
    assert (explanation.verdict, firm(explanation.causes)) == (Verdict.MISSED, {Cause.CLOCK_SKEW})


def test_many_overdue_together_point_at_the_controller(scenarios):
    explanation = scenarios.explain("healthy", evidence=scenarios.unattended)
    assert explanation.verdict is Verdict.MISSED
    assert firm(explanation.causes) == {Cause.CONTROLLER_BEHIND}
    assert "Other CronJobs that are overdue" in facts(explanation.causes)


def test_the_lease_of_a_dead_controller_is_evidence(scenarios):
    assert scenarios.client.get(V1Lease, CONTROLLER_LEASE).spec.holder_identity
    tomorrow = gather(scenarios.client, scenarios.main.namespace, now=scenarios.due + DAY + MINUTE)
    explanation = scenarios.explain("healthy", evidence=tomorrow)
    assert firm(explanation.causes) == {Cause.CONTROLLER_BEHIND}
    assert "Lease ran out" in facts(explanation.causes)


@pytest.mark.parametrize(
    ("name", "at", "evidence"),
    [
        ("new", "2099-01-01T09:00Z", "It would in UTC"),
        ("new", "2025-01-01T09:00", "was created at"),
        ("gap", "2025-03-09T02:30", "skips 2025-03-09 02:30"),
    ],
)
def test_a_time_that_was_never_scheduled(scenarios, name, at, evidence):
    explanation = scenarios.explain(name, datetime.fromisoformat(at))
    assert firm(explanation.causes) == {Cause.NOT_SCHEDULED}
    assert evidence in facts(explanation.causes)


def test_a_healthy_cronjob_has_nothing_to_explain(scenarios):
    explanation = scenarios.explain("healthy")
    assert (explanation.verdict, explanation.causes, explanation.risks) == (Verdict.RAN, (), ())
    assert explanation.next_times == tuple(scenarios.due + days * DAY for days in (1, 2, 3))


def test_a_later_run_proves_nothing_about_an_earlier_one(scenarios):
    tomorrow = scenarios.due + DAY
    scenarios.main.set_status("pruned", lastScheduleTime=rfc3339(tomorrow + DAY))
    evidence = gather(scenarios.client, scenarios.main.namespace, now=tomorrow + DAY + HOUR)
    scenarios.main.set_status("pruned", lastScheduleTime=rfc3339(scenarios.due))
    assert scenarios.explain("pruned", tomorrow, evidence).verdict is Verdict.UNKNOWN


# The command


@pytest.fixture
def command(scenarios, capsys):
    def run(*arguments, user="reader", kubeconfig=None, status=0):
        kubeconfig = kubeconfig or scenarios.plane.kubeconfig_for(
            user=user, namespace=scenarios.main.namespace
        )
        assert main(["explain", "--kubeconfig", str(kubeconfig), *arguments]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return run


def test_the_text_gives_verdict_evidence_remedy_and_next_times(scenarios, command):
    text = command("hung")
    assert f"Run of {rfc3339(scenarios.due)}: DID NOT RUN" in text
    for part in ("Cause: blocked-by-earlier-job", job_name("hung", scenarios.due - DAY), "Remedy:"):
        assert part in text
    assert f"Next times: {rfc3339(scenarios.due + DAY)}, " in text
    assert "Could not read" not in text  # so the shipped role is enough


def test_json_for_a_time_in_another_namespace(scenarios, command):
    arguments = ("-n", scenarios.no_jobs.namespace, "--at", rfc3339(scenarios.due), "-o", "json")
    document = json.loads(command("no-jobs", *arguments))
    assert (document["verdict"], document["time"]) == ("did-not-run", rfc3339(scenarios.due))
    [cause] = document["causes"]
    assert (cause["cause"], cause["certainty"]) == ("job-refused", "certain")
    assert "quota" in cause["remedy"]


def test_with_no_name_it_lists_those_in_trouble(command):
    def names(*arguments):
        lines = command(*arguments).partition("\n\n")[0].splitlines()
        assert lines[0].split()[:2] == ["NAMESPACE", "NAME"]
        return {line.split()[1] for line in lines[1:]}

    here = names()
    assert here >= {"hung", "suspended", "interval", "never", "overlapping"}
    assert here.isdisjoint({"healthy", "pruned", "no-jobs"})
    assert names("-A") - here >= {"no-jobs", "no-pods", "ending"}
    assert {each["name"] for each in json.loads(command("-o", "json"))} >= here


def test_it_only_reads(scenarios, command):
    with FaultProxy(scenarios.plane) as proxy:
        command("-A", kubeconfig=proxy.kubeconfig)
        assert {request.method for request in proxy.requests} == {"GET"}


def test_it_says_what_it_may_not_read_and_goes_on(command):
    document = json.loads(command("hung", "-o", "json", user="visitor"))
    [cause] = document["causes"]
    assert (cause["cause"], cause["certainty"]) == ("blocked-by-earlier-job", "likely")
    assert any(note.startswith("Could not read Jobs") for note in document["notes"])


def test_an_empty_list_in_json_comes_with_what_could_not_be_read(scenarios, capsys):
    kubeconfig = scenarios.plane.kubeconfig_for(user="visitor", namespace="default")
    assert main(["explain", "--kubeconfig", str(kubeconfig), "-o", "json"]) == 0
    captured = capsys.readouterr()
    assert json.loads(captured.out) == [] and "could not read Jobs" in captured.err


def test_bad_input_is_an_error_that_names_it(command, capsys):
    assert "no CronJob 'absent'" in command("absent", status=1)
    assert "forbidden" in command("hung", user="stranger", status=1)
    assert "no-such-file" in command(kubeconfig="no-such-file", status=1)
    for option, value in (("--at", "noon"), ("--controller-zone", "Mars/Olympus")):
        with pytest.raises(SystemExit):
            command("hung", option, value)
        assert repr(value) in capsys.readouterr().err
