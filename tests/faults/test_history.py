"""The server compacts its history, restarts, or goes back to an earlier resourceVersion.

The errors about resourceVersions in these tests come from the real server, not from the proxy.
"""

import json
import re

import pytest

from pyclientgo import errors
from pyclientgo.testing import ControlPlane, eventually
from pyclientgo.testing._admin import Admin
from tests.faults.harness import FaultHarness, failure, is_later_page, record
from tests.support.faultproxy import faults

FUTURE = "9000000000"


@pytest.fixture(scope="module")
def uncached_plane():
    """With no watch cache, compacting etcd expires a resourceVersion at once."""
    with ControlPlane(apiserver_args=["--watch-cache=false"]) as plane:
        yield plane


@pytest.fixture
def uncached(uncached_plane):
    with FaultHarness(uncached_plane) as harness:
        yield harness


def compact(harness):
    [flag] = [flag for flag in harness.plane._apiserver_flags if flag.startswith("--etcd-servers")]
    etcd = Admin(int(flag.rpartition(":")[2]))
    harness.new_namespace()  # one more write, so that the compaction covers all earlier ones
    revision = etcd.call("POST", "/v3/maintenance/status", {})["header"]["revision"]
    etcd.call("POST", "/v3/kv/compaction", {"revision": revision})


def assert_the_gap_is_told(events):
    eventually(lambda: len(events) >= 5)
    assert sorted(events) == [
        ("add", "added"),
        ("add", "recreated"),
        ("inferred delete", "deleted"),
        ("inferred delete", "recreated"),
        ("update", "updated"),
    ]
    assert events.index(("inferred delete", "recreated")) < events.index(("add", "recreated"))


def miss_changes(harness, **options):
    harness.populate()
    informer = harness.watching(**options)
    events = record(informer)
    with harness.proxy.cut_off():
        harness.change_everything()
        compact(harness)
    harness.converges(informer)
    assert_the_gap_is_told(events)
    harness.stays_live(informer)


def test_a_version_that_expires_inside_the_stream_leads_to_a_relist(uncached):
    miss_changes(uncached)
    assert [request.status for request in uncached.proxy.lists()] == [200, 200]


def test_a_version_that_expires_as_a_status_leads_to_a_list_of_the_present(uncached):
    def names_a_version(request):
        return request.is_list and "resourceVersion" in request.query

    with uncached.proxy.inject(faults.rewrite(resourceVersionMatch="Exact"), names_a_version):
        miss_changes(uncached)
    _, refused, fresh = uncached.proxy.lists()
    assert refused.status == 410
    assert "resourceVersion" not in fresh.query


def test_an_expired_continue_token_discards_the_pages_so_far(uncached):
    uncached.populate()
    with uncached.proxy.hold_requests(is_later_page) as held:
        informer = uncached.started(page_size=3)  # the first page holds `deleted` and `recreated`
        eventually(lambda: held.hits)
        assert len(informer.lister) == 0
        uncached.change_everything()
        compact(uncached)
    uncached.stays_live(informer)
    _, refused, whole = uncached.proxy.lists()
    assert refused.status == 410
    assert whole.query == {}


def test_a_restart_of_the_server_under_churn(harness):
    harness.populate()
    informer, churn = harness.watching(), harness.churn()
    events = record(informer)
    with harness.proxy.hold_events():
        harness.change_everything()
        with harness.plane.outage():
            harness.proxy.reset()
            failure(informer, errors.TransportError)
    harness.converges(informer)
    assert_the_gap_is_told(events)  # the restarted server has no history to replay
    with churn.running(per_second=100):
        eventually(lambda: churn.count > 10)
    harness.converges(informer)


def date_forward(body):
    """Edit a list to look as it did before etcd was restored from a backup.

    It gets a later resourceVersion, and an object that the restore has since lost.
    """
    page = json.loads(body)
    page["metadata"]["resourceVersion"] = FUTURE
    lost = page["items"][0]["metadata"] | {"name": "lost", "resourceVersion": FUTURE}
    page["items"].append({"metadata": lost})
    return [json.dumps(page).encode()]


def from_before_a_restore(harness, **options):
    has_watched = False

    def is_initial_list(request):
        """There may be several, if one runs into a short `idle_timeout`."""
        nonlocal has_watched
        has_watched |= request.is_watch
        return request.is_list and not has_watched

    harness.put("a")
    with harness.proxy.inject(faults.edit(date_forward), is_initial_list):
        informer = harness.watching(**options)
    assert harness.proxy.watches()[0].query["resourceVersion"] == FUTURE
    harness.put("b")
    return informer


def test_a_forced_relist_follows_the_server_back_in_time(harness):
    informer = from_before_a_restore(harness)
    assert harness.key("lost") in informer.lister
    informer.relist()
    harness.stays_live(informer)
    assert "resourceVersion" not in harness.proxy.lists()[-1].query


def test_a_watch_from_the_future_is_found_out_though_the_server_never_complains(harness, caplog):
    informer = from_before_a_restore(harness, idle_timeout=0.5)
    harness.stays_live(informer)
    assert re.search("ConfigMap.*etcd restored", caplog.text)


def test_a_version_that_is_too_large_leads_to_a_list_of_the_present(harness):
    informer = from_before_a_restore(harness)
    with harness.proxy.inject(faults.error_event(500, "InternalError"), times=1):
        harness.proxy.reset()
        harness.stays_live(informer)
    _, refused, fresh = harness.proxy.lists()
    assert (refused.query["resourceVersion"], refused.status) == (FUTURE, 504)
    assert "resourceVersion" not in fresh.query
