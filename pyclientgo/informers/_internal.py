"""What the library's other packages may use of `informers`, besides its public names."""

from pyclientgo.informers._catching_up import (
    Awaited,
    Trail,
    Verdict,
    checked_write,
    covers,
    may_select,
)
from pyclientgo.informers._present import catch_up
from pyclientgo.informers._settings import check_namespaces

__all__ = [
    "Awaited",
    "Trail",
    "Verdict",
    "catch_up",
    "check_namespaces",
    "checked_write",
    "covers",
    "may_select",
]
