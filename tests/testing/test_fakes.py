"""The fake clock and the fake source."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from kubernetes.client import V1ConfigMap, V1Secret

from pyclientgo import SharedInformer
from pyclientgo.errors import AlreadyExists, NotFound, WaitTimeout
from pyclientgo.testing import FakeClock, FakeSource

BODY = {"metadata": {"namespace": "n", "name": "a"}, "data": {"k": "dg=="}}


def test_both_readings_move_together_and_only_when_told():
    clock = FakeClock(datetime(2030, 1, 1, tzinfo=UTC))
    clock.advance(90)
    assert (clock.monotonic(), clock.now()) == (90, datetime(2030, 1, 1, 0, 1, 30, tzinfo=UTC))
    with pytest.raises(ValueError, match="cannot go back"):
        clock.advance(-1)
    with pytest.raises(ValueError, match="time zone"):
        FakeClock(clock.now().replace(tzinfo=None))


def test_a_sleeper_wakes_at_its_time_and_no_sooner(fake_clock):
    with pytest.raises(WaitTimeout, match="0 of 1 threads"):
        fake_clock.wait_for_sleepers(timeout=0)
    with ThreadPoolExecutor(1) as pool:
        sleeper = pool.submit(fake_clock.sleep, 10)
        fake_clock.wait_for_sleepers()
        fake_clock.advance(9)
        early = fake_clock.next_deadline, sleeper.done()
        fake_clock.advance(1)
        sleeper.result(30)
    assert (early, fake_clock.next_deadline) == ((10, False), None)


def test_the_source_stamps_objects_and_refuses_what_a_server_would():
    source = FakeSource()
    added = source.add(V1ConfigMap, BODY)
    updated = source.update(added)
    assert updated.uid == added.uid != ""
    assert int(updated.resource_version) > int(added.resource_version)
    with pytest.raises(AlreadyExists):
        source.add(V1ConfigMap, BODY)
    source.delete(V1ConfigMap, "n/a")
    with pytest.raises(NotFound):
        source.update(added)


@pytest.mark.parametrize("streaming", [False, True])
def test_the_source_keeps_kinds_apart_and_honours_metadata_only(streaming):
    source = FakeSource()
    source.add(V1ConfigMap, {"metadata": {"namespace": "n", "name": "other"}})
    source.add(V1Secret, BODY)
    with SharedInformer(source, V1Secret, metadata_only=True, streaming=streaming) as informer:
        informer.start()
        informer.wait_for_sync(30)
        assert [(obj.key, obj.field("data")) for obj in informer.lister] == [("n/a", None)]


def test_no_number_of_outages_costs_a_pause(fake_clock):
    source = FakeSource()
    obj = source.add(V1ConfigMap, BODY)
    with SharedInformer(source, V1ConfigMap, clock=fake_clock) as informer:
        informer.start()
        for _ in range(10):
            with source.outage():
                obj = source.update(obj)
            informer.wait_for(obj, 30)
        assert informer.health().last_error is None
