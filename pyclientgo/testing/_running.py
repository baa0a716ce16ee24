"""Running an operator against a `ControlPlane`, for the length of a block."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from pyclientgo._checks import check_function
from pyclientgo.client import Client
from pyclientgo.controller import Manager
from pyclientgo.controller._internal import parts_of
from pyclientgo.errors import WaitTimeout
from pyclientgo.manifests._internal import Right, roles
from pyclientgo.objects import Resource
from pyclientgo.testing._crds import CrdInput
from pyclientgo.testing._errors import ControlPlaneError

_NAMESPACES = Resource("v1", "Namespace")
_REVIEWS = Resource("authorization.k8s.io/v1", "SubjectAccessReview")
_ACCOUNT = "operator"
_POLL = 0.02


class Plane(Protocol):
    """The part of `ControlPlane` that this module uses. Importing the class would be circular."""

    @property
    def server(self) -> str: ...
    def client(self) -> Client: ...
    def install_crds(self, *sources: CrdInput) -> None: ...
    def kubeconfig_for(self, service_account: str) -> Path: ...


@contextmanager
def running(
    plane: Plane,
    operator: Manager | Callable[[Manager], object],
    options: dict[str, Any],
    timeout: float,
) -> Iterator[Manager]:
    if not isinstance(operator, Manager):
        check_function("setup", operator, takes=("manager",))
    elif options:
        raise TypeError(f"the Manager is made already, so it cannot be given {', '.join(options)}")
    elif getattr(operator.client, "server", None) != plane.server:
        raise ValueError(f"the Manager's client is not for {plane.server}: use this plane's client")
    with ExitStack() as stack:
        admin = stack.enter_context(plane.client())
        if isinstance(operator, Manager):
            manager, missing = operator, dict[str, None]()
        else:
            manager = stack.enter_context(
                _with_its_own_rights(plane, admin, operator, options, timeout)
            )
            missing = parts_of(manager).refusals.remedies
        parts_of(manager).rights.check()
        stack.enter_context(parts_of(manager).webhooks.on_loopback(admin, plane.install_crds))
        stack.enter_context(_on_a_thread(manager))
        _wait_until_ready(manager, missing, timeout)
        yield manager


@contextmanager
def _on_a_thread(manager: Manager) -> Iterator[None]:
    failures: list[BaseException] = []

    def run() -> None:
        try:
            manager.run()
        except BaseException as error:
            failures.append(error)
            manager.stop()

    thread = threading.Thread(target=run, name="pyclientgo-running", daemon=True)
    thread.start()
    try:
        yield
    finally:
        manager.stop()
        thread.join()
        if failures:  # most likely the reason for whatever the block has raised
            raise failures[0]


def _wait_until_ready(manager: Manager, missing: dict[str, None], timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while not missing and time.monotonic() < deadline:
        with suppress(WaitTimeout):
            manager.wait_until_ready(_POLL)
            return
    manager.wait_until_ready(0)  # which raises, with the reasons


@contextmanager
def _with_its_own_rights(
    plane: Plane,
    admin: Client,
    setup: Callable[[Manager], object],
    options: dict[str, Any],
    timeout: float,
) -> Iterator[Manager]:
    """A manager with only the rights in its manifests. If RBAC refuses it, the block fails."""
    home = admin.create(_NAMESPACES, {"metadata": {"generateName": "operator-"}}).name
    with Client.from_kubeconfig(plane.kubeconfig_for(f"{home}/{_ACCOUNT}")) as client:
        manager = Manager(client, **options)
        setup(manager)
        _grant(admin, set(parts_of(manager).rights), home, timeout)
        try:
            yield manager
        except BaseException as error:
            if refusals := _describe_refusals(manager):
                error.add_note(refusals)
            raise
        if refusals := _describe_refusals(manager):
            raise ControlPlaneError(refusals)


def _describe_refusals(manager: Manager) -> str:
    lines = "".join(f"\n- {remedy}" for remedy in parts_of(manager).refusals.remedies.copy())
    return lines and f"RBAC refused some of the operator's requests:{lines}"


def _grant(admin: Client, rights: set[Right], home: str, timeout: float) -> None:
    # One right of each role, to check below that the role is in effect.
    samples = {r.namespace: r for r in sorted(rights) if not r.broader() & rights}
    for namespace in filter(None, samples):
        admin.apply(_NAMESPACES, {"metadata": {"name": namespace}}, field_manager="pyclientgo")
    for document in roles(rights, home, _ACCOUNT):
        admin.create(Resource(document["apiVersion"], document["kind"]), document)
    # The authorizer has caches of its own, and takes a moment to learn of each binding.
    deadline = time.monotonic() + timeout
    for right in samples.values():
        while not _is_allowed(admin, right, f"system:serviceaccount:{home}:{_ACCOUNT}"):
            if time.monotonic() > deadline:
                raise ControlPlaneError(f"{right} was not in effect after {timeout:g} s")
            time.sleep(_POLL)


def _is_allowed(admin: Client, right: Right, user: str) -> bool:
    resource, _, subresource = right.resource.partition("/")
    attributes = right._asdict() | {"resource": resource, "subresource": subresource}
    review = admin.create(_REVIEWS, {"spec": {"user": user, "resourceAttributes": attributes}})
    return bool(review.field("status", "allowed"))
