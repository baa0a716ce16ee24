"""Keeps the server's certificate up to date, on a background thread."""

import logging
import math
import threading
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from pyclientgo._cancel import Cancel, ambient
from pyclientgo._instruments import Counter, Gauge
from pyclientgo._reporter import Reporter
from pyclientgo.clock import Clock
from pyclientgo.errors import ConfigError, Error
from pyclientgo.webhooks._calling import log
from pyclientgo.webhooks._pki import ServingCertificate

_READS = Counter("certwatcher_read_certificate_total", "Total number of certificate reads")
_ERRORS = Counter(
    "certwatcher_read_certificate_errors_total", "Total number of certificate read errors"
)
_EXPIRY = Gauge(
    "pyclientgo_webhook_certificate_expiry_timestamp_seconds",
    "When the certificate that webhooks are served with expires",
    merge=min,
)

_RETRY = 2.0
_FOLDER_POLL = 2.0


class Certificates:
    """The source of the server's certificate.

    This base class holds one that never changes. Subclasses override `refresh` to load theirs.

    Only the thread in `run` writes `serving` and `trusted`. Any thread may read them.
    """

    def __init__(self, clock: Clock, serving: ServingCertificate | None = None) -> None:
        self.serving = serving
        self.trusted = serving is not None
        """True once the API server can verify `serving`. It never turns false again."""
        self.available: Future[None] = Future()
        """Done once `serving` is set."""
        if serving is not None:
            self.available.set_result(None)
        self._clock = clock
        self._reporter = Reporter(log, clock)
        self._changed = threading.Condition()  # guards _woken
        self._woken = False
        _READS.declare()
        _ERRORS.declare()

    def refresh(self) -> float:
        """Bring `serving` up to date, and return the seconds until the next refresh is due."""
        return math.inf

    def watching(self) -> AbstractContextManager[object]:
        """Return a context manager that calls `wake` whenever an early refresh is needed."""
        return nullcontext()

    def wake(self) -> None:
        with self._changed:
            self._woken = True
            self._changed.notify_all()

    def run(self, stop: Cancel) -> None:
        """Call `refresh` whenever it is due, until `stop` is set.

        Failures are logged and retried.
        """
        ambient.set(stop)
        untrack = _EXPIRY.track_series(
            lambda: [((), self.serving.expiry.timestamp())] if self.serving else []
        )
        try:
            with self.watching(), stop.calling(self.wake):
                while not stop.cancelled:
                    began = self._clock.monotonic()
                    self._wait_until(began + self._try_refresh(stop))
        finally:
            untrack()

    def _try_refresh(self, stop: Cancel) -> float:
        try:
            _READS.inc()
            return self.refresh()
        except Exception as error:
            if not stop.cancelled:
                _ERRORS.inc()
                self._reporter.report(
                    type(error),
                    f"cannot keep the webhooks' certificate current, and will try again: {error}",
                    level=logging.ERROR,
                    exc_info=None if isinstance(error, Error) else error,
                )
            return _RETRY

    def _wait_until(self, deadline: float) -> None:
        with self._changed:
            while not self._woken and self._clock.monotonic() < deadline:
                self._clock.wait_until(self._changed, None if deadline == math.inf else deadline)
            self._woken = False

    def _serve(self, serving: ServingCertificate) -> None:
        self.serving = serving
        if not self.available.done():
            self.available.set_result(None)
        log.info("serving webhooks with a certificate that expires on %s", serving.expiry.date())


class CertificateFolder(Certificates):
    """Loads `tls.crt` and `tls.key` from a folder, which is polled because files cannot notify us.

    While the files are unusable, for example half written, the last good pair stays in use.
    """

    def __init__(self, path: Path, clock: Clock) -> None:
        super().__init__(clock)
        self._path = path
        self.refresh()
        self.trusted = True

    def refresh(self) -> float:
        try:
            pair = (self._path / "tls.crt").read_bytes(), (self._path / "tls.key").read_bytes()
            if self.serving is None or pair != (self.serving.certificate, self.serving.key):
                self._serve(ServingCertificate(*pair))
        except (OSError, ValueError) as error:
            raise ConfigError(f"cannot use the cert_dir {self._path}: {error}") from None
        if self.serving is not None and self.serving.expiry <= self._clock.now():
            message = f"the certificate in {self._path} has expired"
            self._reporter.report("expired", message, level=logging.ERROR)
        return _FOLDER_POLL
