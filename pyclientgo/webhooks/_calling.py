"""What admission and conversion share for calling a user's handler and logging its failure."""

import logging
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyclientgo._reporter import Reporter
from pyclientgo.clock import Clock

log = logging.getLogger("pyclientgo.webhooks")


class BadReview(Exception):
    """The request is not a review that this URL path can answer.

    The message never quotes the request, which could contain a Secret.
    """


@dataclass(frozen=True)
class Environment:
    """The services that the manager provides to handlers.

    Both functions block, and are interrupted when the `ambient` cancellation is set.
    """

    result: Callable[[Any], Any]
    """Takes what a handler returned. If that is awaitable, awaits it on the manager's loop."""
    wait_for_caches: Callable[[], None]
    """Returns once the caches have synced."""


class RedactingReporter(Reporter):
    """A `Reporter` that leaves the text of a handler's exception out of the log."""

    def __init__(self) -> None:
        super().__init__(log, Clock())

    def raised(self, what: str, subject: object, error: BaseException) -> None:
        """Log only the exception's class and stack. Its text and causes may quote the object."""
        frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
        name = type(error).__name__
        message = f"{what} raised {name} for {subject}, at:\n{frames}"
        self.report((what, name, frames), message, level=logging.ERROR)
