"""Opening a TCP connection so that the attempt can be aborted at any time."""

import errno
import ipaddress
import os
import selectors
import socket
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

# Neither a DNS lookup nor, on some systems, a connect can be interrupted. So we wait for them this
# many seconds at a time, and check for an abort in between.
_SLICE = 0.1
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 3}

_Addresses = Sequence[tuple[Any, ...]]


def dial(host: str, port: int, timeout: float, aborted: Callable[[], bool]) -> socket.socket:
    """Connect to the first of the host's addresses that works. Raises `OSError`.

    `timeout` covers the lookup and all the attempts together.
    """
    deadline = time.monotonic() + timeout
    *others, last = addresses = _resolve(host, port, deadline, aborted)
    for tried, (family, _, _, _, address) in enumerate(others):
        now = time.monotonic()
        with suppress(OSError):
            share = (deadline - now) / (len(addresses) - tried)
            return _connect(family, address, now + share, aborted)
    return _connect(last[0], last[4], deadline, aborted)


def _resolve(host: str, port: int, deadline: float, aborted: Callable[[], bool]) -> _Addresses:
    found: Future[_Addresses] = Future()

    def look_up() -> None:
        try:
            found.set_result(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        except Exception as error:
            found.set_exception(error)

    try:
        ipaddress.ip_address(host)
    except ValueError:
        # If we stop waiting, the thread ends by itself when the lookup returns.
        thread = threading.Thread(target=look_up, name="pyclientgo-dns", daemon=True)
        thread.start()
        try:
            _wait(lambda: wait([found], _SLICE).done, deadline, aborted)
        except TimeoutError:
            raise socket.gaierror(socket.EAI_AGAIN, "the lookup timed out") from None
        thread.join()
    else:
        look_up()
    return found.result()


def _connect(
    family: int, address: tuple[Any, ...], deadline: float, aborted: Callable[[], bool]
) -> socket.socket:
    with socket.socket(family) as sock, selectors.DefaultSelector() as selector:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in _KEEPALIVE.items():
            with suppress(AttributeError, OSError):
                sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
        sock.setblocking(False)
        with suppress(BlockingIOError):
            sock.connect(address)
        selector.register(sock, selectors.EVENT_WRITE)
        _wait(lambda: selector.select(_SLICE), deadline, aborted)
        if code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise OSError(code, os.strerror(code))
        return sock.dup()


def _wait(ready: Callable[[], object], deadline: float, aborted: Callable[[], bool]) -> None:
    while not aborted():
        if ready():
            return
        if time.monotonic() >= deadline:
            raise TimeoutError("timed out")
    raise OSError(errno.ECONNABORTED, "aborted")
