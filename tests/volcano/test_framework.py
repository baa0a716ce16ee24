"""The registry and the command line. No server."""

import pytest
import yaml

from examples.volcano.flags import for_run_operator, parse_flags
from examples.volcano.framework import VolcanoController
from examples.volcano.manager import builtin_controllers, main
from examples.volcano.quota import QuotaEnforcer
from pyclientgo import load_manifests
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


@pytest.mark.parametrize(
    ("flag", "complaint"),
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
def test_a_bad_flag_is_a_usage_error_that_names_the_cause(reader, flag, complaint, capsys):
    with pytest.raises(SystemExit) as exit:
        reader(builtin_controllers(), [flag])
    assert exit.value.code == 2
    assert complaint in capsys.readouterr().err


def test_a_list_that_turns_nothing_on_is_refused_before_any_cluster_is_sought(tmp_path, caplog):
    argv = [f"--controllers=-{PG}", f"--kubeconfig={tmp_path / 'absent'}"]
    assert main(builtin_controllers(), argv) == 2
    (message,) = caplog.messages
    assert "--controllers='*,-name'" in message


def test_a_missing_kubeconfig_is_a_failure_that_names_it(tmp_path, caplog):
    assert main(builtin_controllers(), ["--kubeconfig", str(tmp_path / "absent")]) == 1
    assert str(tmp_path / "absent") in caplog.text


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        ("", "--lease=volcano-system/vc-controller-manager --lease-duration=15.000"),
        ("--leader-elect false --log-format=json", "--log-format=json"),
        (
            "--lease b --leader-elect-resource-namespace a --lease-duration 30",
            "--lease=a/b --lease-duration=30.000 --leader-elect-resource-namespace a",
        ),
        ("--leader-elect=0 --leader-elect-resource-name=a", "--leader-elect-resource-name=a"),
        ("--leader-elect=0 --enable-healthz --probes=:1", "--probes=:1 --enable-healthz"),
        ("--leader-elect=0 -v 4", "--log-level=debug -v 4"),
        (
            "--leader-elect=f --enable-healthz --enable-metrics=true",
            "--probes=:11251 --metrics=:8081 --enable-healthz --enable-metrics=true",
        ),
    ],
)
def test_volcanos_flags_become_those_of_run_operator(given, passed):
    assert for_run_operator(builtin_controllers(), given.split())[1] == passed.split()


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
        "--probes=:1 --healthz-address=:2",
        "--probes=:1 --enable-healthz=false",
        "--metrics=:1 --listen-address=:2",
        "--log-level=info -v 4",
        "--log-level=debug -v2",
    ],
)
def test_flags_that_contradict_each_other_are_an_error(given, capsys):
    with pytest.raises(SystemExit, match="2"):
        for_run_operator(builtin_controllers(), given.split())
    message = capsys.readouterr().err.splitlines()[-1]
    assert given.split()[0].partition("=")[0] in message
    assert "contradicts" in message or "needs an election" in message


@pytest.mark.parametrize(
    "given",
    [
        "--healthz-address=:1 --enable-metrics --listen-address=:2 -v 4",
        "--lease=b --leader-elect-resource-namespace=a --leader-elect-lease-duration=1m",
    ],
)
def test_the_manager_accepts_the_flags_of_its_own_deployment(given, capsys):
    assert main(builtin_controllers(), ["manifests", "--image=i", *given.split()]) == 0
    documents = yaml.safe_load_all(capsys.readouterr().out)
    (deployment,) = (each for each in documents if each["kind"] == "Deployment")
    args = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    assert sorted(for_run_operator(builtin_controllers(), args)[1]) == sorted(args)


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
    assert for_run_operator(builtin_controllers(), args)[0].worker_threads == 2
