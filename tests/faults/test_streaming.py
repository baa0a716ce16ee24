"""Streaming lists, and the fallback to a plain list.

Whether the suite's shared API server can stream depends on its version and on etcd's. If it cannot,
these tests start another server with the watch cache off, which streams with any etcd.
"""

import json
import os
import re
import subprocess

import pytest

from pyclientgo.testing import ControlPlane, eventually
from tests.faults.harness import FaultHarness, record
from tests.support.faultproxy import faults

END = b"k8s.io/initial-events-end"


def can_stream(plane):
    etcd = os.environ.get("PYCLIENTGO_ETCD") or plane.program("etcd")
    banner = subprocess.check_output([etcd, "--version"], text=True)
    version = tuple(map(int, re.search(r"(\d+)\.(\d+)\.(\d+)", banner).groups()))
    reports_progress = version >= (3, 5, 13) or (3, 4, 31) <= version < (3, 5)
    return reports_progress and (plane.version[:2] == (1, 32) or plane.version >= (1, 34))


@pytest.fixture(scope="module")
def streaming_plane(control_plane):
    if can_stream(control_plane):
        yield control_plane
        return
    flags = ["--watch-cache=false", "--feature-gates=WatchList=true"]
    with ControlPlane(apiserver_args=flags) as plane:
        yield plane


@pytest.fixture
def streams(streaming_plane):
    with FaultHarness(streaming_plane) as harness:
        harness.populate()
        yield harness


def is_stream(request):
    return "sendInitialEvents" in request.query


def asked(harness):
    return [
        "stream" if is_stream(r) else "watch" if r.is_watch else "list"
        for r in harness.proxy.requests
    ]


@pytest.mark.parametrize("metadata_only", [False, True], ids=["whole", "metadata"])
def test_one_connection_syncs_and_goes_on_as_the_watch(streams, metadata_only):
    informer = streams.watching(streaming=True, metadata_only=metadata_only)
    assert len(informer.lister) == 4
    streams.change_everything()
    streams.converges(informer)
    [request] = streams.proxy.requests
    query = request.query
    assert 300 <= int(query.pop("timeoutSeconds")) < 600
    assert query.pop("resourceVersion", "") == ""
    assert query == {
        "watch": "true",
        "sendInitialEvents": "true",
        "resourceVersionMatch": "NotOlderThan",
        "allowWatchBookmarks": "true",
    }


def test_a_server_that_cannot_stream_is_listed_without_a_warning(harness, caplog):
    if can_stream(harness.plane):
        pytest.skip("this server streams: unset PYCLIENTGO_ETCD to test the fallback")
    harness.populate()
    informer = harness.watching(streaming=True)
    harness.stays_live(informer)
    assert asked(harness) == ["stream", "list", "watch"]
    assert informer.health().last_error is None
    assert caplog.text == ""


def test_streaming_is_off_unless_asked_for(streams):
    streams.stays_live(streams.watching())
    assert asked(streams) == ["list", "watch"]


def test_a_stream_that_breaks_after_its_end_mark_resumes_as_a_watch(streams):
    informer = streams.watching(streaming=True)
    with streams.proxy.cut_off():
        streams.change_everything()
    streams.stays_live(informer)
    assert asked(streams) == ["stream", "watch"]


def test_only_the_end_mark_completes_the_snapshot(streams):
    def add_bookmarks(event):
        version = json.loads(event)["object"]["metadata"]["resourceVersion"]
        return [faults.event("BOOKMARK", {"metadata": {"resourceVersion": version}}), event]

    informer, sizes = streams.informer(streaming=True), []
    informer.add_handler(on_add=lambda _: sizes.append(len(informer.lister)))
    with streams.proxy.inject(faults.edit(add_bookmarks)):
        informer.start()
        eventually(lambda: sizes == [4, 4, 4, 4])
    assert asked(streams) == ["stream"]


def test_changes_ahead_of_the_end_mark_are_part_of_the_snapshot(streams):
    def add_a_short_life(event):
        ghost = {"metadata": {"namespace": streams.namespace, "name": "ghost", "uid": "1"}}
        life = [faults.event(type, ghost) for type in ("ADDED", "MODIFIED", "DELETED")]
        return [*life, event] if END in event else [event]

    with streams.proxy.inject(faults.edit(add_a_short_life)):
        streams.converges(streams.watching(streaming=True))
    assert asked(streams) == ["stream"]


@pytest.mark.parametrize("then", ["reset", "end", "hang"])
def test_half_a_stream_is_thrown_away(streams, then):
    informer = streams.watching(streaming=True, idle_timeout=1.5 if then == "hang" else 70)
    events = record(informer)
    with streams.proxy.inject(faults.cut(after=2, then=then), is_stream, times=1) as rule:
        informer.relist()
        eventually(lambda: rule.hits and rule.hits[0].finished)
    streams.put("added")
    streams.converges(informer)
    assert eventually(lambda: events) == [("add", "added")]


def test_a_streamed_relist_finds_what_was_missed(streams):
    informer = streams.watching(streaming=True)
    with streams.proxy.inject(faults.error_event(410, "Expired"), times=1):
        with streams.proxy.cut_off():
            streams.change_everything()
        streams.stays_live(informer)
    assert asked(streams) == ["stream", "watch", "stream"]
    _, expired, again = streams.proxy.requests
    assert again.query["resourceVersion"] == expired.query["resourceVersion"]


TOO_LARGE = faults.error_event(504, "Timeout", causes=[{"reason": "ResourceVersionTooLarge"}])


@pytest.mark.parametrize(
    "fault", [faults.error_event(410, "Expired"), TOO_LARGE], ids=["expired", "too large"]
)
def test_a_stream_that_is_refused_its_version_gives_way_to_a_list(streams, fault):
    informer = streams.watching(streaming=True)
    with streams.proxy.inject(fault, times=2):
        with streams.proxy.cut_off():
            streams.change_everything()
        streams.stays_live(informer)
    assert asked(streams) == ["stream", "watch", "stream", "list", "watch"]


@pytest.mark.parametrize(
    "fault", [faults.status(429), faults.error_event(429)], ids=["status", "event"]
)
def test_a_busy_server_is_not_burdened_with_a_list(streams, fault):
    with streams.proxy.inject(fault, times=2):
        streams.stays_live(streams.watching(streaming=True))
    assert asked(streams) == ["stream"] * 3


@pytest.mark.parametrize(
    "fault",
    [faults.status(422, "Invalid"), faults.error_event(500, "InternalError"), faults.answer()],
    ids=["refused", "failed", "closed at once"],
)
def test_any_other_failure_falls_back_to_a_list_and_streaming_is_tried_again(streams, fault):
    with streams.proxy.inject(fault, times=1):
        informer = streams.watching(streaming=True)
    streams.stays_live(informer)
    assert asked(streams) == ["stream", "list", "watch"]
    informer.relist()
    eventually(lambda: asked(streams)[3:] == ["stream"])
    streams.stays_live(informer)


@pytest.mark.parametrize("busy", [False, True], ids=["quiet", "busy"])
def test_a_server_that_never_sends_the_end_mark_is_listed(streams, busy):
    never_ends = faults.rewrite(allowWatchBookmarks=None)
    with streams.proxy.inject(never_ends, is_stream):
        informer = streams.started(streaming=True, idle_timeout=2)
        with streams.churn().running(per_second=20 if busy else 0.001):
            informer.wait_for_sync(30)
    streams.stays_live(informer)
    assert asked(streams)[:3] == ["stream", "list", "watch"]
