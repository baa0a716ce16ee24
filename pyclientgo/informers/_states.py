"""The states of a reflector. The table in `_reflector.py` says how each leads to the next."""

import enum
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TypeAlias

from pyclientgo.client._internal import Stream, WatchEvent


class Trust(enum.IntEnum):
    """How much a snapshot may rely on what was seen before it. Less is safer, and costs more."""

    NOTHING = 0
    """etcd may have gone back in time, so even equal resourceVersions prove nothing."""
    OBJECTS = 1
    """Ask for the present state. An object whose resourceVersion is unchanged is not decoded."""
    VERSION = 2
    """Also name the last resourceVersion, so that the server can answer from its own cache."""


@dataclass(frozen=True)
class Listing:
    """Taking a snapshot by list."""

    trust: Trust


@dataclass(frozen=True)
class Streaming:
    """Taking a snapshot from the initial events of a watch."""

    trust: Trust


@dataclass(frozen=True)
class Opening:
    """Opening a watch from the store's resourceVersion."""


@dataclass(frozen=True)
class Watching:
    """Applying the events of an open watch.

    This state must never be skipped, because its step is what closes `connection`.
    """

    connection: ExitStack
    stream: Stream
    began: float
    is_trial: bool = False  # the server is to end it early, which tests the connection
    pending: Iterable[WatchEvent] = ()  # read along with the end of a streamed snapshot


@dataclass(frozen=True)
class CheckingVersion:
    """Asking whether the server has gone back in time.

    After an etcd restore, the server accepts a watch from a version that it has not reached, and
    then sends nothing.
    """


@dataclass(frozen=True)
class CheckingKind:
    """Asking discovery whether `error` really means that an optional kind is not installed."""

    error: Exception
    trust: Trust


@dataclass(frozen=True)
class Absent:
    """Waiting, with an empty store, for an optional kind to be installed."""


@dataclass(frozen=True)
class Pausing:
    """Waiting after a failure."""

    seconds: float
    then: "Active"


@dataclass(frozen=True)
class Ended:
    """The reflector was stopped, or its client was closed."""


Active: TypeAlias = (
    Listing | Streaming | Opening | Watching | CheckingVersion | CheckingKind | Absent | Pausing
)
State: TypeAlias = Active | Ended
