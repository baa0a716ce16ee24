"""Builds the errors of a real server, and the fake's error for what it does not support.

No message quotes a field's value, which could come from a Secret.
"""

from pyclientgo import errors


def unsupported(what: str, advice: str = "test this with ControlPlane") -> NotImplementedError:
    """Deliberately not a pyclientgo error, so that the code under test does not catch it."""
    return NotImplementedError(f"FakeCluster cannot {what} as a real server does: {advice}")


def bad_request(message: str) -> errors.BadRequest:
    return errors.BadRequest(message, code=400, reason="BadRequest")


def not_found(plural: str, name: str | None) -> errors.NotFound:
    return errors.NotFound(f'{plural} "{name}" not found', code=404, reason="NotFound")


def already_exists(plural: str, name: str) -> errors.AlreadyExists:
    message = f'{plural} "{name}" already exists'
    return errors.AlreadyExists(message, code=409, reason="AlreadyExists")


def conflict(plural: str, name: str | None, why: str) -> errors.Conflict:
    message = f'Operation cannot be fulfilled on {plural} "{name}": {why}'
    return errors.Conflict(message, code=409, reason="Conflict")


def invalid(field: str, why: str, reason: str = "FieldValueInvalid") -> errors.Invalid:
    causes = [errors.Cause(reason, why, field)]
    return errors.Invalid(f"{field}: {why}", code=422, reason="Invalid", causes=causes)


def internal(message: str) -> errors.ServerError:
    """Return a 500. The real server also uses that status for some invalid requests."""
    return errors.ServerError(message, code=500)


def not_allowed(verb: str, plural: str) -> errors.ApiError:
    message = f"the server does not allow {verb} on {plural}"
    return errors.ApiError(message, code=405, reason="MethodNotAllowed")
