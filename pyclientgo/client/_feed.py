"""Listing and watching one collection, as raw JSON. Informers read only through this module."""

import builtins
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

from msgspec import Raw

from pyclientgo._cancel import Cancel
from pyclientgo.client._backend import Response
from pyclientgo.client._dispatch import Dispatcher
from pyclientgo.client._framing import EventFramer, ListMetadata, WatchEvent, read_list
from pyclientgo.client._request import Request, Target
from pyclientgo.errors import Expired
from pyclientgo.objects import FieldSelector, Kind, LabelSelector, Resource
from pyclientgo.objects._internal import as_label_selector

X = TypeVar("X")

PAGE_SIZE = 500

_METADATA_ONLY = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"


@dataclass(frozen=True)
class Query:
    """Which objects to list or watch, and whether to fetch only their metadata."""

    resource: Resource[Any]
    namespace: str | None
    labels: LabelSelector
    fields: FieldSelector
    metadata_only: bool

    @property
    def selectors(self) -> dict[str, str]:
        """The label and field selectors, as query parameters."""
        selectors = {"labelSelector": str(self.labels), "fieldSelector": str(self.fields)}
        return {name: text for name, text in selectors.items() if text}


class Gap(Expired):
    """The source skipped some changes on purpose. The informer can list again without a pause."""


class Stream:
    """The events of an open watch."""

    def __init__(self, response: Response) -> None:
        self._response = response
        self._framer = EventFramer()

    def read(self, timeout: float) -> Iterator[WatchEvent] | None:
        """Wait for more of the stream, and return the events that it completes, if any.

        Returns None at the end of the stream. Raises `Silence` if nothing arrives within `timeout`.
        """
        self._response.timeout = timeout
        piece = self._response.read()
        return self._framer.feed(piece) if piece else None


class Source(Protocol):
    """Something that an informer can list and watch: a `Client`, or a `FakeSource` in tests."""

    def resolve(self, kind: Kind[X]) -> Resource[X]: ...

    def _feed(self, query: Query) -> "Feed": ...


def check_source(client: Source) -> Source:
    if not hasattr(client, "_feed"):
        raise TypeError(
            f"client must be a pyclientgo Client, not {type(client).__name__}; "
            "an official ApiClient can be wrapped as Client(api_client)"
        )
    return client


def feed_of(source: Source, query: Query) -> "Feed":
    """Return the feed that lists and watches the objects that `query` selects."""
    return source._feed(query)


class Feed:
    """Lists and watches the objects that one `Query` selects."""

    def __init__(self, dispatcher: Dispatcher, query: Query) -> None:
        self._dispatcher = dispatcher
        self._query = query

    def list(
        self,
        convert: Callable[[Raw], X],
        *,
        resource_version: str,
        page_size: int | None,
        timeout: float,
        retries: int,
        cancel: Cancel,
    ) -> tuple[builtins.list[X], str]:
        """Return all the objects and the list's resourceVersion.

        Each object is passed through `convert` as soon as it arrives.
        """
        found: list[X] = []

        def take(items: Iterable[Raw]) -> None:
            found.extend(map(convert, items))

        fetch = partial(self._page, take=take, timeout=timeout, retries=retries, cancel=cancel)
        start = {"resourceVersion": resource_version} if resource_version else {}
        limit = {"limit": str(page_size)} if page_size else {}
        first = page = fetch(start | limit)
        while page.next_page:
            try:
                page = fetch(limit | {"continue": page.next_page})
            except Expired:
                # Paging took longer than the server keeps history. That might happen again, so
                # fetch everything in one request.
                found.clear()
                first = page = fetch(start)
        return found, first.resource_version

    def present_version(self, *, timeout: float, cancel: Cancel) -> str:
        """Ask for the latest resourceVersion of the server's storage, with a one-item list."""
        # Keep the field selector, because permissions can depend on it. Drop the label selector,
        # which would only make the server search for longer.
        query = replace(self._query, labels=as_label_selector(None), metadata_only=True)
        cheap = Feed(self._dispatcher, query)
        return cheap._page({"limit": "1"}, lambda _: None, timeout, 0, cancel).resource_version

    def _page(
        self,
        parameters: dict[str, str],
        take: Callable[[Iterable[Raw]], object],
        timeout: float,
        retries: int,
        cancel: Cancel,
    ) -> ListMetadata:
        with self._open(parameters, "List", timeout, retries, cancel) as response:
            return read_list(response.read, take)

    @contextmanager
    def watch(
        self, parameters: dict[str, str], *, timeout: float, cancel: Cancel
    ) -> Iterator[Stream]:
        """Open a watch, without retries. `timeout` limits the wait for the response's headers."""
        with self._open({"watch": "true", **parameters}, "", timeout, 0, cancel) as response:
            yield Stream(response)

    def _open(
        self, parameters: dict[str, str], suffix: str, timeout: float, retries: int, cancel: Cancel
    ) -> AbstractContextManager[Response]:
        query = self._query
        resource = self._dispatcher.discovery.resolve(query.resource, cancel)
        request = Request.to(
            "GET",
            Target(resource, query.namespace or ""),
            query.selectors | parameters,
            accept=_METADATA_ONLY.format(suffix) if query.metadata_only else "application/json",
            timeout=timeout,
            slow="watch" not in parameters,
            retries=retries,
        )
        return self._dispatcher.open(request, cancel)
