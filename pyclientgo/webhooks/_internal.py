"""What the library's other packages may use of `webhooks`, besides its public names."""

from typing import TYPE_CHECKING

from pyclientgo.webhooks._calling import Environment
from pyclientgo.webhooks._extra import new_replica, replica_on_loopback
from pyclientgo.webhooks._installation import Installation
from pyclientgo.webhooks._registry import Convert, Handler, HookOptions, Registry

if TYPE_CHECKING:
    from pyclientgo.webhooks._replica import Replica

__all__ = [
    "Convert",
    "Environment",
    "Handler",
    "HookOptions",
    "Installation",
    "Registry",
    "Replica",
    "new_replica",
    "replica_on_loopback",
]
