"""Readers, late handlers and relists on many threads, while the objects keep changing."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

from kubernetes.client import V1ConfigMap

from pyclientgo.testing import eventually
from tests.informers.feeding import value
from tests.support.divergence import Ledger, cache_state


def test_handlers_that_join_in_the_middle_miss_nothing_and_hear_nothing_twice(feeder):
    informer = feeder.synced(namespaces=["a", "b"])
    dice = random.Random(1)
    with ThreadPoolExecutor(4) as pool:
        joining = []
        for step in range(1500):
            key = f"{dice.choice('ab')}/{dice.randrange(10)}"
            if key in feeder.objects and dice.random() < 0.3:
                feeder.delete(key)
            else:
                feeder.put(key, str(step))
            if step % 100 == 0:
                joining.append(pool.submit(Ledger, informer))
            if step % 170 == 0:
                informer.relist()
    truth = {key: f"{o.uid}@{o.resource_version}" for key, o in feeder.objects.items()}
    eventually(lambda: cache_state(informer) == truth)
    for ledger in (future.result() for future in joining):
        eventually(lambda ledger=ledger: ledger.state == truth)
        assert ledger.violations == []


def test_a_reader_never_sees_half_a_relist(feeder):
    keys, done = [f"n/{number}" for number in range(20)], threading.Event()
    for key in keys:
        feeder.put(key, "0")
    informer = feeder.synced(cache_fields=True)
    informer.add_index("value", lambda obj: [value(obj)])

    def read():
        while True:
            objects = informer.lister.list()
            assert len(objects) == len(keys)
            assert len({obj.field("metadata", "labels", "value") for obj in objects}) == 1
            assert len(informer.lister.by_index("value", value(objects[0]))) in (0, len(keys))
            if done.wait(0.0001):
                return

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        try:
            for generation in range(1, 25):
                with feeder.source.outage():
                    written = [feeder.put(key, str(generation)) for key in keys]
                informer.wait_for(written[-1], 30)
        finally:
            done.set()
    for reader in readers:
        reader.result()


def test_bodies_can_be_read_while_they_are_being_compressed(feeder, caplog, monkeypatch):
    # Busy handlers can make the informer put off compression, and then there is nothing to test.
    monkeypatch.setattr("pyclientgo.informers._codec.was_held_up", lambda: False)
    informer, wrong = feeder.synced(), []

    def check(obj):
        for _ in range(3):
            if obj.field("data", "text") != obj.name * 2000:
                wrong.append(obj.name)

    handlers = [informer.add_handler(on_add=check) for _ in range(3)]
    for name in map(str, range(300)):
        body = {"metadata": {"namespace": "n", "name": name}, "data": {"text": name * 2000}}
        written = feeder.source.add(V1ConfigMap, body)
    informer.wait_for(written, 30)
    eventually(lambda: not any(handler.backlog for handler in handlers))
    informer.stop(30)
    for obj in informer.lister:
        check(obj)
    assert (wrong, caplog.records) == ([], [])
    assert sum(len(obj._record.body) for obj in informer.lister) < 200_000  # of 1,600,000
