"""Sources of a user's credential, and the pace at which costly ones are asked again."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from pyclientgo._cancel import Cancel
from pyclientgo._fork import on_fork
from pyclientgo.client._config._errands import Errands
from pyclientgo.client._config._files import log
from pyclientgo.client._config._headers import bearer
from pyclientgo.clock import Clock
from pyclientgo.errors import CredentialError, Stopped, TransportError

_MIN_PAUSE = 1.0
_MAX_PAUSE = 30.0
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Grant:
    """An Authorization header, a client certificate, or both."""

    authorization: str = field(default="", repr=False)
    certificate: str = field(default="", repr=False)
    key: str = field(default="", repr=False)
    expires: datetime | None = None

    def expired(self, now: datetime) -> bool:
        return self.expires is not None and now >= self.expires


# The flag says that the server rejected the last grant. Callers take turns, so no lock is needed.
Login = Callable[[Cancel, Errands, bool], Grant]

# A login that may take long. It runs on a thread of its own, until its client is closed.
Fetch = Callable[[Cancel, bool], Grant]


def fixed(authorization: str = "") -> Login:
    return lambda cancel, errands, rejected: Grant(authorization)


def token_from(read: Callable[[], str], what: str) -> Login:
    """A login that follows `read`. It fails now if the first token is unusable."""
    bearer(read(), what)
    return lambda cancel, errands, rejected: Grant(bearer(read(), what))


class Renewing:
    """Keeps what `fetch` gives until it expires or is rejected.

    The first rejection renews at once. While renewing does not help, because `fetch` fails or its
    result is stale or rejected too, the pause between fetches doubles from 1 s to 30 s.

    A caller that runs out of time leaves the fetch running, and the next one waits for it. Were it
    ended, a plugin that is slower than the callers' deadlines could never succeed.
    """

    def __init__(self, fetch: Fetch, clock: Clock) -> None:
        self._fetch = fetch
        self._clock = clock
        self._running: Future[None] | None = None  # until it is done, it owns the fields below
        self._grant: Grant | None = None
        self._failure = ""  # of the last fetch
        self._fetched_at = float("-inf")
        self._pause = 0.0
        self._unattended = False  # set by a caller that gives up
        on_fork(self, Renewing._forget_fetch)

    def __call__(self, cancel: Cancel, errands: Errands, rejected: bool) -> Grant:
        if self._running is not None and not self._running.done():
            with suppress(Stopped):  # it may be another client's, which was closed
                self._wait(self._running, cancel)
            cancel.check()
        if self._grant and not rejected and not self._grant.expired(self._clock.now()):
            return self._grant
        since = self._clock.monotonic() - self._fetched_at
        if since >= max(self._pause, 0 if rejected else _MIN_PAUSE):
            if since >= 2 * _MAX_PAUSE:
                self._pause = 0.0
            self._unattended = False
            self._running = errands.start(partial(self._renew, rejected=rejected))
            self._wait(self._running, cancel)
        if self._failure or self._grant is None:
            raise CredentialError(self._failure)
        return self._grant

    def _forget_fetch(self) -> None:
        self._running = None

    def _wait(self, fetch: Future[None], cancel: Cancel) -> None:
        self._unattended = False
        try:
            while not wait([fetch], max(min(_POLL_SECONDS, cancel.time_left()), 0)).done:
                cancel.check()
                if cancel.time_left() <= 0:
                    before = f"; the last attempt failed: {self._failure}" if self._failure else ""
                    raise TransportError(f"timed out, waiting for new credentials{before}")
        finally:
            self._unattended = True
        fetch.result()

    def _renew(self, closed: Cancel, rejected: bool) -> None:
        try:
            self._grant = self._fetch(closed, rejected)
        except CredentialError as error:
            self._failure = str(error)
            self._rest(troubled=True)
            if self._unattended and not closed.cancelled:
                log.warning("%s", error)
            raise
        self._failure = ""
        stale = self._grant.expired(self._clock.now())
        if stale and not self._pause:
            log.warning(
                "a new credential expired already at %s; check the clock", self._grant.expires
            )
        self._rest(troubled=rejected or stale)

    def _rest(self, *, troubled: bool) -> None:
        self._fetched_at = self._clock.monotonic()
        self._pause = min(max(2 * self._pause, _MIN_PAUSE), _MAX_PAUSE) if troubled else 0.0
