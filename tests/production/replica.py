"""An operator that reconciles without pause, and notes in a shared journal when it does."""

import logging
import os
import sys
import time
from pathlib import Path

from kubernetes.client import V1ConfigMap

from pyclientgo import Client, Manager, Requeue
from pyclientgo.controller import LeaderElector

WORKERS = 8


def main(kubeconfig, namespace, identity, journal, *timings):
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s %(message)s")
    names = ["lease_duration", "renew_deadline", "retry_period"]
    options = dict(zip(names, map(float, timings), strict=False))
    descriptor = os.open(journal, os.O_WRONLY | os.O_APPEND)
    busy = Path(journal).with_name("busy-until")

    def note():
        # All processes of one machine share the monotonic clock.
        os.write(descriptor, f"{identity} {time.monotonic()}\n".encode())

    with Client.from_kubeconfig(kubeconfig) as client:
        elector = LeaderElector(
            client,
            f"{namespace}/lock",
            identity=identity,
            on_new_leader=lambda holder: print(f"sees leader {holder!r}"),
            **options,
        )
        manager = Manager(client, leader_election=elector)
        config_maps = manager.informers.informer(V1ConfigMap, namespaces=[namespace])

        @manager.controller(config_maps, workers=WORKERS)
        def reconcile(key):
            note()
            until = float(busy.read_text()) if busy.exists() else 0
            while time.monotonic() < until:  # hogs the GIL, as CPU-bound Python code does
                pass
            time.sleep(0.2)
            note()
            return Requeue(after=0.01)

        manager.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
