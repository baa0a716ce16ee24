"""Finds the fields in a handler's result that the schema lacks, and guesses what was meant."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pyclientgo.objects._internal import letters_of
from pyclientgo.webhooks._schema import ANY, member_schema

_MAX_LISTED = 5


@dataclass(frozen=True)
class UnknownField:
    """A field that the API server would prune."""

    path: str  # such as `spec.routes[*].hots`; list indexes and the keys of maps appear as `*`
    meant: str | None  # a field with a similar name that the schema has and the result lacks
    is_in_source: bool

    @property
    def is_passed_on(self) -> bool:
        """Whether a converter seems to have copied the field from its input on purpose."""
        return self.is_in_source and self.meant is None

    def __str__(self) -> str:
        return repr(self.path) + (f" (did you mean {self.meant!r}?)" if self.meant else "")


def unknown_fields(
    value: Any, schema: dict[str, Any], source: dict[str, Any] | None = None, path: str = ""
) -> Iterator[UnknownField]:
    """Yield each field of `value` that `schema` lacks, unless it is null.

    `source` is the schema at the same path in the version that `value` was converted from, if any.
    """
    if schema is ANY:
        return
    if isinstance(value, list):
        items, source_items = schema.get("items", ANY), source and source.get("items", ANY)
        for item in value:
            yield from unknown_fields(item, items, source_items, f"{path}[*]")
    elif isinstance(value, dict):
        known = schema.get("properties", {})
        for name, member in value.items():
            in_source = member_schema(source, name) if source else None
            if (inner := member_schema(schema, name)) is not None:
                step = name if name in known else "*"
                yield from unknown_fields(member, inner, in_source, f"{path}.{step}")
            elif member is not None:
                lacking = {other for other in known if value.get(other) is None}
                if source and in_source is not None:
                    # Two fields of the source version are not misspellings of each other.
                    lacking -= source.get("properties", {}).keys()
                where = f"{path}.{name}".removeprefix(".")
                yield UnknownField(where, _closest(name, lacking), in_source is not None)


def listed(fields: Iterable[UnknownField]) -> str:
    """Describe the first few distinct fields for a log line, likely misspellings first."""
    ordered = sorted(set(fields), key=lambda field: (field.meant is None, field.path))
    more = len(ordered) - _MAX_LISTED
    return ", ".join(map(str, ordered[:_MAX_LISTED])) + (f" and {more} more" if more > 0 else "")


def _closest(name: str, names: Iterable[str]) -> str | None:
    by_letters = {letters_of(other): other for other in names}
    close = difflib.get_close_matches(letters_of(name), by_letters, n=1, cutoff=0.75)
    return by_letters[close[0]] if close else None
