"""Random requests have the same results, errors, final state and events on both servers.

Set `PYCLIENTGO_MODEL_SEEDS=500` to run more seeds.
"""

import os
import random

import pytest

from pyclientgo import Client, Resource
from pyclientgo._cancel import Cancel
from pyclientgo.client._feed import Query
from pyclientgo.objects import FieldSelector, LabelSelector
from pyclientgo.testing import FakeCluster
from tests.fake.samples import (
    GIZMOS,
    NOTE_CRD,
    NOTES,
    WIDGET_CRD,
    WIDGETS,
    pod_spec,
)
from tests.fake.twins import Twins

pytestmark = pytest.mark.usefixtures("custom_kinds")

SEEDS = int(os.environ.get("PYCLIENTGO_MODEL_SEEDS", "2"))
STEPS = 60
NAMES = ("a", "b")
SELECTORS = ("", "tier=x", "tier!=x", "zone", "tier in (x,y),!zone")

DEPLOYMENTS, PODS = Resource("apps/v1", "Deployment"), Resource("v1", "Pod")
KINDS = [Resource("v1", "ConfigMap"), Resource("v1", "Secret"), DEPLOYMENTS, PODS]
KINDS += [WIDGETS, GIZMOS, NOTES]


class RandomBodies(random.Random):
    """Generates valid bodies, from so few values that managers often agree and often conflict."""

    def chance(self, probability):
        return self.random() < probability

    def some(self, values):
        return self.sample(values, self.randint(0, len(values)))

    def fields(self, **values):
        return {name: value for name, value in values.items() if self.chance(0.5)}

    def mapping(self, keys, values="xy"):
        return {key: self.choice(values) for key in self.some(keys)}

    def metadata(self, name):
        owners = [
            {"apiVersion": "v1", "kind": "Node", "name": self.choice("mn"), "uid": uid}
            for uid in self.some("12")
        ]
        metadata = self.fields(
            labels=self.mapping(["tier", "zone"]), annotations=self.mapping(["note", "more"])
        )
        if self.chance(0.3):
            metadata["finalizers"] = self.some(["a.io/x", "a.io/y", "a.io/z"])
        return metadata | ({"ownerReferences": owners} if self.chance(0.2) else {}) | {"name": name}

    def conditions(self):
        return [{"type": t, "status": self.choice(["True", "False"])} for t in self.some("PQR")]

    def container(self, name):
        env = [{"name": n, "value": self.choice(["1", "2", ""])} for n in self.some("ABCD")]
        ports = [
            {"containerPort": port} | self.fields(protocol="TCP", name=f"p{port}")
            for port in self.some([80, 81])
        ]
        # Only the main container's image varies. If an optional container's image changed owner, an
        # apply could remove it, and the server requires an image.
        image = self.choice(["web:1", "web:1", "web:2"]) if name == "main" else "side:1"
        return {"name": name, "image": image} | self.fields(
            env=env,
            ports=ports,
            args=self.some("uv"),
            resources={"limits": self.mapping(["cpu"], ["1", "2", "500m"])},
        )

    def body(self, kind, name):
        return {"metadata": self.metadata(name)} | getattr(self, kind.kind.lower())(name)

    def configmap(self, name):
        return self.fields(data=self.mapping("klm"))

    def secret(self, name):
        return self.fields(data=self.mapping("kl", ["eA==", "eQ=="]), stringData=self.mapping("lm"))

    def deployment(self, name):
        containers = [self.container(n) for n in ["main", *self.some(["b", "c"])]]
        self.shuffle(containers)
        pod = {"containers": containers} | self.fields(nodeSelector=self.mapping("st"))
        template = {"metadata": {"labels": {"app": "web"}}, "spec": pod}
        spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
        spec |= self.fields(replicas=self.randint(0, 2), paused=self.chance(0.5))
        status = self.fields(replicas=self.randint(0, 2), conditions=self.conditions())
        return {"spec": spec} | self.fields(status=status)

    def pod(self, name):
        spec = pod_spec(nodeName="node") if name == "a" else pod_spec()  # a Pod's spec is immutable
        phase = self.choice(["Pending", "Running", "Running", "Succeeded"])
        return {"spec": spec, "status": {"phase": phase, "conditions": self.conditions()}}

    def free(self):
        inner = self.fields(n=self.randint(0, 1), words=self.some("uv"), deep=self.mapping("st"))
        return self.fields(inner=inner, flag=self.chance(0.5), text=self.choice(["", "x"]))

    def widget(self, name):
        parts = [
            {"name": n} | self.fields(weight=self.randint(0, 1), note="n")
            for n in self.some("pqrs")
        ]
        spec = self.fields(
            size=self.randint(0, 2),
            colour=self.choice(["red", "grey"]),
            parts=parts,
            tags=self.some("tuvw"),
            steps=self.some("uv"),
            selector=self.mapping("st"),
            limits=self.mapping("st"),
            free=self.free(),
        )
        status = self.fields(size=self.randint(0, 2), selector="a=b", conditions=self.conditions())
        return {"spec": spec} | self.fields(status=status)

    def gizmo(self, name):
        return self.fields(spec=self.free(), status=self.free(), other=self.randint(0, 1))

    note = gizmo


class Script:
    """Picks random requests. Each verb's method returns its arguments and an action to run."""

    def __init__(self, rng, kind, cluster):
        self.rng, self.kind, self.storage = rng, kind, cluster._server.storage

    def step(self):
        rng = self.rng
        weights = {"create": 3, "apply": 10, "update": 4, "patch": 4, "json_patch": 2, "release": 2}
        weights |= {"delete": 2, "delete_collection": 0.5, "get": 1, "list": 1}
        weights["scale"] = 4 if self.kind in (DEPLOYMENTS, WIDGETS) else 0
        (verb,) = rng.choices(list(weights), list(weights.values()))
        self.name, self.options = rng.choice(NAMES), {"dry_run": rng.chance(0.1)}
        self.body = rng.body(self.kind, self.name)
        self.subresource = "status" if "status" in self.body and rng.chance(0.4) else None
        arguments, action = getattr(self, verb)()
        return f"{verb} {self.name} {self.subresource} {self.options} {arguments}", action

    def create(self):
        return self.body, lambda side: side.client.create(self.kind, self.body, **self.options)

    def get(self):
        return "", lambda side: side.client.get(self.kind, self.name)

    def list(self):
        options = self.selectors() | {"metadata_only": self.rng.chance(0.3)}
        return options, lambda side: side.client.list(
            self.kind, namespace=side.client.namespace, **options
        )

    def apply(self):
        self.options |= {"field_manager": self.rng.choice("mn"), "force": self.rng.chance(0.6)}
        bumps = []

        def action(side):
            client, kind = side.client, self.kind
            before = client.get(kind, self.name, missing_ok=True)
            after = client.apply(kind, self.body, subresource=self.subresource, **self.options)
            # The server sorts managers by the time of their last write, in whole seconds. A change
            # in that order alone gets a new resourceVersion. This depends on timing, so when the
            # real server does it, we force the fake to do the same.
            if not bumps:
                bumps.append(
                    reordered(before, after) and after.resource_version != before.resource_version
                )
            elif bumps[0] and after == before:
                with self.storage.changed:
                    self.storage.put((kind.group, kind.kind), after.key, after.to_dict())
                return client.get(kind, self.name)
            return after

        return self.body, action

    def update(self):
        age = self.rng.choice([1, 1, 1, 2])

        def action(side):
            if not (views := side.views.get(self.name, [])[-age:]):
                return None
            view = views[0].original()
            view.model.update(self.body, metadata=view.model["metadata"] | self.body["metadata"])
            metadata = view.model["metadata"]
            metadata["annotations"] = (metadata.get("annotations") or {}) | {"edited": "yes"}
            if not view.modified:  # force an edit, so that the server's defaults do not decide
                metadata.pop("managedFields", None)
            write = side.client.update_status if self.subresource else side.client.update
            return write(view, **self.options)

        return (age, self.body), action

    def patch(self):
        self.options["type"] = self.rng.choice(["merge", "strategic"])
        self.body["metadata"] |= self.rng.fields(labels={"tier": None})
        return self.body, lambda side: self.send_patch(side, self.body)

    def json_patch(self):
        rng = self.rng
        paths = ["/metadata/labels/tier", "/metadata/labels/zone", "/metadata/annotations/note"]
        operations = [
            {"op": op, "path": rng.choice(paths), "value": rng.choice("xy")}
            for op in rng.choices(["add", "replace", "remove", "test"], k=rng.randint(1, 2))
        ]
        self.options["type"] = "json"
        return operations, lambda side: self.send_patch(side, operations)

    def release(self):
        return "", lambda side: self.send_patch(side, {"metadata": {"finalizers": None}})

    def send_patch(self, side, body):
        return side.client.patch(
            self.kind, self.name, body, subresource=self.subresource, **self.options
        )

    def scale(self):
        verbs = ["get", "patch", "update"] + (["apply"] * 2 if self.kind == DEPLOYMENTS else [])
        verb, step = self.rng.choice(verbs), self.rng.randint(1, 2)
        manager = {"field_manager": self.rng.choice("mn"), "force": self.rng.chance(0.5)}

        def action(side):
            scale = side.client.subresource(self.kind, self.name, "scale")
            # Always pick a different count. Given the same count, the server may list a manager
            # twice.
            spec = side.client.get(self.kind, self.name).field("spec", default={})
            body = {"spec": {"replicas": (spec.get("replicas", spec.get("size", 0)) + step) % 3}}
            if verb == "update":
                view = scale.get()
                view.spec.replicas = body["spec"]["replicas"]
                return scale.update(view, **self.options)
            if verb == "apply":
                return scale.apply(body, **manager, **self.options)
            return scale.get() if verb == "get" else scale.patch(body, **self.options)

        return (verb, step, manager), action

    def selectors(self):
        fields = self.rng.choice(["", "", "metadata.name=a", "metadata.name!=a"])
        return {"label_selector": self.rng.choice(SELECTORS), "field_selector": fields}

    def deleting(self):
        propagation = self.rng.choice([None] * 5 + ["Background", "Foreground", "Orphan"])
        grace = self.rng.choice([None, None, 0, 0, 1000, 2000])
        self.options |= {"propagation": propagation, "grace_period": grace}

    def delete(self):
        self.deleting()
        conditions, age = self.rng.some(["uid", "resource_version"]), self.rng.choice([1, 1, 3])
        if self.options["propagation"] == "Background":
            # A resourceVersion precondition fails on the real server if this delete removes a
            # finalizer.
            conditions = ["uid"]

        def action(side):
            views = side.views.get(self.name, [])[-age:]
            given = {name: getattr(views[0], name) for name in conditions if views}
            return side.client.delete(self.kind, self.name, **given, **self.options)

        return (conditions, age), action

    def delete_collection(self):
        self.deleting()
        self.options |= self.selectors()
        return "", lambda side: side.client.delete_collection(self.kind, **self.options)


def reordered(before, after):
    def managers(view):
        entries = view.field("metadata", "managedFields", default=[])
        return [(e["manager"], e["operation"], e.get("subresource", "")) for e in entries]

    if before is None:
        return False
    return managers(before) != managers(after) and sorted(managers(before)) == sorted(
        managers(after)
    )


def present_version(client, kind):
    query = Query(kind, client.namespace, LabelSelector(), FieldSelector(), False)
    return client._feed(query).present_version(timeout=30, cancel=Cancel())


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.kind)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_fake_does_what_the_server_does(seed, kind, control_plane, kube_namespace):
    cluster = FakeCluster() if kind == GIZMOS else FakeCluster(crds=[WIDGET_CRD, NOTE_CRD])
    rng = RandomBodies(f"{kind.kind} {seed}")
    with Client.from_kubeconfig(control_plane.kubeconfig_for(namespace=kube_namespace)) as real:
        twins = Twins(real, cluster.client(namespace=kube_namespace))
        starts = {side: present_version(side.client, kind) for side in (twins.real, twins.fake)}
        script = Script(rng, kind, cluster)
        for _ in range(STEPS):
            twins.both(*script.step())
        twins.both("the final state", lambda side: side.client.list(kind, namespace=kube_namespace))

        last = rng.body(kind, "last")
        last["metadata"]["labels"] = {"tier": "x"}
        twins.both("the end", lambda side: side.client.create(kind, last))
        for selector in ("tier=x", ""):
            events = twins.both(
                f"watch {selector}",
                lambda side, selector=selector: side.events(kind, starts[side], selector, "last"),
            )
        assert events
