"""The controller as a process: killed half way, and with only the rights that it ships with."""

import re
import signal
import subprocess
import sys

import pytest
import yaml
from kubernetes.client import V1Job, V1Lease

from examples.cronjob.__main__ import main
from examples.cronjob.controller import COMPONENT
from examples.cronjob.rules import job_name
from pyclientgo import Client
from pyclientgo.errors import Forbidden
from pyclientgo.testing import eventually
from tests.cronjob.harness import DAY, ROOT, daily_at, lease_and_namespaces, process, two_hours_ago
from tests.support.faultproxy import FaultProxy, faults

pytestmark = pytest.mark.e2e

EXAMPLE = ROOT / "examples" / "cronjob"


def test_a_kill_between_create_and_status_neither_loses_nor_doubles_the_run(ns, control_plane):
    due = two_hours_ago()
    specs = {
        "allow": {},
        "forbid": {"concurrencyPolicy": "Forbid"},
        "replace": {"concurrencyPolicy": "Replace"},
        "no-history": {"successfulJobsHistoryLimit": 0},
    }
    for name, spec in specs.items():
        cronjob = ns.cronjob(name, daily_at(due), last=due - DAY, **spec)
        if name == "replace":
            ns.job(cronjob, due - DAY, listed=True)
    arguments = ("--leader-elect=false", "--namespace", ns.namespace)

    with FaultProxy(control_plane) as proxy:
        with (
            proxy.inject(faults.hang, lambda request: request.path.endswith("/status")) as held,
            process(proxy.kubeconfig, *arguments),
        ):
            eventually(lambda: len(held.hits) == len(specs), timeout=60)
        uids = {job.name: job.uid for job in ns.jobs()}
        assert set(uids) == {job_name(name, due) for name in specs}
        assert {ns.status(name).last_schedule for name in specs} == {due - DAY}
        ns.set_progress(job_name("no-history", due), due, "Complete")

        with process(proxy.kubeconfig, *arguments):
            eventually(lambda: all(ns.status(n).last_schedule == due for n in specs), timeout=60)
            eventually(lambda: job_name("no-history", due) not in ns.job_names())
        created = [r for r in proxy.writes("jobs") if (r.method, r.status) == ("POST", 201)]

    assert len(created) == len(specs)
    for name in ("allow", "forbid", "replace"):
        assert [entry.uid for entry in ns.status(name).active] == [uids[job_name(name, due)]]


def right_used_by(request):
    """The resource and verb that RBAC sees."""
    resource = request.resource + ("/status" if request.path.endswith("/status") else "")
    if request.is_watch or request.is_list:
        return resource, "watch" if request.is_watch else "list"
    verbs = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
    return resource, verbs[request.method]


def rights_in(manifests):
    """The controller's, as pairs of resource and verb."""
    return {
        (resource, verb)
        for role in yaml.safe_load_all(manifests)
        if not role["metadata"]["name"].endswith("-explainer")
        for rule in role.get("rules", ())
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def test_the_shipped_rights_are_enough_and_each_is_used(ns, control_plane, tmp_path):
    control_plane.kubectl("apply", "-f", EXAMPLE / "rbac.yaml")
    granted = rights_in((EXAMPLE / "rbac.yaml").read_text())
    due = two_hours_ago()
    cronjob = ns.cronjob(schedule=daily_at(due), last=due - DAY, concurrencyPolicy="Replace")
    ns.job(cronjob, due - DAY, listed=True)
    ns.job(cronjob, None, name="by-hand")  # costs an event that is repeated
    account = control_plane.kubeconfig_for("pyclientgo-cronjob/controller")
    lease = f"pyclientgo-cronjob/pyclientgo-cronjob-{ns.namespace}"

    def authorized():  # the server's own cache of roles takes a moment
        with Client.from_kubeconfig(account) as client:
            try:
                client.list(V1Job, namespace=ns.namespace)
                client.delete(V1Job, ns.key("none"), missing_ok=True)
                client.create(V1Lease, {"metadata": {"generateName": "probe-"}})
            except Forbidden:
                return False
        return True

    def unused():
        used = {right_used_by(request) for request in proxy.requests if request.resource}
        return granted - used

    eventually(authorized)
    with FaultProxy(control_plane, account) as proxy:
        with (
            (tmp_path / "log").open("w") as log,
            process(proxy.kubeconfig, "-n", ns.namespace, "--log-level=debug", log=log) as child,
        ):
            eventually(lambda: ns.active() == [job_name("hello", due)], timeout=60)
            assert ns.client.get(V1Lease, lease).spec.holder_identity
            eventually(lambda: unused() == {("cronjobs/finalizers", "update")})
            child.send_signal(signal.SIGTERM)
            assert child.wait(60) == 0
        assert [request.path for request in proxy.requests if request.status == 403] == []
    assert f"started Job {ns.key(job_name('hello', due))}" in (tmp_path / "log").read_text()
    assert f"looked at CronJob {cronjob.key}" in (tmp_path / "log").read_text()
    assert {event.field("source", "component") for event in ns.events()} == {COMPONENT}


@pytest.mark.parametrize(
    ("words", "lease", "namespaces"),
    [
        ("", "pyclientgo-cronjob", None),
        ("--leader-elect --workers 2", "pyclientgo-cronjob", None),
        ("--leader-elect true -n shop", "pyclientgo-cronjob-shop", ["shop"]),
        ("--leader-elect=false --probes :8081", None, None),
        ("--leader-elect false --namespace explain", None, ["explain"]),
        ("--namespaces b,a", "pyclientgo-cronjob-a.b", ["b", "a"]),
        ("--lease mine", "mine", None),
        ("--shards 2", "pyclientgo-cronjob", None),
        ("manifests --local --leader-elect=false", None, None),
    ],
)
def test_it_elects_on_the_lease_of_the_last_release_unless_told_not_to(words, lease, namespaces):
    assert lease_and_namespaces(words.split()) == (lease, namespaces)


@pytest.mark.parametrize("words", ["--lease=mine", "--shards=2", "manifests --image=i"])
def test_what_needs_an_election_is_refused_without_one(words, capsys):
    with pytest.raises(SystemExit, match="2"):
        lease_and_namespaces([*words.split(), "--leader-elect=false"])
    assert "needs an election" in capsys.readouterr().err


@pytest.mark.parametrize("count", ["0", "-1", "many"])
def test_a_bad_number_of_workers_is_a_usage_error(capsys, count):
    with pytest.raises(SystemExit, match="2"):
        lease_and_namespaces([f"--workers={count}"])
    assert "--workers: expected a whole number above 0" in capsys.readouterr().err


def test_the_number_of_workers_may_have_a_sign_or_spaces():
    assert lease_and_namespaces(["--workers= +3"]) == lease_and_namespaces(["--workers=3"])


def test_help_names_only_the_lease_that_it_takes(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "300")
    with pytest.raises(SystemExit, match="0"):
        main(["--help"])
    text = capsys.readouterr().out
    assert "on the Lease pyclientgo-cronjob (default: true)" in text and COMPONENT not in text


def test_flags_may_come_before_the_word_explain(ns, control_plane, capsys):
    ns.cronjob("explain", suspend=True)
    flags = ["--kubeconfig", str(control_plane.kubeconfig), "-n", ns.namespace, "--workers", "2"]
    assert main([*flags, "explain", "explain"]) == 0
    assert "Risk: suspended" in capsys.readouterr().out


def test_the_generated_manifests_grant_all_that_the_shipped_ones_do():
    command = [sys.executable, EXAMPLE, "manifests", "--image=cronjob:1"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert rights_in(printed) >= rights_in((EXAMPLE / "rbac.yaml").read_text())
    [deployment] = [each for each in yaml.safe_load_all(printed) if each["kind"] == "Deployment"]
    assert deployment["metadata"]["namespace"] == "pyclientgo-cronjob"
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    assert lease_and_namespaces(container["args"]) == ("pyclientgo-cronjob", None)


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
