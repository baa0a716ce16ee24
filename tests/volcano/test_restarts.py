"""`python -m examples.volcano` as a process, killed over and over."""

import asyncio
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from examples.volcano.models import JOBS
from pyclientgo.testing import eventually
from tests.volcano.harness import ROOT

pytestmark = pytest.mark.e2e


@contextmanager
def manager_process(proxy):
    flags = ["--kubeconfig", proxy.kubeconfig, "--leader-elect=false"]
    with subprocess.Popen([sys.executable, "-m", "examples.volcano", *flags], cwd=ROOT) as process:
        try:
            yield process
        finally:
            process.kill()


def kill_after_one_write(proxy, user):
    """Start a manager, and kill it between the server's next write for the flow and its answer."""
    applied = threading.Event()

    async def apply_and_hang(exchange):
        await exchange.ask()
        applied.set()
        await asyncio.Future()

    def is_for_the_flow(request):
        ours = user.namespace in request.path and request.resource in ("jobs", "jobflows")
        return ours and request.is_write

    with proxy.inject(apply_and_hang, is_for_the_flow) as rule, manager_process(proxy) as process:
        eventually(lambda: applied.is_set() or process.poll() is not None, timeout=60)
    (write,) = rule.hits
    return write


def test_a_flow_finishes_with_each_job_created_once_though_every_write_ends_in_a_kill(proxy, user):
    user.templates(*"abcd")
    user.flow("a", "b:a", "c:a", "d:b,c", jobRetainPolicy="delete")

    # Each process gets as far as one write, so one starts from every state that the flow has. The
    # first vcjob completes after it was recorded as unfinished, and the others before.
    story = []
    while "DELETE" not in story and len(story) < 20:
        write = kill_after_one_write(proxy, user)
        story.append(write.json()["metadata"]["name"] if write.method == "POST" else write.method)
        if story[-1] != "f-a":
            for job in user.list(JOBS):
                user.move(job.name, "Completed")
    assert " ".join(story) == "PUT f-a PUT PUT f-b PUT f-c PUT f-d PUT DELETE"

    with manager_process(proxy) as process:
        eventually(lambda: user.names(JOBS) == [], timeout=60)
        process.terminate()
        assert process.wait(60) == 0
    assert user.flow_phase() == "Succeed"
    assert len([request for request in proxy.writes("jobs") if request.method == "POST"]) == 4
