"""Real processes that share one Lease.

The timings are shortened. For the defaults, and the figures, run:

    PYCLIENTGO_DEFAULT_TIMINGS=1 pytest -s tests/production/test_failover.py
"""

import itertools
import os
import time
from contextlib import ExitStack

from kubernetes.client import V1ConfigMap

from pyclientgo.testing import eventually
from tests.election.candidates import LEASES
from tests.production.processes import running
from tests.production.replica import WORKERS
from tests.support.faultproxy import FaultProxy

DEFAULTS = bool(os.environ.get("PYCLIENTGO_DEFAULT_TIMINGS"))
DURATION, TIMINGS = (15, ()) if DEFAULTS else (6, (6, 4, 0.5))


def test_one_replica_reconciles_at_a_time_through_every_kind_of_failover(
    control_plane, kube_client, kube_namespace, tmp_path
):
    for i in range(WORKERS):
        kube_client.create(V1ConfigMap, {"metadata": {"name": f"c{i}"}}, namespace=kube_namespace)
    journal = tmp_path / "journal"
    journal.touch()
    replicas, proxies, leaders = {}, {}, []

    def start(name):
        proxies[name] = stack.enter_context(FaultProxy(control_plane))
        arguments = [proxies[name].kubeconfig, kube_namespace, name, journal, *TIMINGS]
        process = running(tmp_path / name, "tests.production.replica", *arguments)
        replicas[name] = stack.enter_context(process)

    def notes():
        lines = journal.read_text().split("\n")[:-1]
        return sorted((float(at), name) for name, at in map(str.split, lines))

    def next_leader():
        at, name = eventually(lambda: next((n for n in notes() if n[1] not in leaders), None), 90)
        leaders.append(name)
        return at

    def await_campaigns():
        for name, replica in replicas.items():
            if name not in leaders:
                eventually(lambda replica=replica: "sees leader" in replica.output, 90)

    def lease():
        return kube_client.get(LEASES, f"{kube_namespace}/lock").field("spec")

    with ExitStack() as stack:
        for name in "abc":
            start(name)
        next_leader()
        await_campaigns()

        # Every worker computes for longer than the Lease lasts.
        began = time.monotonic()
        until = began + DURATION + 1
        (tmp_path / "draft").write_text(str(until))
        (tmp_path / "draft").rename(tmp_path / "busy-until")
        eventually(lambda: notes()[-1][0] > until, 90)
        assert (lease()["holderIdentity"], lease()["leaseTransitions"]) == (leaders[0], 0)
        renewals = [r.time for r in proxies[leaders[0]].writes("leases") if r.time > began]
        gap = max(b - a for a, b in itertools.pairwise([began, *renewals]))
        print(f"\n{WORKERS} busy workers: at most {gap:.1f} s between renewals")
        assert replicas[leaders[0]].poll() is None

        began = time.monotonic()
        assert replicas[leaders[0]].end() == 0
        took = next_leader() - began
        print(f"SIGTERM: the successor reconciles after {took:.1f} s")
        assert proxies[leaders[0]].writes("leases")[-1].json()["spec"]["holderIdentity"] == ""
        assert took < 6 or not DEFAULTS

        start("d")
        began = time.monotonic()
        replicas[leaders[1]].kill()
        took = next_leader() - began
        print(f"SIGKILL: the successor reconciles after {took:.1f} s")
        assert took < 25 or not DEFAULTS
        await_campaigns()

        with proxies[leaders[2]].black_hole():
            began = time.monotonic()
            assert replicas[leaders[2]].wait(90) == 1
            exited = time.monotonic() - began
            took = next_leader() - began
        stopped = max(at for at, name in notes() if name == leaders[2]) - began
        print(f"cut off: stops after {stopped:.1f} s, exits {exited:.1f} s, successor {took:.1f} s")
        assert "LeadershipLost" in replicas[leaders[2]].output
        assert exited < took or not DEFAULTS

        assert replicas[leaders[3]].end() == 0
        assert (lease()["holderIdentity"], lease()["leaseTransitions"]) == ("", 3)

    assert [name for name, _ in itertools.groupby(name for _, name in notes())] == leaders
