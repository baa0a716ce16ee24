"""It takes over from release 0.1.

released.jsonl is what that release wrote, less managedFields: under each policy, a run at ten that
has succeeded and one at eleven that is active. The Lease is from a run with `--namespace shop`.
"""

import json
from dataclasses import replace
from pathlib import Path

from kubernetes.client import CoreV1Event, V1CronJob, V1Job

from examples.cronjob import __main__ as program
from examples.cronjob import explain
from examples.cronjob.explain.evidence import Event, Evidence
from examples.cronjob.rules import job_name
from pyclientgo import Object
from pyclientgo.testing import FakeClock, eventually
from tests.cronjob.harness import MINUTE, FakeRecorder, lease_and_namespaces, running
from tests.cronjob.tables import utc

TEN, ELEVEN, NOON = (utc(f"2025-01-02 {hour}:00") for hour in (10, 11, 12))
NAMES = ("allow", "forbid", "replace")


def written(kind):
    lines = Path(__file__).with_name("released.jsonl").read_text(encoding="utf-8").splitlines()
    return [body for body in map(json.loads, lines) if body["kind"] == kind]


def restore(ns):
    """The server gives out new UIDs, so the references to the old ones are rewritten."""
    renamed = {written("CronJob")[0]["metadata"]["namespace"]: ns.namespace}

    def translated(body):
        text = json.dumps(body)
        for old, new in renamed.items():
            text = text.replace(old, new)
        return json.loads(text)

    bodies = [(V1CronJob, b) for b in written("CronJob")] + [(V1Job, b) for b in written("Job")]
    for kind, body in bodies:
        new = translated(body)
        uid = new["metadata"].pop("uid")
        del new["metadata"]["resourceVersion"]
        if kind is V1Job:  # the server makes these from the UID
            del (
                new["spec"]["selector"],
                new["spec"]["template"]["metadata"],
                new["metadata"]["labels"],
            )
        renamed[uid] = ns.client.create(kind, new).uid
    for kind, body in bodies:
        status = {"status": translated(body)["status"]}
        ns.client.patch(kind, ns.key(body["metadata"]["name"]), status, subresource="status")


def test_it_changes_nothing_until_the_next_time_and_then_follows_each_policy(ns):
    restore(ns)
    before, clock, recorded = (ns.cronjobs(), ns.jobs()), FakeClock(ELEVEN + MINUTE), FakeRecorder()
    with running(ns.client, ns.namespace, clock, recorded=recorded) as controller:
        eventually(lambda: set(controller.passes) == set(NAMES))
    assert ((ns.cronjobs(), ns.jobs()), recorded) == (before, [])

    with running(ns.client, ns.namespace, FakeClock(NOON)) as controller:
        eventually(lambda: set(controller.passes) == set(NAMES))
        for name, times in zip(NAMES, ([ELEVEN, NOON], [ELEVEN], [NOON]), strict=True):
            assert ns.active(name) == [job_name(name, time) for time in times]
        ns.set_progress(job_name("forbid", ELEVEN), ELEVEN, "Complete")
        eventually(lambda: ns.active("forbid") == [job_name("forbid", NOON)])
        eventually(lambda: job_name("forbid", TEN) not in ns.job_names())


def test_explain_reads_its_events():
    cronjobs = [Object.of(V1CronJob, body) for body in written("CronJob")]
    evidence = Evidence(ELEVEN + MINUTE, cronjobs)
    assert explain.explain(evidence, cronjobs[0], TEN).verdict is not explain.Verdict.RAN
    events = [Event.of(Object.of(CoreV1Event, body)) for body in written("Event")]
    explanation = explain.explain(replace(evidence, events=events), cronjobs[0], TEN)
    assert explanation.verdict is explain.Verdict.RAN


def test_its_lease_and_the_source_of_its_events_keep_their_names(monkeypatch):
    [lease] = written("Lease")
    assert lease_and_namespaces(["--namespace", "shop"]) == (lease["metadata"]["name"], ["shop"])
    names = set()
    monkeypatch.setattr(program, "run_operator", lambda setup, name, **_: names.add(name))
    program.main([])
    assert {event["source"]["component"] for event in written("Event")} == names
