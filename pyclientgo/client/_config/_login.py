"""Logins, which supply a user's credential, and the limit on how often a slow one is repeated."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from queue import Empty, SimpleQueue

from pyclientgo._cancel import Cancel
from pyclientgo._fork import on_fork
from pyclientgo.client._config._background import BackgroundTasks
from pyclientgo.client._config._files import log
from pyclientgo.client._config._headers import bearer
from pyclientgo.clock import Clock
from pyclientgo.errors import CredentialError, Stopped, TransportError

_MIN_PAUSE = 1.0
_MAX_PAUSE = 30.0


@dataclass(frozen=True)
class Grant:
    """The credential that a login returns: an Authorization header, a certificate, or both."""

    authorization: str = field(default="", repr=False)
    certificate: str = field(default="", repr=False)
    key: str = field(default="", repr=False)
    expires: datetime | None = None

    def expired(self, now: datetime) -> bool:
        return self.expires is not None and now >= self.expires


# A login returns the current credential. The bool is true if the server rejected the previous one.
# A login need not be thread-safe: `ReloadingCredentials` serialises the calls.
Login = Callable[[Cancel, BackgroundTasks, bool], Grant]

# A slow way to get a credential, such as running a plugin. It runs on its own thread, and its
# `Cancel` is set only when the client is closed.
Fetch = Callable[[Cancel, bool], Grant]


def fixed(authorization: str = "") -> Login:
    return lambda cancel, background, rejected: Grant(authorization)


def token_from(read: Callable[[], str], what: str) -> Login:
    """A login that calls `read` for the token each time. Raises now if the token is unusable."""
    bearer(read(), what)
    return lambda cancel, background, rejected: Grant(bearer(read(), what))


class RenewingLogin:
    """A login that caches the credential from `fetch` until it expires or is rejected.

    After the first rejection, it fetches again at once. Fetching may not help: `fetch` may fail, or
    the new credential may be expired or rejected too. The pause between fetches then doubles from
    1 s up to 30 s.

    If a caller's deadline passes, the fetch keeps running, and the next caller waits for the same
    fetch. Otherwise, a plugin that is slower than the callers' deadlines could never succeed.
    """

    def __init__(self, fetch: Fetch, clock: Clock) -> None:
        self._fetch = fetch
        self._clock = clock
        # An item is put here when the fetch ends or the waiting caller is cancelled. Unlike
        # `Event.set`, `SimpleQueue.put` is safe in a signal handler, which may be what cancels.
        self._wakeups = SimpleQueue[object]()
        # The latest fetch. Until it is done, only its thread changes the four fields below.
        self._running: Future[None] | None = None
        self._grant: Grant | None = None
        self._failure = ""  # the error message of the last fetch, if it failed
        self._fetched_at = float("-inf")
        self._pause = 0.0
        self._nobody_waits = False  # if true, no caller will see a failure, so it is logged
        on_fork(self, RenewingLogin._forget_fetch)

    def __call__(self, cancel: Cancel, background: BackgroundTasks, rejected: bool) -> Grant:
        if self._running is not None and not self._running.done():
            with suppress(Stopped):  # a clone may have started the fetch, and been closed
                self._wait(self._running, cancel)
            cancel.check()
        if self._grant and not rejected and not self._grant.expired(self._clock.now()):
            return self._grant
        since = self._clock.monotonic() - self._fetched_at
        if since >= max(self._pause, 0 if rejected else _MIN_PAUSE):
            if since >= 2 * _MAX_PAUSE:
                self._pause = 0.0
            self._nobody_waits = False
            self._wakeups = SimpleQueue()
            self._running = background.start(partial(self._renew, rejected=rejected))
            self._running.add_done_callback(self._wakeups.put)
            self._wait(self._running, cancel)
        if self._failure or self._grant is None:
            raise CredentialError(self._failure)
        return self._grant

    def _forget_fetch(self) -> None:
        """In a forked child, the thread that was running the fetch does not exist."""
        self._running = None

    def _wait(self, fetch: Future[None], cancel: Cancel) -> None:
        self._nobody_waits = False
        try:
            with cancel.calling(partial(self._wakeups.put, None)):
                while not fetch.done():
                    cancel.check()
                    if (seconds := cancel.time_left()) <= 0:
                        raise self._timed_out()
                    with suppress(Empty):
                        self._wakeups.get(timeout=min(seconds, threading.TIMEOUT_MAX))
        finally:
            self._nobody_waits = True
        fetch.result()

    def _timed_out(self) -> TransportError:
        before = f"; the last attempt failed: {self._failure}" if self._failure else ""
        return TransportError(f"timed out, waiting for new credentials{before}")

    def _renew(self, closed: Cancel, rejected: bool) -> None:
        try:
            self._grant = self._fetch(closed, rejected)
        except CredentialError as error:
            self._failure = str(error)
            self._set_pause(back_off=True)
            if self._nobody_waits and not closed.cancelled:
                log.warning("%s", error)
            raise
        self._failure = ""
        stale = self._grant.expired(self._clock.now())
        if stale and not self._pause:
            log.warning(
                "a new credential expired already at %s; check the clock", self._grant.expires
            )
        self._set_pause(back_off=rejected or stale)

    def _set_pause(self, *, back_off: bool) -> None:
        self._fetched_at = self._clock.monotonic()
        self._pause = min(max(2 * self._pause, _MIN_PAUSE), _MAX_PAUSE) if back_off else 0.0
