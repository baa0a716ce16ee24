"""Replicas of one operator in this process, on the real API server, with what each reconciled."""

import json
import threading
from concurrent.futures import wait
from contextlib import contextmanager

from pyclientgo.controller import LeaderElector, Manager
from pyclientgo.controller._shard_record import shard_of
from pyclientgo.testing import eventually
from tests.controller.support import LEASES, MAPS

SHARDS = 4


class Replica:
    def __init__(self, fleet, name, client, shards, election, options):
        self.fleet, self.name, self.client = fleet, name, client
        self.seen = []  # keys, in the order of their reconciles
        self.act = lambda key: None
        election = {"retry_period": 0.05} | election
        self.elector = LeaderElector(client, fleet.lease, identity=name, **election)
        self.manager = Manager(
            client,
            leader_election=self.elector,
            shards=shards,
            namespaces=[fleet.namespace],
            **options,
        )
        self.maps = self.manager.informers.informer(MAPS)
        self.manager.controller(self.maps, workers=4)(self._reconcile)
        self.queue = self.manager.controllers["configmap"].queue

    def _reconcile(self, key):
        with self.fleet.holding(key, self.name):
            self.seen.append(key)
            return self.act(key)

    def start(self):
        self.run = self.fleet.pool.submit(self.manager.run)
        self.fleet.stack.callback(wait, [self.run])
        self.fleet.stack.callback(self.manager.stop)
        self.manager.wait_until_ready(30)
        return self

    def stop(self):
        self.manager.stop()
        self.run.result(30)

    def owned(self):
        """Those of the fleet's keys that this replica serves now."""
        return set(filter(self.manager.owns_key, self.fleet.keys))


class Fleet:
    """Makes replicas that share a Lease. `keys[n]` is the key of a ConfigMap in shard `n`."""

    def __init__(self, admin, namespace, pool, stack):
        self.admin, self.namespace, self.pool, self.stack = admin, namespace, pool, stack
        self.lease = f"{namespace}/lock"
        self.overlaps = []
        self._lock = threading.Lock()
        self._running = {}
        admin.create(LEASES, {"metadata": {"name": "lock"}}, namespace=namespace)
        self.keys = [self.create(self.key_in(shard)) for shard in range(SHARDS)]

    def key_in(self, shard, prefix="map"):
        keys = (f"{self.namespace}/{prefix}-{number}" for number in range(1000))
        return next(key for key in keys if shard_of(key, SHARDS) == shard)

    def create(self, key):
        body = {"metadata": {"name": key.partition("/")[2]}}
        return self.admin.create(MAPS, body, namespace=self.namespace).key

    def replica(self, name, *, shards=SHARDS, through=None, election=None, **options):
        client = self.stack.enter_context(through.client() if through else self.admin.clone())
        return Replica(self, name, client, shards, election or {}, options)

    def settle(self, *replicas):
        """Wait until they serve every key between them, evenly, and have reconciled each."""

        def is_settled():
            owned = [replica.owned() for replica in replicas]
            sizes = [len(keys) for keys in owned]
            is_even = sum(sizes) == len(self.keys) and max(sizes) - min(sizes) <= 1
            return is_even and all(o <= set(r.seen) for o, r in zip(owned, replicas, strict=True))

        eventually(is_settled, 30)

    def members(self):
        """The table's entries, by identity."""
        text = self.admin.get(LEASES, self.lease).annotations.get("shards.pyclientgo/table")
        return {m["identity"]: m for m in json.loads(text)["members"].values()} if text else {}

    def await_renewals(self, count=3):
        """Wait for some renewals, which gives the replicas time to act if they are going to."""
        times = set()

        def enough():
            times.add(self.admin.get(LEASES, self.lease).field("spec", "renewTime"))
            return len(times) > count

        eventually(enough, 30)

    @contextmanager
    def holding(self, key, name):
        with self._lock:
            replicas = self._running.setdefault(key, [])
            self.overlaps += [(key, other, name) for other in replicas]
            replicas.append(name)
        try:
            yield
        finally:
            with self._lock:
                replicas.remove(name)
