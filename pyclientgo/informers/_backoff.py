"""The pauses between a reflector's failed attempts."""

import random

from pyclientgo import errors

_MAX_RETRY_AFTER = 300.0
_UNAUTHORIZED_SECONDS = (3, 4)


class Backoff:
    """Exponential backoff: each pause is twice as long as the last, up to a limit.

    A random 0 to 100% is added to each, so that replicas do not all retry at once.
    """

    def __init__(self, first: float, limit: float) -> None:
        self._first = first
        self._limit = limit
        self._next = first

    def pause_after(self, error: Exception) -> float:
        pause = self._next * (1 + random.random())
        self._next = min(2 * self._next, self._limit)
        if isinstance(error, errors.Unauthorized):  # the next attempt reloads the credentials
            return min(pause, random.uniform(*_UNAUTHORIZED_SECONDS))
        asked = error.retry_after if isinstance(error, errors.ApiError) else None
        return max(pause, min(asked or 0, _MAX_RETRY_AFTER))

    def reset(self) -> None:
        self._next = self._first
