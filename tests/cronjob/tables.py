"""Cases that both the arithmetic and the running controller must get right."""

from datetime import UTC, datetime


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def random_field(rng, low, high):
    """A cron field, and the values that it stands for."""
    items, values = [], set()
    for _ in range(rng.choice([1, 1, 2, 3])):
        start, end = sorted([rng.randint(low, high), rng.randint(low, high)])
        step = rng.randint(1, max(high // 3, 3))
        text, covered = rng.choice(
            [
                ("*", range(low, high + 1)),
                ("?", range(low, high + 1)),
                (f"*/{step}", range(low, high + 1, step)),
                (f"{start}", [start]),
                (f"{start}/{step}", range(start, high + 1, step)),
                (f"{start}-{end}", range(start, end + 1)),
                (f"{start}-{end}/{step}", range(start, end + 1, step)),
            ]
        )
        items.append(text)
        values.update(covered)
    return ",".join(items), values


# schedule, zone, after, the next times in UTC
NEXT_TIMES = [
    ("0 0 13 * 5", "UTC", "2025-01-01", ["2025-01-03", "2025-01-10", "2025-01-13"]),
    ("0 0 */2 * 1", "UTC", "2025-01-01", ["2025-01-03", "2025-01-05", "2025-01-06"]),
    ("0 0 */1 * 1", "UTC", "2025-01-01", ["2025-01-06", "2025-01-13", "2025-01-20"]),
    ("0 0 5,* * 1", "UTC", "2025-01-01", ["2025-01-06", "2025-01-13", "2025-01-20"]),
    ("0 0 1-31 * 1", "UTC", "2025-01-01", ["2025-01-02", "2025-01-03", "2025-01-04"]),
    ("0 0 13 * 0-6", "UTC", "2025-01-01", ["2025-01-02", "2025-01-03"]),
    ("0 0 31 2 1", "UTC", "2025-01-01", ["2025-02-03", "2025-02-10", "2025-02-17"]),
    ("0 0 31 2 *", "UTC", "2025-01-01", [None]),
    (", * * * *", "UTC", "2025-01-01", [None]),
    ("0 0 29 2 *", "UTC", "2098-06-01", [None]),
    ("0 0 29 2 *", "UTC", "2098-12-31 23:59:59", ["2104-02-29"]),
    ("0 0 29 2 *", "UTC", "2099-01-01", ["2104-02-29"]),
    ("30 2 * * *", "America/New_York", "2025-03-08 12:00", ["2025-03-10 06:30"]),
    (
        "30 1 * * *",
        "America/New_York",
        "2025-11-01 12:00",
        ["2025-11-02 05:30", "2025-11-02 06:30", "2025-11-03 06:30"],
    ),
    ("0 0 * * *", "America/Sao_Paulo", "2018-11-03 12:00", ["2018-11-05 02:00"]),
    # Kubernetes loses these three runs.
    ("0 9 * * 5", "Africa/Cairo", "2025-04-23 12:00", ["2025-04-25 06:00"]),
    ("0 9 * * *", "Australia/Lord_Howe", "2025-10-04 00:00", ["2025-10-04 22:00"]),
    ("0 9 1 11 *", "America/Asuncion", "2023-09-10 12:00", ["2023-11-01 12:00"]),
]

# schedule, last run and now in 2025, starting deadline, the due time, the estimate of missed times
DUE = [
    ("0 * * * *", "01-02 10:00", "01-02 10:59:59", None, None, 0),
    ("0 * * * *", "01-02 10:00", "01-02 11:00:00", None, "01-02 11:00", 0),
    ("0 * * * *", "01-02 10:00", "01-02 15:01", None, "01-02 15:00", 5),
    ("* * * * *", "01-02 10:00", "01-02 11:40:30", None, "01-02 11:40", 100),
    ("* * * * *", "01-02 10:00", "01-02 11:41:00", None, "01-02 11:41", 101),
    ("0 * * * *", "01-02 00:00", "01-02 01:03:19", 200, "01-02 01:00", 0),
    ("0 * * * *", "01-02 00:00", "01-02 01:03:20", 200, None, 0),
    ("0 * * * *", "01-02 00:00", "01-02 01:00:00", 0, None, 0),
    ("0 * * * *", "01-02 00:00", "01-02 01:30", 2**63 - 1, "01-02 01:00", 0),
    ("30 6-16/4 * * 1-5", "01-02 10:30", "01-03 10:31", None, "01-03 10:30", 2),
    ("30 10,11,12 * * 1-5", "01-02 10:30", "01-03 16:30", None, None, 30),
    ("0,1 0 * * *", "01-02 00:01", "01-04 00:00", None, "01-04 00:00", 1441),
    ("@every 1h", "01-02 10:01", "01-09 10:00", None, "01-09 09:01", 167),
    ("@every 1h", "01-02 10:00", "01-02 11:00:01", 300, "01-02 11:00", 0),
    ("@every 1h", "01-02 10:00", "01-02 15:04:59", 300, "01-02 15:00", 0),
    ("@every 1h", "01-02 10:00", "01-02 15:05:00", 300, None, 0),
]

INVALID = [
    ("", "5 fields"),
    ("* * * *", "has 4"),
    ("* * * * * *", "has 6"),
    ("*\x1f* * * *", "has 4"),
    ("60 * * * *", "minute '60' is not 0 to 59"),
    ("* 24 * * *", "hour"),
    ("* * 0 * *", "day of month"),
    ("* * * 13 *", "jan to dec"),
    ("* * * * 7", "day of week '7'"),
    ("* * * * 5-7", "day of week '7'"),
    ("* * * january *", "month"),
    ("* * L * *", "'L'"),
    ("* * 15W * *", "'15W'"),
    ("* * * * 5#2", "'5#2'"),
    ("* 22-2 * * *", "wrap"),
    ("* * * * fri-sun", "wrap"),
    ("*/0 * * * *", "step"),
    ("*/-1 * * * *", "step"),
    ("*/ * * * *", "step"),
    ("* * * */feb *", "step"),
    ("*/2/3 * * * *", "step"),
    ("*/99999999999999999999 * * * *", "step"),
    ("1-2-3 * * * *", "minute"),
    ("1- * * * *", "minute"),
    ("-1 * * * *", "minute"),
    ("1-* * * * *", "minute"),
    ("1_0 * * * *", "minute"),
    ("\N{ARABIC-INDIC DIGIT ONE} * * * *", "minute"),
    ("@reboot", "none of"),
    ("@DAILY", "none of"),
    ("@daily ", "none of"),
    (" @daily", "5 fields"),
    ("@every", "none of"),
    ("@every 1d", "duration"),
    ("@every  1h", "duration"),
    ("@every 5", "duration"),
    ("@every 1h 30m", "duration"),
    ("@every 9999999h", "292 years"),
    ("TZ=UTC", "a space"),
    ("TZ=Mars/Olympus * * * * *", "unknown time zone"),
]
