"""The grammar, and the times that a schedule names."""

import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from examples.cronjob import zones
from examples.cronjob.grammar import ScheduleError, parse, schedule_of
from examples.cronjob.zones import UnknownZone, load_zone, rfc3339
from tests.cronjob.tables import INVALID, NEXT_TIMES, random_field, utc

MINUTE = timedelta(minutes=1)


@pytest.mark.parametrize(("text", "zone", "after", "expected"), NEXT_TIMES)
def test_next_times(text, zone, after, expected):
    schedule, time = parse(text, load_zone(zone)), utc(after)
    for each in expected:
        time = schedule.next(time)
        assert time == (each and utc(each))


@pytest.mark.parametrize(
    ("text", "field", "values"),
    [
        ("5/20 * * * *", "minutes", (5, 25, 45)),
        ("*/90 * * * *", "minutes", (0,)),
        ("5-5 * * * *", "minutes", (5,)),
        ("1,,2 * * * *", "minutes", (1, 2)),
        ("+5,007 * * * *", "minutes", (5, 7)),
        ("10-20/5,12 * * * *", "minutes", (10, 12, 15, 20)),
        (", * * * *", "minutes", ()),
        ("* *-5 * * *", "hours", tuple(range(24))),
        ("* ?/12 * * *", "hours", (0, 12)),
        ("* * */2 * *", "days", tuple(range(1, 32, 2))),
        ("* * * JAN,mar-May *", "months", (1, 3, 4, 5)),
        ("* * * * 1/2", "weekdays", (1, 3, 5)),
        (" *\t* * *  Sun,fri-6 ", "weekdays", (0, 5, 6)),
    ],
)
def test_a_field_is_the_union_of_its_items(text, field, values):
    assert getattr(parse(text), field) == values


@pytest.mark.parametrize(("text", "message"), INVALID)
def test_an_error_says_what_is_wrong(text, message):
    with pytest.raises(ScheduleError, match=message):
        parse(text)


@pytest.mark.parametrize(
    ("descriptor", "fields"),
    [
        ("@yearly", "0 0 1 1 *"),
        ("@annually", "0 0 1 1 *"),
        ("@monthly", "0 0 1 * *"),
        ("@weekly", "0 0 * * 0"),
        ("@daily", "0 0 * * *"),
        ("@midnight", "0 0 * * *"),
        ("@hourly", "0 * * * *"),
    ],
)
def test_a_descriptor_stands_for_five_fields(descriptor, fields):
    assert parse(descriptor) == parse(fields)


@pytest.mark.parametrize(
    ("duration", "seconds"),
    [
        ("1h30m", 5400),
        ("1.5h", 5400),
        (".5m", 30),
        ("+2999ms", 2),
        ("2000000µs1000000us1000000000ns", 4),
        ("10ms", 1),
        ("0", 1),
        ("-5m", 1),
    ],
)
def test_an_interval_is_whole_seconds_and_at_least_one(duration, seconds):
    start = utc("2025-03-09 06:59:59")
    schedule = parse(f"@every {duration}", ZoneInfo("America/New_York"))
    assert schedule.next(start + timedelta(seconds=0.9)) == start + timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("text", "hour"),
    [("TZ=Asia/Tokyo 0 0 * * *", 15), ("CRON_TZ=Asia/Tokyo   @daily ", 15), ("TZ= @daily", 0)],
)
def test_a_prefix_overrides_the_zone(text, hour):
    assert schedule_of(text, "Europe/Paris", UTC).next(utc("2025-01-01 01:00")).hour == hour


@pytest.mark.parametrize(
    "name", ["Mars/Olympus", "Europe", "../etc/passwd", "/etc/localtime", "\0"]
)
def test_a_name_that_is_no_zone_is_unknown(name):
    with pytest.raises(UnknownZone):
        load_zone(name)


@pytest.mark.parametrize(("value", "hours"), [("Asia/Tokyo", 9), (":Asia/Tokyo", 9), ("", 0)])
def test_the_local_zone_follows_the_environment(monkeypatch, value, hours):
    monkeypatch.setenv("TZ", value)
    zone = zones.local_zone.__wrapped__()
    assert utc("2025-01-01 00:00").astimezone(zone).utcoffset() == timedelta(hours=hours)


def test_a_zone_at_no_offset_is_written_as_z():
    assert rfc3339(utc("2025-01-01 09:00"), ZoneInfo("Europe/London")) == "2025-01-01T09:00:00Z"


@pytest.mark.parametrize("text", ["* * * * *", "@every 1h"])
def test_the_calendar_ends_quietly(text):
    assert parse(text, ZoneInfo("Asia/Tokyo")).next(datetime.max.replace(tzinfo=UTC)) is None


CLOCK_CHANGES = [
    ("UTC", "2024-02-29 00:00"),
    ("Asia/Kathmandu", "2024-12-31 18:00"),
    ("America/New_York", "2025-03-09 07:00"),
    ("America/New_York", "2025-11-02 06:00"),
    ("America/Sao_Paulo", "2018-11-04 03:00"),
    ("America/Sao_Paulo", "2018-02-18 02:00"),
    ("America/St_Johns", "2006-10-29 02:31"),  # back from 00:01 into the day before
    ("Australia/Lord_Howe", "2025-10-04 15:30"),
    ("Australia/Lord_Howe", "2025-04-05 15:00"),
    ("Pacific/Apia", "2011-12-30 10:00"),  # a whole day is skipped
]


@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
def test_the_search_agrees_with_trying_every_minute(zone, change):
    rng, zone = random.Random(change), ZoneInfo(zone)
    minutes = [utc(change) + offset * MINUTE for offset in range(-1500, 1500)]
    walls = [time.astimezone(zone) for time in minutes]
    for _ in range(25):
        fields = [random_field(rng, *bounds) for bounds in ((0, 59), (0, 23), (1, 31), (0, 6))]
        (minute, minutes_in), (hour, hours_in), (day, days_in), (weekday, weekdays_in) = fields
        starred = any(item in ("*", "?", "*/1") for item in f"{day},{weekday}".split(","))
        expected = [
            time
            for time, wall in zip(minutes, walls, strict=True)
            if wall.minute in minutes_in
            and wall.hour in hours_in
            and (all if starred else any)([wall.day in days_in, int(f"{wall:%w}") in weekdays_in])
        ]
        text = f"{minute} {hour} {day} * {weekday}"
        schedule = parse(text, zone)
        for _ in range(20):
            after = utc(change) + timedelta(seconds=rng.uniform(-1, 1) * rng.choice([4000, 80000]))
            until = min(after + timedelta(seconds=rng.uniform(0, 90000)), minutes[-1])
            later = [time for time in expected if time > after]
            found = schedule.next(after)
            assert found == later[0] if later else found is None or found > minutes[-1], text
            passed = [time for time in later if time <= until]
            assert schedule.latest(after, until) == max(passed, default=None), text


WORDS = st.text("0123456789*?,-/+_ @.TZ=hmsun\N{ARABIC-INDIC DIGIT ONE}", max_size=6)


@given(st.one_of(st.text(), st.lists(WORDS, min_size=5, max_size=5).map(" ".join)), WORDS)
def test_any_text_is_a_schedule_or_a_schedule_error(text, word):
    now = utc("2025-01-01 00:00")
    for candidate in (text, f"@every {word}", f"TZ={text}", f"{word} * * * *"):
        with suppress(ScheduleError):
            time = parse(candidate).next(now)
            assert time is None or time > now


@given(st.sets(st.integers(0, 59), min_size=1), st.randoms(use_true_random=False))
def test_a_list_of_values_parses_back_whatever_its_order(values, rng):
    items = [rng.choice(["{}", "+{}", "0{}", "{0}-{0}", "{}/60"]).format(each) for each in values]
    rng.shuffle(items)
    assert parse(f"{','.join(items)} * * * *").minutes == tuple(sorted(values))
