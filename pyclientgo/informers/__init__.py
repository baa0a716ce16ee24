"""Informers: caches that follow the server, and tell handlers what changed."""

from pyclientgo.informers._delta_fifo import Delta, DeltaFIFO, DeltaType
from pyclientgo.informers._events import Event
from pyclientgo.informers._factory import SharedInformerFactory
from pyclientgo.informers._health import Health
from pyclientgo.informers._informer import SharedInformer
from pyclientgo.informers._reflector import Reflector
from pyclientgo.informers._registration import Registration

__all__ = [
    "Delta",
    "DeltaFIFO",
    "DeltaType",
    "Event",
    "Health",
    "Reflector",
    "Registration",
    "SharedInformer",
    "SharedInformerFactory",
]
