from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.controller.conftest import proxy, scrape  # noqa: F401
from tests.shards.fleet import Fleet


@pytest.fixture
def fleet(kube_client, kube_namespace, proxy, monkeypatch):  # noqa: F811
    """This depends on `proxy` only so that the replicas stop before the proxy does."""
    # These watches are quiet, so each handover would wait for the whole of this time.
    monkeypatch.setattr("pyclientgo.informers._catch_up._BUSY_WITHIN", 0.02)
    with ThreadPoolExecutor(8) as pool, ExitStack() as stack:
        fleet = Fleet(kube_client, kube_namespace, pool, stack)
        yield fleet
    assert fleet.overlaps == []
