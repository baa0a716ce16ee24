import pytest

from pyclientgo.errors import NotFound
from pyclientgo.testing import eventually


def test_returns_the_first_truthy_value_past_failed_assertions_and_missing_objects():
    outcomes = iter([None, AssertionError(), [], NotFound("gone"), "ready", "later"])

    def check():
        if isinstance(outcome := next(outcomes), Exception):
            raise outcome
        return outcome

    assert eventually(check) == "ready"


def test_any_other_error_is_raised_at_once():
    with pytest.raises(ZeroDivisionError):
        eventually(lambda: 1 / 0, timeout=600)


def test_a_timeout_gives_the_last_failure():
    def scaled():
        raise AssertionError("2 of 3 replicas")

    with pytest.raises(AssertionError, match="scaled still raised AssertionError: 2 of 3") as error:
        eventually(scaled, timeout=0.01)
    assert isinstance(error.value.__cause__, AssertionError)


def test_a_timeout_gives_the_last_value():
    with pytest.raises(AssertionError, match=r"list still returned \[\]"):
        eventually(list, timeout=0)


@pytest.mark.parametrize("timeout", [-1, float("nan")])
def test_a_senseless_timeout_is_refused(timeout):
    with pytest.raises(ValueError, match="timeout"):
        eventually(lambda: True, timeout)
