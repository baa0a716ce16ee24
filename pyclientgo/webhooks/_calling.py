"""Calling a user's handler, and reporting its failure without quoting the review."""

import logging
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyclientgo._reporter import Reporter
from pyclientgo.clock import Clock

log = logging.getLogger("pyclientgo.webhooks")


class BadReview(Exception):
    """The request is not a review that this path answers. The message quotes none of it."""


@dataclass(frozen=True)
class Environment:
    """What handlers need from their manager. Both block, and end with the ambient cancellation."""

    result: Callable[[Any], Any]
    """Gives a handler's result, after awaiting it on the manager's loop if it is awaitable."""
    wait_for_caches: Callable[[], None]
    """Returns once the caches have been filled."""


class RedactingReporter(Reporter):
    def __init__(self) -> None:
        super().__init__(log, Clock())

    def raised(self, what: str, subject: object, error: BaseException) -> None:
        """Log the frames and the class. An error's text and its causes may quote the object."""
        frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
        name = type(error).__name__
        message = f"{what} raised {name} for {subject}, at:\n{frames}"
        self.report((what, name, frames), message, level=logging.ERROR)
