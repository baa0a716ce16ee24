"""Turning the server's failed responses into the exceptions of `pyclientgo.errors`."""

import re

import msgspec

from pyclientgo import errors
from pyclientgo.objects._internal import Json

_MAX_TEXT = 2048

_BY_REASON: dict[str, type[errors.ApiError]] = {
    "AlreadyExists": errors.AlreadyExists,
    "BadRequest": errors.BadRequest,
    "Conflict": errors.Conflict,
    "Expired": errors.Expired,
    "Forbidden": errors.Forbidden,
    "Gone": errors.Expired,
    "InternalError": errors.ServerError,
    "Invalid": errors.Invalid,
    "NotFound": errors.NotFound,
    "ServerTimeout": errors.ServerError,
    "ServiceUnavailable": errors.ServerError,
    "Timeout": errors.ServerError,
    "TooManyRequests": errors.TooManyRequests,
    "Unauthorized": errors.Unauthorized,
}
_REASON_BY_CODE = {
    400: "BadRequest",
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    409: "Conflict",
    410: "Gone",
    422: "Invalid",
    429: "TooManyRequests",
    503: "ServiceUnavailable",
    504: "Timeout",
}
_NO_SUCH_PATH = "the server could not find the requested resource"
_SECRETS = re.compile(r"/api/v1/(?:namespaces/[^/]+/)?secrets(?:/|$)")


class NoSuchPath(errors.NotFound):
    """A 404 that names no object: the kind or the subresource is not served."""


class _Cause(msgspec.Struct):
    reason: str = ""
    message: str = ""
    field: str = ""


class _Details(msgspec.Struct, rename="camel"):
    name: str = ""
    causes: list[_Cause] | None = None
    retry_after_seconds: int | None = None


class _Status(msgspec.Struct):
    kind: str = ""
    code: int = 0
    reason: str = ""
    message: str = ""
    details: _Details | None = None


def api_error(
    body: Json, *, code: int = 500, method: str = "GET", path: str = "", retry_after: str = ""
) -> errors.ApiError:
    """Build the exception for a failed response, or for the object of a watch's ERROR event."""
    parsed = _parse(body)
    status = parsed or _substitute_status(body, code, method, path)
    details = status.details or _Details()
    code = status.code or code
    causes = [errors.Cause(c.reason, c.message, c.field) for c in details.causes or ()]
    error_type = _classify(status.reason, code, status.message, causes)
    if error_type is errors.NotFound:
        if status.message.startswith("admission webhook "):
            error_type = errors.ApiError  # the webhook chose the 404; the object may well exist
        elif not details.name and (parsed is None or status.message.startswith(_NO_SUCH_PATH)):
            error_type = NoSuchPath
    message = status.message
    if method != "GET" and _SECRETS.match(path) and (code in (400, 422) or code >= 500):
        # The server's message quotes what it could not parse, which may be the Secret's data, and
        # errors end up in logs.
        causes = [errors.Cause(c.reason, "", c.field) for c in causes]
        found = "".join(f"; {c.field}: {c.reason}" for c in causes)
        message = f"{method} {path} failed (the text is withheld: it may quote the Secret){found}"
    is_seconds = retry_after.isascii() and retry_after.isdigit() and len(retry_after) < 9
    return error_type(
        message,
        code=code,
        reason=status.reason,
        causes=causes,
        retry_after=int(retry_after) if is_seconds else details.retry_after_seconds,
    )


def _parse(body: Json) -> _Status | None:
    try:
        status = msgspec.json.decode(body, type=_Status)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    return status if status.kind == "Status" else None


def _substitute_status(body: Json, code: int, method: str, path: str) -> _Status:
    """Make up a Status for a response that has none, such as a proxy's error page."""
    reason = _REASON_BY_CODE.get(code, "InternalError" if code >= 500 else "")
    if code == 409 and method == "POST":
        reason = "AlreadyExists"
    text = bytes(body)[:_MAX_TEXT].decode(errors="replace").strip()
    return _Status("Status", code, reason, f"{method} {path}: {text or 'no reason was given'}")


def _classify(
    reason: str, code: int, message: str, causes: list[errors.Cause]
) -> type[errors.ApiError]:
    texts = [message, *(cause.message for cause in causes)]
    if any(cause.reason == "ResourceVersionTooLarge" for cause in causes) or (
        reason == "Timeout" and any("Too large resource version" in text for text in texts)
    ):
        return errors.ResourceVersionTooLarge
    if code == 429:
        by_budget = any(cause.reason == "DisruptionBudget" for cause in causes)
        return errors.EvictionBlocked if by_budget else errors.TooManyRequests
    fallback = errors.ServerError if code >= 500 else errors.ApiError
    return _BY_REASON.get(reason) or _BY_REASON.get(_REASON_BY_CODE.get(code, ""), fallback)
