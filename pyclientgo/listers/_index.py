"""One index: a map from each value that an index function returns to the items that have it."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from pyclientgo._reporter import Reporter

V = TypeVar("V")


class Index(Generic[V]):
    """Not thread-safe: its `Indexer` holds a lock around every call."""

    def __init__(
        self, name: str, function: Callable[[V], Iterable[str]], reporter: Reporter
    ) -> None:
        self.function = function
        self.buckets: dict[str, dict[str, V]] = {}  # by value, then by key; none is empty
        self._name = name
        self._reporter = reporter
        # Each item's values, by key. With these, a removal need not call the function again, which
        # would decode the old item and might answer differently. A lone value is stored bare, which
        # saves a tuple per item.
        self._values: dict[str, str | tuple[str, ...]] = {}
        self._names: dict[str, str] = {}

    def values_of(self, item: V) -> tuple[str, ...]:
        return self._checked(self.function(item))

    @staticmethod
    def _checked(values: Iterable[str]) -> tuple[str, ...]:
        if type(values) is tuple and len(values) == 1 and type(values[0]) is str:
            return values
        if isinstance(values, str):
            raise TypeError("an index function returns a list of strings, not one string")
        try:
            found = tuple(values)
        except TypeError as error:
            if isinstance(values, Iterable):
                raise
            raise TypeError(f"an index function returns a list, not {values!r}") from error
        for value in found:
            if not isinstance(value, str):
                raise TypeError(f"index values are strings, not {type(value).__name__}")
        return found if len(found) < 2 else tuple(dict.fromkeys(found))

    def put(self, key: str, item: V) -> None:
        """Add or update an item. If the function fails, the item is left out of this index."""
        try:
            given = self.function(item)
            if type(last := self._values.get(key)) is str and given == (last,):
                self.buckets[last][key] = item  # the usual case: the value is unchanged
                return
            values = self._checked(given)
        except (Exception, SystemExit) as error:
            self._reporter.raised(f"the function of index {self._name!r}", key, error)
            values = ()
        stored = values[0] if len(values) == 1 else values
        if self._values.get(key, ()) != stored:
            self.remove(key)
            if values:
                self._values[key] = self._shared(stored)
        for value in values:
            self.buckets.setdefault(value, {})[key] = item

    def _shared(self, stored: str | tuple[str, ...]) -> str | tuple[str, ...]:
        """Share one string among a bucket's items. `sys.intern` leaks on free-threaded Python."""
        return self._names.setdefault(stored, stored) if isinstance(stored, str) else stored

    def remove(self, key: str) -> None:
        stored = self._values.pop(key, ())
        for value in (stored,) if isinstance(stored, str) else stored:
            bucket = self.buckets[value]
            del bucket[key]
            if not bucket:
                del self.buckets[value]
                self._names.pop(value, None)
