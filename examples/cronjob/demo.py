"""Starts one CronJob's Job, and explains why another is blocked. Both are backdated to be due."""

import argparse
import sys
import textwrap
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kubernetes.client import V1CronJob, V1Job, V1Namespace

if not __package__:  # started as a script, so the `examples` package is not on sys.path
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from examples.cronjob import explain, rules
from examples.cronjob.controller import COMPONENT, setup
from examples.cronjob.facts import Status
from examples.cronjob.zones import rfc3339
from pyclientgo import Client, Manager, Object
from pyclientgo.testing import ControlPlane, ControlPlaneError, eventually

DAY = timedelta(days=1)


def run(plane: ControlPlane) -> None:
    """Print each step as it happens. Raises if a step does not have the result that it prints."""
    due = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=5)
    with plane.client() as client:
        namespace = client.create(V1Namespace, {"metadata": {"generateName": "cron-"}}).name
        report = _daily(client, namespace, "report", due)
        backup = _daily(client, namespace, "backup", due)
        _backdate(client, report, Status(last_schedule=due - DAY))
        hung = _hung_job(client, backup, due - DAY)
        _backdate(client, backup, rules.with_started(Status(), hung, due - DAY))
        print(f"Two daily CronJobs are backdated, so that each was due at {rfc3339(due)}.")
        print("Yesterday's backup is still running (there is no kubelet: the demo says so itself).")

        manager = Manager(client, name=COMPONENT, namespaces=[namespace])
        setup(manager)
        with plane.running(manager):
            [started] = eventually(lambda: Status.of(client.get(V1CronJob, report.key)).active)
            print(f"The controller started Job {started.name} for the report.")
            reason = "JobAlreadyActive"
            eventually(lambda: explain.gather(client, namespace).events_on(backup.uid, reason))

        print("It started no backup. Why not?\n\n$ python examples/cronjob explain backup\n")
        evidence = explain.gather(client, namespace)
        explanation = explain.explain(evidence, client.get(V1CronJob, backup.key))
        print(textwrap.indent(explain.as_text(explanation), "  "))
        if explain.Cause.BLOCKED not in (finding.cause for finding in explanation.causes):
            raise AssertionError("the explainer did not find the Job that blocks the backup")


def _daily(client: Client, namespace: str, name: str, time: datetime) -> Object[V1CronJob]:
    pod = {"restartPolicy": "Never", "containers": [{"name": name, "image": "busybox"}]}
    spec = {
        "schedule": f"{time.minute} {time.hour} * * *",
        "timeZone": "UTC",
        "concurrencyPolicy": "Forbid",
        "jobTemplate": {"spec": {"template": {"spec": pod}}},
    }
    return client.create(V1CronJob, {"metadata": {"name": name}, "spec": spec}, namespace=namespace)


def _hung_job(client: Client, cronjob: Object[V1CronJob], time: datetime) -> Object[V1Job]:
    job = client.create(V1Job, rules.new_job(cronjob, time), owner=cronjob)
    status = {"startTime": rfc3339(time), "active": 1}
    return client.patch(V1Job, job.key, {"status": status}, subresource="status")


def _backdate(client: Client, cronjob: Object[V1CronJob], status: Status) -> None:
    client.patch(V1CronJob, cronjob.key, {"status": status.as_patch()}, subresource="status")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    try:
        with ControlPlane() as local:
            run(local)
    except ControlPlaneError as error:
        raise SystemExit(f"demo: {error}") from error
