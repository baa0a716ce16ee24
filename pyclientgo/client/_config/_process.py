"""Running a plugin under a deadline, in a way that can be interrupted."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pyclientgo._cancel import Cancel
from pyclientgo.clock import Clock

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.2
_MAX_OUTPUT = 1 << 20


@dataclass
class Outcome:
    failure: str = ""  # how it went wrong, as the end of a sentence
    stdout: bytes = field(default=b"", repr=False)
    stderr: bytes = field(default=b"", repr=False)


def run(
    argv: Sequence[str],
    env: Mapping[str, str],
    *,
    interactive: bool,
    timeout: float,
    cancel: Cancel,
    clock: Clock,
) -> Outcome:
    """Run to the end, or else end the process. Raises `OSError` if it cannot start, or `Stopped`.

    Its standard error is also passed on as it comes, since login prompts appear there.
    """
    # In a session of its own the plugin can be ended with its children, but loses the terminal.
    detached = not any(map(os.isatty, (0, 1, 2)))
    deadline = clock.monotonic() + timeout
    process = subprocess.Popen(
        argv,
        env=env,
        stdin=None if interactive else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=detached,
    )
    outcome = Outcome()
    try:
        while not _collect(process, outcome):
            cancel.check()
            if len(outcome.stdout) + len(outcome.stderr) > _MAX_OUTPUT:
                outcome.failure = f"printed more than {_MAX_OUTPUT >> 20} MiB"
                return outcome
            if clock.monotonic() >= deadline:
                outcome.failure = f"did not finish within {timeout:g} s"
                return outcome
    finally:
        _end(process, detached)
    if (code := process.returncode) != 0:
        outcome.failure = f"exited with status {code}" if code > 0 else f"died of signal {-code}"
    return outcome


def _collect(process: subprocess.Popen[bytes], outcome: Outcome) -> bool:
    """Gather output for a moment. True once the process has exited and its output is in."""
    # An agent that the plugin leaves running may hold the pipes open, so do not wait for their end.
    finished = process.poll() is not None
    try:
        stdout, stderr = process.communicate(timeout=_POLL_SECONDS)
        finished = True
    except subprocess.TimeoutExpired as partial:
        stdout, stderr = partial.stdout or b"", partial.stderr or b""
    if news := stderr[len(outcome.stderr) : _MAX_OUTPUT]:
        with suppress(AttributeError, OSError, ValueError):  # ours is absent, broken or closed
            sys.stderr.write(news.decode(errors="replace"))
            sys.stderr.flush()
    outcome.stdout, outcome.stderr = stdout, stderr
    return finished


def _end(process: subprocess.Popen[bytes], detached: bool) -> None:
    if process.poll() is None:
        _send(process, detached, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
        _send(process, detached, getattr(signal, "SIGKILL", signal.SIGTERM))
        process.wait()
    # On Windows, threads read the pipes and close them; closing one under its reader would block.
    if sys.platform != "win32":
        for pipe in filter(None, (process.stdout, process.stderr)):
            pipe.close()


def _send(process: subprocess.Popen[bytes], detached: bool, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if detached and sys.platform != "win32":
            os.killpg(process.pid, number)
        else:
            process.send_signal(number)
