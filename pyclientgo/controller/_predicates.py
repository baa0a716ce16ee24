"""Filters that decide which changes are worth a reconcile."""

from collections.abc import Callable
from typing import Any, TypeAlias

from typing_extensions import TypeVar

from pyclientgo._checks import check_function
from pyclientgo.objects import LabelSelector, Object
from pyclientgo.objects._internal import as_label_selector

T = TypeVar("T", default=Any)

Predicate: TypeAlias = Callable[[Object[T] | None, Object[T] | None], bool]
"""`when(old, new)`: `old` is None for an add, and `new` is None for a delete."""


def resource_version_changed(old: Object[Any] | None, new: Object[Any] | None) -> bool:
    """True for every add, update and delete, but false for a resync."""
    return old is None or new is None or old.resource_version != new.resource_version


def generation_changed(old: Object[Any] | None, new: Object[Any] | None) -> bool:
    """True for adds, deletes, changes of spec and the start of a deletion, but not for a status.

    For a kind that does not count generations, such as ConfigMap, it is true for every change.
    """
    if old is None or new is None or not new.generation:
        return resource_version_changed(old, new)
    return (
        old.generation != new.generation
        or old.uid != new.uid
        or old.deletion_timestamp != new.deletion_timestamp
    )


def labels_changed(old: Object[Any] | None, new: Object[Any] | None) -> bool:
    """True for adds, deletes and changes of labels."""
    return old is None or new is None or old.labels != new.labels


def annotations_changed(old: Object[Any] | None, new: Object[Any] | None) -> bool:
    """True for adds, deletes and changes of annotations."""
    return old is None or new is None or old.annotations != new.annotations


def matches_labels(selector: str | LabelSelector) -> Predicate:
    """A predicate that is true if the object's latest labels match `selector`.

    So it is false for the update that removes the label.
    """
    parsed = as_label_selector(selector)

    def matches(old: Object[Any] | None, new: Object[Any] | None) -> bool:
        latest = old if new is None else new
        return latest is not None and parsed.matches(latest.labels)

    return matches


def all_of(*predicates: Predicate[T]) -> Predicate[T]:
    """A predicate that is true if all of `predicates` are."""
    for predicate in predicates:
        check_function("a predicate", predicate)
    return lambda old, new: all(predicate(old, new) for predicate in predicates)


def any_of(*predicates: Predicate[T]) -> Predicate[T]:
    """A predicate that is true if at least one of `predicates` is."""
    for predicate in predicates:
        check_function("a predicate", predicate)
    return lambda old, new: any(predicate(old, new) for predicate in predicates)


def negate(predicate: Predicate[T]) -> Predicate[T]:
    """A predicate that is true if `predicate` is false. That goes for adds and deletes too."""
    check_function("a predicate", predicate)
    return lambda old, new: not predicate(old, new)
