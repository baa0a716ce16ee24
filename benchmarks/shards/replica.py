"""An operator whose reconcile is CPU-bound. It writes its count of reconciles to a file."""

import json
import os
import sys
import threading
import time
from pathlib import Path

from pyclientgo import Client, Manager, Requeue
from pyclientgo.objects import Resource

SHARDS = 16
LEASE = "operator"

_STEPS = 100_000  # makes a reconcile take a few milliseconds


def main(namespace: str, report: Path) -> None:
    with Client.from_kubeconfig(os.environ["KUBECONFIG"]) as client:
        lease = f"{namespace}/{LEASE}"
        manager = Manager(client, namespaces=[namespace], leader_election=lease, shards=SHARDS)
        maps = manager.informers.informer(Resource("v1", "ConfigMap"))
        reconciles = 0  # one worker, so no lock

        @manager.controller(maps)
        def reconcile(key: str) -> Requeue:
            nonlocal reconciles
            sum(number * number for number in range(_STEPS))
            reconciles += 1
            return Requeue(after=0)

        def keep_count(stop: threading.Event) -> None:
            draft = report.with_suffix(".draft")
            while not stop.wait(0.25):
                keys = sum(manager.owns_key(obj.key) for obj in maps.lister)
                now = {"time": time.monotonic(), "cpu": time.process_time()}
                draft.write_text(json.dumps(now | {"reconciles": reconciles, "keys": keys}))
                draft.replace(report)

        manager.add(keep_count, leader_only=False)
        manager.run()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
