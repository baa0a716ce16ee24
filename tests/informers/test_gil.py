"""The switch interval is short only while an informer has work and other threads hold it up."""

import math
import sys
import threading
from contextlib import closing

import pytest
from kubernetes.client import V1ConfigMap
from msgspec import Raw

from pyclientgo.informers import _codec, _gil
from pyclientgo.informers._gil import GilShare
from pyclientgo.informers._settings import Settings
from pyclientgo.testing import eventually

DEFAULT = pytest.approx(0.005)


def is_short():
    return sys.getswitchinterval() < 0.001


def work_until_short(share):
    eventually(lambda: share.busy() or is_short())


@pytest.fixture(autouse=True)
def default_interval(monkeypatch):
    monkeypatch.setattr(_gil, "_CHECK_SECONDS", 0.1)
    monkeypatch.setattr(_gil, "_held_up_until", -math.inf)
    before = sys.getswitchinterval()
    sys.setswitchinterval(0.005)
    yield
    sys.setswitchinterval(before)


@pytest.fixture
def share(monkeypatch):
    """A GilShare whose checks always find that other threads are holding it up."""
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


def is_compressed(informer, key):
    return informer.lister.get(key)._record.format.dictionary is not None


def test_compressing_is_put_off_while_held_up_and_made_up_afterwards(feeder, monkeypatch):
    keys = [f"n/{number}" for number in range(5)]
    for key in keys:
        feeder.put(key, "x" * 60)
    monkeypatch.setattr(_gil, "_held_up_until", math.inf)
    informer = feeder.synced()
    assert not any(is_compressed(informer, key) for key in keys)

    monkeypatch.setattr(_gil, "_held_up_until", -math.inf)
    feeder.delete(keys.pop())
    eventually(lambda: feeder.put("n/other") and all(is_compressed(informer, k) for k in keys))
    assert {informer.lister.get(key).metadata.labels["value"] for key in keys} == {"x" * 60}


def test_the_keys_of_deleted_objects_do_not_pile_up_meanwhile(monkeypatch):
    monkeypatch.setattr(_gil, "_held_up_until", math.inf)
    monkeypatch.setattr(_codec, "_BATCH_BYTES", 0)
    codec = _codec.Codec(Settings.parse(V1ConfigMap, {}), reporter=None)
    for number in range(5000):
        codec.decode(Raw(b'{"metadata": {"name": "%d"}}' % number))
        codec.catch_up(known=lambda key: None)
    assert 0 < len(codec._deferred) < 1024
