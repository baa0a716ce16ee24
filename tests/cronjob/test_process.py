"""The controller as a process: killed half way, and with only the rights that it ships with."""

import re
import signal

import pytest
import yaml
from kubernetes.client import V1Job, V1Lease

from examples.cronjob.__main__ import main
from examples.cronjob.rules import job_name
from pyclientgo import Client
from pyclientgo.errors import Forbidden
from pyclientgo.testing import eventually
from tests.cronjob.stage import DAY, ROOT, daily_at, process, two_hours_ago
from tests.support.faultproxy import FaultProxy, faults

pytestmark = pytest.mark.e2e

EXAMPLE = ROOT / "examples" / "cronjob"


def test_a_kill_between_create_and_status_neither_loses_nor_doubles_the_run(stage, control_plane):
    due = two_hours_ago()
    specs = {
        "allow": {},
        "forbid": {"concurrencyPolicy": "Forbid"},
        "replace": {"concurrencyPolicy": "Replace"},
        "no-history": {"successfulJobsHistoryLimit": 0},
    }
    for name, spec in specs.items():
        cronjob = stage.cronjob(name, daily_at(due), last=due - DAY, **spec)
        if name == "replace":
            stage.job(cronjob, due - DAY, listed=True)
    arguments = ("--leader-elect=false", "--namespace", stage.namespace)

    with FaultProxy(control_plane) as proxy:
        with (
            proxy.inject(faults.hang, lambda request: request.path.endswith("/status")) as held,
            process(proxy.kubeconfig, *arguments),
        ):
            eventually(lambda: len(held.hits) == len(specs), timeout=60)
        uids = {job.name: job.uid for job in stage.jobs()}
        assert set(uids) == {job_name(name, due) for name in specs}
        assert {stage.status(name).last_schedule for name in specs} == {due - DAY}
        stage.set_progress(job_name("no-history", due), due, "Complete")

        with process(proxy.kubeconfig, *arguments):
            eventually(lambda: all(stage.status(n).last_schedule == due for n in specs), timeout=60)
            eventually(lambda: job_name("no-history", due) not in stage.job_names())
        created = [r for r in proxy.writes("jobs") if (r.method, r.status) == ("POST", 201)]

    assert len(created) == len(specs)
    for name in ("allow", "forbid", "replace"):
        assert [entry.uid for entry in stage.status(name).active] == [uids[job_name(name, due)]]


def right_used_by(request):
    """The resource and verb that RBAC sees."""
    resource = request.resource + ("/status" if request.path.endswith("/status") else "")
    if request.is_watch or request.is_list:
        return resource, "watch" if request.is_watch else "list"
    verbs = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
    return resource, verbs[request.method]


def test_the_shipped_rights_are_enough_and_each_is_used(stage, control_plane):
    control_plane.kubectl("apply", "-f", EXAMPLE / "rbac.yaml")
    documents = yaml.safe_load_all((EXAMPLE / "rbac.yaml").read_text())
    granted = {
        (resource, verb)
        for role in documents
        if not role["metadata"]["name"].endswith("-explainer")
        for rule in role.get("rules", ())
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }
    due = two_hours_ago()
    cronjob = stage.cronjob(schedule=daily_at(due), last=due - DAY, concurrencyPolicy="Replace")
    stage.job(cronjob, due - DAY, listed=True)
    stage.job(cronjob, None, name="by-hand")  # costs a read, and an event that is repeated
    account = control_plane.kubeconfig_for("pyclientgo-cronjob/controller")
    lease = f"pyclientgo-cronjob/pyclientgo-cronjob-{stage.namespace}"

    def authorized():  # the server's own cache of roles takes a moment
        with Client.from_kubeconfig(account) as client:
            try:
                client.list(V1Job, namespace=stage.namespace)
                client.delete(V1Job, stage.key("none"), missing_ok=True)
                client.create(V1Lease, {"metadata": {"generateName": "probe-"}})
            except Forbidden:
                return False
        return True

    def unused():
        used = {right_used_by(request) for request in proxy.requests if request.resource}
        return granted - used

    eventually(authorized)
    with FaultProxy(control_plane, account) as proxy:
        with process(proxy.kubeconfig, "--namespace", stage.namespace) as child:
            eventually(lambda: stage.active() == [job_name("hello", due)], timeout=60)
            assert stage.client.get(V1Lease, lease).spec.holder_identity
            eventually(lambda: unused() == {("cronjobs/finalizers", "update")})
            child.send_signal(signal.SIGTERM)
            assert child.wait(60) == 0
        assert [request.path for request in proxy.requests if request.status == 403] == []


@pytest.mark.parametrize("option", ["--namespace", "--kubeconfig", "--context"])
def test_an_empty_option_does_not_widen_its_reach(option, capsys):
    with pytest.raises(SystemExit):
        main([option, ""])
    assert f"{option}: it must not be empty" in capsys.readouterr().err


def test_the_kind_config_turns_off_a_controller_that_exists(control_plane):
    [patch] = yaml.safe_load((EXAMPLE / "kind.yaml").read_text())["kubeadmConfigPatches"]
    controllers = yaml.safe_load(patch)["controllerManager"]["extraArgs"]["controllers"]
    assert re.findall(r"-(\w+)", controllers) == ["cronjob"]
    # It refuses to start if it does not know a name. Without the star, it changes nothing here.
    with control_plane.controller_manager(*controllers.split(",")[1:]) as manager:
        assert manager.poll() is None
