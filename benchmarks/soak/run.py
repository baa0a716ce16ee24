"""Checks that informers and a controller stay correct, and do not leak, under random faults.

    python -m benchmarks.soak [--minutes 10] [--seed 1] [--no-consistent]

The informers and the controller run in their own process, behind the fault proxy, so that nothing
else is measured. Each round injects one fault during a stream of random writes, called the churn.
The churn then pauses until three things are true: every cache equals the server's state, so does
the state rebuilt from each handler's events, and the controller's objects are right. Because of the
pause, a later relist or reconcile cannot hide a divergence.

A key that is being retried may lag until the end of the run, because a write that got no answer
delays its key for a minute. The exit status is 1 if the soak fails.
"""

import argparse
import logging
import multiprocessing
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import psutil
from kubernetes.client import V1ConfigMap, V1Namespace

from benchmarks.soak.families import Families, FamilyController
from pyclientgo import Client, Manager
from pyclientgo.testing import ControlPlane, eventually
from tests.support.divergence import Ledger, State, cache_state, differences, server_state
from tests.support.faultproxy import FaultProxy, Request, faults
from tests.support.random_writes import RandomWrites

NAMESPACES = ("soak-a", "soak-b", "soak-c")
NAMES = 500
WRITES_PER_SECOND = 25
WRITES_PER_DISTURBANCE = 3
RECOVERY_LIMIT = 60
LOST_WRITE_WAIT = 60
# How much the median may grow between the second quarter of the run and the last. The first quarter
# is a warm-up. The socket count varies with the pool's idle connections, of which there is at most
# one per watch.
ALLOWED_GROWTH = {"memory (MiB)": 2.0, "threads": 0.0, "sockets": 5.0}


@dataclass
class Outcome:
    writes: int = 0
    disturbances: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    recoveries: list[float] = field(default_factory=list)
    samples: list[dict[str, float]] = field(default_factory=list)
    divergences: list[str] = field(default_factory=list)


class Churn(RandomWrites):
    """Random writes that also change one of the controller's children every few writes."""

    def __init__(self, client: Client, families: Families, seed: int) -> None:
        super().__init__(client, NAMESPACES, names=NAMES, seed=seed)
        self._families = families

    def step(self) -> None:
        super().step()
        if self.count % WRITES_PER_DISTURBANCE == 0:
            self._families.step()


Comparison = Callable[[State], tuple[list[str], set[str]]]
"""Takes the server's state. Returns how the informers differ from it, and the failing keys."""


def subject(kubeconfig: Path, pipe: Connection, consistent: bool) -> None:
    """Run three informers and the controller, and answer each request for a `Comparison`."""
    # The faults are expected, so do not log them.
    logging.basicConfig(handlers=[logging.NullHandler()])
    with Client.from_kubeconfig(kubeconfig, timeout=3) as client, ThreadPoolExecutor(1) as pool:
        manager = Manager(client, consistent=consistent)
        # The timeouts are shortened, so that a hundred faults fit into ten minutes.
        informer_with = partial(
            manager.informers.informer, V1ConfigMap, idle_timeout=3, max_backoff=2
        )
        informers = [
            informer_with(label_selector="churn", page_size=100),
            informer_with(label_selector="churn=yes", streaming=True),
            informer_with(namespaces=NAMESPACES, metadata_only=True),
        ]
        ledgers = [Ledger(informer) for informer in informers]
        controller = FamilyController(manager, idle_timeout=3, max_backoff=2)
        run = pool.submit(manager.run)
        try:
            manager.wait_until_ready(RECOVERY_LIMIT)
            while (expected := pipe.recv()) is not None:
                found = [
                    f"{h.name} is unhealthy" for h in manager.informers.health() if not h.healthy
                ]
                for informer, ledger in zip(informers, ledgers, strict=True):
                    found += [f"cache: {d}" for d in differences(cache_state(informer), expected)]
                    found += [f"events: {d}" for d in differences(ledger.state, expected)]
                    found += ledger.violations
                pipe.send((found, controller.failing()))
        finally:
            manager.stop()
            run.result()


def catalogue(proxy: FaultProxy) -> dict[str, Callable[[], AbstractContextManager[object]]]:
    """Return the faults by name. Each is a context manager, used while the churn goes on."""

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
        "late parents": lambda: proxy.hold_events(lambda request: request.resource == "families"),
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


def soak(plane: ControlPlane, seconds: float, seed: int, *, consistent: bool = True) -> Outcome:
    outcome, dice = Outcome(), random.Random(seed)
    paths = [f"/api/v1/namespaces/{name}/configmaps" for name in NAMESPACES]
    with plane.client() as client, FaultProxy(plane) as proxy:
        for name in NAMESPACES:
            client.create(V1Namespace, {"metadata": {"name": name}})
        families = Families(plane, client, seed)
        churn = Churn(client, families, seed)
        churn.fill()
        lasting = catalogue(proxy)
        with _subject(proxy.kubeconfig, consistent) as (process, compare):

            def settle(after: str, *, final: bool = False) -> float:
                expected = server_state(plane, paths)

                def problems() -> list[str]:
                    found, retried = compare(expected)
                    return found or families.problems(set() if final else retried)

                limit = RECOVERY_LIMIT + (LOST_WRITE_WAIT if final else 0)
                return _await_none(problems, limit, after, outcome)

            settle("the start", final=True)
            end = time.monotonic() + seconds
            while time.monotonic() < end and not outcome.divergences:
                name = dice.choice([*lasting, "server restart"])
                if name in lasting:
                    with churn.running(WRITES_PER_SECOND), lasting[name]():
                        time.sleep(dice.uniform(1, 5))
                else:
                    with proxy.cut_off():  # the informers can find these writes only by a relist
                        for _ in range(WRITES_PER_SECOND):
                            churn.step()
                        plane.restart()
                outcome.faults[name] += 1
                outcome.recoveries.append(settle(name))
                outcome.samples.append(_sample(process))
                proxy.clear()
            if not outcome.divergences:
                settle("the last fault", final=True)
        outcome.writes, outcome.disturbances = churn.count, families.disturbances
    return outcome


@contextmanager
def _subject(kubeconfig: Path, consistent: bool) -> Iterator[tuple[psutil.Process, Comparison]]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=subject, args=(kubeconfig, theirs, consistent))
    with theirs:
        process.start()

    def compare(expected: State) -> tuple[list[str], set[str]]:
        ours.send(expected)
        found, retried = ours.recv()
        return found, retried

    try:
        yield psutil.Process(process.pid), compare
        ours.send(None)
        process.join(10)
    finally:
        process.kill()
        process.join()
        ours.close()


def _await_none(
    problems: Callable[[], list[str]], limit: float, after: str, outcome: Outcome
) -> float:
    """Wait until there are no problems, and return the seconds that this took.

    Problems that remain after `limit` seconds are recorded as divergences.
    """
    started = time.monotonic()
    try:
        eventually(lambda: not problems(), limit)
    except AssertionError:
        found = problems()[:10] or [f"recovery took over {limit} s"]
        outcome.divergences += [f"after {after}: {problem}" for problem in found]
    return time.monotonic() - started


def _sample(process: psutil.Process) -> dict[str, float]:
    return {
        "memory (MiB)": process.memory_info().rss / 2**20,
        "threads": process.num_threads(),
        "sockets": len(process.net_connections()),
    }


def quarters(samples: Sequence[dict[str, float]], name: str) -> list[float]:
    """Return the median of the figure `name` for each quarter of the rounds."""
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
    lines.append(f"{outcome.disturbances} of the controller's children were deleted or switched")
    if recoveries := outcome.recoveries:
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
    parser.add_argument(
        "--consistent",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="whether the controller reads its own writes; without that the soak should fail",
    )
    arguments = parser.parse_args()
    if not 0 < arguments.minutes <= 24 * 60:
        parser.error("--minutes must be above 0 and at most 1440")
    with ControlPlane() as plane:
        version = ".".join(map(str, plane.version))
        print(f"Soaking for {arguments.minutes:g} min, seed {arguments.seed}, Kubernetes {version}")
        outcome = soak(
            plane, arguments.minutes * 60, arguments.seed, consistent=arguments.consistent
        )
    print(report(outcome))
    return 1 if failures(outcome) else 0
