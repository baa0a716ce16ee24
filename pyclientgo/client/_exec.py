"""Running a command in a container, over Kubernetes' WebSocket protocol."""

import inspect
import io
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from subprocess import CompletedProcess
from typing import Any, Protocol, TypedDict

import msgspec

from pyclientgo._checks import check_function, check_timeout
from pyclientgo.client import _deadline
from pyclientgo.client._backend import Duplex, DuplexSilence
from pyclientgo.client._dispatch import Dispatcher
from pyclientgo.client._framing import MAX_OBJECT_BYTES
from pyclientgo.client._request import Request, Target, container_query
from pyclientgo.client._websocket import Channels
from pyclientgo.errors import ApiError, DecodeError, ServerError, TransportError, WaitTimeout

# We use version 5 of the protocol only for commands with input, because only that version can
# signal the end of standard input. The API server handles version 5 itself, and reports success
# even if it loses the kubelet. It passes version 4 through, so we notice such a loss.
_V4, _V5 = "v4.channel.k8s.io", "v5.channel.k8s.io"
_STDIN, _STDOUT, _STDERR, _STATUS, _CLOSE = 0, 1, 2, 3, 255

_PLAIN_FILE = "pass an ordinary file, as from open(path, 'wb')"
_PIECE_BYTES = 32 * 1024
_MAX_STATUS_BYTES = 1024 * 1024
_PING_SECONDS = 10.0  # load balancers drop a connection that seems idle
_MAX_UNANSWERED_PINGS = 6
_LINGER_SECONDS = 1.0  # how long to wait for the close after the status has arrived


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


class ExecOptions(TypedDict, total=False):
    container: str | None
    stdin: bytes | str | Readable | None
    stdout: Writable | None
    stderr: Writable | None
    timeout: float | None
    check: bool


class _Cause(msgspec.Struct):
    reason: str = ""
    message: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] | None = None


class _Status(msgspec.Struct):
    status: str
    message: str = ""
    details: _Details | None = None


def run(
    dispatcher: Dispatcher, target: Target, command: Sequence[str], text: bool, options: ExecOptions
) -> CompletedProcess[Any]:
    for name in options.keys() - ExecOptions.__annotations__.keys():
        raise TypeError(f"exec has no option {name}=")
    stdin = _pieces(options.get("stdin"))
    stdout = _Output("stdout", options.get("stdout"))
    stderr = _Output("stderr", options.get("stderr"))
    timeout = check_timeout("timeout", options.get("timeout"))
    request = _request(target, command, options.get("container"), has_stdin=stdin is not None)
    outer = _deadline.current(dispatcher)
    try:
        with nullcontext() if timeout is None else _deadline.limit(dispatcher, timeout):
            deadline = _deadline.current(dispatcher)
            with dispatcher.open(request) as duplex:
                if not isinstance(duplex, Duplex):
                    raise NotImplementedError(f"{dispatcher.backend.server} cannot run commands")
                code = _Session(target, duplex, stdin, stdout.write, stderr.write).finish()
    except TransportError as error:
        if deadline < outer and time.monotonic() >= deadline:
            raise WaitTimeout(
                f"the command in {target.key} took over {timeout} s, and may still be running"
            ) from error
        raise
    except ApiError as error:
        # A server that does not know the protocol responds with a 403 that has no Status. We build
        # the message of such an error ourselves, and it starts with the request's method.
        if stdin is not None and error.code == 403 and error.message.startswith("GET "):
            error.message += "; note that exec with stdin needs Kubernetes 1.30 or later"
        raise
    result = CompletedProcess(list(command), code, stdout.value(text), stderr.value(text))
    if options.get("check"):
        result.check_returncode()
    return result


def _request(
    target: Target, command: Sequence[str], container: str | None, *, has_stdin: bool
) -> Request:
    if isinstance(command, str | bytes) or not isinstance(command, Sequence):
        raise TypeError('command is a list of strings; for a shell, pass ["sh", "-c", script]')
    for argument in command:
        if not isinstance(argument, str):
            raise TypeError(f"a command holds strings, not a {type(argument).__name__}")
        if "\0" in argument:
            raise ValueError("a command cannot hold a NUL character")
    if not command or not command[0]:
        raise ValueError("command must begin with the program to run")
    streams = ["stdin"] * has_stdin + ["stdout", "stderr"]
    return Request.to(
        "GET",
        target,
        dict.fromkeys(streams, "true") | container_query(container),
        command=tuple(command),
        accept="*/*",
        protocol=_V5 if has_stdin else _V4,
    )


def _pieces(stdin: bytes | str | Readable | None) -> Iterator[bytes] | None:
    """Split the input into pieces. Returns None if there is no input to send."""
    if isinstance(stdin, str):
        stdin = stdin.encode()
    if isinstance(stdin, bytes | bytearray | memoryview):
        stdin = io.BytesIO(stdin) if stdin else None
    if stdin is None:
        return None
    if isinstance(stdin, io.TextIOBase) or not hasattr(stdin, "read"):
        raise TypeError(f"stdin is bytes, text or a binary file, not {type(stdin).__name__}")
    check_function("stdin.read", stdin.read, instead=_PLAIN_FILE)
    return iter(partial(_read, stdin), b"")


def _read(stdin: Readable) -> bytes:
    piece: object = stdin.read(_PIECE_BYTES)
    if not isinstance(piece, bytes | bytearray):
        # A non-blocking file returns None for "nothing yet". That must not be taken for the end.
        raise TypeError(f"stdin.read gave {type(piece).__name__}: pass a blocking, binary file")
    return bytes(piece)


def _write(name: str, file: Writable, data: bytes) -> None:
    """Write all of `data`. An unbuffered file may accept only part of it in one call."""
    while data:
        taken = file.write(data)
        if inspect.iscoroutine(taken):
            taken.close()
        if inspect.isawaitable(taken):
            raise TypeError(f"{name}.write runs on a thread and cannot be awaited: {_PLAIN_FILE}")
        if not isinstance(file, io.RawIOBase):
            return
        if not isinstance(taken, int) or taken <= 0:
            raise OSError(f"{name} took none of the command's output: pass a blocking file")
        data = data[taken:]


class _Output:
    """The command's stdout or stderr. It is written to `file`, or kept if there is none."""

    def __init__(self, name: str, file: Writable | None) -> None:
        if file is not None and (isinstance(file, io.TextIOBase) or not hasattr(file, "write")):
            raise TypeError(f"{name} is a binary file, not {type(file).__name__}")
        if file is not None:
            check_function(f"{name}.write", file.write, instead=_PLAIN_FILE)
        self._name = name
        self._kept = io.BytesIO()
        self.write = self._keep if file is None else partial(_write, name, file)

    def _keep(self, data: bytes) -> None:
        if self._kept.tell() + len(data) > MAX_OBJECT_BYTES:
            raise DecodeError(
                f"the command's {self._name} is larger than the limit of {MAX_OBJECT_BYTES >> 20} "
                f"MiB, and it may still be running: pass a file as {self._name}="
            )
        self._kept.write(data)

    def value(self, text: bool) -> bytes | str:
        data = self._kept.getvalue()
        return data.decode(errors="replace") if text else data


class _Session:
    """Sends a running command's input and receives its output, all on the calling thread."""

    def __init__(
        self,
        target: Target,
        duplex: Duplex,
        stdin: Iterator[bytes] | None,
        stdout: Callable[[bytes], object],
        stderr: Callable[[bytes], object],
    ) -> None:
        self._subject = f"the command in {target.key}"
        self._duplex = duplex
        self._channels = Channels(duplex)
        self._stdin = stdin  # None once all input has been sent
        self._outputs = {_STDOUT: stdout, _STDERR: stderr, _STATUS: self._add_to_status}
        self._status = bytearray()
        self._pings = 0  # pings sent since anything last arrived
        # While the command leaves its input unread, our pings queue up behind that input and the
        # server cannot answer them. So with input, unanswered pings prove nothing.
        self._max_pings = _MAX_UNANSWERED_PINGS if stdin is None else math.inf

    def finish(self) -> int:
        """Block until the command ends, and return its exit code."""
        self._duplex.timeout = _PING_SECONDS
        while not self._channels.ended:
            try:
                self._step()
            except TransportError as error:
                if self._parsed_status() is not None:
                    break
                if not isinstance(error, DuplexSilence):
                    raise
                self._ping()
        return self._exit_code()

    def _step(self) -> None:
        if self._stdin is not None and self._duplex.has_sent_all:
            if (piece := next(self._stdin, None)) is not None:
                self._channels.send(_STDIN, piece)
            else:
                self._channels.send(_CLOSE, bytes([_STDIN]))
                self._stdin = None
        if self._stdin is not None and self._duplex.flush():
            return
        for channel, data in self._channels.receive():
            if channel in self._outputs:
                self._outputs[channel](data)
        self._pings = 0

    def _ping(self) -> None:
        if self._pings >= self._max_pings:
            raise self._lost(f"the server has not answered {self._pings} pings")
        self._pings += 1
        self._channels.ping()

    def _add_to_status(self, data: bytes) -> None:
        self._status += data
        if len(self._status) > _MAX_STATUS_BYTES:
            raise self._lost("the server's report on it is endless")
        if self._parsed_status() is not None:
            self._stdin, self._duplex.timeout = None, _LINGER_SECONDS

    def _parsed_status(self) -> _Status | None:
        try:
            return msgspec.json.decode(self._status, type=_Status)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None

    def _exit_code(self) -> int:
        if (status := self._parsed_status()) is None:
            raise self._lost(self._channels.ended)
        if status.status == "Success":
            return 0
        for cause in (status.details and status.details.causes) or ():
            if cause.reason == "ExitCode" and _is_failure_code(cause.message):
                return int(cause.message)
        message = f"{self._subject} failed: {status.message}"
        raise ServerError(message, code=500, reason="InternalError")

    def _lost(self, why: str) -> TransportError:
        return TransportError(
            f"{self._subject} has no exit code, and may still be running: {why}", maybe_applied=True
        )


def _is_failure_code(text: str) -> bool:
    digits = text.removeprefix("-")  # a Windows exit code has 32 bits, and may be negative
    return digits.isascii() and digits.isdigit() and len(digits) <= 10 and int(digits) != 0
