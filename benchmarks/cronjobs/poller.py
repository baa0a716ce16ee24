"""The baseline: a controller that finds its work as Kubernetes' did until 1.20.

One thread lists every Job and CronJob, visits the CronJobs in turn, writes the status of each
whether or not it changed, and pauses. Its client has kube-controller-manager's default rate limit.
A visit is the example's own pass, so only the way in which work is found differs.
"""

import argparse
import time
from collections import defaultdict

from kubernetes.client import V1CronJob, V1Job

from examples.cronjob.reconciler import Pass
from pyclientgo import Client
from pyclientgo.clock import Clock
from pyclientgo.controller import EventRecorder
from pyclientgo.errors import Conflict, NotFound

PAUSE = 10


def sweep(client: Client, recorder: EventRecorder) -> None:
    jobs = defaultdict(list)
    for job in client.list(V1Job):
        if job.controller:
            jobs[job.controller.uid].append(job)
    for cronjob in client.list(V1CronJob):
        try:
            # A patch, because `update_status` would see that there is nothing to send.
            fresh = client.patch(V1CronJob, cronjob.key, {"status": {}}, subresource="status")
            Pass(client, recorder, Clock(), fresh, jobs[cronjob.uid]).run()
        except (Conflict, NotFound):
            continue  # it changed under us, and the next sweep will see how


def main(kubeconfig: str) -> None:
    with (
        Client.from_kubeconfig(kubeconfig, qps=20, burst=30) as client,
        EventRecorder(client, "polling-controller") as recorder,
    ):
        while True:
            sweep(client, recorder)
            time.sleep(PAUSE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kubeconfig", required=True)
    main(parser.parse_args().kubeconfig)
