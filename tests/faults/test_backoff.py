"""How often an informer retries a failing server. Pauses use a fake clock; requests are real."""

import pytest

from pyclientgo import errors
from pyclientgo.testing import eventually
from tests.faults.harness import failure, is_list, is_watch, skip_pause, skip_pauses
from tests.support.faultproxy import faults


def test_pauses_double_up_to_the_limit_with_jitter_and_one_request_each(harness, fake_clock):
    harness.populate()
    with harness.proxy.inject(faults.status(503)):
        informer = harness.started(clock=fake_clock)
        pauses = skip_pauses(fake_clock, seconds=3600)
    bases = [min(0.8 * 2**step, 15) for step in range(len(pauses))]
    assert all(base <= pause + 1e-6 <= 2 * base for base, pause in zip(bases, pauses, strict=True))
    assert max(pauses) - min(pauses[5:]) > 5
    assert len(harness.proxy.requests) == len(pauses) + 1
    fake_clock.advance(30)
    harness.stays_live(informer)


def bookmark_of_the_same_version(exchange):
    version = exchange.request.query["resourceVersion"]
    body = {"metadata": {"resourceVersion": version}}
    return faults.answer(faults.event("BOOKMARK", body))(exchange)


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(faults.reset, id="reset"),
        pytest.param(faults.answer(), id="closed at once"),
        pytest.param(bookmark_of_the_same_version, id="closed after an idle bookmark"),
        pytest.param(faults.answer(b'{"type":"ADD'), id="cut"),
        pytest.param(faults.answer(b"<html>\n"), id="garbage"),
        pytest.param(faults.status(410, "Expired"), id="410"),
        pytest.param(faults.error_event(410, "Expired"), id="410 in the stream"),
        pytest.param(faults.status(429, retry_after=0), id="429"),
        pytest.param(faults.error_event(429), id="429 in the stream"),
        pytest.param(faults.status(500), id="500"),
        pytest.param(faults.error_event(500), id="500 in the stream"),
    ],
)
def test_no_failure_of_a_watch_is_a_hot_loop_or_goes_unreported(harness, fake_clock, caplog, fault):
    caplog.set_level("INFO", "pyclientgo")
    harness.populate()
    with harness.proxy.inject(fault, is_watch):
        informer = harness.started(clock=fake_clock)
        pauses = skip_pauses(fake_clock, seconds=120)
        failure(informer)
        harness.change_everything()
    assert pauses[-1] >= 15
    assert len(harness.proxy.requests) <= 4 * len(pauses)
    assert "watch failed" in caplog.text
    assert "recovered" not in caplog.text
    skip_pause(fake_clock)
    harness.stays_live(informer)
    eventually(lambda: "recovered" in caplog.text)


def test_refused_connections_are_spaced_out_and_cost_no_relist(harness, fake_clock):
    harness.populate()
    informer = harness.watching(clock=fake_clock)
    with harness.proxy.cut_off():
        harness.change_everything()
        assert len(skip_pauses(fake_clock, seconds=600)) <= 45
    fake_clock.advance(30)
    harness.stays_live(informer)
    assert len(harness.proxy.lists()) == 1


@pytest.mark.parametrize(("lasts", "reset"), [(2, False), (15, True)])
def test_only_a_watch_that_lasts_resets_the_backoff(harness, fake_clock, lasts, reset):
    with harness.proxy.inject(faults.status(503)):
        informer = harness.started(clock=fake_clock)
        skip_pauses(fake_clock, seconds=60)
    skip_pause(fake_clock)
    harness.stays_live(informer)
    fake_clock.advance(lasts + 0.001)
    with harness.proxy.cut_off():
        pause = skip_pause(fake_clock)
    assert pause <= 1.6 if reset else pause >= 15


@pytest.mark.parametrize(
    ("fault", "wait"),
    [
        (faults.status(429, retry_after=120), 120),
        (faults.error_event(429, retryAfterSeconds=120), 120),
        (faults.status(429, retry_after=86400), 300),
    ],
    ids=["header", "in the stream", "absurd"],
)
def test_a_watch_waits_as_long_as_it_is_told_and_does_not_relist(harness, fake_clock, fault, wait):
    harness.populate()
    with harness.proxy.inject(fault, is_watch, times=1):
        informer = harness.started(clock=fake_clock)
        failure(informer, errors.TooManyRequests)
        harness.change_everything()
        assert skip_pause(fake_clock) == pytest.approx(wait)
    harness.stays_live(informer)
    assert len(harness.proxy.lists()) == 1


def test_a_list_waits_as_long_as_it_is_told_and_logs_nothing(harness, caplog):
    harness.populate()
    with harness.proxy.inject(faults.status(429, retry_after=1), is_list, times=1):
        harness.stays_live(harness.watching())
    refused, accepted = harness.proxy.lists()
    assert accepted.time - refused.time >= 1
    assert caplog.text == ""


def test_a_list_that_is_told_to_wait_for_a_day_says_so_and_waits_less(harness, fake_clock):
    with harness.proxy.inject(faults.status(429, retry_after=86400), is_list, times=1):
        informer = harness.started(clock=fake_clock)
        failure(informer, errors.TooManyRequests)
    assert skip_pause(fake_clock) == pytest.approx(300)
    harness.stays_live(informer)


def test_a_forced_relist_cuts_a_pause_short(harness, fake_clock):
    with harness.proxy.inject(faults.status(503), times=1):
        informer = harness.started(clock=fake_clock)
        fake_clock.wait_for_sleepers(timeout=30)
    informer.relist()
    harness.stays_live(informer)


def test_an_expired_version_is_answered_with_a_list_at_once(harness, fake_clock):
    with harness.proxy.inject(faults.error_event(410, "Expired"), is_watch, times=1):
        informer = harness.started(clock=fake_clock)
        eventually(lambda: len(harness.proxy.lists()) == 2)
    harness.stays_live(informer)
