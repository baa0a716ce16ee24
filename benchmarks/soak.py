"""Churn with random faults: do informers stay equal to the server, and does the process stay flat?

    python -m benchmarks.soak [--minutes 10] [--seed 1]

The informers run in a process of their own, behind the fault proxy, so that only they are measured.
Each round is one fault under churn. Then the churn pauses until every cache, and every state
rebuilt from events, equals the server's: a later relist can therefore not hide a divergence.
Exits with status 1 if the verdict is a failure.
"""

import argparse
import logging
import multiprocessing
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import psutil
from kubernetes.client import V1ConfigMap, V1Namespace

from benchmarks.divergence import Ledger, State, cache_state, differences, server_state
from benchmarks.faultproxy import FaultProxy, Request, faults
from benchmarks.random_writes import RandomWrites
from pyclientgo import Client, SharedInformerFactory
from pyclientgo.testing import ControlPlane, eventually

NAMESPACES = ("soak-a", "soak-b", "soak-c")
NAMES = 500
WRITES_PER_SECOND = 25
RECOVERY_LIMIT = 60
# How far the median of the last quarter may lie above that of the second. The first warms up.
# Sockets vary with the number of idle connections in the pool, which is at most one per watch.
ALLOWED_GROWTH = {"memory (MiB)": 2.0, "threads": 0.0, "sockets": 5.0}


@dataclass
class Outcome:
    writes: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    recoveries: list[float] = field(default_factory=list)
    samples: list[dict[str, float]] = field(default_factory=list)
    divergences: list[str] = field(default_factory=list)


def subject(kubeconfig: Path, pipe: Connection) -> None:
    """Run three informers, and answer each server state with how they differ from it."""
    logging.basicConfig(handlers=[logging.NullHandler()])  # the faults are no news
    with (
        Client.from_kubeconfig(kubeconfig, timeout=3) as client,
        SharedInformerFactory(client) as factory,
    ):
        # Deadlines are shortened, so that ten minutes hold a hundred faults.
        informer_with = partial(factory.informer, V1ConfigMap, idle_timeout=3, max_backoff=2)
        informers = [
            informer_with(label_selector="churn", page_size=100),
            informer_with(label_selector="churn=yes", streaming=True),
            informer_with(namespaces=NAMESPACES, metadata_only=True),
        ]
        ledgers = [Ledger(informer) for informer in informers]
        factory.start()
        factory.wait_for_sync(timeout=RECOVERY_LIMIT)
        while (expected := pipe.recv()) is not None:
            found = []
            for informer, ledger in zip(informers, ledgers, strict=True):
                found += [f"cache: {d}" for d in differences(cache_state(informer), expected)]
                found += [f"events: {d}" for d in differences(ledger.state, expected)]
                found += ledger.violations
                found += [] if informer.health().healthy else [f"{informer.name} is unhealthy"]
            pipe.send(found)


def catalogue(proxy: FaultProxy) -> dict[str, Callable[[], AbstractContextManager[object]]]:
    """The faults that last for a block while the churn goes on."""

    @contextmanager
    def once(action: Callable[[], None]) -> Iterator[None]:
        action()
        yield

    @contextmanager
    def answer(fault: faults.Fault, *, lists: faults.Fault | None = None) -> Iterator[None]:
        def is_watch(request: Request) -> bool:
            return request.is_watch

        with proxy.inject(fault, is_watch), proxy.inject(lists or faults.slow(0)):
            proxy.reset()
            yield

    def refuse(fault: faults.Fault) -> AbstractContextManager[None]:
        return answer(fault, lists=fault)

    expired = faults.error_event(410, "Expired")
    too_large = faults.error_event(504, "Timeout", causes=[{"reason": "ResourceVersionTooLarge"}])
    return {
        "reset": lambda: once(proxy.reset),
        "silence": lambda: once(proxy.silence),
        "refused": proxy.cut_off,
        "black hole": proxy.black_hole,
        "late events": proxy.hold_events,
        "no headers": lambda: refuse(faults.hang),
        "cut event": lambda: answer(faults.cut(after=3)),
        "cut list": lambda: answer(expired, lists=faults.cut()),
        "garbage": lambda: answer(faults.answer(b"<html>\n")),
        "401": lambda: refuse(faults.status(401, "Unauthorized")),
        "403": lambda: refuse(faults.status(403, "Forbidden")),
        "410": lambda: answer(expired),
        "429": lambda: refuse(faults.status(429, "TooManyRequests", retry_after=1)),
        "500": lambda: refuse(faults.status(500, "InternalError")),
        "too large": lambda: answer(too_large),
    }


def soak(plane: ControlPlane, seconds: float, seed: int) -> Outcome:
    outcome, dice = Outcome(), random.Random(seed)
    paths = [f"/api/v1/namespaces/{name}/configmaps" for name in NAMESPACES]
    with plane.client() as client, FaultProxy(plane) as proxy:
        for name in NAMESPACES:
            client.create(V1Namespace, {"metadata": {"name": name}})
        churn = RandomWrites(client, NAMESPACES, names=NAMES, seed=seed)
        churn.fill()
        lasting = catalogue(proxy)
        with _subject(proxy.kubeconfig) as (process, compare):
            _settle(compare, server_state(plane, paths), "the start", outcome)
            end = time.monotonic() + seconds
            while time.monotonic() < end and not outcome.divergences:
                name = dice.choice([*lasting, "server restart"])
                if name in lasting:
                    with churn.running(WRITES_PER_SECOND), lasting[name]():
                        time.sleep(dice.uniform(1, 5))
                else:
                    with proxy.cut_off():  # what is written unseen must be found by a relist
                        for _ in range(WRITES_PER_SECOND):
                            churn.step()
                        plane.restart()
                outcome.faults[name] += 1
                _settle(compare, server_state(plane, paths), name, outcome)
                outcome.samples.append(_sample(process))
                proxy.clear()
        outcome.writes = churn.count
    return outcome


@contextmanager
def _subject(kubeconfig: Path) -> Iterator[tuple[psutil.Process, Callable[[State], list[str]]]]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=subject, args=(kubeconfig, theirs))
    with theirs:
        process.start()

    def compare(expected: State) -> list[str]:
        ours.send(expected)
        return list(ours.recv())

    try:
        yield psutil.Process(process.pid), compare
        ours.send(None)
        process.join(10)
    finally:
        process.kill()
        process.join()
        ours.close()


def _settle(
    compare: Callable[[State], list[str]], expected: State, fault: str, outcome: Outcome
) -> None:
    started = time.monotonic()
    try:
        eventually(lambda: not compare(expected), RECOVERY_LIMIT)
    except AssertionError:
        found = compare(expected)[:10] or [f"recovery took over {RECOVERY_LIMIT} s"]
        outcome.divergences += [f"after {fault}: {difference}" for difference in found]
    outcome.recoveries.append(time.monotonic() - started)


def _sample(process: psutil.Process) -> dict[str, float]:
    return {
        "memory (MiB)": process.memory_info().rss / 2**20,
        "threads": process.num_threads(),
        "sockets": len(process.net_connections()),
    }


def quarters(samples: Sequence[dict[str, float]], name: str) -> list[float]:
    """The median of each quarter of the rounds."""
    values, count = [sample[name] for sample in samples], len(samples)
    return [statistics.median(values[i * count // 4 : (i + 1) * count // 4]) for i in range(4)]


def failures(outcome: Outcome) -> list[str]:
    if outcome.divergences:
        return outcome.divergences
    if len(outcome.samples) < 4:
        return ["too few rounds to judge growth: run for longer"]
    medians = {name: quarters(outcome.samples, name) for name in ALLOWED_GROWTH}
    return [
        f"{name} grew from {second:g} to {last:g}"
        for name, (_, second, _, last) in medians.items()
        if last - second > ALLOWED_GROWTH[name]
    ]


def report(outcome: Outcome) -> str:
    tally = ", ".join(f"{name} {count}" for name, count in sorted(outcome.faults.items()))
    lines = [f"{outcome.writes} writes and {outcome.faults.total()} faults: {tally}"]
    if recoveries := outcome.recoveries[1:]:
        median, longest = statistics.median(recoveries), max(recoveries)
        lines.append(
            f"equal and healthy again after {median:.1f} s (median), {longest:.1f} s (most)"
        )
    for name in ALLOWED_GROWTH if len(outcome.samples) >= 4 else ():
        figures = "".join(f"{value:8.1f}" for value in quarters(outcome.samples, name))
        peak = max(sample[name] for sample in outcome.samples)
        lines.append(f"{name:<13} by quarter:{figures}   peak {peak:.1f}")
    problems = failures(outcome)
    return "\n".join([*lines, *problems, "FAILED" if problems else "PASSED"])


def main() -> int:
    parser = argparse.ArgumentParser(description="Churn with random faults, and a verdict.")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if not 0 < arguments.minutes <= 24 * 60:
        parser.error("--minutes must be above 0 and at most 1440")
    with ControlPlane() as plane:
        version = ".".join(map(str, plane.version))
        print(f"Soaking for {arguments.minutes:g} min, seed {arguments.seed}, Kubernetes {version}")
        outcome = soak(plane, arguments.minutes * 60, arguments.seed)
    print(report(outcome))
    return 1 if failures(outcome) else 0


if __name__ == "__main__":
    sys.exit(main())
