"""The HTTP backend. It adds credentials, throttles, and retries when that is safe."""

import logging
import ssl
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from pyclientgo._cancel import Cancel
from pyclientgo._fork import on_fork
from pyclientgo._instruments import Counter, Histogram
from pyclientgo._reporter import Reporter
from pyclientgo.client import _websocket
from pyclientgo.client._backend import Silence
from pyclientgo.client._config import BackgroundTasks, Config, Identity
from pyclientgo.client._connection import Connection
from pyclientgo.client._head import Head, Malformed, printable
from pyclientgo.client._network_errors import explain, refuses_certificate
from pyclientgo.client._pool import ConnectionPool
from pyclientgo.client._redirects import Hop, is_redirect
from pyclientgo.client._request import Request
from pyclientgo.client._response import HttpResponse, UpgradedResponse
from pyclientgo.clock import Clock
from pyclientgo.errors import ApiError, TooManyRequests, TransportError, Unauthorized
from pyclientgo.workqueue import BucketRateLimiter

_reporter = Reporter(logging.getLogger("pyclientgo.client"), Clock())

_TIMEOUT = 30.0
_SLOW_TIMEOUT = 65.0  # the server gives up after 60 s, and we want to see its error
_CONNECT_TIMEOUT = 10.0
_MIN_RETRY_WAIT = 0.1  # "Retry-After: 0" must not become a hot loop
_MAX_WARNINGS = 200  # the most that we log for one response
_MAX_WARNING_LENGTH = 4096

_BUCKETS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60)
_REQUESTS = Counter("rest_client_requests_total", "Attempts made.", ["code", "method", "host"])
_RETRIES = Counter("rest_client_request_retries_total", "Retries made.", ["code", "verb", "host"])
_DURATION = Histogram(
    "rest_client_request_duration_seconds", "Time that calls took.", ["verb", "host"], _BUCKETS
)
_THROTTLED = Histogram(
    "rest_client_rate_limiter_duration_seconds", "Time spent throttled.", ["verb", "host"], _BUCKETS
)

_Opened = tuple[HttpResponse, Callable[[], None]]  # a response, and what to call once it is read


class _Dropped(TransportError):
    """An open connection was closed or reset."""


class _Redirected(Exception):
    def __init__(self, head: Head) -> None:
        super().__init__()
        self.head = head


class Transport:
    """The backend that speaks HTTP to an API server. Thread-safe.

    A write is sent again only if the response shows that the server did not apply it, as a 429 or a
    401 does.
    """

    def __init__(
        self,
        config: Config,
        *,
        timeout: float | None,
        user_agent: str,
        throttle: BucketRateLimiter | None,
    ) -> None:
        self.config = config
        self._timeout = timeout
        self._user_agent = user_agent
        self._throttle = throttle
        self._host = urlsplit(config.server).netloc
        self._pool = ConnectionPool(config)
        self._background = BackgroundTasks()
        # This also runs when the program exits, so that no plugin is left running.
        weakref.finalize(self, self._background.close)
        if throttle is not None:
            on_fork(throttle)

    @property
    def server(self) -> str:
        return self.config.server

    @property
    def namespace(self) -> str:
        return self.config.namespace

    def clone(self, timeout: float | None) -> "Transport":
        timeout = self._timeout if timeout is None else timeout
        return Transport(self.config, timeout=timeout, user_agent=self._user_agent, throttle=None)

    def close(self) -> None:
        self._pool.close()
        self._background.close()

    @contextmanager
    def open(self, request: Request, cancel: Cancel) -> Iterator[HttpResponse]:
        started = time.monotonic()
        try:
            response, release = self._open_with_retries(request, cancel)
            try:
                yield response
            finally:
                release()
        finally:
            if not request.is_long_running:
                _DURATION.observe(time.monotonic() - started, request.method, self._host)

    def _open_with_retries(self, request: Request, cancel: Cancel) -> _Opened:
        retries, may_reload = request.retries, True
        credentials = self.config.credentials
        hop = Hop.first(self.config.server, request)
        while True:
            self._wait_for_throttle(request, cancel)
            identity, connection = self._prepare(hop, cancel)
            reused = connection.is_open
            try:
                return self._attempt(request, hop, identity, connection, cancel)
            except _Redirected as redirect:
                hop = hop.follow(request, redirect.head)
                continue
            except (ApiError, TransportError) as error:
                wait = _retry_wait(request, error)
                if _may_be_about_credentials(error) and may_reload and hop.is_trusted:
                    may_reload, wait = False, 0
                    credentials.rejected(identity)
                    if credentials.current(cancel, self._background) == identity:
                        raise
                elif wait is not None and reused and isinstance(error, _Dropped):
                    # The connection had died while idle. The pool is now empty, so retry at once on
                    # a new one.
                    wait = 0
                elif (
                    wait is None or retries == 0 or wait >= min(cancel.time_left(), request.timeout)
                ):
                    raise
                else:
                    retries -= 1
                code = str(error.code) if isinstance(error, ApiError) else "<error>"
            _RETRIES.inc(code, request.method, self._host)
            cancel.sleep(wait)

    def _prepare(self, hop: Hop, cancel: Cancel) -> tuple[Identity, Connection]:
        config = self.config
        if hop.is_trusted:
            identity = config.credentials.current(cancel, self._background)
            return identity, self._pool.take(identity.tls)
        route = replace(config, server=hop.origin, proxy=config.proxy_for(hop.origin))
        identity = config.credentials.anonymous(route)
        return identity, Connection(route, identity.tls)

    def _wait_for_throttle(self, request: Request, cancel: Cancel) -> None:
        if self._throttle is not None and not request.is_watch:
            wait = self._throttle.when(None)
            if wait >= cancel.time_left():
                raise TransportError(f"{self._describe(request)}: throttled beyond the deadline")
            _THROTTLED.observe(wait, request.method, self._host)
            cancel.sleep(wait)
        cancel.check()

    def _attempt(
        self, request: Request, hop: Hop, identity: Identity, connection: Connection, cancel: Cancel
    ) -> _Opened:
        response: HttpResponse | None = None
        abort = cancel.calling(connection.abort)

        def release() -> None:
            abort.close()
            if response is not None and response.frees_connection and hop.is_trusted:
                self._pool.give_back(connection)
            else:
                connection.close()

        try:
            response = self._exchange(request, hop, identity, connection, cancel)
            if is_redirect(response.head):
                raise _Redirected(response.head)
            if response.is_success:
                return response, release
            error = response.refusal()
            error.message += _redirect_note(hop)
            raise error
        except BaseException:
            release()
            raise

    def _exchange(
        self, request: Request, hop: Hop, identity: Identity, connection: Connection, cancel: Cancel
    ) -> HttpResponse:
        headers = [("User-Agent", self._user_agent), ("Accept", request.accept), *identity.headers]
        if request.body is not None:
            headers.append(("Content-Type", request.content_type))
        if self.config.compression and not request.is_long_running:
            headers.append(("Accept-Encoding", "gzip"))
        if request.protocol is not None:
            offer = _websocket.offer(request.protocol)
            headers += offer.items()
        timeout = min(
            self._timeout or (_SLOW_TIMEOUT if request.slow else _TIMEOUT), request.timeout
        )
        failure, sent = partial(self._failure, request, hop), False
        try:
            if not connection.is_open:
                connection.open(min(timeout, _CONNECT_TIMEOUT), cancel.deadline)
            if cancel.time_left() <= 0:
                raise TimeoutError
            connection.tcp.timeout, connection.tcp.deadline = timeout, cancel.deadline
            if cancel.before_send is not None:
                cancel.before_send()
            sent = True
            head, start = connection.exchange(request.method, hop.target, headers, request.body)
            upgrades = request.protocol is not None and head.status < 300
            if upgrades:
                _websocket.check_acceptance(head, offer)
            kind = UpgradedResponse if upgrades else HttpResponse
            response = kind(failure, request, connection, head, start, cancel)
        except OSError as error:
            _REQUESTS.inc("<error>", request.method, self._host)
            cancel.check()
            raise failure(error, sent=sent) from error
        _REQUESTS.inc(str(head.status), request.method, self._host)
        if warnings := head.headers.get("warning"):
            _log_warnings(warnings)
        return response

    def _failure(
        self, request: Request, hop: Hop, error: OSError, *, sent: bool = True
    ) -> TransportError:
        self._pool.clear()
        what = self._describe(request) + _redirect_note(hop)
        if not sent or refuses_certificate(error):
            via = " through the proxy" if self.config.proxy else ""
            return TransportError(f"{what}: cannot connect{via}: {explain(error)}")
        is_write = request.is_write and not request.is_dry_run
        effect = (
            "the command may have run" if request.command else "the write may have been applied"
        )
        note = f"; {effect}" if is_write else ""
        return _error_type(error)(f"{what}: {explain(error)}{note}", maybe_applied=is_write)

    def _describe(self, request: Request) -> str:
        return f"{request.method} {self.config.server}{request.path}"


def _redirect_note(hop: Hop) -> str:
    return "" if hop.is_trusted else f" (redirected to {hop.origin}, with no credentials)"


def _error_type(error: OSError) -> type[TransportError]:
    if isinstance(error, TimeoutError):
        return Silence
    return TransportError if isinstance(error, Malformed) else _Dropped


def _retry_wait(request: Request, error: ApiError | TransportError) -> float | None:
    """How long to wait before sending the request again, or None if that is wrong or unsafe."""
    is_read = not request.is_write
    if isinstance(error, TransportError):
        return 1.0 if is_read and isinstance(error, _Dropped) else None
    if error.retry_after is None:
        return None
    if isinstance(error, TooManyRequests) or (is_read and error.code >= 500):
        return max(error.retry_after, _MIN_RETRY_WAIT)
    return None


def _may_be_about_credentials(error: ApiError | TransportError) -> bool:
    """Whether reloading the credentials might help: after a 401, or a TLS failure."""
    if isinstance(error, TransportError):
        handshake = not isinstance(error, _Dropped)
        return handshake and isinstance(error.__cause__, ssl.SSLError)
    return isinstance(error, Unauthorized)


def _log_warnings(warnings: list[str]) -> None:
    """Log a response's Warning headers as one message.

    A deprecation or an unknown field is warned about in every response, so repeats are counted.
    """
    texts = [
        printable(warning.removeprefix("299 - "), _MAX_WARNING_LENGTH)
        for warning in warnings[:_MAX_WARNINGS]
    ]
    if len(warnings) > _MAX_WARNINGS:
        texts.append(f"and {len(warnings) - _MAX_WARNINGS} more")
    message = f"The API server warns: {'; '.join(texts)}"
    _reporter.report(message, message)
