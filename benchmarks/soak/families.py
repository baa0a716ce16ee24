"""The soak's controller: each Family owns three ConfigMaps, and its status says how many are up.

The controller is deliberately naive. It uses `generateName`, never deletes a surplus child, and
ignores status changes. So even one decision made on a stale cache leaves a lasting, visible error.
"""

import random
import threading
import time
from collections import defaultdict
from typing import Any

from kubernetes.client import V1ConfigMap, V1Namespace

from pyclientgo import Client, Manager, Resource
from pyclientgo.controller import generation_changed
from pyclientgo.testing import ControlPlane
from pyclientgo.workqueue import ExponentialRateLimiter

NAMESPACE = "soak-families"
FAMILIES = Resource("soak.example.com/v1", "Family")
COUNT = 50
CHILDREN = 3

_SCHEMA = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": f"families.{FAMILIES.group}"},
    "spec": {
        "group": FAMILIES.group,
        "scope": "Namespaced",
        "names": {"kind": FAMILIES.kind, "plural": "families"},
        "versions": [
            {
                "name": FAMILIES.version,
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": _SCHEMA},
                "subresources": {"status": {}},
            }
        ],
    },
}


class FamilyController:
    """The controller, which runs in the measured process. `options` are passed to its informers."""

    def __init__(self, manager: Manager, **options: Any) -> None:
        self._client = manager.client
        self._families = manager.informers.informer(FAMILIES, namespaces=[NAMESPACE], **options)
        self._children = manager.informers.informer(V1ConfigMap, label_selector="family", **options)
        self._lock = threading.Lock()  # guards _failing
        self._failing: set[str] = set()
        manager.controller(
            self._families,
            when=generation_changed,
            owns=[self._children],
            workers=2,
            rate_limiter=ExponentialRateLimiter(base=0.05, cap=2),
        )(self._reconcile)

    def failing(self) -> set[str]:
        """Return the keys whose last reconcile raised. A lost write delays a retry by 60 s."""
        with self._lock:
            return set(self._failing)

    def _reconcile(self, key: str) -> None:
        try:
            self._bring_in_line(key)
        except Exception:
            with self._lock:
                self._failing.add(key)
            raise
        with self._lock:
            self._failing.discard(key)

    def _bring_in_line(self, key: str) -> None:
        if (family := self._families.lister.get(key)) is None:
            return
        children = self._children.lister.owned_by(family)
        metadata = {"generateName": f"{family.name}-", "labels": {"family": family.name}}
        for _ in range(CHILDREN - len(children)):
            body = {"metadata": metadata, "data": {"up": "yes"}}
            self._client.create(V1ConfigMap, body, owner=family)
        family.model["status"] = {"up": sum(c.field("data", "up") == "yes" for c in children)}
        self._client.update_status(family)


class Families:
    """Runs in the parent process. It changes the children, and checks the controller's work."""

    def __init__(self, plane: ControlPlane, client: Client, seed: int) -> None:
        self.disturbances = 0
        self._client = client
        self._random = random.Random(seed)
        self._surplus: set[str] = set()  # recorded at once, since a later delete would hide it
        plane.install_crds(_CRD)
        client.create(V1Namespace, {"metadata": {"name": NAMESPACE}})
        for number in range(COUNT):
            client.create(FAMILIES, {"metadata": {"name": f"f{number}"}}, namespace=NAMESPACE)

    def step(self) -> None:
        """Delete a random child, toggle its `up` value, or toggle it twice in quick succession."""
        name = f"f{self._random.randrange(COUNT)}"
        action, place = self._random.choice(["delete", "switch", "flap"]), self._random.random()
        children = self._client.list(
            V1ConfigMap, namespace=NAMESPACE, label_selector=f"family={name}"
        )
        self._count(name, len(children))
        if not children:
            return
        child = children[int(place * len(children))]
        self.disturbances += 1
        if action == "delete":
            self._client.delete(V1ConfigMap, child.key)
            return
        was = child.field("data", "up")
        self._client.patch(
            V1ConfigMap, child.key, {"data": {"up": "no" if was == "yes" else "yes"}}
        )
        if action == "flap":
            time.sleep(0.02)  # about as long as the controller takes to report it
            self._client.patch(V1ConfigMap, child.key, {"data": {"up": was}})

    def problems(self, excused: set[str]) -> list[str]:
        """List what is wrong on the server. An `excused` key may lag, but have no extra child."""
        states: defaultdict[str, list[str]] = defaultdict(list)
        for child in self._client.list(V1ConfigMap, namespace=NAMESPACE, label_selector="family"):
            states[child.labels["family"]].append(child.field("data", "up"))
        found = []
        for family in self._client.list(FAMILIES, namespace=NAMESPACE):
            own, said = states[family.name], family.field("status", "up")
            self._count(family.name, len(own))
            if family.key in excused:
                continue
            if len(own) < CHILDREN:
                found.append(f"{family.name} has only {len(own)} children")
            if said != own.count("yes"):
                found.append(f"{family.name} says that {said} are up, not {own.count('yes')}")
        return [*(f"{name} got a surplus child" for name in sorted(self._surplus)), *found]

    def _count(self, name: str, children: int) -> None:
        if children > CHILDREN:
            self._surplus.add(name)
