"""Controllers, the manager and leader election, which run a reconcile function as an operator."""

from pyclientgo.controller._controller import Controller
from pyclientgo.controller._election import LeaderElector
from pyclientgo.controller._events import EventRecorder
from pyclientgo.controller._expectations import Expectations
from pyclientgo.controller._logging import add_log_fields
from pyclientgo.controller._manager import Manager
from pyclientgo.controller._operator import run_operator
from pyclientgo.controller._outcomes import Requeue
from pyclientgo.controller._predicates import (
    Predicate,
    all_of,
    annotations_changed,
    any_of,
    generation_changed,
    labels_changed,
    matches_labels,
    negate,
    resource_version_changed,
)
from pyclientgo.controller._triggers import Watch

__all__ = [
    "Controller",
    "EventRecorder",
    "Expectations",
    "LeaderElector",
    "Manager",
    "Predicate",
    "Requeue",
    "Watch",
    "add_log_fields",
    "all_of",
    "annotations_changed",
    "any_of",
    "generation_changed",
    "labels_changed",
    "matches_labels",
    "negate",
    "resource_version_changed",
    "run_operator",
]
