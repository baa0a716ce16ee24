"""Beside the real thing: the API server's parser, and kube-controller-manager."""

import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest
from kubernetes.client import V1Job

from examples.cronjob.due import NeverDue, find_due
from examples.cronjob.grammar import ScheduleError, parse, schedule_of
from examples.cronjob.rules import job_name
from examples.cronjob.zones import local_zone
from pyclientgo import SharedInformer
from pyclientgo.errors import Invalid
from pyclientgo.testing import FakeClock, eventually
from tests.cronjob.harness import (
    DAY,
    HOUR,
    MINUTE,
    POD,
    UNTHROTTLED,
    CronNamespace,
    daily_at,
    running,
    two_hours_ago,
)
from tests.cronjob.tables import INVALID, random_field

pytestmark = pytest.mark.e2e

COUNT = 300
WINDOW = 5  # minutes in which no CronJob's outcome changes, since Kubernetes' clock is real
# None of these changes its clocks at midnight or by part of an hour, where Kubernetes loses runs.
ZONES = [None, "Etc/UTC", "America/New_York", "Europe/London", "Australia/Sydney", "Asia/Kathmandu"]
# Other reasons come and go with the lag of the caches.
STEADY_REASONS = {
    "SuccessfulCreate",
    "SuccessfulDelete",
    "JobAlreadyActive",
    "TooManyMissedTimes",
    "InvalidSchedule",
    "UnexpectedJob",
    "MissSchedule",
}


def test_the_api_server_accepts_the_same_schedules(ns):
    rng = random.Random(1)
    pieces = ["*", "?", "0", "1", "6", "7", "+2", "03", "-", "/", ",", "sun", "Dec", "L", "_"]
    texts = [text for text, _ in INVALID if "TZ" not in text]
    for _ in range(150):
        fields = ["*"] * 5
        fields[rng.randrange(5)] = "".join(rng.choices(pieces, k=rng.choice([1, 2, 3, 3, 4])))
        duration = rng.choices(["1", "0", ".", ".5", "h", "ms", "s", "-", "+", "µs", "d"], k=4)
        texts.append(" ".join(fields))
        texts += [random_schedule(rng)] * (rng.random() < 0.2)
        texts += [f"@every {''.join(duration[: rng.randint(1, 4)])}"] * (rng.random() < 0.5)
    verdicts = Counter()
    for number, text in enumerate(texts):
        try:
            ns.cronjob(f"c{number}", text, suspend=True)
        except Invalid:
            verdicts["rejected"] += 1
            with pytest.raises(ScheduleError):
                parse(text)
        else:
            verdicts["accepted"] += 1
            parse(text)
    assert min(verdicts["accepted"], verdicts["rejected"]) > 30


@dataclass
class Draw:
    name: str
    schedule: str
    last: datetime
    spec: dict
    jobs: list  # of outcome and whether status lists it; the newest first


def random_schedule(rng):
    kind = rng.random()
    if kind < 0.08:
        return rng.choice(["@hourly", "@daily", "@weekly", "@monthly", "@yearly", "0 0 30 2 *"])
    if kind < 0.16:
        return f"@every {rng.choice(['47m', '1.5h', '7h13m5s', '90000s'])}"
    minute, hour = random_field(rng, 0, 59)[0], random_field(rng, 0, 23)[0]
    day, month, weekday = (
        rng.choice(["*", "*", random_field(rng, *bounds)[0], named])
        for *bounds, named in ((1, 31, "?"), (1, 12, "Jan-DEC"), (0, 6, "mon-fri"))
    )
    return f"{minute} {hour} {day} {month} {weekday}"


def random_draw(rng, name, now):
    schedule = random_schedule(rng)
    deadline = rng.choice([None, None, None, 0, 1800, 6 * 3600, 3 * 86400])
    metadata = rng.choice([{}, {"labels": {"team": name}, "annotations": {"note": name}}])
    spec = {
        "timeZone": rng.choice(ZONES),
        "concurrencyPolicy": rng.choice(["Allow", "Forbid", "Replace"]),
        "suspend": rng.random() < 0.1,
        # With an interval we differ on purpose, as the test shows at its end.
        "startingDeadlineSeconds": None if schedule.startswith("@every") else deadline,
        "successfulJobsHistoryLimit": rng.randint(0, 2),
        "failedJobsHistoryLimit": rng.randint(0, 1),
        "jobTemplate": {
            "metadata": metadata,
            "spec": {"backoffLimit": rng.randint(0, 9), "template": POD},
        },
    }
    last = now - rng.uniform(0.01, 1) * rng.choice([3 * HOUR, 2 * DAY, 40 * DAY, 900 * DAY])
    jobs = [
        (rng.choice([None, None, "Complete", "Complete", "Failed", "gone"]), rng.random() < 0.8)
        for _ in range(rng.choice([0, 0, 1, 1, 3]))
    ]
    return Draw(name, schedule, last.replace(microsecond=0), spec, jobs)


def outcomes(draw, now):
    """What is due at moments throughout the window. With more than one, there is no comparing."""
    schedule = schedule_of(draw.schedule, draw.spec["timeZone"], local_zone())
    deadline = draw.spec["startingDeadlineSeconds"]
    try:
        moments = (now + step * MINUTE / 2 for step in range(2 * WINDOW + 1))
        dues = [find_due(schedule, draw.last, moment, deadline) for moment in moments]
    except NeverDue:
        return {(None, False)}
    return {(due.time, due.too_many) for due in dues}


def seed(ns, draws):
    def create(draw):
        cronjob = ns.cronjob(draw.name, draw.schedule, last=draw.last, **draw.spec)
        for age, (outcome, listed) in enumerate(draw.jobs):
            if outcome == "gone":
                ns.list_as_active(draw.name, f"gone-{age}", f"uid-{age}")
            else:
                ns.job(cronjob, draw.last - (age + 1) * HOUR, outcome, listed=listed)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, draws))


def snapshot(ns):
    """By CronJob: its status, Jobs and events, less what is bound to differ by namespace."""
    found = defaultdict(lambda: {"jobs": {}, "events": set()})
    jobs = ns.jobs()
    uids = {job.name: job.uid for job in jobs}
    owners = {}
    for cronjob in ns.cronjobs():
        owners[cronjob.uid] = cronjob.name
        status = found[cronjob.name]["status"] = cronjob.field("status", default={})
        for entry in status.get("active", ()):
            entry["uid"] = entry["uid"] == uids.get(entry["name"])
            entry["namespace"] = entry["namespace"] == ns.namespace
            entry["resourceVersion"] = "resourceVersion" in entry
    for job in jobs:
        metadata = job.field("metadata")
        parts = {name: metadata.get(name) for name in ("labels", "annotations", "ownerReferences")}
        text = repr({**parts, "spec": job.field("spec")})
        owner = job.controller.uid
        found[owners[owner]]["jobs"][job.name] = text.replace(job.uid, "").replace(owner, "")
    for event in ns.events():
        if event.field("reason") in STEADY_REASONS:
            found[event.field("involvedObject", "name")]["events"].add(event.field("reason"))
    return dict(found)


def differences(ours, theirs):
    return {name: (ours[name], theirs[name]) for name in ours if ours[name] != theirs[name]}


def test_both_controllers_make_the_same_of_random_cronjobs(kube_client, control_plane):
    rng, now, draws = random.Random(6), datetime.now(UTC), []
    while len(draws) < COUNT:
        draw = random_draw(rng, f"c{len(draws)}", now)
        (due, _), *others = outcomes(draw, now)
        if not others and (due or rng.random() < 0.2):  # or most would have nothing to start
            draws.append(draw)
    last = (now - 65 * MINUTE).replace(microsecond=0)
    draws.append(Draw("on-purpose", "@every 1h", last, {"startingDeadlineSeconds": 1800}, []))
    here, there = CronNamespace(kube_client), CronNamespace(kube_client)
    for ns in (here, there):
        seed(ns, draws)

    with running(kube_client, here.namespace, FakeClock(now)) as controller:
        eventually(lambda: len(controller.passes) == len(draws), timeout=120)
        assert controller.recorder.flush(60)
    ours = snapshot(here)

    arguments = [*UNTHROTTLED, "--concurrent-cron-job-syncs=1"]
    with control_plane.controller_manager("cronjob", args=arguments):
        eventually(lambda: "SuccessfulCreate" in {e.field("reason") for e in there.events()}, 120)
        # It has one worker and one event writer: when this is reported, so is all before it.
        for name in ("last-but-one", "last"):
            there.cronjob(name, "@every 24h", last=now - DAY - HOUR)
            eventually(lambda name=name: "SuccessfulCreate" in there.reasons(name), timeout=120)
    assert datetime.now(UTC) < now + timedelta(minutes=WINDOW), "too slow to compare"

    differing = differences(ours, snapshot(there))
    with_fix, without_fix = differing.pop("on-purpose")
    assert differing == {}
    assert list(with_fix["jobs"]) == [job_name("on-purpose", last + HOUR)]
    assert without_fix["jobs"] == {}
    reasons = Counter(reason for outcome in ours.values() for reason in outcome["events"])
    assert COUNT / 3 < reasons["SuccessfulCreate"] < COUNT * 4 / 5
    assert min(reasons[r] for r in ("SuccessfulDelete", "JobAlreadyActive", "TooManyMissedTimes"))
    print(f"{COUNT} CronJobs agree; events: {dict(reasons)}")


def test_with_both_running_no_job_starts_twice(ns, control_plane):
    due, names = two_hours_ago(), [f"c{number}" for number in range(45)]
    for number, name in enumerate(names):
        policy = ["Allow", "Forbid", "Replace"][number % 3]
        cronjob = ns.cronjob(
            name, daily_at(due), last=due - DAY, suspend=True, concurrencyPolicy=policy
        )
        if policy != "Forbid":
            ns.job(cronjob, due - DAY, listed=True)
    added = []
    jobs = SharedInformer(ns.client, V1Job, namespaces=[ns.namespace])
    jobs.add_handler(on_add=lambda job: job.in_initial_list or added.append(job.name))
    jobs.start()
    try:
        jobs.wait_for_sync(timeout=60)
        with control_plane.controller_manager("cronjob", args=UNTHROTTLED):
            ns.cronjob("probe", daily_at(due), last=due - DAY)
            eventually(lambda: ns.active("probe"), timeout=120)  # so theirs is at work
            with running(ns.client, ns.namespace) as ours:
                eventually(lambda: set(names) <= set(ours.passes))
                for name in names:  # both hear of this at the same moment
                    ns.edit(name, suspend=False)
                eventually(lambda: all(ns.status(n).last_schedule == due for n in names), 120)
                eventually(lambda: min(ours.passes[name] for name in names) > 1)
        fence = ns.job(None, None, name="fence")
        eventually(lambda: fence.name in added)
    finally:
        jobs.stop()
    assert sorted(added) == sorted(["fence", *(job_name(name, due) for name in [*names, "probe"])])
    for number, name in enumerate(names):
        earlier = [job_name(name, due - DAY)] if number % 3 == 0 else []
        assert ns.active(name) == [*earlier, job_name(name, due)]
