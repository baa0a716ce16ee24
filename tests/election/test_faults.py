"""The elector behind a real connection that misbehaves."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from pyclientgo import Client
from pyclientgo.errors import LeadershipLost
from pyclientgo.testing import eventually
from tests.election.candidates import LEASES, WAIT, Candidate, Tap
from tests.support.faultproxy import FaultProxy

# A credential plugin. Its credentials have already expired, so the client soon runs it again. It
# hangs if the file in its first argument exists.
PLUGIN = """
import pathlib, sys, time
if pathlib.Path(sys.argv[1]).exists():
    pathlib.Path(sys.argv[1]).write_text("hanging")
    time.sleep(200)
print(sys.argv[2])
"""


@pytest.fixture
def client_with_plugin(control_plane, tmp_path):
    hang = tmp_path / "hang"
    config = yaml.safe_load(control_plane.kubeconfig.read_text())
    version = {"apiVersion": "client.authentication.k8s.io/v1"}
    status = config["users"][0]["user"] | {"expirationTimestamp": "2001-01-01T00:00:00Z"}
    answer = json.dumps(version | {"kind": "ExecCredential", "status": status})
    plugin = {"command": sys.executable, "args": ["-Sc", PLUGIN, str(hang), answer]}
    config["users"][0]["user"] = {"exec": version | plugin | {"interactiveMode": "Never"}}
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    with Client.from_kubeconfig(tmp_path / "kubeconfig") as client:
        yield client


@pytest.fixture
def hang_plugin(client_with_plugin, tmp_path):
    """Leaves a worker's request stuck in the plugin, which the elector depends on too."""
    hang = tmp_path / "hang"

    def hang_plugin():
        hang.touch()
        pool.submit(eventually, lambda: not client_with_plugin.get(LEASES, "no-such-lease"), WAIT)
        eventually(hang.read_text)

    with ThreadPoolExecutor() as pool:
        yield hang_plugin
        client_with_plugin.close()


@pytest.fixture
def lead(kube_namespace, fake_clock):
    started = []

    def lead(client, **options):
        started.append(Candidate(client, f"{kube_namespace}/lock", clock=fake_clock, **options))
        assert started[-1].leading.wait(WAIT)
        fake_clock.wait_for_sleepers(2, WAIT)
        return started[-1]

    yield lead
    for candidate in started:
        candidate.finish()


def test_a_credential_plugin_that_hangs_cannot_delay_the_loss(
    lead, client_with_plugin, hang_plugin, fake_clock
):
    tap = Tap(client_with_plugin)
    us = lead(tap)
    hang_plugin()
    fake_clock.advance(2)
    eventually(lambda: tap.verbs[-1] == "update")
    fake_clock.advance(8)
    assert isinstance(us.outcome.exception(WAIT), LeadershipLost)


def test_a_credential_plugin_that_hangs_cannot_hold_up_a_stop(
    lead, client_with_plugin, hang_plugin, caplog
):
    us = lead(client_with_plugin, renew_deadline=3)
    hang_plugin()
    assert us.finish() is None
    assert "could not release" in caplog.text


def test_a_dead_connection_is_replaced_within_the_term(
    lead, control_plane, kube_client, kube_namespace, fake_clock
):
    def renewed():
        return kube_client.get(LEASES, f"{kube_namespace}/lock").field("spec", "renewTime")

    with FaultProxy(control_plane) as proxy, proxy.client() as client:
        us = lead(client, renew_deadline=4)
        before = renewed()
        proxy.silence()
        fake_clock.advance(2.5)
        fake_clock.wait_for_sleepers(2, WAIT)  # the renewal has timed out, in real time
        fake_clock.advance(0.5)
        eventually(lambda: renewed() != before)
        assert us.finish() is None


def test_an_election_uses_neither_the_connections_nor_the_throttle_of_its_client(
    lead, control_plane, kube_namespace
):
    with FaultProxy(control_plane) as proxy, proxy.client(qps=0.001, burst=1) as client:
        client.list(LEASES, namespace=kube_namespace)
        assert lead(client).finish() is None
        theirs, *ours = proxy.requests
    assert ours
    assert theirs.connection not in {request.connection for request in ours}
