"""The pauses between a reflector's failed attempts."""

import random


class Backoff:
    """Doubles up to a limit. Jitter adds up to as much again, so that replicas spread out."""

    def __init__(self, first: float, limit: float) -> None:
        self._first = first
        self._limit = limit
        self._next = first

    def step(self) -> float:
        pause, self._next = self._next, min(2 * self._next, self._limit)
        return pause * (1 + random.random())

    def reset(self) -> None:
        self._next = self._first
