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
    """The root of the tree."""


@dataclass(frozen=True, slots=True)
class Cause:
    """One entry of a Status's `details.causes`."""

    reason: str = ""
    message: str = ""
    field: str = ""


class ApiError(Error):
    """The server answered with a failure. The class follows the Status's reason, then its code."""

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
    """The request makes no sense to the server."""


class Unauthorized(ApiError):
    """The server does not accept the credentials, even freshly reloaded."""


class Forbidden(ApiError):
    """RBAC, a quota or an admission rule denies the request."""

    _remedy = ""  # a Manager knows what would grant the right

    def __str__(self) -> str:
        return f"{super().__str__()}; {self._remedy}" if self._remedy else super().__str__()


class NotFound(ApiError):
    """The object, or its namespace, does not exist."""


class AlreadyExists(ApiError):
    """The name is taken."""


class Conflict(ApiError):
    """The object changed since it was read, or a precondition failed."""


class Expired(ApiError):
    """The server no longer holds that resourceVersion or continue token."""


class Invalid(ApiError):
    """The object failed validation; `causes` names the fields."""


class TooManyRequests(ApiError):
    """The server is shedding load."""


class EvictionBlocked(ApiError):
    """A PodDisruptionBudget does not allow the eviction now; `causes` names it. Try again later."""


class ServerError(ApiError):
    """The server failed or timed out. A write may still have been applied."""


class ResourceVersionTooLarge(ServerError):
    """The server has not reached that resourceVersion: it lags, or etcd was restored."""


class TransportError(Error):
    """The server could not be reached, or its answer did not arrive whole and in time.

    `maybe_applied` is true for a write that had been sent. It is never sent again for you.
    """

    def __init__(self, message: str = "", *, maybe_applied: bool = False) -> None:
        super().__init__(message)
        self.maybe_applied = maybe_applied


class ConfigError(Error):
    """A kubeconfig or the in-cluster settings are missing, malformed or cannot be honoured."""


class CredentialError(ConfigError):
    """A token, a certificate or an exec plugin did not yield a credential."""


class UnknownKind(Error, LookupError):
    """The server does not serve this kind, or the class is not a Kubernetes kind."""


class UnknownIndex(Error, LookupError):
    """No index has that name."""


class SelectorError(Error, ValueError):
    """A label or field selector is malformed."""


class DecodeError(Error, ValueError):
    """An object does not fit its model, or a response or manifest is malformed or over a limit."""


class WaitTimeout(Error, TimeoutError):
    """What a call waited for did not happen in time."""


class Stopped(Error):
    """The client was closed, or the informer stopped, before the call could finish."""


class ShutDown(Error):
    """The work queue was shut down and has nothing left to hand out."""


class TerminalError(Error):
    """Raise it from a reconcile to say that retrying cannot help."""


class LeadershipLost(Error):
    """The Lease could not be renewed in time, or another candidate holds it."""


def add_remedy(error: Forbidden, remedy: str) -> None:
    """For the library's own use: append advice to the error's text, but not to its `message`."""
    error._remedy = remedy
