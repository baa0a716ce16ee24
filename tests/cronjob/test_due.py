"""Which time is due, and when the timer fires."""

import random
from datetime import timedelta

import pytest

from examples.cronjob.due import NeverDue, find_due, next_time, seconds_until
from examples.cronjob.grammar import parse
from examples.cronjob.schedule import Calendar
from tests.cronjob.tables import DUE, random_field, utc


@pytest.mark.parametrize(("text", "last", "now", "deadline", "time", "missed"), DUE)
def test_the_due_time(text, last, now, deadline, time, missed):
    due = find_due(parse(text), utc(f"2025-{last}"), utc(f"2025-{now}"), deadline)
    assert due.time == (time and utc(f"2025-{time}"))
    assert (due.missed, due.too_many) == (missed, missed > 100)


def test_the_timer_is_set_just_past_the_next_time_even_if_nothing_was_found():
    now = utc("2025-01-03 16:30")
    wake = next_time(parse("30 10,11,12 * * 1-5"), utc("2025-01-02 10:30"), now)
    assert seconds_until(wake, now) == 66 * 3600 + 0.1


def test_an_interval_keeps_its_beat():
    wake = next_time(parse("@every 1h"), utc("2025-01-02 10:01:07"), utc("2025-01-09 10:00"))
    assert wake == utc("2025-01-09 10:01:07")


def test_a_last_run_in_the_future_holds_back_everything_before_it():
    hourly, last, now = parse("@hourly"), utc("2025-06-01"), utc("2025-01-01")
    assert find_due(hourly, last, now, None).time is None
    assert next_time(hourly, last, now) == utc("2025-06-01 01:00")


def test_a_date_that_never_comes_is_an_error():
    with pytest.raises(NeverDue):
        find_due(parse("0 0 31 2 *"), utc("2025-01-01"), utc("2025-01-02"), None)


def test_the_last_time_before_a_long_gap_is_still_due():
    due = find_due(parse("0 0 29 2 *"), utc("2095-01-01"), utc("2096-03-01"), None)
    assert due.time == utc("2096-02-29")


@pytest.mark.parametrize("text", ["* * * * *", "* * * 1 *"])
def test_a_last_run_decades_ago_takes_a_handful_of_steps(monkeypatch, text):
    steps, step = [], Calendar.next
    monkeypatch.setattr(Calendar, "next", lambda *args: steps.append(1) or step(*args))
    due = find_due(parse(text), utc("1975-01-31 23:58"), utc("2025-01-20 12:00:30"), None)
    assert due.time == utc("2025-01-20 12:00")
    assert len(steps) < 30


def test_a_due_time_is_the_latest_one_and_within_its_deadline():
    rng, found = random.Random(6), 0
    for _ in range(400):
        text = f"{random_field(rng, 0, 59)[0]} {random_field(rng, 0, 23)[0]} * * *"
        schedule = parse(rng.choice([text, text, f"@every {rng.randint(1, 9000)}s"]))
        since = utc("2025-01-01") + timedelta(seconds=rng.randrange(86400))
        now = since + timedelta(seconds=rng.uniform(0, rng.choice([600, 400_000])))
        deadline = rng.choice([None, rng.randrange(20_000)])
        due = find_due(schedule, since, now, deadline).time
        assert next_time(schedule, since, now) > now
        if due is not None:
            found += 1
            assert since < due <= now
            assert schedule.next(due) == next_time(schedule, since, now)
            assert deadline is None or now < due + timedelta(seconds=deadline)
    assert found > 100
