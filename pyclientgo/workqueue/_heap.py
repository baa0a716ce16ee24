"""A heap whose items can be found, moved and removed."""

import itertools
from collections.abc import Hashable
from heapq import heapify, heappop, heappush
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)

_SLACK = 32  # this many dead entries are always tolerated, to avoid rebuilding small heaps


class KeyedHeap(Generic[T]):
    """Distinct items, lowest rank first and in order of arrival within a rank. Not thread-safe."""

    def __init__(self) -> None:
        # Each item's live entry: (rank, arrival, item). Arrivals differ, so items are not compared.
        self.entries: dict[T, tuple[float, int, T]] = {}
        self._heap: list[tuple[float, int, T]] = []  # the live entries and some dead ones
        self._arrivals = itertools.count()

    def put(self, item: T, rank: float) -> None:
        """Insert `item` after the others of that rank. If it is present, it is moved."""
        moved = item in self.entries
        entry = self.entries[item] = (rank, next(self._arrivals), item)
        heappush(self._heap, entry)
        if moved:
            self._compact()

    def first(self) -> tuple[float, int, T]:
        """The entry that `pop` would take. The heap must not be empty."""
        heap = self._heap
        while self.entries.get(heap[0][2]) is not heap[0]:
            heappop(heap)
        return heap[0]

    def pop(self) -> tuple[float, T]:
        """Remove the first item, and return its rank and the item. The heap must not be empty."""
        rank, _, item = self.first()
        heappop(self._heap)
        del self.entries[item]
        return rank, item

    def discard(self, item: T) -> None:
        if self.entries.pop(item, None) is not None:
            self._compact()

    def _compact(self) -> None:
        # A dead entry is normally dropped when it reaches the top, which may take very long.
        if len(self._heap) > 2 * len(self.entries) + _SLACK:
            self._heap = list(self.entries.values())
            heapify(self._heap)
