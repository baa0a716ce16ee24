"""Our elector and Kubernetes' own contend for one Lease."""

import os
import time
from contextlib import ExitStack

from pyclientgo.errors import LeadershipLost, TransportError
from pyclientgo.testing import eventually
from tests.election.candidates import LEASES, Candidate, Tap, failing

DEFAULTS = bool(os.environ.get("PYCLIENTGO_DEFAULT_TIMINGS"))
DURATION, DEADLINE, RETRY = (15, 10, 2) if DEFAULTS else (5, 4, 0.5)


def test_each_respects_the_other_and_takes_over_from_it(control_plane, kube_client, kube_namespace):
    key = f"{kube_namespace}/shared"
    flags = [
        "--leader-elect=true",
        f"--leader-elect-resource-namespace={kube_namespace}",
        "--leader-elect-resource-name=shared",
        f"--leader-elect-lease-duration={DURATION}s",
        f"--leader-elect-renew-deadline={DEADLINE}s",
        f"--leader-elect-retry-period={RETRY}s",
    ]

    def ours(client, identity):
        timings = {"lease_duration": DURATION, "renew_deadline": DEADLINE, "retry_period": RETRY}
        candidate = Candidate(client, key, identity=identity, **timings)
        stack.callback(candidate.finish)
        return candidate

    def record():
        spec = kube_client.get(LEASES, key).field("spec")
        return spec["holderIdentity"], spec["leaseTransitions"]

    def stands_for_longer_than_a_lease(expected):
        until = time.monotonic() + DURATION + 2.2 * RETRY
        while time.monotonic() < until:
            assert record() == expected
            time.sleep(0.25)

    with ExitStack() as stack:
        tap = Tap(kube_client)
        first = ours(tap, "first")
        assert first.leading.wait(60)
        theirs = stack.enter_context(control_plane.controller_manager("ttl", args=flags))
        stands_for_longer_than_a_lease(("first", 0))

        tap.before = failing(TransportError("cut off"))
        assert isinstance(first.outcome.exception(60), LeadershipLost)
        holder, transitions = eventually(lambda: record()[0] != "first" and record(), 60)
        assert holder
        assert transitions == 1

        second = ours(kube_client, "second")
        stands_for_longer_than_a_lease((holder, 1))
        assert second.elector.leader == holder
        assert theirs.poll() is None

        theirs.kill()
        assert second.leading.wait(60)
        assert record() == ("second", 2)
