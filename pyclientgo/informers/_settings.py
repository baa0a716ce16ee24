"""The options of reflectors and informers, checked once."""

import difflib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypedDict

from pyclientgo._checks import (
    check_count,
    check_function,
    check_name,
    check_positive,
    check_seconds,
)
from pyclientgo.client._internal import segment
from pyclientgo.objects import FieldSelector, Kind, LabelSelector, Resource
from pyclientgo.objects._internal import as_field_selector, as_label_selector

Transform: TypeAlias = Callable[[dict[str, Any]], dict[str, Any] | None]


class ReflectorOptions(TypedDict, total=False):
    label_selector: str | LabelSelector | None
    field_selector: str | FieldSelector | None
    metadata_only: bool
    transform: Transform | None
    name: str | None
    cache_fields: bool
    streaming: bool
    page_size: int | None
    idle_timeout: float
    min_backoff: float
    max_backoff: float


class InformerOptions(ReflectorOptions, total=False):
    namespaces: Iterable[str] | None
    optional: bool
    resync: float


@dataclass(frozen=True)
class Settings:
    resource: Resource[Any]
    namespaces: tuple[str, ...]  # empty for all of them
    label_selector: LabelSelector
    field_selector: FieldSelector
    metadata_only: bool = False
    transform: Transform | None = None
    optional: bool = False
    name: str | None = None
    resync: float = 0
    cache_fields: bool = False
    streaming: bool = False
    page_size: int | None = None
    # The server sends a bookmark each minute, so a longer silence means a dead connection.
    idle_timeout: float = 70
    min_backoff: float = 0.8
    max_backoff: float = 15

    @staticmethod
    def parse(kind: Kind[Any], options: Mapping[str, Any]) -> "Settings":
        known = InformerOptions.__annotations__
        for name in options.keys() - known.keys():
            guesses = difflib.get_close_matches(name, known, n=1, cutoff=0.5)
            hint = f"did you mean {guesses[0]}=?" if guesses else f"options: {', '.join(known)}"
            raise TypeError(f"there is no option {name}=; {hint}")
        rest = dict(options)
        if "max_backoff" in rest:
            limit = check_positive("max_backoff", rest["max_backoff"])
            rest.setdefault("min_backoff", min(limit, Settings.min_backoff))
        return Settings(
            Resource.of(kind),
            check_namespaces(rest.pop("namespaces", None)),
            as_label_selector(rest.pop("label_selector", None)),
            as_field_selector(rest.pop("field_selector", None)),
            **rest,
        )

    def __post_init__(self) -> None:
        if self.namespaces and self.resource.namespaced is False:
            raise ValueError(f"{self.resource} is cluster-scoped, so it has no namespaces")
        if self.transform is not None:
            check_function("transform", self.transform)
        if not isinstance(self.optional, bool):
            raise TypeError(f"optional must be True or False, not {self.optional!r}")
        if self.name is not None:
            check_name(self.name)
        if self.page_size is not None:
            check_count("page_size", self.page_size, 1)
        check_seconds("resync", self.resync)
        check_positive("idle_timeout", self.idle_timeout)
        if check_positive("min_backoff", self.min_backoff) > self.max_backoff:
            raise ValueError(f"min_backoff is above max_backoff, which is {self.max_backoff}")

    def caches_the_same_as(self, other: "Settings") -> bool:
        same_plural = _same_plural(self.resource, other.resource)
        return same_plural and self._contents == other._contents

    @property
    def _contents(self) -> tuple[object, ...]:
        selection = (self.namespaces, self.label_selector, self.field_selector)
        return (self.resource, *selection, self.metadata_only, self.transform, self.optional)

    @property
    def title(self) -> str:
        """The given name, or one such as `Deployment.apps[team-a;app=web]`."""
        details = [",".join(self.namespaces), str(self.label_selector), str(self.field_selector)]
        details.append("metadata" if self.metadata_only else "")
        details.append(getattr(self.transform, "__name__", ""))
        kind = f"{self.resource.kind}.{self.resource.group}".rstrip(".")
        return self.name or (f"{kind}[{';'.join(filter(None, details))}]" if any(details) else kind)


def _same_plural(one: Resource[Any], other: Resource[Any]) -> bool:
    """Whether both mean the same URL. One kind can have two plurals, as OpenShift's Template does.

    Where the plural is left out, discovery prefers the one that is spelt like the kind.
    """
    if (one.plural is None) == (other.plural is None):
        return one.plural == other.plural
    kind = one.kind.lower()
    return (one.plural or other.plural) in (f"{kind}s", f"{kind}es", f"{kind[:-1]}ies")


def check_namespaces(names: Iterable[str] | None) -> tuple[str, ...]:
    if names is None:
        return ()
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise TypeError(f"namespaces is a list, as in namespaces=[{names!r}]")
    names = list(names)
    if not names:
        raise ValueError("namespaces is empty; leave it out to watch all of them")
    for name in names:
        segment("namespace", name)
    return tuple(sorted(set(names)))
