"""The base class of a controller, the options that it is given, and the registry of controllers."""

import logging
import threading
from abc import ABC, abstractmethod
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pyclientgo import Client, Manager, Resource, SharedInformer, SharedInformerFactory
from pyclientgo.clock import Clock
from pyclientgo.controller import EventRecorder
from pyclientgo.errors import ApiError, TransportError, UnknownKind
from pyclientgo.workqueue import default_controller_rate_limiter

R = TypeVar("R", bound=Callable[..., Any])
T = TypeVar("T")

COMPONENT = "vc-controller-manager"

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The settings and objects that all controllers share, including one client and one factory."""

    client: Client
    informers: SharedInformerFactory
    recorder: EventRecorder
    clock: Clock = field(default_factory=Clock)
    managed_by: Manager | None = None  # a test of a controller with its own queue needs none

    scheduler_names: Collection[str] = ("volcano",)
    worker_num: int = 3
    worker_threads_for_podgroup: int = 5
    worker_threads_for_gc: int = 1
    max_requeue_num: int = 15
    inherit_owner_annotations: bool = True
    workload_support: bool = True
    flags: Namespace = field(default_factory=Namespace)
    """The parsed command line, where a controller finds the flags that it has added."""

    @property
    def manager(self) -> Manager:
        if self.managed_by is None:
            raise TypeError("this controller needs a Manager: pass Options(managed_by=manager)")
        return self.managed_by

    @property
    def max_retries(self) -> int | None:
        """`max_requeue_num` in the library's form, in which None means no limit."""
        return None if self.max_requeue_num < 0 else self.max_requeue_num

    def informer(self, kind: Resource[T]) -> SharedInformer[T]:
        """Return the shared informer for a Volcano kind. It is empty until the CRD exists."""
        return self.informers.informer(kind, optional=True)

    def controller(self, kind: SharedInformer[Any], **settings: Any) -> Callable[[R], R]:
        """Like `manager.controller`, but with Volcano's rate limiter and `--max-requeue-num`."""
        settings.setdefault("max_retries", self.max_retries)
        settings.setdefault("rate_limiter", default_controller_rate_limiter(self.clock))
        return self.manager.controller(kind, **settings)


class VolcanoController(ABC):
    """A controller that the manager runs. `--controllers` turns it on or off by its `name`."""

    name: str

    def add_flags(self, parser: ArgumentParser) -> None:  # noqa: B027 - most have no flags
        """Add this controller's own flags. Read their values from `Options.flags`."""

    @abstractmethod
    def initialize(self, options: Options) -> None:
        """Declare informers, reconcile functions and RBAC rights on `options.manager`.

        Every replica calls this before its caches start. If it raises, `run` is not called.
        """

    def run(self, stop: threading.Event) -> None:  # noqa: B027 - most have only reconciles
        """Do other work until `stop` is set. Only the leader calls this, after the caches sync."""


class Registry:
    """The controllers that a manager knows. Iterates in name order."""

    def __init__(self, controllers: Iterable[VolcanoController] = ()) -> None:
        self._controllers: dict[str, VolcanoController] = {}
        for controller in controllers:
            self.register(controller)

    def register(self, controller: VolcanoController) -> None:
        if not isinstance(controller, VolcanoController):
            raise TypeError(f"expected an instance of VolcanoController, not {controller!r}")
        if controller.name in self._controllers:
            raise ValueError(f"a controller named {controller.name!r} is already registered")
        self._controllers[controller.name] = controller

    def __iter__(self) -> Iterator[VolcanoController]:
        return (self._controllers[name] for name in sorted(self._controllers))

    def select(self, gates: Sequence[str]) -> list[VolcanoController]:
        """Return the controllers that `gates` turns on. Entries are `*`, `name`, `+name`, `-name`.

        Raises `ValueError` if a name is given twice, or if an unknown name is turned on. An unknown
        name that is turned off only logs a warning, so that a list for Volcano's manager works.
        """
        named: dict[str, bool] = {}
        for gate in gates:
            if gate == "*":
                continue
            enabled = not gate.startswith("-")
            name = gate[1:] if gate.startswith(("+", "-")) else gate
            if name in named:
                raise ValueError(f"the controller {name!r} is named twice")
            if name not in self._controllers:
                known = ", ".join(controller.name for controller in self)
                if enabled:
                    raise ValueError(f"there is no controller {name!r}; choose from {known}")
                log.warning("there is no controller %r to turn off; there are %s", name, known)
            named[name] = enabled
        others = not gates or "*" in gates
        return [controller for controller in self if named.get(controller.name, others)]


def require_crds(client: Client, *resources: Resource[Any]) -> None:
    """Raise `UnknownKind` if the CRD of any of `resources` is missing. The error lists them all."""
    missing = []
    for resource in resources:
        try:
            client.resolve(resource)
        except UnknownKind:
            missing.append(f"{resource.kind.lower()}s.{resource.group}")
        except (ApiError, TransportError) as error:
            log.warning("cannot tell yet whether the server has %s: %s", resource, error)
    if missing:
        raise UnknownKind(
            f"missing CRDs: {', '.join(missing)}; install Volcano's, "
            "or run `kubectl create -f examples/volcano/manifests/crds.yaml`"
        )
