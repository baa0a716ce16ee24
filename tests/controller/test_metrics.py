import gc
import math
import re
import subprocess
import sys
import threading
import uuid
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from pyclientgo._instruments import Gauge, instruments
from pyclientgo.controller import Controller, Manager, Requeue
from pyclientgo.errors import Conflict, NotFound, TerminalError, TransportError
from pyclientgo.testing import eventually
from pyclientgo.workqueue import ExponentialRateLimiter, Queue, RateLimitingQueue
from tests.controller.support import MAPS, Scrape, body, fetch
from tests.support.faultproxy import FaultProxy, faults


@pytest.fixture
def name():
    """A unique name. Counters last as long as the process, so tests must not share a series."""
    return f"test-{uuid.uuid4().hex[:8]}"


def test_a_queue_counts_adds_depth_and_durations(scrape, name, fake_clock):
    queue = RateLimitingQueue(name=name, clock=fake_clock)

    def read(*metrics):
        page = scrape()
        return [page.value(f"workqueue_{m}", name=name, controller=name) for m in metrics]

    assert read("adds_total", "retries_total", "depth") == [0, 0, 0]
    queue.add("a")
    fake_clock.advance(2)
    for item in "ab":
        queue.add(item)
    assert read("adds_total", "depth") == [2, 2]
    for _ in "ab":
        queue.get()
        fake_clock.advance(3)
    assert read("queue_duration_seconds_sum", "depth") == [2 + 3, 0]
    assert read("unfinished_work_seconds", "longest_running_processor_seconds") == [6 + 3, 6]
    for _ in range(2):
        queue.add("a")
    assert read("adds_total", "depth") == [3, 1]
    for item in "ab":
        queue.done(item)
    assert read("work_duration_seconds_sum", "unfinished_work_seconds", "depth") == [9, 0, 1]


def test_a_timer_counts_as_a_retry_and_then_as_an_add_at_its_due_time(scrape, name, fake_clock):
    queue = RateLimitingQueue(name=name, clock=fake_clock)
    queue.add_after("a", 10)
    queue.add_after("a", 20)
    fake_clock.advance(14)
    assert scrape().value("workqueue_depth", name=name) == 1
    queue.get()
    queue.shutdown()
    queue.add_after("a", 1)
    page = scrape()
    wanted = ("retries_total", "adds_total", "queue_duration_seconds_sum")
    assert [page.value(f"workqueue_{metric}", name=name) for metric in wanted] == [2, 1, 4]


def test_depth_is_split_by_priority_with_a_bound_on_the_series(scrape, name):
    queue = Queue(name=name)

    def depths():
        return {s.labels["priority"]: s.value for s in scrape().find("workqueue_depth", name=name)}

    queue.add("a", -100)
    assert depths() == {"-100": 1, "0": 0}
    queue.add("a")
    assert depths() == {"-100": 0, "0": 1}
    for priority in range(1, 100):
        queue.add(priority, priority)
    assert (len(depths()), sum(depths().values())) == (26, 100)


def test_queues_of_one_name_add_up_and_metrics_keep_none_alive(scrape, name):
    queues = [Queue(name=name), Queue(name=name)]
    queues[0].add("a")
    queues[1].add("a")
    assert scrape().value("workqueue_depth", name=name) == 2
    queues.clear()
    gc.collect()
    assert scrape().find("workqueue_depth", name=name) == []


def test_a_controller_counts_each_kind_of_result(scrape, name, script, start, fake_clock):
    limiter = ExponentialRateLimiter(base=0)
    controller = Controller(name, script, workers=3, rate_limiter=limiter, clock=fake_clock)

    def read(metric, page=None, **labels):
        return (page or scrape()).value(f"controller_runtime_{metric}", controller=name, **labels)

    assert (read("reconcile_total", result="error"), read("active_workers")) == (0, 0)
    start(controller)
    controller.queue.add("a")
    _, finish = script.hold()
    assert (read("active_workers"), read("max_concurrent_reconciles")) == (1, 3)
    fake_clock.advance(7)
    finish(Requeue())
    for result in (Requeue(after=0), NotFound(), KeyError(), TimeoutError(), TerminalError()):
        script.step(result)
    controller.queue.add("a")
    script.step()
    eventually(lambda: read("active_workers") == 0)
    final = partial(read, page=scrape())
    results = ("success", "requeue", "requeue_after", "error")
    assert [final("reconcile_total", result=result) for result in results] == [1, 1, 1, 4]
    kinds = ("reconcile_errors", "terminal_reconcile_errors", "reconcile_panics")
    assert [final(f"{kind}_total") for kind in (*kinds, "reconcile_timeouts")] == [4, 1, 1, 1]
    assert (final("reconcile_time_seconds_count"), final("reconcile_time_seconds_sum")) == (7, 7)


def test_conflicts_count_as_errors_only_when_they_persist(scrape, name, script, start):
    controller = Controller(name, script, rate_limiter=ExponentialRateLimiter(base=0))
    controller.queue.add("a")
    start(controller)

    def counts():
        names = ("pyclientgo_reconcile_conflicts", "controller_runtime_reconcile_errors")
        return [scrape().value(f"{metric}_total", controller=name) for metric in names]

    for _ in range(5):
        script.step(Conflict())
    _, finish = script.hold()
    assert counts() == [5, 0]
    finish(Conflict())
    script.hold()
    assert counts() == [5, 1]


def test_a_queue_without_a_name_reports_nothing(scrape):
    before = scrape().find("workqueue_adds_total")
    Queue().add("a")
    assert scrape().find("workqueue_adds_total") == before


def test_a_request_without_an_answer_is_counted_as_an_error(scrape, control_plane):
    with FaultProxy(control_plane) as proxy, proxy.client() as client:
        with proxy.inject(faults.reset), pytest.raises(TransportError):
            client.create(MAPS, body("a"))
        with pytest.raises(NotFound):
            client.get(MAPS, "absent")
    series = scrape().find("rest_client_requests_total", host=urlsplit(client.server).netloc)
    counts = {(s.labels["method"], s.labels["code"]): s.value for s in series}
    assert counts == {("POST", "<error>"): 1, ("GET", "404"): 1}


def test_the_manual_lists_every_metric_and_no_other():
    import pyclientgo.webhooks._replica  # noqa: F401 (a manager loads it only to serve webhooks)

    docs = Path(__file__).parents[2] / "docs"
    manual = (docs / "metrics.md").read_text() + (docs / "webhooks.md").read_text()
    listed = re.findall(r"^\| `(\w+)`[ *]*\| (counter|gauge|histogram) \|", manual, re.MULTILINE)
    assert dict(listed) == {i.name: type(i).__name__.lower() for i in instruments()}


def test_a_failing_gauge_is_logged_and_spoils_no_other(scrape, name, caplog):
    gauge = next(i for i in instruments() if isinstance(i, Gauge) and len(i.labels) == 1)
    untracks = [gauge.track(lambda: 1 / 0, "broken"), gauge.track(lambda: 5, name)]
    try:
        assert scrape().value(gauge.name, **{gauge.labels[0]: name}) == 5
    finally:
        for untrack in untracks:
            untrack()
    assert "ZeroDivisionError" in caplog.text


def test_enabling_late_or_twice_works_and_the_extra_is_optional():
    program = """
import sys
from pyclientgo import metrics
from pyclientgo.controller import Manager
from pyclientgo.workqueue import Queue

queue = Queue(name="early")
queue.add("a")
assert "prometheus_client" not in sys.modules
sys.modules["prometheus_client"] = None
try:
    metrics.enable()
except ImportError as error:
    print("#", error)
del sys.modules["prometheus_client"]
metrics.enable()
metrics.enable()
queue.add("b")
import prometheus_client
print(prometheus_client.generate_latest().decode())
"""
    text = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=120)
    assert "pip install 'pyclientgo[metrics]'" in text.splitlines()[0]
    page = Scrape(text)
    assert [page.value(f"workqueue_{m}", name="early") for m in ("depth", "adds_total")] == [2, 1]


QUEUE, CONTROLLER = {"name", "controller"}, {"controller"}
INFORMER = {"name", "group", "version", "resource"}
FAMILIES = {
    "workqueue_depth": ("gauge", {*QUEUE, "priority"}),
    "workqueue_adds": ("counter", QUEUE),
    "workqueue_retries": ("counter", QUEUE),
    "workqueue_queue_duration_seconds": ("histogram", QUEUE),
    "workqueue_work_duration_seconds": ("histogram", QUEUE),
    "workqueue_unfinished_work_seconds": ("gauge", QUEUE),
    "workqueue_longest_running_processor_seconds": ("gauge", QUEUE),
    "controller_runtime_reconcile": ("counter", {"controller", "result"}),
    "controller_runtime_reconcile_errors": ("counter", CONTROLLER),
    "controller_runtime_terminal_reconcile_errors": ("counter", CONTROLLER),
    "controller_runtime_reconcile_panics": ("counter", CONTROLLER),
    "controller_runtime_reconcile_timeouts": ("counter", CONTROLLER),
    "controller_runtime_reconcile_time_seconds": ("histogram", CONTROLLER),
    "controller_runtime_max_concurrent_reconciles": ("gauge", CONTROLLER),
    "controller_runtime_active_workers": ("gauge", CONTROLLER),
    "rest_client_requests": ("counter", {"code", "method", "host"}),
    "rest_client_request_duration_seconds": ("histogram", {"verb", "host"}),
    "leader_election_master_status": ("gauge", {"name"}),
    "informer_staleness_seconds": ("gauge", INFORMER),
    "informer_handler_backlog": ("gauge", INFORMER),
    "informer_healthy": ("gauge", INFORMER),
    "informer_queued_items": ("gauge", INFORMER),
    "informer_store_resource_version": ("gauge", INFORMER),
    "informer_processing_latency_seconds": ("histogram", INFORMER),
}


def steps(first, last, step):
    return [first + n * step for n in range(round((last - first) / step) + 1)]


def test_a_managers_page_has_the_names_labels_and_buckets_that_dashboards_use(
    kube_client, kube_namespace, name, script, start
):
    address = "127.0.0.1:0"
    lease = f"{kube_namespace}/{name}"
    manager = Manager(kube_client, leader_election=lease, probes=address, metrics=address)
    maps = manager.informers.informer(MAPS, namespaces=[kube_namespace])
    manager.controller(maps, name=name)(script)
    unblock = threading.Event()
    maps.add_handler(on_add=lambda obj: unblock.wait(60))
    start(manager)
    try:
        manager.wait_until_ready(30)
        for child in "abc":
            kube_client.create(MAPS, body(child, kube_namespace))
            script.step()
        assert manager.metrics_address == manager.probes_address
        status, text = fetch(manager.metrics_address, "/metrics")
    finally:
        unblock.set()

    page = Scrape(text)
    found = {
        family.name: (family.type, {label for s in family.samples for label in s.labels} - {"le"})
        for family in page.families
    }
    assert (status, {family: found.get(family) for family in FAMILIES}) == (200, FAMILIES)
    assert not {sample.name for sample in page.samples} & {f"{name}_created" for name in FAMILIES}
    assert page.value("leader_election_master_status", name=name) == 1
    assert page.value("controller_runtime_reconcile_total", controller=name, result="success") >= 2
    assert page.value("informer_handler_backlog", name=maps.name) >= 2
    assert 0 <= page.value("informer_staleness_seconds", name=maps.name) < 120

    for metric in ("workqueue_queue_duration_seconds", "workqueue_work_duration_seconds"):
        powers = [10.0**power for power in range(-8, 4)]
        assert page.buckets(metric, name=name) == pytest.approx([*powers, math.inf])
    assert page.buckets("controller_runtime_reconcile_time_seconds", controller=name) == (
        pytest.approx(
            [
                *(0.005, 0.01, 0.025, *steps(0.05, 0.5, 0.05), *steps(0.6, 1, 0.1)),
                *(*steps(1.25, 2, 0.25), *steps(2.5, 5, 0.5), *steps(6, 10, 1)),
                *(15, 20, 25, 30, 40, 50, 60, math.inf),
            ]
        )
    )
    assert set(page.buckets("rest_client_request_duration_seconds")) == {
        *(0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, math.inf)
    }
    assert page.buckets("informer_processing_latency_seconds", name=maps.name) == [
        *(0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, math.inf)
    ]
