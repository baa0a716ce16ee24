"""A stopped informer is freed, and one that stops by itself reports why."""

import asyncio
import gc
import threading
import weakref

import pytest
from kubernetes.client import V1ConfigMap, V1Secret
from prometheus_client import CollectorRegistry

from pyclientgo import SharedInformer, SharedInformerFactory, metrics
from pyclientgo._cancel import Cancel
from pyclientgo.errors import Stopped
from pyclientgo.informers._internal import core_of, for_each_informer
from pyclientgo.informers._metrics import LATENCY
from pyclientgo.informers._threads import make_thread
from pyclientgo.testing import eventually


class Fatal(BaseException):
    """Not an Exception, so a transform that raises it ends the reflector's thread."""


def die(body):
    raise Fatal


@pytest.fixture
def factory(feeder):
    with SharedInformerFactory(feeder.source) as factory:
        factory.start()
        yield factory


def test_a_factory_replaces_a_stopped_informer(feeder, factory):
    old = factory.informer(V1ConfigMap)
    old.wait_for(feeder.put("n/a"), 30)
    old.stop()
    factory.wait_for_sync(0)  # it ignores the stopped informer
    new = factory.informer(V1ConfigMap)
    assert list(factory) == [new]
    new.wait_for(feeder.put("n/b"), 30)
    assert (old.lister.keys(), sorted(new.lister.keys())) == (["n/a"], ["n/a", "n/b"])


def test_a_stopped_informer_does_not_pass_for_synced(feeder):
    informer = feeder.synced()
    informer.stop()
    for wait in (informer.wait_for_sync, lambda: asyncio.run(informer.synced())):
        with pytest.raises(Stopped, match="ConfigMap has been stopped"):
            wait()


def test_a_factory_does_not_keep_a_stopped_informers_cache(factory):
    def use_one():
        informer = factory.informer(V1ConfigMap)
        informer.add_handler(on_add=lambda obj: informer.lister.get(obj.key)).wait_for_sync(30)
        assert informer.stop(30)
        assert [health.healthy for health in factory.health()] == [False]
        return weakref.ref(informer._cache.store)

    store = use_one()
    assert list(factory) == []  # at once, with no help from the garbage collector
    gc.collect()
    assert store() is None


def test_a_factory_still_joins_the_handler_of_an_informer_that_it_let_go(feeder, factory):
    entered, release = threading.Event(), threading.Event()
    feeder.callback(release.set)
    feeder.put("n/a")
    informer = factory.informer(V1ConfigMap)
    informer.add_handler(on_add=lambda _: (entered.set(), release.wait(60)))
    assert entered.wait(30)
    assert not informer.stop(0)
    assert not factory.stop(0.05)
    release.set()
    assert factory.stop(30)


def test_a_closed_client_is_reported_once_however_many_watches_end(control_plane):
    early, late = [], []
    client = control_plane.client()
    with client, SharedInformer(client, V1ConfigMap, namespaces=["a", "b", "c"]) as informer:
        core_of(informer).failure.subscribe(early.append)
        informer.start()
        informer.wait_for_sync(30)
        client.close()
        eventually(lambda: early)
    core_of(informer).failure.subscribe(late.append)
    [error] = early
    assert isinstance(error, Stopped) and "its client was closed" in str(error)
    assert late == [error] == [informer.health().last_error]
    with pytest.raises(Stopped, match="its client was closed"):
        informer.wait_for_sync()


def test_a_factory_reports_the_death_of_present_and_future_informers(feeder, factory, caplog):
    failures = []
    present = factory.informer(V1ConfigMap, transform=die)
    core_of(present).failure.subscribe(lambda _: 1 / 0)  # later callbacks must still be called
    for_each_informer(factory, lambda informer: informer.failure.subscribe(failures.append))
    factory.informer(V1Secret, transform=die)
    feeder.put("n/a")
    feeder.source.add(V1Secret, {"metadata": {"namespace": "n", "name": "a"}})
    eventually(lambda: len(failures) == 2)
    assert all(isinstance(error.__cause__, Fatal) for error in failures)
    assert "thread died" in caplog.text
    assert {health.last_error for health in factory.health()} == set(failures)
    assert factory.informer(V1ConfigMap, transform=die) is not present
    assert present not in factory


def test_a_stop_by_the_program_is_no_failure(factory):
    failures = []
    for_each_informer(factory, lambda informer: informer.failure.subscribe(failures.append))
    maps, _ = factory.informer(V1ConfigMap), factory.informer(V1Secret)
    factory.wait_for_sync(30)
    assert maps.stop(30) and factory.stop(30)
    assert failures == []


def test_the_work_of_stopping_grows_no_faster_than_the_namespaces(feeder, monkeypatch):
    informer = feeder.synced(namespaces=[f"n{number}" for number in range(50)])
    cancels, cancel = [], Cancel.cancel
    monkeypatch.setattr(Cancel, "cancel", lambda self: (cancels.append(self), cancel(self)))
    assert informer.stop(30)
    assert 50 <= len(cancels) <= 3 * 50  # and not once for each pair of namespaces


def series_of(registry, prefix):
    samples = (sample for family in registry.collect() for sample in family.samples)
    return {s.name for s in samples if s.labels.get("name", "").startswith(prefix)}


def test_an_informers_series_last_until_the_last_of_its_name_has_stopped(feeder):
    metrics.enable(registry := CollectorRegistry())
    feeder.put("n/a")
    first, second = feeder.synced(name="twin"), feeder.synced(name="twin")
    both = series_of(registry, "twin")
    assert {"informer_healthy", "informer_processing_latency_seconds_count"} <= both
    assert first.stop(30)
    assert series_of(registry, "twin") == both
    assert second.stop(30)
    assert series_of(registry, "twin") == set()


def test_series_do_not_pile_up_while_nobody_scrapes(feeder):
    metrics.enable(CollectorRegistry())
    feeder.put("n/a")
    for number in range(200):
        assert feeder.synced(name=f"brief-{number}").stop(30)
    assert len(metrics._collector._family(LATENCY)._series) < 100


def test_a_stop_does_not_wait_for_the_other_namespaces_to_start(feeder, monkeypatch):
    informer = feeder.informer(namespaces=[f"n{number}" for number in range(50)])
    stopper, made = threading.Thread(target=informer.stop, args=(30,)), []

    def stop_meanwhile(*args):
        if not made:
            stopper.start()
            eventually(lambda: core_of(informer).stopped)
        made.append(make_thread(*args))
        return made[-1]

    monkeypatch.setattr("pyclientgo.informers._core.make_thread", stop_meanwhile)
    informer.start()
    stopper.join()
    assert [thread.is_alive() for thread in made] == [False]
