"""Faults for `FaultProxy.inject`. A fault is any coroutine function that takes an `Exchange`."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlencode

from tests.support.faultproxy._exchange import Exchange

Fault = Callable[[Exchange], Awaitable[None]]


def status_body(code: int, reason: str = "", **details: Any) -> dict[str, Any]:
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "metadata": {},
        "status": "Failure",
        "message": f"injected {reason or code}",
        "reason": reason,
        "code": code,
        "details": details,
    }


def event(type: str, body: object) -> bytes:
    return json.dumps({"type": type, "object": body}).encode() + b"\n"


def answer(*chunks: bytes, code: int = 200, headers: dict[str, str] | None = None) -> Fault:
    """Send this response without asking the server."""

    async def fault(exchange: Exchange) -> None:
        await exchange.begin(code, headers)
        for chunk in chunks:
            await exchange.send(chunk)
        await exchange.end()

    return fault


def status(code: int, reason: str = "", *, retry_after: object = None, **details: Any) -> Fault:
    """Refuse with a Status, without asking the server."""
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    body = json.dumps(status_body(code, reason, **details)).encode()
    return answer(body, code=code, headers=headers)


def error_event(code: int, reason: str = "", **details: Any) -> Fault:
    """Answer a watch with a 200, followed by an ERROR event."""
    return answer(event("ERROR", status_body(code, reason, **details)))


async def hang(exchange: Exchange) -> None:
    """Read the request and never send headers."""
    await asyncio.Future()


async def stall(exchange: Exchange) -> None:
    """Send the headers, but never a body."""
    await exchange.begin()
    await asyncio.Future()


async def reset(exchange: Exchange) -> None:
    """Read the request and reset the connection. The server never sees it."""
    raise ConnectionResetError


async def lose_answer(exchange: Exchange) -> None:
    """Let the server carry out the request, then reset the connection."""
    await exchange.ask()
    raise ConnectionResetError


async def withhold_answer(exchange: Exchange) -> None:
    """Let the server carry out the request, and never answer."""
    await exchange.ask()
    await asyncio.Future()


def slow(seconds: float) -> Fault:
    """Wait for `seconds` before forwarding the request."""

    async def fault(exchange: Exchange) -> None:
        await asyncio.sleep(seconds)
        await exchange.forward()

    return fault


def cut(*, after: int = 0, then: str = "reset") -> Fault:
    """Relay `after` whole events and half of the next one, or half of a body that is no watch.

    `then` says what happens next: "reset" the connection, "end" the response normally, or "hang".
    """

    class Enough(Exception):
        pass

    async def fault(exchange: Exchange) -> None:
        passed = 0

        async def each(data: bytes) -> None:
            nonlocal passed
            passed += 1
            await exchange.send(data if passed <= after else data[: len(data) // 2])
            if passed > after:
                raise Enough

        try:
            await exchange.forward(each)
        except Enough:
            await {"reset": reset, "end": Exchange.end, "hang": hang}[then](exchange)

    return fault


def split(size: int) -> Fault:
    """Send the real answer in chunks of `size` bytes."""
    return edit(lambda data: [data[i : i + size] for i in range(0, len(data), size)])


def edit(change: Callable[[bytes], list[bytes]]) -> Fault:
    """Replace each watch event, or a whole body, with the chunks that `change` returns."""

    async def fault(exchange: Exchange) -> None:
        async def each(data: bytes) -> None:
            for chunk in change(data):
                await exchange.send(chunk)

        await exchange.forward(each)

    return fault


def rewrite(**parameters: str | None) -> Fault:
    """Change the query parameters that the server sees. A value of None removes a parameter."""

    async def fault(exchange: Exchange) -> None:
        query = {k: v for k, v in (exchange.request.query | parameters).items() if v is not None}
        await exchange.forward(target=f"{exchange.request.path}?{urlencode(query)}")

    return fault
