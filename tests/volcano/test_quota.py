import logging

import pytest

from examples.volcano.models import JOBS
from examples.volcano.quota import requested_millicores
from pyclientgo.testing import FakeClock, eventually
from tests.volcano.build import container, job, view


def task(replicas, *cpus, **pod):
    containers = [container(f"c{n}", cpu and {"cpu": cpu}) for n, cpu in enumerate(cpus)]
    return {"replicas": replicas, "template": {"spec": {"containers": containers, **pod}}}


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        pytest.param([task(2, "250m", 1), task(3, 0.5)], 4000, id="replicas times containers"),
        pytest.param([task(10, "100u", "100u")], 20, id="each request is rounded up"),
        pytest.param([task(2, None), {"replicas": 2}, {}], 0, id="no requests"),
        pytest.param([{"template": task(1, "1")["template"]}], 0, id="no replicas"),
        pytest.param([task(1, initContainers=[container(requests={"cpu": 1})])], 0, id="init"),
        pytest.param([task(1, containers=[container(limits={"cpu": 1})])], 0, id="limits"),
    ],
)
def test_the_total_is_the_cpu_that_all_replicas_request(tasks, expected):
    assert requested_millicores(view(JOBS, job(tasks=tasks)).spec) == expected


@pytest.mark.e2e
def test_every_version_of_a_job_is_logged_from_the_cache_and_nothing_is_written(
    start, user, proxy, caplog
):
    caplog.set_level(logging.INFO, "examples.volcano.quota")
    operator = start("--controllers=quota-enforcer")
    key = user.create(JOBS, job(tasks=[task(2, "250m")])).key
    eventually(lambda: f"vcjob {key} requests 500m of CPU" in caplog.messages)

    user.patch(JOBS, "j", spec={"tasks": [task(3, "250m")]})
    eventually(lambda: f"vcjob {key} requests 750m of CPU" in caplog.messages)

    user.delete(JOBS, "j")
    operator.settle()
    assert operator.queue("quota-enforcer").num_requeues(key) == 0
    assert [request for request in proxy.requests if user.namespace in request.path] == []


@pytest.mark.e2e
def test_a_failing_job_is_retried_up_to_the_limit(start, user, monkeypatch):
    monkeypatch.setattr("examples.volcano.quota.requested_millicores", lambda spec: 1 / 0)
    clock = FakeClock()
    operator = start("--controllers=quota-enforcer", "--max-requeue-num=2", clock=clock)
    key = user.create(JOBS, job()).key
    operator.fail_times("quota-enforcer", key, 2, clock)
    for _ in range(2):
        clock.advance(1000)
        operator.settle()
    assert operator.passes(key) == 3
