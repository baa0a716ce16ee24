"""The CronJob example with real Jobs and Pods. Kubernetes' own CronJob controller must be off.

One fixture starts every case, so that they run side by side, and each test waits for its own.
"""

import io
import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, redirect_stdout
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from kubernetes.client import V1CronJob, V1Job, V1Namespace, V1Pod, V1ResourceQuota

from examples.cronjob.__main__ import main
from examples.cronjob.explain import Cause
from examples.cronjob.facts import Job, Status
from examples.cronjob.rules import job_name
from examples.cronjob.zones import rfc3339
from pyclientgo.testing import eventually
from tests.cluster.troubles import EXPECTED, job_specs

EXAMPLE = Path(__file__).parents[2] / "examples" / "cronjob"
MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
PATIENCE = 220  # seconds; the kubelet looks at a volume's size only once a minute
UNTIL_TOLD = "until [ -e /tmp/go ]; do sleep 0.2; done"
POLICIES = ("Allow", "Forbid", "Replace")
HOW = "make the cluster with `kind create cluster --config examples/cronjob/kind.yaml`"


class Cases:
    def __init__(self, client, kubeconfig, image, stack):
        self.client, self.kubeconfig, self.image, self._stack = client, kubeconfig, image, stack
        self.now = datetime.now(UTC).replace(microsecond=0)
        self.due = self.now.replace(second=0) - 10 * MINUTE  # of the daily CronJobs
        self.home = self._namespace()
        self.elsewhere = {
            "over-quota": self._namespace(),
            "against-security": self._namespace(
                {"pod-security.kubernetes.io/enforce": "restricted"}
            ),
        }

    def _namespace(self, labels=None):
        metadata = {"generateName": "pyclientgo-test-", "labels": labels or {}}
        name = self.client.create(V1Namespace, {"metadata": metadata}).name
        self._stack.callback(self.client.delete, V1Namespace, name)
        return name

    def key(self, name):
        return f"{self.elsewhere.get(name, self.home)}/{name}"

    def add(self, name, schedule, last, job, **spec):
        namespace = self.key(name).partition("/")[0]
        spec |= {"schedule": schedule, "timeZone": "UTC", "jobTemplate": {"spec": job}}
        self.client.create(
            V1CronJob, {"metadata": {"name": name}, "spec": spec}, namespace=namespace
        )
        status = {"status": {"lastScheduleTime": rfc3339(last)}}
        self.client.patch(V1CronJob, self.key(name), status, subresource="status")

    def script(self, script):
        job = job_specs(self.image)["over-quota"]  # a plain one
        job["template"]["spec"]["containers"][0]["command"] = ["sh", "-c", script]
        return job

    def edit(self, name, **spec):
        self.client.patch(V1CronJob, self.key(name), {"spec": spec})

    def status(self, name):
        return Status.of(self.client.get(V1CronJob, self.key(name)))

    def jobs(self, name):
        """Oldest first."""
        jobs = self.client.list(V1Job, namespace=self.key(name).partition("/")[0])
        return [Job.of(job) for job in jobs if job.controller and job.controller.name == name]

    def pods(self, job):
        return self.client.list(V1Pod, namespace=self.home, label_selector=f"job-name={job}")

    def running_pod(self, job):
        return next((p for p in self.pods(job) if p.field("status", "phase") == "Running"), None)

    def explain(self, name, *flags):
        namespace = self.key(name).partition("/")[0]
        words = ["explain", name, "-n", namespace, "-o", "json", "--kubeconfig", self.kubeconfig]
        with redirect_stdout(io.StringIO()) as out:
            assert main([*words, *flags]) == 0
        return json.loads(out.getvalue())


def daily(at):
    return f"{at.minute} {at.hour} * * *"


def soon(condition):
    def unhurried():  # a look can take several lists, and the node has Pods to start
        time.sleep(0.5)
        return condition()

    return eventually(unhurried, PATIENCE)


def require_no_other_controller(client):
    """kubeadm runs kube-controller-manager as a static Pod, whose flags can be read."""
    selector = "component=kube-controller-manager"
    pods = eventually(
        lambda: client.list(V1Pod, namespace="kube-system", label_selector=selector), 60
    )
    for pod in pods:
        words = pod.field("spec", "containers")[0]["command"]
        flags = [word.partition("=")[2] for word in words if word.startswith("--controllers=")]
        if not {"-cronjob", "-cronjob-controller"} & set(",".join(flags).split(",")):
            pytest.fail(f"Kubernetes' own CronJob controller is on: {HOW}", pytrace=False)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("cronjob") / "log"


@pytest.fixture(scope="module")
def cases(client, kubeconfig, image, log):
    require_no_other_controller(client)
    with ExitStack() as stack:
        cases = Cases(client, kubeconfig, image, stack)
        due = cases.due
        quota = {"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}}
        quota = client.create(V1ResourceQuota, quota, namespace=cases.elsewhere["over-quota"])
        eventually(lambda: client.get(V1ResourceQuota, quota.key).field("status", "used"), 60)
        for policy in POLICIES:  # due at once, and again a minute later
            job = cases.script(UNTIL_TOLD)
            cases.add(
                policy.lower(), "@every 1m", cases.now - MINUTE, job, concurrencyPolicy=policy
            )
        quick = cases.script("true")
        cases.add("quick", "@every 1m", cases.now - MINUTE, quick, successfulJobsHistoryLimit=1)
        cases.add("edited", daily(due - 60 * MINUTE), due - 60 * MINUTE, quick)
        specs = job_specs(image)
        # Daily, since a next run would not be blocked, and would have this one's Job pruned.
        cases.add("oom-failed", daily(due), due - DAY, specs.pop("oom-failed"))
        for name, job in specs.items():
            cases.add(name, "@every 1m", cases.now - MINUTE, job, concurrencyPolicy="Forbid")

        namespaces = ",".join([cases.home, *cases.elsewhere.values()])
        command = [sys.executable, EXAMPLE, "--kubeconfig", kubeconfig, "--namespace", namespaces]
        command += [f"--lease={cases.home}/controller"]
        file = stack.enter_context(log.open("w"))
        process = stack.enter_context(subprocess.Popen(command, cwd=log.parent, stderr=file))
        stack.callback(process.kill)
        soon(lambda: process.poll() is not None or cases.status("allow").active)
        assert process.poll() is None, log.read_text()
        yield cases
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0


def test_allow_runs_two_jobs_at_once_and_records_their_success(cases):
    names = soon(lambda: (active := cases.status("allow").active)[1:] and [a.name for a in active])
    cases.edit("allow", suspend=True)
    pods = soon(lambda: all(found := [cases.running_pod(name) for name in names]) and found)
    for pod in pods:
        cases.client.exec(pod.key, ["touch", "/tmp/go"])
    soon(lambda: not {entry.name for entry in cases.status("allow").active} & set(names))
    assert {job.outcome for job in cases.jobs("allow") if job.name in names} == {"Complete"}
    assert cases.status("allow").last_success


def test_replace_ends_the_old_job_and_its_pod(cases, log):
    soon(lambda: f"deleted Job {cases.key('replace')}-" in log.read_text())
    cases.edit("replace", suspend=True)
    job = soon(lambda: len(jobs := cases.jobs("replace")) == 1 and jobs[0])
    soon(lambda: [entry.uid for entry in cases.status("replace").active] == [job.uid])
    soon(lambda: cases.running_pod(job.name))
    assert job.scheduled > cases.now
    soon(lambda: not cases.pods(job_name("replace", job.scheduled - MINUTE)))
    assert f"started Job {job.source.key} for {rfc3339(job.scheduled)}" in log.read_text()


def test_forbid_waits_for_the_earlier_job_and_then_starts_at_once(cases):
    blocked = soon(lambda: "JobAlreadyActive" in str(said := cases.explain("forbid")) and said)
    assert "Let the earlier Job end" in blocked["causes"][0]["remedy"]
    [first] = cases.jobs("forbid")
    cases.client.exec(soon(lambda: cases.running_pod(first.name)).key, ["touch", "/tmp/go"])
    first, second = soon(lambda: (jobs := cases.jobs("forbid"))[1:] and jobs)
    assert first.outcome == "Complete"
    assert timedelta(0) <= second.source.creation_timestamp - first.completed < MINUTE / 4


def test_history_is_trimmed(cases, log):
    soon(lambda: f"deleted Job {cases.key('quick')}-" in log.read_text())
    soon(lambda: [job.outcome for job in cases.jobs("quick")] == ["Complete"])


def test_a_schedule_that_is_edited_to_a_past_time(cases):
    cases.edit("edited", schedule=daily(cases.due))
    said = cases.explain("edited")
    assert (said["verdict"], said["time"]) == ("did-not-run", rfc3339(cases.due))
    assert [cause["cause"] for cause in said["causes"]] == ["schedule-edited"]


def test_a_healthy_pod_with_an_init_container_and_a_sidecar_raises_no_alarm(cases):
    [job] = cases.jobs("healthy")
    soon(lambda: cases.running_pod(job.name))
    said = cases.explain("healthy", "--at", rfc3339(job.scheduled))
    assert said["verdict"] == "ran"
    assert [cause for cause in said["causes"] if cause["cause"] != Cause.CONTROLLER_BEHIND] == []


def names_it(cases, name, verdict, *flags):
    cause, fact, remedy = EXPECTED[name]
    said = cases.explain(name, *flags)
    found = [each for each in said["causes"] if fact in " ".join(each["evidence"])]
    assert said["verdict"] == verdict, said
    assert [(each["cause"], remedy in each["remedy"]) for each in found] == [(cause, True)], said
    return said


@pytest.mark.parametrize("name", EXPECTED)
def test_explain_names_the_trouble_in_a_run_and_in_the_next_that_it_blocks(cases, name):
    [job] = cases.jobs(name)
    soon(lambda: names_it(cases, name, "ran", "--at", rfc3339(job.scheduled)))
    if EXPECTED[name][0] is not Cause.JOB_FAILED:
        blocked = soon(lambda: names_it(cases, name, "did-not-run"))["causes"][0]
        assert blocked["cause"] == Cause.BLOCKED
        assert "waiting may not help" in blocked["remedy"]
