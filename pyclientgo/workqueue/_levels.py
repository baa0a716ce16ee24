"""The order in which waiting items come out."""

from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Levels(Generic[T]):
    """Distinct items, highest priority first and in order of arrival within one. Not thread-safe.

    A heap would do, but its cost grows with the backlog, and a backlog is when speed matters.
    """

    def __init__(self) -> None:
        self.priorities: dict[T, int] = {}  # the priority of every item
        self._levels: dict[int, OrderedDict[T, None]] = {}  # by priority; never empty
        self._ascending: list[int] = []  # the keys of _levels

    def put(self, item: T, priority: int) -> None:
        """Insert `item`, which must not be present, after the others of that priority."""
        self.priorities[item] = priority
        level = self._levels.get(priority)
        if level is None:
            level = self._levels[priority] = OrderedDict()
            insort(self._ascending, priority)
        level[item] = None

    def pop(self) -> tuple[T, int]:
        """Remove the first item, of which there must be one, and return it with its priority."""
        priority = self._ascending[-1]
        level = self._levels[priority]
        item = level.popitem(last=False)[0]
        if not level:
            del self._levels[self._ascending.pop()]
        del self.priorities[item]
        return item, priority

    def remove(self, item: T) -> None:
        priority = self.priorities.pop(item)
        level = self._levels[priority]
        del level[item]
        if not level:
            del self._levels[priority], self._ascending[bisect_left(self._ascending, priority)]

    def sizes(self) -> dict[int, int]:
        return {priority: len(level) for priority, level in self._levels.items()}
