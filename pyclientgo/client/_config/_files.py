"""Reading the small text files that hold settings and secrets."""

import json
import logging
from collections.abc import Callable
from pathlib import Path

from pyclientgo._reporter import Reporter
from pyclientgo.clock import Clock
from pyclientgo.errors import ConfigError, CredentialError

log = logging.getLogger("pyclientgo.credentials")

_MAX_BYTES = 64 << 20


def decode(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    return data.decode(json.detect_encoding(data))


def read_text(path: Path, what: str, error: type[ConfigError] = CredentialError) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except (OSError, ValueError) as cause:
        reason = cause.strerror if isinstance(cause, OSError) else cause
        raise error(f"cannot read the {what} {path}: {reason}") from cause
    if len(data) > _MAX_BYTES:
        raise error(f"the {what} {path} is larger than {_MAX_BYTES >> 20} MiB")
    try:
        return decode(data)
    except UnicodeDecodeError as cause:
        line = data.count(b"\n", 0, cause.start) + 1
    # Raise outside the `except` block, so that the cause is not chained. It holds the whole file.
    raise error(f"the {what} {path} is not UTF-8 or UTF-16 text (line {line}); save it as UTF-8")


class ReloadLog:
    """Logs the failures to reload one credential, and the first success after them."""

    def __init__(self) -> None:
        self._reporter = Reporter(log, Clock())
        self._failure = ""

    def failed(self, error: Exception) -> None:
        self._failure = str(error)
        self._reporter.report(self._failure, f"{error}; still using the previous credentials")

    def succeeded(self) -> None:
        if self._failure:
            self._reporter.flush()
            log.info("resolved: %s", self._failure)
            self._failure = ""


def reloading_reader(path: Path, what: str, fallback: str = "") -> Callable[[], str]:
    """Return a function that reads the file's current content, stripped of outer white space.

    A file may be missing or empty for a moment while it is being replaced. The function then
    returns the content that it last read, or else `fallback`. If it has neither, it raises
    `CredentialError`.

    The function is not thread-safe: `ReloadingCredentials` serialises the calls.
    """
    last, reload_log = fallback, ReloadLog()

    def read() -> str:
        nonlocal last
        try:
            if not (text := read_text(path, what).strip()):
                raise CredentialError(f"the {what} {path} is empty")
        except CredentialError as error:
            if not last:
                raise
            reload_log.failed(error)
        else:
            last = text
            reload_log.succeeded()
        return last

    return read
