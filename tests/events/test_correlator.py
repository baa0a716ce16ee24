import uuid
from datetime import UTC, datetime, timedelta

import pytest

from pyclientgo.controller._correlator import Correlator, InvolvedObject, Occurrence

WEB = InvolvedObject("v1", "Pod", "default", "web", "uid-1")
EPOCH = datetime(2025, 1, 1, tzinfo=UTC)


def event(message="m", *, at=0, subject=WEB, type="Normal", reason="Synced"):
    return Occurrence(subject, "1", type, reason, message, EPOCH + timedelta(seconds=at), at)


@pytest.fixture
def correlator():
    return Correlator()


def test_an_event_is_named_after_its_object_and_time(correlator):
    assert correlator.count(event()).name == f"web.{1735689600 * 10**9:x}"


@pytest.mark.parametrize("name", ["system:admin", "n" * 250])
def test_a_name_that_the_server_would_refuse_becomes_a_uuid(correlator, name):
    assert uuid.UUID(correlator.count(event(subject=WEB._replace(name=name))).name).version == 4


def test_a_repeat_raises_the_count_of_the_first_event(correlator):
    first, again = correlator.count(event()), correlator.count(event(at=5000))
    assert (again.name, again.count, again.first_time) == (first.name, 2, EPOCH)


@pytest.mark.parametrize(
    "change",
    [
        {"message": "other"},
        {"reason": "Other"},
        {"type": "Warning"},
        {"subject": WEB._replace(uid="uid-2")},
    ],
)
def test_any_difference_makes_another_event_even_at_the_same_instant(correlator, change):
    first, other = correlator.count(event()), correlator.count(event(**change))
    assert other.count == 1
    assert other.name != first.name


def test_the_tenth_distinct_message_and_later_ones_share_one_event(correlator):
    series = [correlator.count(event(f"m{i}")) for i in range(12)]
    assert [t.message for t in series[:9]] == [f"m{i}" for i in range(9)]
    assert [t.count for t in series[9:]] == [1, 2, 3]
    assert len({t.name for t in series}) == 10
    assert series[-1].message == "(combined from similar events): m11"


@pytest.mark.parametrize(("gap", "combined"), [(600, True), (601, False)])
def test_ten_quiet_minutes_end_a_group(correlator, gap, combined):
    for i in range(9):
        correlator.count(event(f"m{i}", at=i * 500))
    assert correlator.count(event("last", at=4000 + gap)).message.startswith("(comb") is combined


def test_the_filter_allows_a_burst_of_25_and_then_one_in_five_minutes(correlator):
    burst = [True] * 25 + [False]
    assert [correlator.allows(event(reason=f"R{i}")) for i in range(26)] == burst
    assert [correlator.allows(event(at=at)) for at in (299, 301, 302)] == [False, True, False]
    assert [correlator.allows(event(at=10**6)) for _ in range(26)] == burst


def test_a_flood_of_normal_events_hides_neither_warnings_nor_other_objects(correlator):
    assert not [correlator.allows(event()) for _ in range(30)][-1]
    assert correlator.allows(event(type="Warning"))
    assert correlator.allows(event(subject=WEB._replace(name="db")))


@pytest.mark.parametrize(("others", "count"), [(4095, 2), (4096, 1)])
def test_only_the_4096_latest_events_are_remembered(correlator, others, count):
    correlator.count(event())
    for i in range(others):
        correlator.count(event(subject=WEB._replace(uid=str(i))))
    assert correlator.count(event()).count == count
