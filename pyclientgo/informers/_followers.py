"""Following one key of a cache, for `wait_until`. Changes to other keys cost a follower nothing."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Self

from pyclientgo._fork import on_fork
from pyclientgo.informers._inbox import Change
from pyclientgo.objects._internal import Record


class Follower:
    """Collects the states of one key, with None for absence, until its `with` block ends.

    `wake` is called after each state, and on closing. It must not block.
    """

    def __init__(self, followers: "Followers", key: str, wake: Callable[[], object]) -> None:
        self.key = key
        self.states: deque[Record | None] = deque()
        self.closed = False  # no more states will come
        self._followers = followers
        self._wake = wake

    def put(self, state: Record | None) -> None:
        self.states.append(state)
        self._wake()

    def close(self) -> None:
        self.closed = True
        self._wake()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._followers.remove(self)


class Followers:
    """A cache's followers, by key. Thread-safe.

    It has a lock of its own, so a follower that leaves never waits for the cache's lock.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()  # guards the fields below; a signal handler may re-enter
        self.by_key: dict[str, list[Follower]] = {}  # no list is empty
        self._closed = False
        on_fork(self)

    def add(self, follower: Follower) -> None:
        with self._lock:
            if not follower.closed:  # a cancelled task may have left already
                self.by_key.setdefault(follower.key, []).append(follower)
            if self._closed:
                follower.close()

    def remove(self, follower: Follower) -> None:
        with self._lock:
            follower.closed = True
            if follower in (others := self.by_key.get(follower.key, [])):
                others.remove(follower)
                if not others:
                    del self.by_key[follower.key]

    def all(self) -> list[Follower]:
        with self._lock:
            return [follower for followers in self.by_key.values() for follower in followers]

    def tell(self, changes: Iterable[Change]) -> None:
        with self._lock:
            for change in changes:
                if change.old is not change.new and (record := change.new or change.old):
                    for follower in self.by_key.get(record.key, ()):
                        follower.put(change.new)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for follower in self.all():
                follower.close()
