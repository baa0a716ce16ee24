"""How a failed response becomes an exception, and how `retry_on_conflict` retries."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from pyclientgo import errors, retry_on_conflict
from pyclientgo.client._status import api_error
from pyclientgo.testing import FakeClock

NAMED = {"name": "a"}
TOO_LARGE = {"causes": [{"reason": "ResourceVersionTooLarge"}]}


@pytest.mark.parametrize(
    ("code", "status", "expected"),
    [
        (409, {"reason": "AlreadyExists"}, errors.AlreadyExists),
        (409, {"reason": "Conflict"}, errors.Conflict),
        (409, {"reason": "Novel"}, errors.Conflict),
        (404, {"reason": "NotFound", "details": NAMED}, errors.NotFound),
        (429, {"reason": "ServerTimeout"}, errors.TooManyRequests),
        (410, {"reason": "Gone"}, errors.Expired),
        (410, {}, errors.Expired),
        (504, {"reason": "Timeout"}, errors.ServerError),
        (504, {"reason": "Timeout", "details": TOO_LARGE}, errors.ResourceVersionTooLarge),
        (
            504,
            {"reason": "Timeout", "message": "Too large resource version: 9"},
            errors.ResourceVersionTooLarge,
        ),
        (418, {"reason": "Teapot"}, errors.ApiError),
    ],
)
def test_the_reason_decides_and_then_the_code(code, status, expected):
    body = json.dumps({"kind": "Status", "code": code, **status}).encode()
    assert type(api_error(body, code=code)) is expected


@pytest.mark.parametrize(
    ("code", "method", "expected", "reason"),
    [
        (409, "POST", errors.AlreadyExists, "AlreadyExists"),
        (409, "PUT", errors.Conflict, "Conflict"),
        (503, "GET", errors.ServerError, "ServiceUnavailable"),
        (504, "GET", errors.ServerError, "Timeout"),
        (502, "GET", errors.ServerError, "InternalError"),
    ],
)
def test_an_answer_with_no_status_is_classified_and_cut_short(code, method, expected, reason):
    error = api_error(b"<html>" + b"x" * 9000, code=code, method=method)
    assert (type(error), error.reason, error.message.count("x")) == (expected, reason, 2048 - 6)


def test_every_error_is_in_one_tree():
    classes = [getattr(errors, name) for name in errors.__all__ if name != "Cause"]
    assert all(issubclass(cls, errors.Error) and cls.__name__ in errors.__doc__ for cls in classes)


def failing(*outcomes):
    left = list(outcomes)

    def attempt():
        if isinstance(outcome := left.pop(0), Exception):
            raise outcome
        return outcome

    return attempt


def test_conflicts_are_retried_with_growing_waits_and_none_after_the_last():
    clock, last = FakeClock(), errors.Conflict("last")
    attempt = failing(errors.Conflict(), errors.Conflict(), last)
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(retry_on_conflict, attempt, attempts=3, delay=1, factor=5, clock=clock)
        waits = []
        for _ in range(2):
            clock.wait_for_sleepers()
            waits.append(clock.next_deadline - clock.monotonic())
            clock.advance(waits[-1] + 0.001)
        assert call.exception(30) is last
    assert 1 <= waits[0] <= 1.1 and 5 <= waits[1] <= 5.5


def test_only_conflicts_are_retried():
    assert retry_on_conflict(failing(errors.Conflict(), "done"), delay=0) == "done"
    with pytest.raises(errors.AlreadyExists):
        retry_on_conflict(failing(errors.AlreadyExists(), "done"))
