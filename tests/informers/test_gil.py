"""The switch interval is short only while an informer has work and other threads hold it up."""

import sys
import threading
from contextlib import closing

import pytest

from pyclientgo.informers import _gil
from pyclientgo.informers._gil import GilShare
from pyclientgo.testing import eventually

DEFAULT = pytest.approx(0.005)


def is_short():
    return sys.getswitchinterval() < 0.001


def work_until_short(share):
    eventually(lambda: share.busy() or is_short())


@pytest.fixture(autouse=True)
def default_interval(monkeypatch):
    monkeypatch.setattr(_gil, "_CHECK_SECONDS", 0.1)
    before = sys.getswitchinterval()
    sys.setswitchinterval(0.005)
    yield
    sys.setswitchinterval(before)


@pytest.fixture
def share(monkeypatch):
    """One that always finds itself held up."""
    monkeypatch.setattr(_gil, "_is_held_up", lambda: True)
    monkeypatch.setattr(_gil, "_COMPUTING", -1)
    monkeypatch.setattr(_gil, "_LONGEST_SECONDS", 600)
    with closing(GilShare()) as share:
        yield share


@pytest.mark.skipif(not getattr(sys, "_is_gil_enabled", lambda: True)(), reason="there is no GIL")
def test_a_thread_that_computes_is_noticed():
    def compute():
        while not done:
            pass

    assert not all(_gil._is_held_up() for _ in range(3))
    done, thread = False, threading.Thread(target=compute)
    thread.start()
    try:
        eventually(_gil._is_held_up)
    finally:
        done = True
        thread.join()


def test_the_interval_is_restored_when_the_work_runs_out(share):
    work_until_short(share)
    share.idle()
    eventually(lambda: sys.getswitchinterval() == DEFAULT)


def test_the_interval_is_restored_although_the_work_never_ends(share, monkeypatch):
    monkeypatch.setattr(_gil, "_LONGEST_SECONDS", 0.2)
    work_until_short(share)
    eventually(lambda: sys.getswitchinterval() == DEFAULT)


@pytest.mark.parametrize("meanwhile", [False, True])
def test_an_interval_that_the_program_sets_is_left_alone(share, meanwhile):
    if meanwhile:
        work_until_short(share)
    sys.setswitchinterval(0.002)
    share.busy()
    share.close()
    assert sys.getswitchinterval() == pytest.approx(0.002)


@pytest.mark.parametrize("where", ["transform", "handler"])
def test_an_informer_that_is_held_up_shortens_it_until_it_stops(share, feeder, monkeypatch, where):
    def held_up():
        return ("handler" in threading.current_thread().name) == (where == "handler")

    def slow(_):
        calls.append(_)
        if len(calls) == 2:  # one change alone is no backlog
            eventually(is_short)
            seen.append(True)

    monkeypatch.setattr(_gil, "_is_held_up", held_up)
    calls, seen = [], []
    feeder.put("n/a")
    feeder.put("n/b")
    informer = feeder.informer(transform=slow if where == "transform" else None)
    informer.start()
    informer.wait_for_sync(30)
    if where == "handler":
        informer.add_handler(on_add=slow).wait_for_sync(30)
    informer.stop(30)
    assert len(seen) == 1 and sys.getswitchinterval() == DEFAULT
