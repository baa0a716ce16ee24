"""Which calls a handler gets, and that it cannot harm the cache or another handler."""

import asyncio
import sys
import threading
import traceback

import pytest
from kubernetes.client import V1Secret

from pyclientgo import SharedInformer
from pyclientgo.errors import Stopped, WaitTimeout
from pyclientgo.informers._inbox import Change, Inbox
from pyclientgo.testing import eventually
from tests.informers.feeding import HandlerLog, value


class Stuck:
    """A handler that stays in its first call until it is released."""

    def __init__(self, feeder, informer):
        self.entered, self.released, self.calls = threading.Event(), threading.Event(), []
        feeder.callback(self.released.set)
        self.registration = informer.add_handler(on_add=self)
        assert self.entered.wait(30)

    def __call__(self, obj):
        self.entered.set()
        self.released.wait(60)
        self.calls.append(obj.key)


def test_every_change_arrives_in_order(feeder):
    feeder.put("n/a")
    informer = feeder.informer()
    log = HandlerLog(informer)
    informer.start()
    log.registration.wait_for_sync(30)
    feeder.put("n/b")
    feeder.put("n/a", "2")
    feeder.delete("n/b")
    feeder.put("n/a", "3")
    log.expect("initial n/a 1", "add n/b 1", "update n/a 1>2", "delete n/b", "update n/a 2>3")


def test_the_cache_changes_before_a_handler_is_called(feeder):
    informer, found = feeder.synced(), []
    informer.add_handler(on_add=lambda obj: found.append(obj.key in informer.lister))
    feeder.put("n/a")
    assert eventually(lambda: found) == [True]


def test_a_late_handler_gets_the_cached_objects_and_then_the_changes(feeder):
    informer = feeder.synced()
    feeder.put("n/a")
    informer.wait_for(feeder.put("n/a", "2"), 30)
    log = HandlerLog(informer)
    feeder.delete("n/a")
    log.expect("initial n/a 2", "delete n/a")


def test_a_relist_tells_only_what_changed_and_a_new_uid_is_a_new_object(feeder):
    for name in ("kept", "changed", "gone", "reborn"):
        feeder.put(f"n/{name}")
    log = HandlerLog(feeder.synced())
    log.registration.wait_for_sync(30)
    log.lines.clear()
    with feeder.source.outage():
        feeder.put("n/changed", "2")
        feeder.delete("n/gone")
        feeder.delete("n/reborn")
        feeder.put("n/reborn", "3")
    log.expect("gone n/reborn", "gone n/gone", "update n/changed 1>2", "add n/reborn 3")


def test_resync_reaches_only_the_handlers_that_asked(feeder, fake_clock):
    feeder.put("n/a")
    informer = feeder.synced(clock=fake_clock, resync=60)
    usual, eager, never = (
        HandlerLog(informer),
        HandlerLog(informer, resync=20),
        HandlerLog(informer, resync=0),
    )
    for log in (usual, eager, never):
        log.expect("initial n/a 1")
    for _ in range(3):
        fake_clock.wait_for_sleepers(2)
        fake_clock.advance(20)
        eager.expect("update n/a 1>1")
    feeder.put("n/b")
    eventually(lambda: "add n/b 1" in usual.lines)
    assert "update n/a 1>1" in eventually(lambda: len(usual.lines) > 1 and usual.lines)
    never.expect("add n/b 1")


def test_a_slow_handler_delays_neither_the_cache_nor_another(feeder):
    feeder.put("n/a")
    informer = feeder.synced()
    stuck, log = Stuck(feeder, informer), HandlerLog(informer)
    informer.wait_for(feeder.put("n/b"), 30)
    log.expect("initial n/a 1", "add n/b 1")
    assert (stuck.registration.has_synced, stuck.registration.backlog) == (False, 1)
    assert informer.health().backlog == 1
    with pytest.raises(WaitTimeout, match="1 changes wait"):
        stuck.registration.wait_for_sync(0)
    stuck.released.set()
    stuck.registration.wait_for_sync(30)
    eventually(lambda: stuck.calls == ["n/a", "n/b"])


def test_a_flush_waits_for_the_running_call_and_for_the_backlog(feeder):
    feeder.put("n/a")
    informer = feeder.synced()
    stuck = Stuck(feeder, informer)
    with pytest.raises(WaitTimeout, match="has not caught up"):
        stuck.registration.flush(0)  # though the backlog is empty
    informer.wait_for(feeder.put("n/b"), 30)
    stuck.released.set()
    stuck.registration.flush(30)
    assert stuck.calls == ["n/a", "n/b"]
    stuck.registration.flush(0)
    stuck.registration.remove()
    with pytest.raises(Stopped):
        stuck.registration.flush()


def test_a_handler_cannot_flush_itself(feeder, caplog):
    registration = feeder.synced().add_handler(on_add=lambda obj: registration.flush())
    feeder.put("n/a")
    eventually(lambda: "cannot flush itself" in caplog.text)


@pytest.mark.parametrize("error", [RuntimeError("oops"), SystemExit(1)], ids=repr)
def test_a_handler_that_raises_is_reported_and_goes_on(feeder, caplog, error):
    calls = []

    def fail(obj):
        calls.append(obj.key)
        raise error

    feeder.put("n/a")
    informer = feeder.synced()
    informer.add_handler(on_add=fail, name="clumsy").wait_for_sync(30)
    feeder.put("n/b")
    eventually(lambda: calls == ["n/a", "n/b"])
    assert f"handler clumsy raised {type(error).__name__} for n/a" in caplog.text


def test_edits_by_a_handler_or_an_index_function_reach_nobody(feeder):
    def scribble(obj):
        obj.metadata.labels["value"] = "scribbled"
        return []

    feeder.put("n/a")
    informer, heard = feeder.synced(), []
    informer.add_index("scribbler", scribble)
    informer.add_handler(on_add=scribble).wait_for_sync(30)
    informer.add_handler(on_add=heard.append).wait_for_sync(30)
    for view in (*heard, informer.lister.get("n/a")):
        assert (view.metadata.labels, value(view)) == ({"value": "1"}, "1")


def test_removal_drops_the_backlog_and_can_wait_for_the_running_call(feeder):
    feeder.put("n/a")
    feeder.put("n/b")
    stuck = Stuck(feeder, feeder.synced())
    stuck.registration.remove()
    stuck.released.set()
    stuck.registration.remove(wait=True)
    assert stuck.calls == ["n/a"]
    with pytest.raises(Stopped):
        stuck.registration.wait_for_sync(30)


def test_a_handler_can_remove_itself_and_add_another(feeder):
    informer, logs = feeder.synced(), []

    def hand_over(_):
        registration.remove(wait=True)
        logs.append(HandlerLog(informer))

    registration = informer.add_handler(on_add=hand_over)
    feeder.put("n/a")
    eventually(lambda: logs)[0].expect("initial n/a 1")
    feeder.put("n/b")
    logs[0].expect("add n/b 1")
    assert len(logs) == 1


def test_after_stop_the_cache_can_be_read_but_not_extended(feeder):
    feeder.put("n/a")
    informer = feeder.synced()
    assert informer.stop(30)
    assert (informer.lister.keys(), informer.has_synced) == (["n/a"], True)
    for extend in (
        lambda: HandlerLog(informer),
        lambda: informer.add_index("i", list),
        informer.events,
    ):
        with pytest.raises(Stopped):
            extend()


def test_what_cannot_be_a_handler_is_refused(feeder):
    async def coroutine(obj): ...

    informer = feeder.informer()
    for options, error, words in [
        ({}, TypeError, "at least one of"),
        ({"on_add": "enqueue"}, TypeError, "on_add"),
        ({"on_add": coroutine}, TypeError, r"informer\.events\(\)"),
        ({"on_update": lambda obj: None}, TypeError, r"on_update is called with \(old, new\)"),
        ({"on_add": print, "resync": -1}, ValueError, "resync"),
    ]:
        with pytest.raises(error, match=words):
            informer.add_handler(**options)


def test_events_are_the_same_changes_for_asyncio_and_end_with_the_informer(feeder):
    async def follow():
        heard = []
        async for event in informer.events():
            heard.append((event.type, value(event.object), event.old and value(event.old)))
            steps.pop(0)()
        return heard

    feeder.put("n/a")
    informer = feeder.synced()
    steps = [lambda: feeder.put("n/a", "2"), lambda: feeder.delete("n/a"), informer.stop]
    heard = asyncio.run(asyncio.wait_for(follow(), 30))
    assert heard == [("added", "1", None), ("updated", "2", "1"), ("deleted", "2", None)]


def test_a_cancelled_reader_of_events_leaves_no_backlog(feeder):
    async def read_one():
        first = asyncio.Event()

        async def follow():
            async for _ in informer.events():
                first.set()

        task = asyncio.create_task(follow())
        await first.wait()
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    feeder.put("n/a")
    informer = feeder.synced()
    asyncio.run(read_one())
    informer.wait_for(feeder.put("n/b"), 30)
    assert informer.health().backlog == 0


def test_an_empty_list_does_not_use_up_the_readers_wake_up():
    wakes = []
    inbox = Inbox("inbox", lambda: wakes.append(len(inbox)))
    assert inbox.take() is None
    inbox.put([], snapshot=True)
    inbox.put([Change(None, None)])
    assert wakes == [1]


@pytest.mark.parametrize("initial_adds", [0, 1])
def test_an_inbox_announces_its_sync_without_holding_its_lock(initial_adds):
    """Otherwise a signal handler that stops the informer could deadlock with `wait_for_sync`."""
    inbox, held = Inbox("inbox", lambda: None), []
    inbox.end_of_sync.calling(lambda: held.append(inbox._lock._is_owned()))
    inbox.put([Change(None, None)] * initial_adds)
    inbox.end_initial_list()
    while inbox.take() is not None:
        assert not held
    assert (held, inbox.has_synced) == ([False], True)


def test_no_secret_is_among_the_locals_of_a_failed_handler(feeder, caplog):
    for name in "ab":
        body = {"metadata": {"namespace": "n", "name": name}, "data": {"key": "aHVudGVy" * 30}}
        feeder.source.add(V1Secret, body)
    with SharedInformer(feeder.source, V1Secret) as informer:
        registration = informer.add_handler(on_add=lambda secret: 1 / 0)
        informer.start()
        registration.wait_for_sync(30)
    report = traceback.TracebackException(*caplog.records[0].exc_info, capture_locals=True)
    text = "".join(report.format())
    assert "n/a" in text and "aHVudGVy" not in text


def test_a_handlers_annotations_are_never_evaluated(feeder):
    hint = "OnlyForMypy" if sys.version_info >= (3, 14) else "'OnlyForMypy'"
    scope = {"heard": []}
    exec(f"def added(obj: {hint}): heard.append(obj.key)", scope)
    feeder.put("n/a")
    feeder.synced().add_handler(on_add=scope["added"]).wait_for_sync(30)
    assert scope["heard"] == ["n/a"]


def test_relists_do_not_hide_a_stuck_handlers_backlog(feeder, caplog):
    entered, release = threading.Event(), threading.Event()
    for number in range(600):
        feeder.put(f"n/{number}")
    informer = feeder.synced()
    feeder.callback(release.set)
    registration = informer.add_handler(
        on_add=lambda _: (entered.set(), release.wait(60)), on_update=max, resync=3600, name="stuck"
    )
    assert entered.wait(30)
    for relists in (1, 2, 3):
        assert "falling behind" not in caplog.text
        informer.relist()
        eventually(lambda n=relists: registration.backlog == 599 + 600 * n)
    eventually(lambda: "stuck is falling behind, with 2399 changes" in caplog.text)


def test_one_snapshot_from_each_namespace_is_no_sign_of_slowness(caplog):
    inbox = Inbox("inbox", lambda: None)
    for namespace in "abc":
        inbox.put([Change(None, None)] * 5000, snapshot=True, partition=namespace)
    assert caplog.text == ""
