"""The requests that an informer sends, and how it handles the responses."""

import json
import uuid
from contextlib import suppress

import pytest

from pyclientgo import errors
from pyclientgo.testing import eventually
from tests.faults.harness import (
    configmaps_in,
    failure,
    is_later_page,
    is_list,
    is_watch,
    record,
    skip_pause,
)
from tests.support.divergence import cache_state
from tests.support.faultproxy import faults


def version_of_watch(harness, number):
    eventually(lambda: len(harness.proxy.watches()) > number)
    return harness.proxy.watches()[number].query["resourceVersion"]


def test_the_first_list_is_consistent_and_paged_and_the_watch_starts_from_it(harness):
    said = []

    def note(body):
        said.append(json.loads(body)["metadata"]["resourceVersion"])
        return [body]

    with harness.proxy.inject(faults.edit(note), is_list):
        harness.watching()
    listed, watched = (request.query for request in harness.proxy.requests)
    assert listed == {"limit": "500"}
    assert 300 <= int(watched.pop("timeoutSeconds")) < 600
    assert watched == {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": said[0]}


def test_later_pages_name_no_version_and_changes_between_pages_come_by_watch(harness):
    harness.populate()
    with harness.proxy.hold_requests(is_later_page, faults.status(429, retry_after=0)) as held:
        informer = harness.started(page_size=3)
        eventually(lambda: held.hits)
        harness.change_everything()
    harness.stays_live(informer)
    first, *later = harness.proxy.lists()
    assert first.query == {"limit": "3"}
    assert [set(request.query) for request in later] == [{"limit", "continue"}] * 2


def test_a_list_that_fails_on_a_later_page_leaves_the_cache_alone(harness):
    harness.populate()
    informer = harness.watching(page_size=1)
    events = record(informer)
    with harness.proxy.inject(faults.status(500), is_later_page):
        informer.relist()
        failure(informer, errors.ServerError)
        assert len(informer.lister) == 4
    harness.converges(informer)
    assert events == []


def test_a_relist_names_the_last_version_and_comes_whole(harness):
    informer = harness.watching()
    last = harness.put("a")
    harness.converges(informer)
    with harness.proxy.inject(faults.error_event(410, "Expired"), is_watch, times=1):
        harness.proxy.reset()
        eventually(lambda: len(harness.proxy.lists()) == 2)
    assert harness.proxy.lists()[1].query == {"resourceVersion": last.resource_version}
    harness.stays_live(informer)


@pytest.mark.parametrize("change", ["put", "delete"])
def test_a_watch_that_ends_is_reopened_at_once_from_its_last_event(harness, fake_clock, change):
    versions = []

    async def end_after_one_event(exchange):
        async def each(event):
            versions.append(json.loads(event)["object"]["metadata"]["resourceVersion"])
            await exchange.send(event)
            raise EOFError

        with suppress(EOFError):
            await exchange.forward(each)
        await exchange.end()

    harness.put("a", "first")
    with harness.proxy.inject(end_after_one_event, is_watch, times=1):
        harness.watching(clock=fake_clock)
    getattr(harness, change)("a")
    assert version_of_watch(harness, 1) == versions[0]
    assert len(harness.proxy.lists()) == 1


def test_a_bookmark_moves_the_version_on_and_reaches_no_handler(harness):
    harness.put("a")
    other = harness.new_namespace()

    def resumed_from_a_bookmark():
        # The server sends a bookmark shortly before it ends a watch, but only if some ConfigMap
        # has changed since the watch opened. Keep writing, so as not to miss that window.
        harness.put("b", str(uuid.uuid4()), namespace=other)
        latest = harness.proxy.watches()[-1]
        return int(latest.query["resourceVersion"]) >= int(elsewhere.resource_version)

    with harness.proxy.inject(faults.rewrite(timeoutSeconds="4"), is_watch):
        informer = harness.watching()
        events = record(informer)
        elsewhere = harness.put("b", namespace=other)
        eventually(resumed_from_a_bookmark)
    assert len(harness.full_lists()) == 1
    assert events == []
    harness.stays_live(informer)


def test_watches_that_keep_closing_at_once_give_way_to_lists(harness):
    harness.populate()
    with harness.proxy.inject(faults.answer(), is_watch):
        informer = harness.started()
        informer.wait_for_sync(30)
        harness.change_everything()
        eventually(lambda: harness.key("added") in informer.lister)
        failure(informer, containing="closed the watch")
    harness.stays_live(informer)


def test_a_server_that_gives_no_version_is_listed_whenever_a_watch_ends(harness, fake_clock):
    def drop_version(body):
        return [json.dumps(json.loads(body) | {"metadata": {}}).encode()]

    harness.populate()
    # A recent server would turn a watch with no version into a streaming list.
    plain = faults.rewrite(
        resourceVersion="0", sendInitialEvents="false", resourceVersionMatch="NotOlderThan"
    )
    recent = harness.plane.version[:2] == (1, 32) or harness.plane.version >= (1, 34)
    with (
        harness.proxy.inject(faults.edit(drop_version), is_list),
        harness.proxy.inject(plain, lambda request: recent and request.is_watch),
    ):
        informer = harness.watching(clock=fake_clock)
        added = harness.put("b")
        eventually(lambda: added.key in informer.lister)
        with harness.proxy.cut_off():
            harness.delete("deleted")
            fake_clock.wait_for_sleepers(timeout=30)
        skip_pause(fake_clock)
        truth, ledger = harness.truth(), harness.ledgers[informer]
        eventually(lambda: cache_state(informer) == ledger.state == truth)
    # A watch with no version starts by sending every object again. Handlers see those as updates.
    assert [found for found in ledger.violations if not found.endswith("changed nothing")] == []


def test_an_object_of_another_kind_is_skipped(harness, caplog):
    pod = {"kind": "Pod", "apiVersion": "v1", "metadata": {"namespace": "a", "name": "b"}}
    with harness.proxy.inject(faults.edit(lambda e: [faults.event("ADDED", pod), e]), is_watch):
        harness.stays_live(harness.watching())
    assert "skipped" in caplog.text


def test_a_relist_replaces_only_its_own_namespace(harness):
    other = harness.new_namespace()
    harness.put("a"), harness.put("b", namespace=other)
    expired = faults.error_event(410, "Expired")
    with harness.proxy.inject(expired, lambda r: r.is_watch and other in r.path, times=1):
        informer = harness.started(namespaces=[harness.namespace, other])
        eventually(
            lambda: len(harness.proxy.open_watches()) == 2 and len(harness.proxy.lists()) == 3
        )
    harness.converges(informer, configmaps_in(harness.namespace), configmaps_in(other))


def test_a_malformed_delete_leaves_no_ghost(harness):
    def spoil(line):
        event = json.loads(line)
        event["object"]["metadata"]["labels"] = ["not", "a", "map"]
        return [json.dumps(event).encode() + b"\n"]

    harness.populate()
    with harness.proxy.inject(faults.edit(spoil), is_watch, times=1):
        informer = harness.watching()
        harness.delete("deleted")
        harness.stays_live(informer)
