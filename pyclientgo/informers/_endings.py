"""Telling a watch that ended from watches that do not work.

No one ending proves much: load balancers drop connections, and a kind that has not changed since
it was listed gets no bookmarks, so its watch is as silent as a dead one.
"""

from dataclasses import dataclass

from pyclientgo.client._backend import Silence
from pyclientgo.errors import Error, TransportError
from pyclientgo.informers._settings import Settings

SHORT_WATCH = 1.0

_SHORTEST_PROBE = 2
_FAILURES_PER_SNAPSHOT = 3


@dataclass
class Ending:
    """How one watch went."""

    lasted: float = 0
    advanced: bool = False  # it moved the resourceVersion on
    empty: bool = True  # not a byte came after the headers
    torn: bool = False  # the last bytes completed no event
    error: Error | None = None


@dataclass(frozen=True)
class Verdict:
    """What follows from an ending."""

    failure: Error | None = None
    # Lists may get through where watches do not.
    snapshot: bool = False
    # The next watch clears the failure only once it has advanced, or has been open for this long.
    probation: float = 0
    # Have the server end the next watch after this many seconds. That flushes a proxy's buffer,
    # and if not even the end arrives, the silence is not the server's.
    probe: int = 0
    # A server that has gone back in time accepts a watch from its future, and says nothing.
    doubt_version: bool = False


class Judge:
    """Weighs each ending against those before it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._probing = False
        self._failures = 0  # in a row
        self._empties = 0  # in a row, not counting short ones

    def judge(self, ending: Ending) -> Verdict:
        error = ending.error
        silent = isinstance(error, Silence)
        lasted = self._settings.idle_timeout if silent else ending.lasted
        short = lasted < SHORT_WATCH and not silent and not ending.advanced
        probation = min(SHORT_WATCH, self._settings.max_backoff) + 2 * lasted
        probe = int(min(lasted, self._settings.idle_timeout) / 2)
        if error is None or not ending.empty or probe < _SHORTEST_PROBE:
            probe = 0
        was_probe, self._probing = self._probing, False

        if error is not None and not isinstance(error, TransportError):
            return Verdict(error, probation=probation if short else 0)
        self._probing = bool(probe)
        if was_probe and silent and ending.empty:
            text = "watches open but deliver nothing, as when a proxy buffers responses"
            return Verdict(TransportError(text), True, probation, probe)
        if short or (ending.torn and not ending.advanced):
            self._failures += 1
            if ending.torn:
                error = TransportError(f"the stream ended inside an event: {error or 'closed'}")
            failure = error or TransportError("the server closed the watch at once")
            return Verdict(failure, self._failures % _FAILURES_PER_SNAPSHOT == 0, probation)
        self._failures = 0
        self._empties = self._empties + 1 if ending.empty else 0
        return Verdict(probe=probe, doubt_version=ending.empty and self._empties % 2 == 0)
