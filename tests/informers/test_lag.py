"""An informer that hears from the server all the time, but too late, says that it is behind."""

import logging
import time

import pytest

from pyclientgo._cancel import Cancel
from pyclientgo._reporter import Reporter
from pyclientgo.clock import Clock
from pyclientgo.errors import TooManyRequests
from pyclientgo.informers._lag import Lag
from pyclientgo.testing import eventually
from tests.faults.harness import FaultHarness


class SimulatedWatch(Clock):
    """A reflector and a server that makes 100 resourceVersions a second, in simulated time."""

    def __init__(self, answer=str):
        self.time, self.version, self.questions, self.answer = 1.0, 100, 0, answer
        reporter = Reporter(logging.getLogger("pyclientgo.informer"), self)
        self.lag = Lag("informer Pod", self.present_version, reporter, self.monotonic)

    def monotonic(self):
        return self.time

    def present_version(self, cancel):
        self.questions += 1
        return self.answer(round(100 * self.time))

    def run(self, seconds, *, reading, applying, versions):
        for _ in range(round(seconds / (reading + applying))):
            self.time += reading
            self.lag.batch_read()
            self.time += applying
            self.version = min(self.version + versions, round(100 * self.time))
            self.lag.batch_applied(str(self.version), Cancel())
            self.lag.join()
        return self.lag.measure()


def refuse(version):
    raise TooManyRequests


def test_a_stream_with_pauses_is_never_behind_and_costs_no_request():
    watch = SimulatedWatch()
    assert watch.run(600, reading=1.5, applying=0, versions=1) == (0, False)
    assert watch.questions == 0


@pytest.mark.parametrize("answer", [str, refuse, "v{}".format, lambda _: "1"])
def test_a_busy_stream_that_keeps_up_is_not_behind_whatever_the_server_answers(answer, caplog):
    watch = SimulatedWatch(answer)
    seconds, behind = watch.run(65, reading=0.09, applying=0.01, versions=10)
    assert (seconds < 0.5, behind, watch.questions, caplog.text) == (True, False, 6, "")


def test_a_thread_that_is_always_busy_but_keeps_up_is_not_behind(caplog):
    assert not SimulatedWatch().run(120, reading=0, applying=0.1, versions=10)[1]
    assert caplog.text == ""


def test_slow_applying_shows_at_once_and_needs_no_answer():
    watch = SimulatedWatch(refuse)
    assert watch.run(5, reading=0, applying=0.1, versions=1) == (pytest.approx(5), False)
    assert watch.run(11, reading=0, applying=0.1, versions=1) == (pytest.approx(16), True)


def test_slow_reading_is_found_by_asking_and_ends_with_catching_up(caplog):
    watch = SimulatedWatch()
    watch.run(45, reading=0.1, applying=0, versions=2)
    assert all(watch.run(1, reading=0.1, applying=0, versions=2)[1] for _ in range(120))
    assert 2 <= caplog.text.count("informer Pod is about") <= 3
    seconds, behind = watch.run(30, reading=0.1, applying=0, versions=1000)
    assert (seconds < 0.5, behind) == (True, False)


def test_a_stream_that_falls_silent_has_nothing_left():
    watch = SimulatedWatch()
    assert watch.run(30, reading=0, applying=0.1, versions=1)[1]
    watch.time += 1.5
    assert watch.lag.measure() == (0, False)


def test_an_informer_behind_its_watch_is_unhealthy_until_it_has_caught_up(
    control_plane, monkeypatch, caplog
):
    monkeypatch.setattr("pyclientgo.informers._lag._ASK_SECONDS", 0.1)
    monkeypatch.setattr("pyclientgo.informers._lag._LIMIT_SECONDS", 0.5)
    slow = [True]
    with FaultHarness(control_plane) as harness:
        informer = harness.watching(transform=lambda body: time.sleep(0.05 * len(slow)))
        harness.callback(slow.clear)
        with harness.proxy.hold_events():
            for number in range(100):
                harness.create(f"n{number}", "x" * 20_000)  # so that a read gets only a few
        eventually(lambda: "behind its watch" in caplog.text)
        health = informer.health()
        assert (health.healthy, health.last_error, health.staleness >= 0.5) == (False, None, True)
        assert 0 < len(informer.lister) < 100
        eventually(lambda: len(harness.proxy.lists()) > len(harness.full_lists()) == 1)
        slow.clear()
        harness.converges(informer)
