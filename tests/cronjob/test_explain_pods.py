"""Trouble with Pods, in a run's own Job and in one that blocks it.

real_pods.jsonl holds what kind (Kubernetes 1.34.3) showed for Jobs like those of
tests/cluster/troubles.py, cut down to the fields that matter.
"""

import copy
import json
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from kubernetes.client import CoreV1Event, V1Job, V1Pod

from examples.cronjob import explain
from examples.cronjob.explain import Cause, Certainty, Verdict
from examples.cronjob.explain.evidence import Event
from examples.cronjob.facts import Job
from pyclientgo import Object
from tests.cluster.troubles import EXPECTED
from tests.cronjob.harness import DAY, HOUR, ROOT
from tests.cronjob.test_explain_built import cronjob, explained, found, job

LINES = Path(__file__).with_name("real_pods.jsonl").read_text(encoding="utf-8").splitlines()
SAMPLES = {sample["name"]: sample for sample in map(json.loads, LINES)}
UNFINISHED = {name: row for name, row in EXPECTED.items() if row[0] is not Cause.JOB_FAILED} | {
    "oom-between-kills": (Cause.PODS_FAILING, "no longer says how. Restarts so far", "--previous"),
    "oom-backing-off": (Cause.PODS_FAILING, "It is in CrashLoopBackOff", "memory"),
}
FAILED = {name: row for name, row in EXPECTED.items() if row[0] is Cause.JOB_FAILED} | {
    "oom-gave-up": (Cause.JOB_FAILED, "It deleted its Pods", "logs"),
    "image-timeout": (Cause.JOB_FAILED, "Failed to pull image", "imagePullSecrets"),
}


def sample(name):
    return copy.deepcopy(SAMPLES[name])


def about(sample, *, blocking=False, policy="Forbid", later=timedelta(0), at=None, **evidence):
    """The sample's Job is that of the latest run, or if it is `blocking`, of the one before."""
    started = datetime.fromisoformat(sample["job"]["status"]["startTime"])
    due = started.replace(second=0)
    schedule = f"{due.minute} {due.hour} * * *"
    due -= DAY * blocking
    body = job(due).source.to_dict()
    body["metadata"]["uid"] = sample["job"]["uid"]
    body["spec"] |= sample["job"]["spec"]
    body["status"] = sample["job"]["status"]
    ours = Object.of(V1Job, body)
    owned = {"namespace": "default", "ownerReferences": [ours.controller_reference()]}
    pods = [Object.of(V1Pod, pod | {"metadata": pod["metadata"] | owned}) for pod in sample["pods"]]
    named = {"metadata": {"namespace": "default", "name": "event"}}
    events = [Event.of(Object.of(CoreV1Event, event | named)) for event in sample["events"]]
    subject = cronjob(schedule, due, active=[due], concurrencyPolicy=policy)
    now = datetime.fromisoformat(sample["now"]) + later
    return explained(subject, now, at, jobs=[Job.of(ours)], pods=pods, events=events, **evidence)


def assert_names(findings, cause, fact, remedy):
    matching = [f for f in findings if f.cause is cause and fact in " ".join(f.evidence)]
    assert [remedy in finding.remedy for finding in matching] == [True], findings


@pytest.mark.parametrize("name", UNFINISHED)
def test_trouble_in_the_run_itself(name):
    explanation = about(sample(name))
    assert explanation.verdict is Verdict.RAN
    assert_names(explanation.causes, *UNFINISHED[name])
    assert len(explanation.causes) == (2 if name == "sidecar-outlives-failure" else 1)
    assert name == "init-hangs" or "STARTED, BUT IS IN TROUBLE" in explain.as_text(explanation)


@pytest.mark.parametrize("name", UNFINISHED)
def test_trouble_in_the_job_that_blocks_it(name):
    explanation = about(sample(name), blocking=True)
    assert explanation.verdict is Verdict.MISSED
    assert_names(explanation.causes, Cause.BLOCKED, "Forbid", "waiting may not help")
    assert_names(explanation.causes, *UNFINISHED[name])
    assert "Let the earlier Job end" not in explain.as_text(explanation)


@pytest.mark.parametrize("name", FAILED)
def test_a_failed_job_says_why_even_if_it_has_deleted_its_pods(name):
    explanation = about(sample(name))
    assert list(found(explanation.causes)) == [Cause.JOB_FAILED]
    assert_names(explanation.causes, *FAILED[name])
    assert "RAN, AND FAILED" in explain.as_text(explanation)


@pytest.mark.parametrize("name", ["healthy", "healthy-starting"])
def test_a_healthy_pod_raises_no_alarm_and_is_worth_waiting_for(name):
    assert about(sample(name)).causes == ()
    blocked = about(sample(name), blocking=True)
    assert list(found(blocked.causes)) == [Cause.BLOCKED, Cause.BLOCKER_UNLIMITED]
    assert "Let the earlier Job end" in blocked.causes[0].remedy


def test_a_stuck_job_is_a_risk_to_a_run_that_is_still_to_come():
    stuck = sample("bad-image")
    tomorrow = about(stuck).time + DAY
    explanation = about(stuck, at=tomorrow)
    assert explanation.verdict is Verdict.NOT_YET
    assert_names(explanation.risks, *EXPECTED["bad-image"])


def test_a_start_that_takes_for_ever_is_named_without_a_reason():
    silent = sample("no-secret") | {"events": []}
    assert found(about(silent).causes) == {Cause.PODS_NOT_RUNNING: Certainty.POSSIBLE}
    assert found(about(silent, later=HOUR).causes) == {Cause.PODS_NOT_RUNNING: Certainty.LIKELY}


@pytest.mark.parametrize("past", ["over-quota", "no-secret"])
@pytest.mark.parametrize("now", ["healthy", "healthy-starting"])
def test_the_event_of_a_trouble_that_is_over_is_not_a_cause(past, now):
    mended = sample(now)
    [event] = [e for e in sample(past)["events"] if e["reason"].startswith("Failed")][:1]
    subject = mended["job"] if past == "over-quota" else mended["pods"][0]["metadata"]
    event["involvedObject"]["uid"] = subject["uid"]
    assert about(mended | {"events": [event]}).causes == ()


def test_a_quota_that_admits_only_some_of_the_pods():
    partial, refused = sample("healthy"), sample("over-quota")
    partial["job"] = refused["job"] | {"spec": {"parallelism": 3, "completions": 3}}
    assert_names(about(partial | {"events": refused["events"]}).causes, *EXPECTED["over-quota"])


def test_one_failure_with_a_retry_under_way_is_only_a_possibility():
    retried, [failed] = sample("healthy"), sample("oom-failed")["pods"]
    retried["pods"].append(failed)
    assert found(about(retried).causes) == {Cause.PODS_FAILING: Certainty.POSSIBLE}
    retried["pods"] += [failed] * 9
    [finding] = about(retried).causes
    assert (finding.certainty, finding.evidence[3:]) == ("certain", ("And 7 more of the kind.",))


def test_a_native_sidecar_that_is_stopped_at_the_end_has_not_failed():
    ending = sample("healthy")
    status = ending["pods"][0]["status"]
    status["containerStatuses"][0]["state"] = {"terminated": {"exitCode": 0}}
    status["initContainerStatuses"][1]["state"] = {"terminated": {"exitCode": 137}}
    assert about(ending).causes == ()


def test_a_helper_that_ends_before_the_main_container_is_only_a_possibility():
    early = sample("sidecar-outlives")
    early["pods"][0]["metadata"]["annotations"] = {
        "kubectl.kubernetes.io/default-container": "proxy"
    }
    assert found(about(early).causes) == {Cause.SIDECAR_RUNNING: Certainty.POSSIBLE}


PREEMPTED = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}


@pytest.mark.parametrize(
    ("part", "change", "cause", "fact", "remedy"),
    [
        ("status", {"conditions": [PREEMPTED]}, Cause.PODS_FAILING, "Preemption", "priority"),
        ("status", {"phase": "Failed", "reason": "OutOfcpu"}, Cause.PODS_FAILING, "cpu", "Request"),
        ("status", {"phase": "Unknown"}, Cause.PODS_NOT_RUNNING, "stopped reporting", "node"),
        (
            "metadata",
            {"deletionTimestamp": "2020-01-01T00:00:00Z"},
            Cause.PODS_NOT_RUNNING,
            "should have stopped",
            "node",
        ),
    ],
)
def test_what_one_healthy_node_cannot_show(part, change, cause, fact, remedy):
    changed = sample("healthy")
    changed["pods"][0][part] |= change
    assert_names(about(changed).causes, cause, fact, remedy)


def test_without_the_right_to_read_pods_it_still_counts_failures_and_invents_nothing():
    unreadable = (("Pods", "forbidden"),)
    assert about(sample("healthy") | {"pods": []}, unreadable=unreadable).causes == ()
    explanation = about(sample("oom-replaced") | {"pods": []}, unreadable=unreadable)
    assert found(explanation.causes) == {Cause.PODS_FAILING: Certainty.POSSIBLE}


def test_the_manual_shows_what_is_really_printed():
    stuck = sample("no-config-map")
    stuck["job"]["status"]["startTime"], stuck["now"] = "2025-01-01T03:00:00Z", "2025-01-02T09:00Z"
    stuck["pods"][0]["metadata"]["name"] = "backup-28928340-x7k2p"
    text = explain.as_text(about(stuck)).replace("hello", "backup")
    assert text in (ROOT / "docs/cronjob.md").read_text(encoding="utf-8"), text
