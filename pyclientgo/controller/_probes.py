"""The answers to /healthz and /readyz."""

import logging
import threading
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeAlias

from pyclientgo._checks import check_function, check_name
from pyclientgo._reporter import Reporter
from pyclientgo.clock import Clock
from pyclientgo.controller._caches import Caches
from pyclientgo.controller._election import LeaderElector
from pyclientgo.controller._lifecycle import Lifecycle
from pyclientgo.controller._server import Page, Reply
from pyclientgo.controller._webhooks import Webhooks
from pyclientgo.informers import SharedInformer
from pyclientgo.informers._internal import core_of

_log = logging.getLogger("pyclientgo.manager")

Finding: TypeAlias = tuple[str, str | None]
"""A check's name, and what is wrong or else None.

Anyone can read the probes, so a finding names an error's type but never quotes its text.
"""


class Probes:
    def __init__(
        self,
        lifecycle: Lifecycle,
        caches: Caches,
        elector: LeaderElector | None,
        webhooks: Webhooks,
    ) -> None:
        self._lifecycle = lifecycle
        self._caches = caches
        self._elector = elector
        self._webhooks = webhooks
        self._reporter = Reporter(_log, Clock())
        self._lock = threading.Lock()  # guards _checks
        self._checks: dict[str, tuple[Callable[[], bool], bool]] = {}

    def add(self, name: str, check: Callable[[], bool], liveness: bool) -> None:
        check_function("check", check)
        with self._lock:
            if check_name(name) in self._checks:
                raise ValueError(f"there is already a check named {name!r}")
            self._checks[name] = (check, liveness)

    def pages(self) -> dict[str, Page]:
        return {
            "/healthz": lambda _: _reply(self._liveness()),
            "/readyz": lambda _: _reply(self._readiness(for_service=True)),
        }

    def why_not_ready(self) -> list[str]:
        return [f"{name}: {problem}" for name, problem in self._readiness() if problem]

    def _readiness(self, *, for_service: bool = False) -> list[Finding]:
        state = None if self._lifecycle.started else "starting"
        caches, replica = list(self._caches), self._webhooks.replica
        if for_service and replica is not None:  # the answer decides whether webhooks are called
            state, caches = None, list(filter(self._webhooks.must_wait_for, caches))
        if self._elector is not None and self._elector._is_forbidden:
            # A rollout then keeps the old Pods, which do have that right.
            state = "not allowed to take the Lease"
        return [
            ("manager", "stopping" if self._lifecycle.stopping else state),
            *([] if replica is None else [("webhooks", replica.why_not_ready)]),
            *map(_informer_finding, caches),
            *self._own_findings(liveness_only=False),
        ]

    def _liveness(self) -> list[Finding]:
        # Stale caches are left out: they heal by themselves, and during an outage of the API server
        # restarts would only cause a crash loop, and then a full list from every replica. But an
        # informer that has stopped while the manager runs never recovers.
        dead = [i for i in self._caches if core_of(i).stopped and not self._lifecycle.stopping]
        lost = self._elector is not None and not self._elector.healthy
        replica = self._webhooks.replica
        return [
            *([("webhooks", "not serving")] if replica is not None and replica.has_failed else []),
            ("leader election", "the Lease was lost" if lost else None),
            *map(_informer_finding, dead),
            *self._own_findings(liveness_only=True),
        ]

    def _own_findings(self, *, liveness_only: bool) -> list[Finding]:
        with self._lock:
            checks = dict(self._checks)
        return [
            self._own_finding(name, check)
            for name, (check, liveness) in checks.items()
            if liveness or not liveness_only
        ]

    def _own_finding(self, name: str, check: Callable[[], bool]) -> Finding:
        try:
            return name, None if check() else "the check returned false"
        except Exception as error:
            self._reporter.raised(f"the check {name!r}", "a probe", error)
            return name, f"the check raised {type(error).__name__}"


def _informer_finding(informer: SharedInformer[Any]) -> Finding:
    health, problem = informer.health(), None
    if core_of(informer).stopped:
        problem = "stopped"
    elif not health.synced:
        problem = "not synced"
    elif not health.healthy:
        problem = f"stale, last contact {health.staleness:.0f} s ago"
    if problem and health.last_error is not None:
        problem += f" ({type(health.last_error).__name__})"
    return f"informer {health.name}", problem


def _reply(findings: list[Finding]) -> Reply:
    if not any(problem for _, problem in findings):
        return Reply(HTTPStatus.OK, b"ok\n")
    lines = (
        f"[-]{name} failed: {problem}\n" if problem else f"[+]{name} ok\n"
        for name, problem in findings
    )
    return Reply(HTTPStatus.SERVICE_UNAVAILABLE, "".join(lines).encode())
