"""Telling a watch that merely ended from watches that do not work. Nothing here does I/O.

A single ending proves little. Load balancers drop connections all the time. And a kind that has not
changed since it was listed gets no bookmarks, so its watch is as silent as a dead one.
"""

import enum
from dataclasses import dataclass, replace

from pyclientgo.client._internal import Silence
from pyclientgo.errors import Error, TransportError
from pyclientgo.informers._settings import Settings

SHORT_WATCH = 1.0

_SHORTEST_TRIAL = 2


class Outcome(enum.Enum):
    DELIVERED = enum.auto()
    """The watch worked, whether the server or the network ended it."""
    EMPTY = enum.auto()
    """The watch stayed open, but not a byte came. The kind may just be quiet."""
    FUTILE = enum.auto()
    """The watch ended at once, or in the middle of an event, with no newer resourceVersion."""
    BLOCKED = enum.auto()
    """The server was asked to end the watch early, and even the end did not reach us."""
    FAILED = enum.auto()
    """The server sent an error, or something that makes no sense."""


@dataclass
class Ending:
    """How one watch went."""

    was_trial: bool
    lasted: float = 0
    advanced: bool = False  # it brought a newer resourceVersion
    empty: bool = True  # not a byte came after the headers
    torn: bool = False  # it ended in the middle of an event
    error: Error | None = None

    @property
    def timed_out(self) -> bool:
        return isinstance(self.error, Silence)

    @property
    def was_short(self) -> bool:
        return self.lasted < SHORT_WATCH and not self.timed_out and not self.advanced

    @property
    def outcome(self) -> Outcome:
        if self.error is not None and not isinstance(self.error, TransportError):
            return Outcome.FAILED
        if self.was_trial and self.timed_out and self.empty:
            return Outcome.BLOCKED
        if self.was_short or (self.torn and not self.advanced):
            return Outcome.FUTILE
        return Outcome.EMPTY if self.empty else Outcome.DELIVERED

    def failure(self) -> Error:
        """The error to report, if the outcome is futile, blocked or failed."""
        if self.outcome is Outcome.BLOCKED:
            text = "watches open but deliver nothing, as when a proxy buffers responses"
            return TransportError(text)
        if self.outcome is Outcome.FUTILE and self.torn:
            return TransportError(f"the stream ended inside an event: {self.error or 'closed'}")
        return self.error or TransportError("the server closed the watch at once")


@dataclass(frozen=True)
class Streak:
    """A summary of the watches since the last one that worked. It shapes the next watch."""

    futile: int = 0  # how many ended as FUTILE
    empty: int = 0  # how many ended as EMPTY
    # If set, the next watch is a trial, which the server is asked to end after this many seconds.
    # Ending it flushes a proxy's buffer. If even the end does not arrive, the connection is at
    # fault, and the kind is not merely quiet.
    trial_seconds: int = 0
    # The last watch failed although it had opened. So the next counts as a recovery only once it
    # has advanced, or has stayed open for this many seconds.
    recovery_seconds: float = 0

    def after(self, ending: Ending, settings: Settings) -> "Streak":
        lasted = settings.idle_timeout if ending.timed_out else ending.lasted
        recovery = min(SHORT_WATCH, settings.max_backoff) + 2 * lasted
        trial = int(min(lasted, settings.idle_timeout) / 2)
        if ending.error is None or trial < _SHORTEST_TRIAL:
            trial = 0
        match ending.outcome:
            case Outcome.DELIVERED:
                return Streak()
            case Outcome.EMPTY:
                return Streak(empty=self.empty + 1, trial_seconds=trial)
            case Outcome.FUTILE:
                return Streak(self.futile + 1, self.empty, recovery_seconds=recovery)
            case Outcome.BLOCKED:
                return replace(self, trial_seconds=trial, recovery_seconds=recovery)
            case Outcome.FAILED:
                recovery = recovery if ending.was_short else 0
                return replace(self, trial_seconds=0, recovery_seconds=recovery)
