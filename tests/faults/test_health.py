"""What an informer reports about itself, in `health()` and in the log."""

import asyncio
import logging
import threading
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from pyclientgo import errors
from pyclientgo.testing import eventually
from tests.faults.harness import failure, is_watch, skip_pause, skip_pauses
from tests.support.faultproxy import faults


def warnings(caplog):
    return [r.getMessage() for r in caplog.records if r.levelno >= logging.WARNING]


def test_health_through_a_whole_life(harness):
    def state():
        health = informer.health()
        return health.synced, health.healthy, health.last_error

    informer = harness.informer(name="settings")
    assert state() == (False, False, None)
    assert (informer.health().name, informer.health().last_contact) == ("settings", None)

    before = datetime.now(UTC)
    informer.start()
    harness.stays_live(informer)
    assert state() == (True, True, None)
    assert before < informer.health().last_contact <= datetime.now(UTC)

    with harness.proxy.inject(faults.status(503)) as rule:
        harness.proxy.reset()
        failure(informer, errors.ServerError)
        first, seen = informer.health(), len(rule.hits)
        eventually(lambda: len(rule.hits) > seen + 3)
        later = informer.health()
    assert later.synced
    assert later.staleness > first.staleness  # an error response does not count as contact
    assert later.last_contact == first.last_contact

    harness.converges(informer)
    assert state() == (True, True, None)
    assert informer.health().last_contact > later.last_contact

    informer.stop()
    assert state() == (True, False, None)


def test_a_repeated_error_is_logged_once_and_then_summarised(harness, fake_clock, caplog):
    caplog.set_level("INFO", "pyclientgo")
    with harness.proxy.inject(faults.status(401, "Unauthorized")):
        informer = harness.started(clock=fake_clock)
        attempts = len(skip_pauses(fake_clock, seconds=600)) + 1
    first, *summaries = warnings(caplog)
    assert all(part in first for part in ("ConfigMap", "list failed", "401", "credentials"))
    assert 6 <= len(summaries) <= 10 < attempts
    assert all(summary.startswith(first) and "more times" in summary for summary in summaries)
    skip_pause(fake_clock)
    harness.stays_live(informer)
    eventually(lambda: f"recovered after {attempts} failed attempts" in caplog.text)


def test_a_new_sort_of_error_is_logged_at_once(harness, fake_clock, caplog):
    with (
        harness.proxy.inject(faults.status(500), times=1),
        harness.proxy.inject(faults.status(403), times=1),
    ):
        harness.started(clock=fake_clock)
        skip_pause(fake_clock)
        fake_clock.wait_for_sleepers(timeout=30)
    assert ["RBAC" in message for message in warnings(caplog)] == [False, True]


def test_a_selector_that_the_server_rejects_is_named(harness, caplog):
    informer = harness.started(field_selector="data.colour=red")
    failure(informer, errors.BadRequest, "data.colour")
    eventually(lambda: "check the selectors" in caplog.text)


def test_a_growing_backlog_is_shown_and_warned_about_ever_more_rarely(harness, caplog):
    release = threading.Event()
    stored, informer = harness.put("a"), harness.informer()
    harness.callback(release.set)
    informer.add_handler(on_update=lambda old, new: release.wait(60), name="sluggish")
    event = faults.event("MODIFIED", stored.to_dict())
    version = b'"resourceVersion": "%b"' % stored.resource_version.encode()
    flood = [event.replace(version, b'"resourceVersion": "%d"' % n) for n in range(1, 3502)]
    with harness.proxy.inject(faults.edit(lambda _: flood), is_watch):
        informer.start()
        eventually(harness.proxy.open_watches)
        harness.put("trigger")
        eventually(lambda: informer.health().backlog == 3500)
    assert informer.health().healthy  # the cache itself is current
    assert 1 <= sum("sluggish is falling behind" in text for text in warnings(caplog)) <= 2
    release.set()
    eventually(lambda: informer.health().backlog == 0)


def test_a_reflector_that_is_held_up_turns_unhealthy_without_an_error(harness, monkeypatch):
    monkeypatch.setattr("pyclientgo.informers._health._RECONNECT_ALLOWANCE", 0)
    entered, release = threading.Event(), threading.Event()

    def stuck(body):
        entered.set()
        release.wait(60)

    informer = harness.watching(transform=stuck, idle_timeout=1)
    harness.callback(release.set)
    harness.put("a")
    assert entered.wait(30)
    eventually(lambda: not informer.health().healthy)
    assert informer.health().staleness >= 1
    release.set()
    harness.converges(informer)


def drop_after_a_while(harness, informer, clock):
    """Reset the watch after five fake seconds, as a load balancer does to an idle connection."""
    eventually(lambda: informer.health().healthy)
    clock.advance(5)
    harness.proxy.reset()


def test_watches_that_open_but_deliver_nothing_are_found_out(harness, fake_clock):
    harness.populate()
    with harness.proxy.inject(faults.stall, is_watch):
        informer = harness.watching(idle_timeout=4, clock=fake_clock)
        drop_after_a_while(harness, informer, fake_clock)
        harness.change_everything()
        failure(informer, errors.TransportError, "proxy buffers")
        skip_pause(fake_clock)
        eventually(lambda: harness.key("added") in informer.lister)  # fetched by a list
        eventually(lambda: harness.proxy.watches()[2:] and harness.proxy.open_watches())
        assert not informer.health().healthy
    fake_clock.advance(5)
    harness.put("proof")
    harness.proxy.reset()
    harness.stays_live(informer)


def test_a_proxy_that_buffers_and_then_drops_watches_is_made_to_deliver(harness, fake_clock):
    async def buffer(exchange):
        events = []

        async def keep(event):
            events.append(event)

        async def end():
            await exchange.send(b"".join(events))
            await finish()

        finish, exchange.end = exchange.end, end
        await exchange.forward(keep)

    with harness.proxy.inject(buffer, is_watch):
        informer = harness.watching(clock=fake_clock)
        harness.put("a")
        drop_after_a_while(harness, informer, fake_clock)
        harness.converges(informer)
    assert len(harness.proxy.lists()) == 1


@pytest.mark.parametrize("then", ["reset", "hang"])
def test_an_event_that_never_gets_through_is_reported_and_fetched_by_a_list(harness, then):
    async def cut_slowly(exchange):
        with suppress(ConnectionResetError):
            await faults.cut(then=then)(exchange)
        await asyncio.sleep(1.05)  # so that the watch does not count as closed at once
        raise ConnectionResetError

    with harness.proxy.inject(cut_slowly, is_watch):
        informer = harness.watching(idle_timeout=0.5 if then == "hang" else 70)
        stored = harness.put("a")
        failure(informer, errors.TransportError, "inside an event")
        eventually(lambda: stored.key in informer.lister)
    harness.stays_live(informer)


def test_a_kind_that_gets_no_bookmarks_stays_healthy_and_is_not_relisted(harness, caplog):
    informer = harness.informer(idle_timeout=4)
    harness.enter_context(harness.proxy.inject(faults.edit(lambda event: []), is_watch))
    informer.start()
    eventually(lambda: informer.health().healthy)

    def third_watch():
        if not informer.health().healthy:
            pytest.fail(f"unhealthy: {informer.health()}")
        return len(harness.proxy.watches()) >= 3

    eventually(third_watch)
    silent, probe, usual = (int(r.query["timeoutSeconds"]) for r in harness.proxy.watches())
    assert probe == 2 < min(silent, usual)
    assert [request.query for request in harness.proxy.lists()] == [
        {"limit": "500"},
        {"limit": "1"},
    ]
    assert warnings(caplog) == []
