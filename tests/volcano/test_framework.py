"""The registry and the command line. No server."""

import re
import sys

import pytest
import yaml

from examples.volcano import manager
from examples.volcano.flags import parse_flags
from examples.volcano.framework import Options, VolcanoController
from examples.volcano.manager import builtin_controllers, main
from examples.volcano.quota import QuotaEnforcer
from pyclientgo import SharedInformerFactory, load_manifests
from pyclientgo.controller import EventRecorder, _flags
from pyclientgo.testing import FakeCluster
from tests.volcano.harness import MANIFESTS, rights_in

GC, FLOW, TEMPLATE, PG, QUOTA = ALL = [
    "gc-controller",
    "jobflow-controller",
    "jobtemplate-controller",
    "pg-controller",
    "quota-enforcer",
]


def parse(*argv):
    return parse_flags(builtin_controllers(), argv)


def test_a_controller_must_say_how_it_is_initialised():
    class Lazy(VolcanoController):
        name = "lazy"

    with pytest.raises(TypeError, match="initialize"):
        Lazy()


@pytest.mark.parametrize(
    ("controller", "error"),
    [(None, TypeError), (QuotaEnforcer, TypeError), (QuotaEnforcer(), ValueError)],
    ids=["nothing", "a class", "a name that is taken"],
)
def test_a_bad_registration_leaves_the_registry_as_it_was(controller, error):
    registry = builtin_controllers()
    before = list(registry)
    with pytest.raises(error):
        registry.register(controller)
    assert list(registry) == before
    assert [each.name for each in registry] == ALL


def test_options_can_be_made_without_a_manager_as_in_the_first_release():
    with FakeCluster().client() as client, EventRecorder(client, "test") as recorder:
        informers = SharedInformerFactory(client)
        options = Options(client=client, informers=informers, recorder=recorder)
        assert (options.informers, options.max_retries) == (informers, 15)
        with pytest.raises(TypeError, match="managed_by"):
            QuotaEnforcer().initialize(options)


def test_the_defaults_are_volcanos():
    expected = {
        "scheduler_name": ["volcano"],
        "max_requeue_num": 15,
        "inherit_owner_annotations": True,
        "workload_support": True,
        "kube_api_qps": 50,
        "kube_api_burst": 100,
        "worker_threads": 3,
        "worker_threads_for_podgroup": 5,
        "worker_threads_for_gc": 1,
        "enable_healthz": False,
        "healthz_address": ":11251",
        "enable_metrics": False,
        "listen_address": ":8081",
        "leader_elect": True,
        "leader_elect_lease_duration": 15,
        "leader_elect_renew_deadline": 10,
        "leader_elect_retry_period": 2,
    }
    flags = parse()
    assert {name: getattr(flags, name) for name in expected} == expected


def test_flags_are_spelt_as_in_go():
    flags = parse("--kubeconfig", "path", "--leader-elect=false", "--enable-healthz", "-v=4")
    assert (flags.kubeconfig, flags.leader_elect, flags.enable_healthz) == ("path", False, True)
    assert flags.v == 4


@pytest.mark.parametrize(
    ("gates", "enabled"),
    [
        ("", ALL),
        ("*", ALL),
        ("*,-sharding-controller", ALL),
        (f"{PG},+{GC}", [GC, PG]),
        (f"*,-{PG}", [GC, FLOW, TEMPLATE, QUOTA]),
        (f"-{PG},*", [GC, FLOW, TEMPLATE, QUOTA]),
        (f"-{PG}", []),
    ],
)
def test_the_controllers_flag_chooses_what_runs(gates, enabled):
    assert [each.name for each in parse(f"--controllers={gates}").controllers] == enabled


def test_turning_off_an_unknown_controller_is_warned_about(caplog):
    assert [each.name for each in parse("--controllers=*,-pg-controler").controllers] == ALL
    assert "there is no controller 'pg-controler' to turn off" in caplog.text


def test_scheduler_names_may_be_a_comma_list():
    assert parse("--scheduler-name=a,b", "--scheduler-name=c").scheduler_name == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        (f"--controllers={PG},{PG}", "'pg-controller' is named twice"),
        (f"--controllers=+{PG},-{PG}", "'pg-controller' is named twice"),
        ("--controllers=pg", "there is no controller 'pg'; choose from gc-controller"),
        ("--kubeconfig=", "--kubeconfig: it must not be empty"),
        ("--leader-elect=maybe", "expected true or false"),
        ("--kube-api-qps=0", "expected a number above 0"),
        ("--worker-threads=0", "expected a whole number above 0"),
        ("--leader-elect-retry-period=2", "expected a duration such as 15s"),
        ("--feature-gates=Other=true", "the only feature gate is WorkLoadSupport"),
    ],
)
@pytest.mark.parametrize("reader", [parse_flags, main])
def test_a_bad_flag_is_a_usage_error_that_names_the_cause(reader, flag, message, capsys):
    with pytest.raises(SystemExit) as exit:
        reader(builtin_controllers(), [flag])
    assert exit.value.code == 2
    assert message in capsys.readouterr().err


def test_a_list_that_turns_nothing_on_is_refused_before_any_cluster_is_sought(tmp_path, caplog):
    argv = [f"--controllers=-{PG}", f"--kubeconfig={tmp_path / 'absent'}"]
    assert main(builtin_controllers(), argv) == 2
    (message,) = caplog.messages
    assert "--controllers='*,-name'" in message


def test_a_missing_kubeconfig_is_a_failure_that_names_it(tmp_path, caplog):
    assert main(builtin_controllers(), ["--kubeconfig", str(tmp_path / "absent")]) == 1
    assert str(tmp_path / "absent") in caplog.text


def settings_of_a_run(words, monkeypatch):
    """Return the Lease, its duration, the two addresses and the log level of `main(words)`."""
    parsed = []

    def run_operator(setup, name, parser, args, **_):
        parsed.append(_flags.parse(name, parser, args).flags)

    with monkeypatch.context() as patched:
        patched.setattr(manager, "run_operator", run_operator)
        assert main(builtin_controllers(), words) == 0
    (flags,) = parsed
    election = (flags.lease, flags.lease_duration) if _flags.has_election(flags) else None
    return election, flags.probes, flags.metrics, flags.log_level


@pytest.mark.parametrize(
    ("given", "settings"),
    [
        ("", (("volcano-system/vc-controller-manager", 15), None, None, None)),
        ("--leader-elect false --log-level=error", (None, None, None, "error")),
        ("--lease a/b --lease-duration 30", (("a/b", 30), None, None, None)),
        (
            "--leader-elect-resource-namespace a --leader-elect-resource-name b "
            "--leader-elect-lease-duration 1m",
            (("a/b", 60), None, None, None),
        ),
        ("--leader-elect=0 --leader-elect-resource-name=a", (None, None, None, None)),
        ("--leader-elect=0 --probes=:1 --metrics=:2", (None, ":1", ":2", None)),
        ("--leader-elect=0 -v 4", (None, None, None, "debug")),
        (
            "--leader-elect=f --enable-healthz --enable-metrics=true",
            (None, ":11251", ":8081", None),
        ),
    ],
)
def test_volcanos_flags_become_those_of_run_operator(given, settings, monkeypatch):
    assert settings_of_a_run(given.split(), monkeypatch) == settings


@pytest.mark.parametrize(
    "given",
    [
        "--lease=a/b --leader-elect-resource-namespace=c",
        "--lease b --leader-elect-resource-name c",
        "--lease-duration=30 --leader-elect-lease-duration=50s",
        "--lease=a --leader-elect=false",
        "--lease-duration=30 --leader-elect=false",
        "--shards=2 --leader-elect=false",
        "manifests --image=i --leader-elect=false",
        "manifests --image=i --enable-healthz=false",
        "manifests --image=i --healthz-address=:1",
        "--probes=:1 --healthz-address=:2",
        "--probes=:1 --enable-healthz=false",
        "--metrics=:1 --listen-address=:2",
        "--log-level=info -v 4",
        "--log-level=debug -v2",
    ],
)
def test_flags_that_contradict_each_other_are_an_error(given, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        sys.exit(main(builtin_controllers(), [*given.split(), f"--kubeconfig={tmp_path}/absent"]))
    message = capsys.readouterr().err.splitlines()[-1]
    assert given.split()[0].partition("=")[0] in message.partition("error:")[2]
    assert re.search("set the same thing|needs an election|needs probes", message)


@pytest.mark.parametrize(
    ("given", "settings"),
    [
        (
            "--enable-healthz --healthz-address=:1 --enable-metrics --listen-address=:2 -v 4",
            (("volcano-system/vc-controller-manager", 15), ":1", ":2", "debug"),
        ),
        (
            "--leader-elect-resource-namespace=a --leader-elect-lease-duration=1m",
            (("a/vc-controller-manager", 60), ":8081", None, None),
        ),
    ],
)
def test_the_manager_accepts_the_flags_of_its_own_deployment(given, settings, capsys, monkeypatch):
    assert main(builtin_controllers(), ["manifests", "--image=i", *given.split()]) == 0
    documents = yaml.safe_load_all(capsys.readouterr().out)
    (deployment,) = (each for each in documents if each["kind"] == "Deployment")
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    assert settings_of_a_run(container["args"], monkeypatch) == settings
    assert settings[0][0].startswith(deployment["metadata"]["namespace"] + "/")
    assert int(settings[1][1:]) in [port["containerPort"] for port in container["ports"]]


@pytest.mark.parametrize("flag", ["--unknown", "--kube-api-q=5"])
def test_no_flag_is_ignored(flag, tmp_path, capsys):
    assert main(builtin_controllers(), [flag, f"--kubeconfig={tmp_path / 'absent'}"]) == 2
    assert f"unrecognized arguments: {flag}" in capsys.readouterr().err


def test_the_manifests_grant_what_is_needed_and_leave_volcanos_namespace_and_crds_alone(
    capsys, caplog
):
    assert (
        main(builtin_controllers(), ["manifests", "--image=volcano:1", "--worker-threads=2"]) == 0
    )
    documents = list(yaml.safe_load_all(capsys.readouterr().out))
    assert rights_in(documents) >= rights_in(load_manifests(MANIFESTS / "rbac.yaml"))
    assert ("", "pods", "delete") not in rights_in(documents)
    assert not {"Namespace", "CustomResourceDefinition"} & {each["kind"] for each in documents}
    assert caplog.messages == []

    (deployment,) = (each for each in documents if each["kind"] == "Deployment")
    assert deployment["metadata"]["namespace"] == "volcano-system"
    args = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    assert parse_flags(builtin_controllers(), args, partial=True).worker_threads == 2
