"""`FakeCluster`, the public face of the in-memory server."""

import math
import os
import uuid
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Any, final, get_args

from pyclientgo import errors
from pyclientgo._cancel import Cancel
from pyclientgo._checks import check_clock, check_count
from pyclientgo.client import Client
from pyclientgo.client._internal import (
    DiscoveryRequest,
    FieldValidation,
    Request,
    Response,
    client_on,
    default_user_agent,
    segment,
)
from pyclientgo.clock import Clock
from pyclientgo.objects import Kind, Resource, split_key
from pyclientgo.testing import _crds
from pyclientgo.testing._fake._backend import MemoryBackend
from pyclientgo.testing._fake._reads import Answer
from pyclientgo.testing._fake._requests import FakeRequest, InjectedFailure, Verb, describe
from pyclientgo.testing._fake._server import Server

_CRDS = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition")
_STATUSES: dict[type[Exception], tuple[int, str]] = {
    errors.AlreadyExists: (409, "AlreadyExists"),
    errors.BadRequest: (400, "BadRequest"),
    errors.Conflict: (409, "Conflict"),
    errors.EvictionBlocked: (429, "TooManyRequests"),
    errors.Expired: (410, "Expired"),
    errors.Forbidden: (403, "Forbidden"),
    errors.Invalid: (422, "Invalid"),
    errors.NotFound: (404, "NotFound"),
    errors.ResourceVersionTooLarge: (504, "Timeout"),
    errors.ServerError: (500, "InternalError"),
    errors.TooManyRequests: (429, "TooManyRequests"),
    errors.Unauthorized: (401, "Unauthorized"),
}


@final
class FakeCluster:
    """An in-memory API server for unit tests. It is thread-safe, and has no threads to stop.

    A request that it cannot handle as a real server would raises `NotImplementedError`. It runs no
    controllers and no admission, and does very little validation or defaulting.

    - `crds`: files, folders or dicts, as for `ControlPlane`. If this is given, only those custom
      kinds exist. By default every custom kind exists, with a status subresource and no schema.
    - `clock`: the source of timestamps such as `creationTimestamp`.
    """

    def __init__(
        self,
        *,
        crds: _crds.CrdInput | Iterable[_crds.CrdInput] | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._server = Server(check_clock(clock), guess_kinds=crds is None)
        self._address = f"memory://{uuid.uuid4()}"  # unique, as controllers compare addresses
        self._lock = self._server.storage.changed  # also guards the two fields below
        self._requests: list[FakeRequest] = []
        self._failures: list[InjectedFailure] = []
        sources = [crds] if isinstance(crds, str | os.PathLike | Mapping) else crds or ()
        for crd in _crds.read(sources):
            self.client().apply(_CRDS, crd, field_manager="pyclientgo-testing", force=True)
        self.clear_requests()

    def client(
        self,
        *,
        namespace: str = "default",
        user_agent: str | None = None,
        field_validation: FieldValidation | None = None,
    ) -> Client:
        """Return a new client whose default namespace is `namespace`. It need not be closed."""
        segment("namespace", namespace)
        agent = (user_agent or default_user_agent()).partition("/")[0]
        backend = MemoryBackend(partial(self._answer, agent), self._address, namespace)
        return client_on(backend, field_validation)

    @property
    def requests(self) -> list[FakeRequest]:
        """The requests that all clients have sent, oldest first.

        The list includes failed requests, but not discovery.
        """
        with self._lock:
            return list(self._requests)

    def clear_requests(self) -> None:
        """Forget the requests made so far, such as those that set up the test."""
        with self._lock:
            self._requests.clear()

    def fail(
        self,
        verb: Verb,
        error: Exception | type[Exception],
        *,
        kind: Kind[Any] | None = None,
        key: str | None = None,
        subresource: str | None = None,
        times: int | None = 1,
        applied: bool = False,
    ) -> AbstractContextManager[object]:
        """Make the next `times` matching requests raise `error`. `times=None` means all of them.

        The failure takes effect at once. If you use the result in a `with` statement, the failure
        is withdrawn at the end of the block. The client does not retry these errors.

        `kind`, `key` and `subresource` narrow down which requests match. A `key` with no namespace
        matches that name in any namespace, and `subresource=""` matches only the object itself.

        With `applied=True`, the request is carried out before the error is raised. That simulates a
        response that was lost on the way back.
        """
        if verb not in get_args(Verb):
            raise ValueError(
                f"verb is one of {', '.join(get_args(Verb))}, not {verb!r}; for update_status or "
                "evict, pass 'update' with subresource='status' or 'create' with 'eviction'"
            )
        if key is not None:
            split_key(key)
            if verb in ("list", "watch", "delete_collection"):
                raise ValueError(f"a {verb} has no key, so this failure would never happen")
        resource = None if kind is None else Resource.of(kind)
        count = math.inf if times is None else check_count("times", times, 1)
        failure = InjectedFailure(
            verb, _instance(error, applied), resource, key, subresource, count, applied
        )
        with self._lock:
            self._failures.append(failure)
        ending = ExitStack()
        ending.callback(self._withdraw, failure)
        return ending

    def _withdraw(self, failure: InjectedFailure) -> None:
        with self._lock:
            self._failures.remove(failure)

    def _answer(self, agent: str, request: Request, cancel: Cancel) -> Response:
        with self._lock:
            if isinstance(request, DiscoveryRequest):
                return Answer(self._server.catalog.discover(request.wanted))
            self._requests.append(what := describe(request))
            failure = next((failure for failure in self._failures if failure.matches(what)), None)
            if failure is None:
                return self._server.answer(request, what, agent, cancel)
            if failure.applied:
                self._server.answer(request, what, agent, cancel)
            raise failure.next_error()


def _instance(error: Exception | type[Exception], applied: bool) -> Exception:
    if isinstance(error, Exception):
        return error
    if not (isinstance(error, type) and issubclass(error, Exception)):
        raise TypeError(f"error is an exception or its class, such as Conflict, not {error!r}")
    message = "injected by FakeCluster.fail"
    if issubclass(error, errors.ApiError):
        code, reason = _STATUSES.get(error, (0, ""))
        return error(message, code=code, reason=reason)
    if issubclass(error, errors.TransportError):
        return error(message, maybe_applied=applied)
    return error(message)
