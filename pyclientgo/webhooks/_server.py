"""The HTTPS server. It has its own thread and event loop, and never runs a handler on them."""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress

from aiohttp import web

from pyclientgo.errors import Stopped
from pyclientgo.webhooks._calling import BadReview, RedactingReporter
from pyclientgo.webhooks._certificates import Certificates
from pyclientgo.webhooks._connections import Connection, Connections
from pyclientgo.webhooks._drain import Drain
from pyclientgo.webhooks._routes import Route

_HANDSHAKE_TIMEOUT = 10
# The API server closes an idle connection after 90 s. We wait longer, because if we closed it
# first, the API server might be sending a request on it at that moment.
_IDLE_TIMEOUT = 120
# We time out this much earlier than the API server, so that our explanation still reaches it.
_TIMEOUT_MARGIN = 0.1
_ACCEPT_RETRY = 0.02
_CLOSE_TIMEOUT = 0.5  # for each step of closing: handlers, connections, then threads

# aiohttp logs the bytes of a malformed request, which may hold a Secret. So it gets a logger that
# discards everything.
_SILENT = logging.Logger("aiohttp", logging.CRITICAL + 1)  # noqa: LOG001


class _TooLarge(Exception):
    pass


class _Http(web.Server):
    on_connection_lost: Callable[[object], None]

    def connection_lost(
        self, handler: web.RequestHandler, exc: BaseException | None = None
    ) -> None:
        self.on_connection_lost(handler)
        super().connection_lost(handler, exc)


class Server:
    """Serves `routes` on `listener` from construction until `close`, which closes the listener."""

    def __init__(
        self,
        listener: socket.socket,
        routes: Iterable[Route],
        certificates: Certificates,
        drain: Drain,
    ) -> None:
        self._listener = listener
        self._routes = {route.path: route for route in routes}
        self._certificates = certificates
        self._drain = drain
        self._connections = Connections()
        self._reporter = RedactingReporter()
        self._loop = asyncio.SelectorEventLoop()
        self._refusing, self._closing = asyncio.Event(), asyncio.Event()
        self._has_certificate = asyncio.Event()
        certificates.available.add_done_callback(lambda _: self._set(self._has_certificate))
        self._thread = threading.Thread(target=self._run, name="pyclientgo-webhooks", daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    @property
    def is_idle(self) -> bool:
        return not any(route.in_flight for route in self._routes.values())

    def stop_accepting(self) -> None:
        self._set(self._refusing)

    def close(self) -> None:
        """Stop the server, and block until its thread has ended.

        Requests in flight are cut off after a short grace period, so wait for `is_idle` first.
        """
        self.stop_accepting()
        self._set(self._closing)
        self._thread.join()
        deadline = time.monotonic() + _CLOSE_TIMEOUT
        for thread in [thread for route in self._routes.values() for thread in route.threads]:
            thread.join(max(deadline - time.monotonic(), 0))
        self._reporter.flush()

    def _set(self, event: asyncio.Event) -> None:
        with suppress(RuntimeError):  # the loop is closed already
            self._loop.call_soon_threadsafe(event.set)

    def _run(self) -> None:
        with ExitStack() as stack:
            stack.enter_context(self._listener)
            for route in self._routes.values():
                stack.callback(route.measure())
            stack.enter_context(asyncio.Runner(loop_factory=lambda: self._loop)).run(self._serve())

    async def _serve(self) -> None:
        http = _Http(
            self._handle,
            handler_cancellation=True,
            access_log=None,
            logger=_SILENT,
            keepalive_timeout=_IDLE_TIMEOUT,
            lingering_time=2,
            auto_decompress=False,
        )
        http.on_connection_lost = self._connections.remove
        async with asyncio.TaskGroup() as tasks:
            accepting = tasks.create_task(self._accept(http))
            await self._refusing.wait()
            accepting.cancel()
        self._listener.close()
        await self._closing.wait()
        await http.shutdown(_CLOSE_TIMEOUT)
        await self._connections.close(_CLOSE_TIMEOUT)  # the last answers may still be unsent

    async def _accept(self, http: _Http) -> None:
        """Accept connections until cancelled.

        asyncio's own server is no use here, for two reasons. It hides connections until their TLS
        handshake is done, so they would escape the connection limit. And it cannot switch to a new
        certificate.
        """
        self._listener.setblocking(False)
        await self._has_certificate.wait()
        while True:
            try:
                sock = await self._next_socket()
            except OSError as error:
                self._reporter.report("accept", f"cannot accept a call of a webhook: {error}")
                # The usual cause is a lack of file descriptors. Nothing tells us when one is
                # free again, and retrying at once would spin.
                await asyncio.sleep(_ACCEPT_RETRY)
                continue
            if self._connections.make_room():
                self._reporter.report("full", "too many connections to webhooks: closed one")
            protocol, connection = http(), Connection()
            self._connections.open[protocol] = connection
            connection.handshake = asyncio.create_task(self._open(sock, protocol, connection))
            # Yield once, so that the new task takes over the socket and other tasks get to run.
            await asyncio.sleep(0)

    async def _next_socket(self) -> socket.socket:
        """Like `loop.sock_accept`, but safe to cancel.

        If `sock_accept` is cancelled just as a connection arrives, it leaks that socket, and may
        log an `InvalidStateError`.
        """
        while True:
            with suppress(BlockingIOError):
                return self._listener.accept()[0]
            readable = asyncio.Event()
            self._loop.add_reader(self._listener, readable.set)
            try:
                await readable.wait()
            finally:
                self._loop.remove_reader(self._listener)

    async def _open(
        self, sock: socket.socket, protocol: web.RequestHandler, connection: Connection
    ) -> None:
        assert self._certificates.serving is not None
        try:
            connection.transport, _ = await self._loop.connect_accepted_socket(
                lambda: protocol,
                sock,
                ssl=self._certificates.serving.context,
                ssl_handshake_timeout=_HANDSHAKE_TIMEOUT,
                ssl_shutdown_timeout=1,
            )
        except OSError as error:
            # A client that does not trust the certificate sends a TLS alert, which is worth
            # logging. A TCP probe just hangs up, which is not.
            if "ALERT" in (reason := getattr(error, "reason", None) or ""):
                self._reporter.report(reason, f"a caller of webhooks ended the handshake: {reason}")
        finally:
            if connection.transport is None:  # the handshake failed or was cancelled
                self._connections.remove(protocol)

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if (route := self._routes.get(request.path)) is None:
            response = web.Response(status=404, text="no webhook has this path")
        elif request.method != "POST":
            response = web.Response(status=405, text="use POST", headers={"Allow": "POST"})
        else:
            began, status = time.monotonic(), 500
            route.in_flight += 1
            self._drain.note_request()
            try:
                response = await self._review(route, request)
                status = response.status
            finally:
                route.in_flight -= 1
                route.record(status, time.monotonic() - began)
        # A Service routes only new connections away from a stopping Pod, so we must close the
        # existing ones. In HTTP/1.1, the only safe way is to announce that in a response. At any
        # other moment, the client might already be sending its next request.
        if self._drain.has_begun or response.status != 200:
            response.force_close()
        return response

    async def _review(self, route: Route, request: web.BaseRequest) -> web.Response:
        connection = self._connections.open.get(request.protocol) or Connection()
        try:
            async with asyncio.timeout(route.timeout - _TIMEOUT_MARGIN):
                body = await self._read(route, request, connection)
                connection.is_waiting, connection.last_used = True, time.monotonic()
                answer = await route.answer(body)
            connection.has_been_answered = True
            return web.Response(body=answer, content_type="application/json")
        except _TooLarge:
            status, text = 413, f"the review is larger than {route.max_bytes >> 20} MiB"
        except BadReview as error:
            status, text = 400, str(error)
        except TimeoutError:
            status, text = 408, f"the review did not arrive within {route.timeout} s"
            if connection.is_waiting:
                status, text = 500, f"the handler did not answer within {route.timeout} s"
        except Stopped as error:
            status, text = 500, str(error)
        except Exception as error:
            status, text = 400, "the body could not be read"
            if connection.is_waiting:
                self._reporter.raised("the server", route.path, error)
                status, text = 500, "the review failed: see the operator's log"
        finally:
            connection.is_waiting, connection.last_used = False, time.monotonic()
            connection.buffered = 0
        self._reporter.report((route.path, status), f"{route.path} answered {status}: {text}")
        return web.Response(status=status, text=text)

    async def _read(self, route: Route, request: web.BaseRequest, connection: Connection) -> bytes:
        if (request.content_length or 0) > route.max_bytes:
            raise _TooLarge
        pieces = []
        async for piece in request.content.iter_any():
            if connection.buffered + len(piece) > route.max_bytes:
                raise _TooLarge
            if self._connections.buffer(connection, len(piece)):
                self._reporter.report("memory", "too many large reviews at once: cut one off")
            pieces.append(piece)
        return b"".join(pieces)
