"""Connections that break, stall or fall silent cause no lost event and no relist."""

import logging

import pytest

from pyclientgo import errors
from pyclientgo.testing import eventually
from tests.faults.harness import failure, is_list, is_watch, record
from tests.support.faultproxy import faults


def test_resets_under_churn_lose_nothing(harness):
    informer, churn = harness.watching(), harness.churn()
    events = record(informer)
    with churn.running(per_second=100):
        for _ in range(8):
            # Wait for writes that were made after the last reset. Older events may still be in
            # the handler's backlog, and would not show that the new watch has delivered anything.
            eventually(lambda written=churn.count: len(events) > written + 2)
            harness.proxy.reset()
    harness.converges(informer)
    assert eventually(lambda: len(events) == churn.count)
    assert len(harness.proxy.watches()) >= 8
    assert len(harness.proxy.lists()) == 1


@pytest.mark.parametrize("then", ["reset", "end", "hang"])
def test_an_event_that_is_cut_in_half_is_fetched_again(harness, then):
    harness.populate()
    with harness.proxy.inject(faults.cut(after=2, then=then), is_watch, times=1):
        informer = harness.watching(idle_timeout=2 if then == "hang" else 70)
        harness.change_everything()
        harness.stays_live(informer)
    assert harness.proxy.watches()[0].finished
    assert len(harness.proxy.lists()) == 1


@pytest.mark.parametrize("then", ["reset", "end", "hang"])
def test_a_list_that_is_cut_in_half_never_reaches_the_cache(harness, then):
    harness.populate()
    informer = harness.watching(idle_timeout=0.5 if then == "hang" else 70)
    events = record(informer)
    with harness.proxy.inject(faults.cut(then=then), is_list) as rule:
        informer.relist()
        eventually(lambda: len(rule.hits) >= 2)
        assert len(informer.lister) == 4
    harness.converges(informer)
    assert events == []


@pytest.mark.parametrize("when", [is_list, is_watch], ids=["list", "watch"])
def test_a_server_that_never_sends_headers_is_reported_and_asked_again(harness, when):
    harness.populate()
    with harness.proxy.inject(faults.hang, when) as rule:
        informer = harness.started(client=harness.client(timeout=0.4))
        failure(informer, errors.TransportError, "timed out")
        eventually(lambda: len(rule.hits) >= 2)
        harness.change_everything()
    harness.stays_live(informer)


def test_a_silent_connection_is_replaced_without_a_relist_or_a_warning(harness, caplog):
    harness.populate()
    informer = harness.watching(idle_timeout=3)  # also limits the list, which must not time out
    harness.proxy.silence()
    harness.change_everything()
    harness.stays_live(informer)
    assert len(harness.full_lists()) == 1
    assert informer.health().last_error is None
    assert [r for r in caplog.records if r.levelno >= logging.WARNING] == []


def test_pooled_connections_are_dropped_with_a_silent_one(harness):
    client = harness.client(timeout=120)
    informer = harness.watching(client=client, idle_timeout=1.5)
    client.list(informer.resource, namespace=harness.namespace)  # leaves a connection in the pool
    dead = harness.proxy.connections
    harness.proxy.silence()
    harness.proxy.clear()
    harness.put("a")
    harness.converges(informer)
    assert all(request.connection > dead for request in harness.proxy.requests)


def test_a_path_that_swallows_everything_turns_the_informer_unhealthy(harness):
    harness.populate()
    informer = harness.watching(client=harness.client(timeout=0.4), idle_timeout=0.4)
    with harness.proxy.black_hole():
        harness.change_everything()
        failure(informer, errors.TransportError, "timed out")
    harness.stays_live(informer)


def test_an_informer_may_start_before_the_server_does(harness):
    harness.populate()
    with harness.proxy.cut_off():
        informer = harness.started()
        failure(informer, errors.TransportError)
        with pytest.raises(errors.WaitTimeout, match=r"ConfigMap.*connection refused"):
            informer.wait_for_sync(0.01)
    harness.stays_live(informer)


def test_the_cache_is_served_through_an_outage_and_catches_up_without_a_relist(harness):
    harness.populate()
    informer = harness.watching()
    events = record(informer)
    with harness.proxy.cut_off():
        failure(informer, errors.TransportError)
        harness.change_everything()
        assert informer.has_synced
        assert informer.lister.get(harness.key("deleted"))
    harness.converges(informer)
    eventually(lambda: len(events) == 5)
    assert events == [
        ("update", "updated"),
        ("delete", "deleted"),
        ("delete", "recreated"),
        ("add", "recreated"),
        ("add", "added"),
    ]
    assert len(harness.proxy.lists()) == 1
