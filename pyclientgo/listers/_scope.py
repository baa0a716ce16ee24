"""Warning about reads that can never find anything, which would look like a missing object."""

import logging
from collections.abc import Callable, Collection

from pyclientgo._reporter import Reporter
from pyclientgo.clock import Clock

_log = logging.getLogger("pyclientgo.informer")


class Scope:
    """The namespaces that a cache can hold. Checked only when a read finds nothing. Thread-safe.

    `namespaces` is empty for all of them. `namespaced` is None for a custom kind whose `Resource`
    does not say. It is then learned from `cached_namespaces`, once the cache has an object.
    """

    def __init__(
        self,
        who: str,
        namespaces: Collection[str],
        namespaced: bool | None,
        cached_namespaces: Callable[[], list[str]],
        clock: Clock,
    ) -> None:
        self._who = who
        self._namespaces = frozenset(namespaces)
        self._namespaced = True if namespaces else namespaced
        self._cached_namespaces = cached_namespaces
        self._reporter = Reporter(_log, clock)

    def check(self, read: str, argument: str, namespace: str) -> None:
        """Warn if nothing can be in `namespace`, which is "" for a bare name."""
        if self._namespaced is None and (found := self._cached_namespaces()):
            self._namespaced = bool(found[0])
        if self._namespaced and not namespace:
            problem = "the kind is namespaced, so a key is namespace/name"
        elif self._namespaced is False and namespace:
            problem = "the kind is cluster-scoped, so it has no namespaces and a key is a bare name"
        elif self._namespaces and namespace not in self._namespaces:
            problem = "that namespace is not among the informer's namespaces="
        else:
            return
        message = f"{self._who}: {read} {argument!r} can never find anything: {problem}"
        self._reporter.report(problem, message)
