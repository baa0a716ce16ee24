"""The flags of the election, and a program's own defaults for the built-in flags."""

import argparse

import pytest
import yaml

from pyclientgo import run_operator


def parser_with(**defaults):
    parser = argparse.ArgumentParser()
    parser.set_defaults(**defaults)
    return parser


@pytest.fixture
def lease_of(control_plane):
    """Start an operator and stop it at once. Returns the key of its Lease, or None."""

    def lease_of(words, **defaults):
        electors = []

        def setup(manager, flags):
            electors.append(manager._elector)
            manager.stop()

        args = [f"--kubeconfig={control_plane.kubeconfig}", *words.split()]
        run_operator(setup, name="db", parser=parser_with(**defaults), args=args)
        return electors[0] and electors[0]._lock.key

    return lease_of


@pytest.mark.parametrize(
    ("words", "defaults", "lease"),
    [
        ("", {}, None),
        ("--leader-elect", {}, "default/db"),
        ("--leader-elect=True", {}, "default/db"),
        ("--leader-elect=false", {}, None),
        ("", {"leader_elect": True}, "default/db"),
        ("--leader-elect 0", {"leader_elect": True}, None),
        ("", {"lease": "a/b"}, "a/b"),
        ("--lease=c/d", {"lease": "a/b"}, "c/d"),
        ("--leader-elect=false", {"lease": "a/b", "lease_duration": 30}, None),
        ("", {"lease_duration": 30}, None),
    ],
)
def test_the_command_line_overrides_the_programs_defaults(lease_of, words, defaults, lease):
    assert lease_of(words, **defaults) == lease


def test_a_default_duration_of_zero_is_refused(lease_of, caplog):
    with pytest.raises(SystemExit, match="1"):
        lease_of("--leader-elect", lease_duration=0)
    assert "must be above zero" in caplog.text  # rather than replaced by 15


@pytest.mark.parametrize(
    "words", ["--lease=c", "--lease-duration=9", "--shards=2", "manifests --image=i"]
)
def test_what_needs_an_election_is_refused_when_that_is_turned_off(words, tmp_path, capsys):
    args = [*words.split(), "--leader-elect=false", f"--kubeconfig={tmp_path}/absent"]
    with pytest.raises(SystemExit, match="2"):
        run_operator(print, name="db", parser=parser_with(lease="a/b"), args=args)
    assert f"error: {words.partition('=')[0]} needs an election" in capsys.readouterr().err


def test_help_shows_the_programs_defaults(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    parser = parser_with(lease="a/b", lease_duration=30)
    with pytest.raises(SystemExit, match="0"):
        run_operator(print, name="db", parser=parser, args=["--help"])
    text = capsys.readouterr().out
    assert "on the Lease a/b (default: true)" in text and "(default: 30)" in text


def test_the_manifests_follow_the_programs_defaults(capsys):
    parser = parser_with(lease="mine", probes=":7000", install_namespace="shared", replicas=3)
    args = ["manifests", "--image=i", "-n", "shop"]
    run_operator(lambda manager, flags: None, name="db", parser=parser, args=args)
    documents = list(yaml.safe_load_all(capsys.readouterr().out))
    assert "Namespace" not in [each["kind"] for each in documents]
    assert ["mine"] in [r.get("resourceNames") for d in documents for r in d.get("rules", [])]
    (deployment,) = (each for each in documents if each["kind"] == "Deployment")
    assert (deployment["metadata"]["namespace"], deployment["spec"]["replicas"]) == ("shared", 3)
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    assert container["args"] == ["-n", "shop"]  # the Pod's process has the same defaults
    assert [port["containerPort"] for port in container["ports"]] == [7000]
