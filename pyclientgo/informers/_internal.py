"""What the library's other packages may use of `informers`, besides its public names."""

from pyclientgo.informers._catch_up import catch_up
from pyclientgo.informers._core import InformerCore
from pyclientgo.informers._factory import for_each_informer, informer_for
from pyclientgo.informers._informer import core_of
from pyclientgo.informers._registration import end_of_sync
from pyclientgo.informers._settings import check_namespaces
from pyclientgo.informers._visibility import (
    AwaitedWrite,
    KeyTrail,
    Visibility,
    checked_write,
    covers,
    may_select,
)

__all__ = [
    "AwaitedWrite",
    "InformerCore",
    "KeyTrail",
    "Visibility",
    "catch_up",
    "check_namespaces",
    "checked_write",
    "core_of",
    "covers",
    "end_of_sync",
    "for_each_informer",
    "informer_for",
    "may_select",
]
