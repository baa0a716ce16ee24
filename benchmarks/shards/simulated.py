"""Simulates fifty replicas on a fake clock, to count Lease requests and test fault recovery."""

from typing import NamedTuple

from tests.support.shard_simulation import Chaos, World

REPLICAS = 50

_SETTLING = 45
_CALM = 20


class Traffic(NamedTuple):
    """The Lease requests of all the replicas together."""

    case: str
    reads_per_second: float
    writes_per_second: float
    lease_bytes: int


class Faults(NamedTuple):
    traffic: Traffic
    seconds: float
    faults: int
    reconciles: int
    overlaps: int
    frozen_overlaps: int
    longest_wait: float


def calm(shards: int | None) -> Traffic:
    world = World(0)
    Chaos(world, REPLICAS, [shards])
    world.run(_SETTLING)
    world.server.requests.clear()
    world.run(_CALM)
    return _traffic(f"{shards or 'No'} shards", world, _CALM)


def under_faults(shards: int, seconds: float, seed: int) -> Faults:
    world = World(seed)
    Chaos(world, REPLICAS, [shards]).run(seconds)
    return Faults(
        _traffic(f"{shards} shards, under faults and scaling", world, world.time),
        world.time,
        world.faults.total(),
        world.reconciles,
        len(world.overlaps),
        world.frozen_overlaps,
        world.longest_wait,
    )


def _traffic(case: str, world: World, seconds: float) -> Traffic:
    requests = world.server.requests
    return Traffic(
        case, requests["reads"] / seconds, requests["writes"] / seconds, world.lease_bytes()
    )
