"""The baseline: a controller that polls for its work, as Kubernetes' did until 1.20.

One thread lists every Job and CronJob, and visits the CronJobs in turn. It writes each status,
changed or not, and then pauses. Its client has kube-controller-manager's default rate limit. Each
visit runs the example's own `Pass`, so the only difference is how the work is found.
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
            # Use a patch, because `update_status` sends nothing when the status is unchanged.
            fresh = client.patch(V1CronJob, cronjob.key, {"status": {}}, subresource="status")
            Pass(client, recorder, Clock(), fresh, jobs[cronjob.uid]).run()
        except (Conflict, NotFound):
            continue  # changed or deleted meanwhile; the next sweep will handle it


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
