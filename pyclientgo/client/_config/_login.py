"""Sources of a user's credential, and the pace at which costly ones are asked again."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from pyclientgo._cancel import Cancel
from pyclientgo.client._config._files import log
from pyclientgo.client._config._headers import bearer
from pyclientgo.clock import Clock
from pyclientgo.errors import CredentialError

_MIN_PAUSE = 1.0
_MAX_PAUSE = 30.0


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
Login = Callable[[Cancel, bool], Grant]


def fixed(authorization: str = "") -> Login:
    return lambda cancel, rejected: Grant(authorization)


def token_from(read: Callable[[], str], what: str) -> Login:
    """A login that follows `read`. It fails now if the first token is unusable."""
    bearer(read(), what)
    return lambda cancel, rejected: Grant(bearer(read(), what))


class Renewing:
    """Keeps what `fetch` gives until it expires or is rejected.

    The first rejection renews at once. While renewing does not help, because `fetch` fails or its
    result is stale or rejected too, the pause between fetches doubles from 1 s to 30 s.
    """

    def __init__(self, fetch: Login, clock: Clock) -> None:
        self._fetch = fetch
        self._clock = clock
        self._grant: Grant | None = None
        self._failure = ""  # of the last fetch
        self._fetched_at = float("-inf")
        self._pause = 0.0

    def __call__(self, cancel: Cancel, rejected: bool) -> Grant:
        if self._grant and not rejected and not self._grant.expired(self._clock.now()):
            return self._grant
        since = self._clock.monotonic() - self._fetched_at
        if since >= max(self._pause, 0 if rejected else _MIN_PAUSE):
            if since >= 2 * _MAX_PAUSE:
                self._pause = 0.0
            self._renew(cancel, rejected)
        if self._failure or self._grant is None:
            raise CredentialError(self._failure)
        return self._grant

    def _renew(self, cancel: Cancel, rejected: bool) -> None:
        try:
            self._grant = self._fetch(cancel, rejected)
        except CredentialError as error:
            self._failure = str(error)
            self._rest(troubled=True)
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
