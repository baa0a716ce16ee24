"""Every error that the library raises, apart from `ValueError` and `TypeError` for bad arguments.

Error
├── ApiError                the server refused the request
│   ├── BadRequest, Unauthorized, Forbidden, NotFound, AlreadyExists, Conflict,
│   │   Expired, Invalid, TooManyRequests, EvictionBlocked
│   └── ServerError
│       └── ResourceVersionTooLarge
├── TransportError          no complete answer came
├── ConfigError
│   └── CredentialError
├── UnknownKind, UnknownIndex, SelectorError, DecodeError
├── WaitTimeout, Stopped, ShutDown
├── TerminalError, LeadershipLost
└── pyclientgo.webhooks.Denied
"""

from collections.abc import Iterable
from dataclasses import dataclass

__all__ = [
    "AlreadyExists",
    "ApiError",
    "BadRequest",
    "Cause",
    "ConfigError",
    "Conflict",
    "CredentialError",
    "DecodeError",
    "Error",
    "EvictionBlocked",
    "Expired",
    "Forbidden",
    "Invalid",
    "LeadershipLost",
    "NotFound",
    "ResourceVersionTooLarge",
    "SelectorError",
    "ServerError",
    "ShutDown",
    "Stopped",
    "TerminalError",
    "TooManyRequests",
    "TransportError",
    "Unauthorized",
    "UnknownIndex",
    "UnknownKind",
    "WaitTimeout",
]


class Error(Exception):
    """The base class of all the library's errors."""


@dataclass(frozen=True, slots=True)
class Cause:
    """One entry of a Status's `details.causes`."""

    reason: str = ""
    message: str = ""
    field: str = ""


class ApiError(Error):
    """The server refused the request.

    The subclass is chosen by the `reason` in the server's Status, or else by the HTTP code.
    """

    def __init__(
        self,
        message: str = "",
        *,
        code: int = 0,
        reason: str = "",
        causes: Iterable[Cause] = (),
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.reason = reason
        self.causes = tuple(causes)
        self.retry_after = retry_after

    def __str__(self) -> str:
        label = f"{self.code or ''} {self.reason}".strip()
        return f"{self.message} ({label})" if label else self.message


class BadRequest(ApiError):
    """The server could not understand the request."""


class Unauthorized(ApiError):
    """The server does not accept the credentials, even after they were reloaded."""


class Forbidden(ApiError):
    """RBAC, a quota or an admission rule denies the request."""

    _remedy = ""  # set by a Manager, which knows how the permission could be granted

    def __str__(self) -> str:
        return f"{super().__str__()}; {self._remedy}" if self._remedy else super().__str__()


class NotFound(ApiError):
    """The object, or its namespace, does not exist."""


class AlreadyExists(ApiError):
    """An object with that name already exists."""


class Conflict(ApiError):
    """The object changed since it was read, or a precondition failed."""


class Expired(ApiError):
    """The resourceVersion or continue token is too old: the server no longer has that history."""


class Invalid(ApiError):
    """The object failed validation; `causes` names the fields."""


class TooManyRequests(ApiError):
    """The server is overloaded, and asks the client to slow down."""


class EvictionBlocked(ApiError):
    """A PodDisruptionBudget does not allow the eviction now.

    Try again later. `causes` names the budget.
    """


class ServerError(ApiError):
    """The server failed or timed out. A write may still have been applied."""


class ResourceVersionTooLarge(ServerError):
    """The server has not reached that resourceVersion. It lags behind, or etcd was restored."""


class TransportError(Error):
    """The server could not be reached, or its response did not arrive completely and in time.

    `maybe_applied` is true if the request was a write and had already been sent. The client never
    retries such a write for you.
    """

    def __init__(self, message: str = "", *, maybe_applied: bool = False) -> None:
        super().__init__(message)
        self.maybe_applied = maybe_applied


class ConfigError(Error):
    """A kubeconfig or the in-cluster settings are missing, malformed or not supported."""


class CredentialError(ConfigError):
    """No usable credential could be obtained from a token, a certificate or an exec plugin."""


class UnknownKind(Error, LookupError):
    """The server does not serve this kind, or the class is not a Kubernetes kind."""


class UnknownIndex(Error, LookupError):
    """No index has that name."""


class SelectorError(Error, ValueError):
    """A label or field selector is malformed."""


class DecodeError(Error, ValueError):
    """An object does not fit its model, or a response or manifest is malformed or too large."""


class WaitTimeout(Error, TimeoutError):
    """A call waited for something that did not happen within its timeout."""


class Stopped(Error):
    """The client was closed, or the informer stopped, before the call could finish."""


class ShutDown(Error):
    """The work queue was shut down, and has no items left."""


class TerminalError(Error):
    """Raise this from a reconcile to say that retrying cannot help."""


class LeadershipLost(Error):
    """The Lease could not be renewed in time, or another candidate holds it."""


def add_remedy(error: Forbidden, remedy: str) -> None:
    """For the library's own use: append advice to the error's text, but not to its `message`."""
    error._remedy = remedy
