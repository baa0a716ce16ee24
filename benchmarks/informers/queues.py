"""Compares the work queue with client-go's and with the standard library's `queue.Queue`."""

import statistics

from benchmarks.informers.bench import Bench
from benchmarks.informers.recording import NAMESPACE, Recording
from benchmarks.informers.replay_server import ReplayServer

WORKERS = 4


def measure(bench: Bench) -> None:
    """A sample is the median of several rounds, each of which fills the queue and empties it."""
    if not bench.subjects("queue"):
        return
    count = bench.plan.queue_keys
    for repeat in bench.repeats("queues"):
        for subject in bench.subjects("queue", repeat=repeat):
            with (
                bench.step(subject, "queue"),
                ReplayServer(
                    Recording(0), 0, bench.folder
                ) as idle,  # the server is unused, but a subject needs a kubeconfig
                bench.launch(subject, idle.kubeconfig, NAMESPACE) as process,
            ):
                rounds = [
                    process.call("queue", count=count, workers=WORKERS)
                    for _ in range(bench.plan.queue_rounds)
                ]
                bench.record(
                    subject,
                    queue_cycle=statistics.median(r["alone"] for r in rounds) / count,
                    queue_rate=count / statistics.median(r["shared"] for r in rounds),
                )
