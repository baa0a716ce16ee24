"""`run_operator` as a real process: its log and its exit status."""

import argparse
import json
import socket

import pytest
from kubernetes.client import V1ConfigMap

from pyclientgo import run_operator
from pyclientgo.errors import ApiError
from pyclientgo.testing import eventually
from tests.election.candidates import LEASES
from tests.operator import program
from tests.production.processes import running


@pytest.fixture
def start(control_plane, kube_client, kube_namespace, tmp_path):
    for namespace in (kube_namespace, "default"):
        kube_client.create(V1ConfigMap, {"metadata": {"generateName": "a"}}, namespace=namespace)
    flags = [f"--kubeconfig={control_plane.kubeconfig}", f"--namespaces={kube_namespace}"]
    return lambda *more: running(tmp_path / "log", "tests.operator.program", *flags, *more)


def test_every_line_is_json_with_the_controller_and_the_key(start, kube_namespace):
    with start("--log-format=json", "--log-level=DEBUG", "--context=local") as process:
        eventually(lambda: "KeyError" in process.output, 60)
        assert process.end() == 0
    lines = [json.loads(line) for line in process.output.splitlines()]
    own = next(line for line in lines if line["logger"] == "program")
    assert own.pop("time").endswith("Z") and own.pop("key").startswith(f"{kube_namespace}/a")
    assert own == {
        "level": "info",
        "logger": "program",
        "message": "two\nlines",
        "controller": "configmap",
        "size": "nan",
        "tags": ["a"],
    }
    failure = next(line for line in lines if line["level"] == "error")
    assert failure["controller"] == "configmap" and "KeyError: 'oh'" in failure["exception"]
    assert {line["key"].split("/")[0] for line in lines if "key" in line} == {kube_namespace}


def test_webhooks_can_be_served_from_outside_the_cluster(
    start, control_plane, kube_client, kube_namespace, capsys
):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    flags = ["--then=deny", f"--webhooks={address}", f"--webhook-url=https://{address}"]
    program.main(["manifests", "--local", f"--namespace={kube_namespace}", *flags])
    printed = capsys.readouterr().out

    def is_denied():
        body = {"metadata": {"name": "b", "namespace": kube_namespace}}
        try:
            kube_client.create(V1ConfigMap, body, dry_run=True)
        except ApiError as error:
            return "not today" in error.message
        return False

    control_plane.kubectl("apply", "-f", "-", input=printed)
    try:
        with start(*flags) as process:
            eventually(is_denied, 60)
            assert process.end() == 0
    finally:
        control_plane.kubectl("delete", "-f", "-", input=printed)


def test_the_options_reach_the_client_and_the_election(control_plane, kube_namespace, caplog):
    written = []

    def setup(manager):
        body = {"metadata": {"name": "a"}, "data": {"a": "b"}}
        written.append(manager.client.create(V1ConfigMap, body, namespace=kube_namespace))
        manager.stop()

    def run(*flags, **options):
        args = [f"--kubeconfig={control_plane.kubeconfig}", *flags]
        run_operator(setup, name="my-operator", args=args, **options)

    run(qps=5, burst=10)
    assert written[0].field("metadata", "managedFields", 0, "manager") == "my-operator"
    for options, complaint in [
        ({"qps": -1}, "qps must be positive"),
        ({"burst": 5}, "burst has no effect without qps"),
        ({"renew_deadline": 16}, "must exceed renew_deadline (16)"),
        ({"retry_period": 9}, "1.2 * retry_period (9)"),
    ]:
        with pytest.raises(SystemExit, match="1"):
            run("--leader-elect", **options)
        assert complaint in caplog.text


def test_a_parser_that_refuses_abbreviations_goes_on_refusing_them(capsys):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--workers")
    with pytest.raises(SystemExit, match="2"):
        run_operator(print, name="a", parser=parser, args=["--work=2", "--kubeconfig=absent"])
    assert "unrecognized arguments: --work=2" in capsys.readouterr().err


def test_a_signal_during_setup_is_an_orderly_stop(start):
    with start("--then=hang") as process:
        eventually(lambda: "hanging" in process.output, 60)
        assert process.end() == 0
    assert "Traceback" not in process.output


def test_a_lost_lease_ends_the_process_though_a_pool_is_busy(start, kube_client, kube_namespace):
    lease = f"{kube_namespace}/lead"
    with start("--then=pool", f"--lease={lease}", "--lease-duration=9") as process:
        eventually(lambda: "lines" in process.output, 60)
        taken = kube_client.patch(LEASES, lease, {"spec": {"holderIdentity": "another"}})
        assert taken.spec["leaseDurationSeconds"] == 9
        assert process.wait(60) == 1
    assert "program: " in process.output.splitlines()[-1] and "Traceback" not in process.output
