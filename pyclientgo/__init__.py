"""client-go's controller machinery in Python: informers, listers, work queues and controllers.

The names that most operators need are here. The rest are in the subpackages.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from pyclientgo._version import __version__

if TYPE_CHECKING:
    from pyclientgo.client import Client, retry_on_conflict
    from pyclientgo.controller import (
        Controller,
        Expectations,
        Manager,
        Requeue,
        Watch,
        run_operator,
    )
    from pyclientgo.errors import TerminalError
    from pyclientgo.informers import SharedInformer, SharedInformerFactory
    from pyclientgo.listers import Lister
    from pyclientgo.manifests import load_manifests
    from pyclientgo.objects import (
        Duration,
        Model,
        Object,
        Quantity,
        Resource,
        encode_secret_data,
        split_key,
    )

__all__ = [
    "Client",
    "Controller",
    "Duration",
    "Expectations",
    "Lister",
    "Manager",
    "Model",
    "Object",
    "Quantity",
    "Requeue",
    "Resource",
    "SharedInformer",
    "SharedInformerFactory",
    "TerminalError",
    "Watch",
    "__version__",
    "encode_secret_data",
    "load_manifests",
    "retry_on_conflict",
    "run_operator",
    "split_key",
]

# Every pytest run on the machine imports this package for its plugin, so names load on first use.
_HOMES = {
    "client": ("Client", "retry_on_conflict"),
    "controller": ("Controller", "Expectations", "Manager", "Requeue", "Watch", "run_operator"),
    "errors": ("TerminalError",),
    "informers": ("SharedInformer", "SharedInformerFactory"),
    "listers": ("Lister",),
    "manifests": ("load_manifests",),
    "objects": (
        "Duration",
        "Model",
        "Object",
        "Quantity",
        "Resource",
        "encode_secret_data",
        "split_key",
    ),
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
