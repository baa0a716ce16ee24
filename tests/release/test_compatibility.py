"""The public API still includes that of version 0.1."""

from pathlib import Path

import pytest

from tests.release import surface
from tests.release.compatibility import breaks

RELEASED = Path(__file__).parent / "v0_1" / "surface.txt"  # never regenerated


def test_every_call_that_version_0_1_accepted_is_still_accepted():
    assert breaks(RELEASED.read_text().splitlines(), surface.lines()) == {}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("f(a)", "f(a, b=1, *more, c=2, **options)"),
        ("f(a)", "f(a=1)"),
        ("f(*, a=1, b=2)", "f(b=2, *, c=<factory>, a=1)"),
        ("f(a, /, *items, **options)", "f(b, /, *values, **settings)"),
        ("class C(Error)", "class C(ApiError, Error)"),
    ],
)
def test_an_addition_is_no_break(old, new):
    assert breaks([old], [new, "g()"]) == {}


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("f()", "g()", "it is gone"),
        ("f(a=1)", "f()", "a is gone"),
        ("f(a=1)", "f(b=1)", "a is gone"),
        ("f(a)", "f(a, /)", "a is gone; a is new and required"),
        ("f(**options)", "f(*, a=1)", "options is gone"),
        ("f(a, b)", "f(b, a)", "a has moved; b has moved"),
        ("f(a)", "f(*, a)", "a has moved"),
        ("f(*items)", "f(a=1, *items)", "items has moved"),
        ("f(a)", "f(a, *, b)", "b is new and required"),
        ("f(a=1)", "f(a)", "a no longer defaults to 1"),
        ("f(*, a='x, y')", "f(*, a='x')", "a no longer defaults to 'x, y'"),
        ("f()", "f() async", "it was a function and is now a coroutine function"),
        ("f", "f()", "it was an attribute and is now a function"),
        ("class f(Error)", "class f(ApiError)", "it no longer extends Error"),
    ],
)
def test_each_kind_of_break_is_found(old, new, reason):
    assert breaks([old], [new]) == {"f": reason}
