"""What an informer asks the server for, and what it makes of the answers."""

import json
from contextlib import suppress

import pytest

from pyclientgo import errors
from pyclientgo.testing import eventually
from tests.faults.scene import (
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


def version_of_watch(scene, number):
    eventually(lambda: len(scene.proxy.watches()) > number)
    return scene.proxy.watches()[number].query["resourceVersion"]


def test_the_first_list_is_consistent_and_paged_and_the_watch_starts_from_it(scene):
    said = []

    def note(body):
        said.append(json.loads(body)["metadata"]["resourceVersion"])
        return [body]

    with scene.proxy.inject(faults.edit(note), is_list):
        scene.watching()
    listed, watched = (request.query for request in scene.proxy.requests)
    assert listed == {"limit": "500"}
    assert 300 <= int(watched.pop("timeoutSeconds")) < 600
    assert watched == {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": said[0]}


def test_later_pages_name_no_version_and_changes_between_pages_come_by_watch(scene):
    scene.populate()
    with scene.proxy.inject(faults.status(429, retry_after=1), is_later_page, times=1) as rule:
        informer = scene.started(page_size=3)
        eventually(lambda: rule.hits)
        scene.change_everything()
    scene.stays_live(informer)
    first, *later = scene.proxy.lists()
    assert first.query == {"limit": "3"}
    assert [set(request.query) for request in later] == [{"limit", "continue"}] * 2


def test_a_list_that_fails_on_a_later_page_leaves_the_cache_alone(scene):
    scene.populate()
    informer = scene.watching(page_size=1)
    events = record(informer)
    with scene.proxy.inject(faults.status(500), is_later_page):
        informer.relist()
        failure(informer, errors.ServerError)
        assert len(informer.lister) == 4
    scene.converges(informer)
    assert events == []


def test_a_relist_names_the_last_version_and_comes_whole(scene):
    informer = scene.watching()
    last = scene.put("a")
    scene.converges(informer)
    with scene.proxy.inject(faults.error_event(410, "Expired"), is_watch, times=1):
        scene.proxy.reset()
        eventually(lambda: len(scene.proxy.lists()) == 2)
    assert scene.proxy.lists()[1].query == {"resourceVersion": last.resource_version}
    scene.stays_live(informer)


@pytest.mark.parametrize("change", ["put", "delete"])
def test_a_watch_that_ends_is_reopened_at_once_from_its_last_event(scene, fake_clock, change):
    versions = []

    async def end_after_one_event(exchange):
        async def each(event):
            versions.append(json.loads(event)["object"]["metadata"]["resourceVersion"])
            await exchange.send(event)
            raise EOFError

        with suppress(EOFError):
            await exchange.forward(each)
        await exchange.end()

    scene.put("a", "first")
    with scene.proxy.inject(end_after_one_event, is_watch, times=1):
        scene.watching(clock=fake_clock)
    getattr(scene, change)("a")
    assert version_of_watch(scene, 1) == versions[0]
    assert len(scene.proxy.lists()) == 1


def test_a_bookmark_moves_the_version_on_and_reaches_no_handler(scene):
    scene.put("a")
    with scene.proxy.inject(faults.rewrite(timeoutSeconds="4"), is_watch, times=1):
        informer = scene.watching()
    events = record(informer)
    elsewhere = scene.put("b", namespace=scene.new_namespace())
    # The server sends a bookmark shortly before it ends a watch.
    assert int(version_of_watch(scene, 1)) >= int(elsewhere.resource_version)
    assert events == []
    scene.stays_live(informer)


def test_watches_that_keep_closing_at_once_give_way_to_lists(scene):
    scene.populate()
    with scene.proxy.inject(faults.answer(), is_watch):
        informer = scene.started()
        informer.wait_for_sync(30)
        scene.change_everything()
        eventually(lambda: scene.key("added") in informer.lister)
        assert "closed the watch" in str(failure(informer))
    scene.stays_live(informer)


def test_a_server_that_gives_no_version_is_listed_whenever_a_watch_ends(scene, fake_clock):
    def drop_version(body):
        return [json.dumps(json.loads(body) | {"metadata": {}}).encode()]

    scene.populate()
    # A recent server would turn a watch with no version into a streaming list.
    plain = faults.rewrite(
        resourceVersion="0", sendInitialEvents="false", resourceVersionMatch="NotOlderThan"
    )
    recent = scene.plane.version[:2] == (1, 32) or scene.plane.version >= (1, 34)
    with (
        scene.proxy.inject(faults.edit(drop_version), is_list),
        scene.proxy.inject(plain, lambda request: recent and request.is_watch),
    ):
        informer = scene.watching(clock=fake_clock)
        added = scene.put("b")
        eventually(lambda: added.key in informer.lister)
        with scene.proxy.cut_off():
            scene.delete("deleted")
            fake_clock.wait_for_sleepers(timeout=30)
        skip_pause(fake_clock)
        truth, ledger = scene.truth(), scene.ledgers[informer]
        eventually(lambda: cache_state(informer) == ledger.state == truth)
    # A watch with no version begins with every object again, which handlers hear as updates.
    assert [found for found in ledger.violations if not found.endswith("changed nothing")] == []


def test_an_object_of_another_kind_is_skipped(scene, caplog):
    pod = {"kind": "Pod", "apiVersion": "v1", "metadata": {"namespace": "a", "name": "b"}}
    with scene.proxy.inject(faults.edit(lambda e: [faults.event("ADDED", pod), e]), is_watch):
        scene.stays_live(scene.watching())
    assert "skipped" in caplog.text


def test_a_relist_replaces_only_its_own_namespace(scene):
    other = scene.new_namespace()
    scene.put("a"), scene.put("b", namespace=other)
    expired = faults.error_event(410, "Expired")
    with scene.proxy.inject(expired, lambda r: r.is_watch and other in r.path, times=1):
        informer = scene.started(namespaces=[scene.namespace, other])
        eventually(lambda: len(scene.proxy.open_watches()) == 2 and len(scene.proxy.lists()) == 3)
    scene.converges(informer, configmaps_in(scene.namespace), configmaps_in(other))


def test_a_malformed_delete_leaves_no_ghost(scene):
    def spoil(line):
        event = json.loads(line)
        event["object"]["metadata"]["labels"] = ["not", "a", "map"]
        return [json.dumps(event).encode() + b"\n"]

    scene.populate()
    with scene.proxy.inject(faults.edit(spoil), is_watch, times=1):
        informer = scene.watching()
        scene.delete("deleted")
        scene.stays_live(informer)
