"""Random edits, moves and copies on partial models must match the same steps on plain JSON."""

import copy
import os
import pickle
import random

import pytest
from kubernetes.client import V1EnvVar
from pydantic import BaseModel, Field

from pyclientgo import Model, Object, Resource

SEEDS = int(os.environ.get("PYCLIENTGO_SEEDS", 300))


class Leaf(BaseModel):
    host: str


class Node(Model):
    host: str
    port: int | None = None
    leaf: Leaf | None = None
    env: list[V1EnvVar] = Field(default_factory=list)
    primary: "Node | None" = None
    standby: "Node | None" = None
    routes: "list[Node]" = Field(default_factory=list)
    by_zone: "dict[str, Node]" = Field(default_factory=dict)


class Tree(Model):
    spec: Node


TREES = Resource("example.com/v1", "Tree", model=Tree)
COPIES = [
    copy.deepcopy,
    lambda node: node.model_copy(deep=True),
    lambda node: pickle.loads(pickle.dumps(node)),
]


class Pair:
    """A node of the model, and the JSON that it is expected to be written as."""

    def __init__(self, node, json):
        self.node, self.json = node, json

    def children(self):
        for name in ("primary", "standby"):
            if name in self.json:
                yield Pair(getattr(self.node, name), self.json[name])
        yield from map(Pair, self.node.routes, self.json["routes"])
        yield from (Pair(self.node.by_zone[zone], v) for zone, v in self.json["byZone"].items())

    def all(self):
        return [self, *(pair for child in self.children() for pair in child.all())]


class Run:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0

    def unique(self):
        self.count += 1
        return f"u{self.count}"

    def stored(self, depth):
        """Make random JSON. Hosts repeat, so that many nodes differ only in unknown fields."""
        choose = self.random.choice

        def unknown():
            return choose([{}, {"tls": self.unique()}, {"deep": {"x": [None, self.unique()]}}])

        inner = range(self.random.randrange(3) if depth else 0)
        return {
            "host": choose("ab"),
            "leaf": {"host": "a"} | unknown(),
            "env": [{"name": "e"} | unknown() for _ in range(self.random.randrange(3))],
            "routes": [self.stored(depth - 1) for _ in inner],
            "byZone": {f"z{n}": self.stored(depth - 1) for n in inner},
            **{name: self.stored(depth - 1) for name in ("primary", "standby")[: len(inner)]},
            **unknown(),
        }

    def take(self, pair):
        """Remove one of the node's children, and return it."""
        places = [(name,) for name in ("primary", "standby") if name in pair.json]
        places += [("routes", at) for at in range(len(pair.json["routes"]))]
        places += [("byZone", zone) for zone in pair.json["byZone"]]
        match self.random.choice(places or [None]):
            case ("routes", at):
                return Pair(pair.node.routes.pop(at), pair.json["routes"].pop(at))
            case ("byZone", zone):
                return Pair(pair.node.by_zone.pop(zone), pair.json["byZone"].pop(zone))
            case (name,):
                node = getattr(pair.node, name)
                setattr(pair.node, name, None)
                return Pair(node, pair.json.pop(name))

    def put(self, pair, child):
        match self.random.choice(["primary", "standby", "routes", "byZone"]):
            case "routes":
                at = self.random.randint(0, len(pair.node.routes))
                pair.node.routes = [*pair.node.routes[:at], child.node, *pair.node.routes[at:]]
                pair.json["routes"].insert(at, child.json)
            case "byZone":
                zone = f"z{self.random.randrange(3)}"
                pair.node.by_zone[zone], pair.json["byZone"][zone] = child.node, child.json
            case name:
                setattr(pair.node, name, child.node)
                pair.json[name] = child.json

    def step(self, roots):
        def anywhere():
            return self.random.choice(self.random.choice(roots).all())

        pair, host = anywhere(), self.unique()
        match self.random.randrange(10):
            case 0:
                pair.node.host = pair.json["host"] = self.random.choice([host, "a", "b"])
            case 1:
                pair.node.port = port = self.random.choice([None, 1])
                pair.json.pop("port", None)
                pair.json.update({"port": port} if port else {})
            case 2:
                self.take(pair)
            case 3:
                if child := self.take(pair):
                    self.put(anywhere(), child)
            case 4:
                twin = Pair(self.random.choice(COPIES)(pair.node), copy.deepcopy(pair.json))
                self.put(anywhere(), twin)
            case 5:
                if child := self.take(pair):
                    changed = child.node.model_copy(update={"host": host})
                    self.put(pair, Pair(changed, child.json | {"host": host}))
            case 6:
                new = {"host": host, "leaf": {"host": host}, "env": [], "routes": [], "byZone": {}}
                self.put(pair, Pair(Node(host=host, leaf=Leaf(host=host)), new))
            case 7:
                other = anywhere()
                pair.node.leaf, other.node.leaf = other.node.leaf, copy.copy(pair.node.leaf)
                pair.json["leaf"], other.json["leaf"] = other.json["leaf"], pair.json["leaf"]
            case 8:
                pair.node.routes.reverse()
                pair.json["routes"].reverse()
            case 9:
                if pair.node.env:
                    other, variable = anywhere(), pair.node.env.pop(0)
                    variable.value = host
                    other.node.env.append(variable)
                    other.json["env"].append(pair.json["env"].pop(0) | {"value": host})


@pytest.mark.parametrize("batch", range(3))
def test_no_edit_is_lost_and_no_unknown_field_changes_its_owner(batch):
    for seed in range(batch, SEEDS, 3):
        run = Run(seed)
        stored = [run.stored(2), run.stored(1)]
        views = [Object.of(TREES, {"spec": spec}) for spec in stored]
        roots = [Pair(v.spec, copy.deepcopy(spec)) for v, spec in zip(views, stored, strict=True)]
        for _ in range(run.random.randrange(12)):
            run.step(roots)
        for obj, root, before in zip(views, roots, stored, strict=True):
            assert obj.to_dict()["spec"] == root.json, f"seed {seed}"
            assert obj.modified == (root.json != before), f"seed {seed}"
            assert Object.of(TREES, {"spec": root.node}).field("spec") == root.json, f"seed {seed}"
