"""Running a plugin's process with a time limit, so that another thread can cancel it."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

from pyclientgo._cancel import Cancel
from pyclientgo.clock import Clock

_GRACE_SECONDS = 0.2  # between SIGTERM and SIGKILL
_MAX_OUTPUT = 1 << 20


@dataclass
class ProcessResult:
    failure: str  # empty after a success; otherwise a phrase such as "exited with status 1"
    stdout: bytes = field(repr=False)
    stderr: bytes = field(repr=False)


def run(
    argv: Sequence[str],
    env: Mapping[str, str],
    *,
    interactive: bool,
    timeout: float,
    cancel: Cancel,
    clock: Clock,
) -> ProcessResult:
    """Run a process and wait for it. Kill it if it takes too long or prints too much.

    Raises `OSError` if the process cannot start. If `cancel` is set, kills the process and raises
    `Stopped`. The process's standard error is also copied to `sys.stderr` as it arrives, because
    plugins print their login prompts there.
    """
    # In a session of its own, the plugin can be killed together with its children. But it would
    # lose the terminal, so it gets a new session only if there is no terminal.
    detached = not any(map(os.isatty, (0, 1, 2)))
    deadline = clock.monotonic() + timeout
    changed = threading.Condition()

    def wake() -> None:
        with changed:
            changed.notify()

    def wait_for_exit() -> None:
        process.wait()
        wake()

    def printed_too_much() -> bool:
        return len(stdout.data) + len(stderr.data) > _MAX_OUTPUT

    with closing(_Pipe(wake, echo=False)) as stdout, closing(_Pipe(wake, echo=True)) as stderr:
        process = subprocess.Popen(
            argv,
            env=env,
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=stdout.write_end,
            stderr=stderr.write_end,
            start_new_session=detached,
        )
        waiter = threading.Thread(target=wait_for_exit, name="pyclientgo-plugin", daemon=True)
        try:
            waiter.start()
            with cancel.calling(wake), changed:
                while (code := process.returncode) is None and not printed_too_much():
                    cancel.check()
                    if clock.monotonic() >= deadline:
                        break
                    clock.wait_until(changed, deadline)
        finally:
            _end(process, waiter, detached)

    failure = ""
    if printed_too_much():
        failure = f"printed more than {_MAX_OUTPUT >> 20} MiB"
    elif code is None:
        failure = f"did not finish within {timeout:g} s"
    elif code != 0:
        failure = f"exited with status {code}" if code > 0 else f"died of signal {-code}"
    return ProcessResult(failure, bytes(stdout.data), bytes(stderr.data))


class _Pipe:
    """A pipe for one of the process's outputs, and a thread that reads it into `data`.

    The thread cannot rely on end-of-file, because the plugin may leave a background process
    running that keeps the pipe open. So `close` writes a random marker into the pipe, behind
    everything that the plugin wrote, and the thread stops when it reads the marker.
    """

    def __init__(self, on_data: Callable[[], None], *, echo: bool) -> None:
        self.data = bytearray()
        self._on_data = on_data
        self._echo = echo
        self._marker = os.urandom(16)
        self._read_end, self.write_end = os.pipe()
        self._thread = threading.Thread(target=self._read, name="pyclientgo-plugin", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Wait until everything written so far has been read. Call it after the process exits."""
        if sys.platform != "win32":
            os.set_blocking(self.write_end, True)  # the plugin shares this flag, and may change it
        os.write(self.write_end, self._marker)
        os.close(self.write_end)
        self._thread.join()
        os.close(self._read_end)

    def _read(self) -> None:
        # So small a write is atomic, and each read empties the pipe, so the marker is never split.
        while received := os.read(self._read_end, _MAX_OUTPUT):
            piece, marker, _ = received.partition(self._marker)
            if piece and len(self.data) <= _MAX_OUTPUT:
                self.data += piece
                if self._echo:
                    _echo(piece)
                self._on_data()
            if marker:
                return


def _echo(piece: bytes) -> None:
    with suppress(Exception):  # sys.stderr may be None, broken or closed; the reading must go on
        sys.stderr.write(piece.decode(errors="replace"))
        sys.stderr.flush()


def _end(process: subprocess.Popen[bytes], waiter: threading.Thread, detached: bool) -> None:
    """Kill the process if it is still running. `waiter` is the thread that waits for its exit."""
    if process.returncode is None:
        _send(process, detached, signal.SIGTERM)
        if waiter.is_alive():
            waiter.join(_GRACE_SECONDS)
        _send(process, detached, getattr(signal, "SIGKILL", signal.SIGTERM))
        process.wait()
    if waiter.is_alive():
        waiter.join()


def _send(process: subprocess.Popen[bytes], detached: bool, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if detached and sys.platform != "win32":
            os.killpg(process.pid, number)
        else:
            process.send_signal(number)
