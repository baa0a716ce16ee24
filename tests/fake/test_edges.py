"""Unusual requests, which test_model.py does not generate, have the same result on both servers."""

import json

import pytest
from msgspec.structs import replace

from pyclientgo import Client, Resource
from pyclientgo.client._request import Request
from pyclientgo.testing import FakeCluster
from tests.fake.samples import (
    ANYTHING,
    CRDS,
    GROUP,
    ODDS,
    TASKS,
    WIDGETS,
    definition,
    named,
    pod,
    pod_spec,
)
from tests.fake.twins import Twins

pytestmark = pytest.mark.usefixtures("custom_kinds")

MAPS, PODS = Resource("v1", "ConfigMap"), Resource("v1", "Pod")
LEASES, ROLES = (
    Resource("coordination.k8s.io/v1", "Lease"),
    Resource("rbac.authorization.k8s.io/v1", "Role"),
)
BUDGETS = Resource("policy/v1", "PodDisruptionBudget")
TIME = "2030-01-01T00:00:00Z"


def meta(**metadata):
    return {"metadata": {"name": "a", **metadata}}


def create(kind, body):
    return lambda client: client.create(kind, body)


def apply(kind, body, manager="m", **options):
    return lambda client: client.apply(kind, body, field_manager=manager, **options)


def patch(kind, body, **options):
    return lambda client: client.patch(kind, "a", body, **options)


def operation(op, path, **rest):
    return patch(MAPS, [{"op": op, "path": path, **rest}], type="json")


def raw(method, kind, body, content_type="application/json"):
    """Send a body as it is. This is needed for nulls, which the client would drop."""

    def send(client):
        target = client._writer.target(kind, "a")
        if method == "POST":
            target = replace(target, name=None)
        whole = {"apiVersion": kind.api_version, "kind": kind.kind} | body
        query = {"fieldManager": "m"}
        request = Request.to(
            method, target, query, body=json.dumps(whole).encode(), content_type=content_type
        )
        return json.loads(client._dispatcher.read(request))

    return send


def owner(uid, **rest):
    return {"apiVersion": "v1", "kind": "Node", "name": "n", "uid": uid, "controller": True} | rest


def with_each(kind, field, *values):
    """Return steps that try each value of a `metadata` field in a create, a patch and an apply."""
    bodies = [meta(**{field: value}) for value in values]
    return [
        *(lambda c, b=body: bool(c.create(kind, b, dry_run=True)) for body in bodies),
        create(kind, named("a")),
        *(patch(kind, body) for body in bodies),
        *(apply(kind, body, force=True) for body in bodies),
    ]


def finalizer_taken(kind, body):
    whole = body | {"metadata": {"name": "a"} | body.get("metadata", {}) | {"finalizers": ["a"]}}
    return lambda client: client.create(kind, whole, dry_run=True).finalizers


def stored(kind, body, *path):
    return lambda client: sorted(client.create(kind, body, dry_run=True).field(*path).items())


OWNERS = [
    [owner("1"), owner("2")],
    [owner("1"), owner("2", controller=False)],
    *([owner("1") | {name: ""}] for name in ("apiVersion", "kind", "name", "uid")),
    [owner("1", kind="Event")],
    [owner("1", apiVersion="a/b/c")],
]
FINALIZERS = [["cleanup"], ["kubernetes"], ["orphan"], ["orphan", "foregroundDeletion"]]
FINALIZERS += [[name] for name in ("a.io/b/c", "A.io/b", "a.io/", "a b", "a.io/B_c")]
FINALIZERS += [[f"a.io/{'b' * 63}"], [f"a.io/{'b' * 64}"]]
FINE = {"cpu": "333333334n", "memory": "1.0001Ki", "ephemeral-storage": "1e-4"}
LIMITED = named("a", spec=pod_spec())
LIMITED["spec"]["containers"][0]["resources"] = {"limits": FINE, "requests": FINE}
EVENT = {"eventTime": "2030-01-01T00:00:00.000000Z", "type": "Normal", "action": "a", "reason": "a"}
EVENT |= {"reportingController": "a.io/b", "reportingInstance": "a"}
APPLY = "application/apply-patch+yaml"
A_MAP = create(MAPS, named("a", {"x/y": "1"}, data={"k": "v"}))
CHILD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "c", "labels": {}}, "x": 1}
SCENARIOS = {
    "system fields on create": [create(MAPS, meta(uid="u", generation=5, deletionTimestamp=TIME))],
    "system fields on a custom create": [
        create(WIDGETS, meta(generation=5, creationTimestamp=TIME))
    ],
    "system fields in patches": [
        create(WIDGETS, named("a")),
        patch(WIDGETS, meta(generation=9, creationTimestamp=TIME)),
        patch(WIDGETS, meta(deletionTimestamp=TIME)),
        patch(WIDGETS, meta(namespace="other")),
        patch(WIDGETS, meta(resourceVersion=None, uid=None)),
        patch(WIDGETS, {"kind": "Other"}),
        patch(WIDGETS, {"apiVersion": f"{GROUP}/v9"}),
        patch(WIDGETS, meta(uid="other")),
    ],
    "another kind": [A_MAP, patch(MAPS, {"kind": "Secret"})],
    "apply with a version": [
        apply(MAPS, meta(resourceVersion="9")),
        apply(MAPS, meta(resourceVersion="1")),
    ],
    "apply with another uid": [A_MAP, apply(MAPS, meta(uid="u"))],
    "cleared managers": [
        A_MAP,
        patch(MAPS, meta(managedFields=[{}])),
        patch(MAPS, {"data": {"l": "w"}}),
        apply(MAPS, named("a", data={"k": "other"})),
        apply(MAPS, named("a", data={"k": "other"}), force=True),
    ],
    "json operations": [
        A_MAP,
        operation("copy", "/data/l", **{"from": "/metadata/labels/x~1y"}),
        operation("move", "/data/m", **{"from": "/data/k"}),
        operation("move", "/data/n", **{"from": "/data/none"}),
        operation("copy", "/data/n", **{"from": "/data/none"}),
        operation("test", "/data/none", value=None),
        operation("test", "/none/none", value=None),
        operation("add", "/metadata/finalizers/-", value="a.io/b"),
        operation("replace", "/metadata/finalizers/0", value="a.io/b"),
        operation("remove", "/data/none"),
        operation("unknown", "/data"),
        operation("add", "data", value={}),
    ],
    "nulls": [
        raw("POST", MAPS, named("a", {"l": None}, data={"k": None}, immutable=None)),
        raw("PATCH", MAPS, meta(creationTimestamp=None) | {"data": None}, APPLY),
        raw("PATCH", MAPS, named("a", data={"n": None}), APPLY),
    ],
    "nulls in lists": [
        raw(
            "POST",
            PODS,
            named("a", spec={"containers": [{"name": "a", "image": "a", "args": [None]}]}),
        )
    ],
    "custom nulls": [
        raw(
            "POST",
            ODDS,
            named("a", maybe=None, ratio=None, inner=None, free={"a": None, "b": [None]}),
        ),
        raw(
            "PATCH",
            ODDS,
            {"free": {"c": {"d": None}, "e": [{"f": None}]}},
            "application/merge-patch+json",
        ),
        raw("PATCH", ODDS, named("a", ratio=None), APPLY),
    ],
    "custom schema": [
        create(
            ODDS, named("a", port=80, ratio=2.0, child=CHILD, mixed={"known": {"b": 1}, "b": 1})
        ),
        apply(ODDS, named("a", port="http", ratio=0.5, free={"a": {"b": 1}}), force=True),
        apply(ODDS, named("a", free={"a": 1}), "n", force=True),
        apply(ODDS, named("a", free={"a": {"c": True}}), force=True),
        apply(ODDS, named("a", free={"a": {"c": 1}}), "n"),
    ],
    "the default of a status": [
        create(TASKS, named("a", spec={"size": 1}, status={"phase": "Done"})),
        lambda client: client.get(TASKS, "a"),
        lambda client: client.list(
            TASKS, namespace=client.namespace, field_selector="status.phase=New"
        ),
        patch(TASKS, {}),
        patch(TASKS, {}),
        patch(TASKS, {"status": {"phase": "Done"}}, subresource="status"),
        patch(TASKS, {"status": None}, subresource="status"),
        apply(TASKS, named("b", spec={"size": 1})),
        apply(TASKS, named("b", spec={"size": 1})),
        apply(TASKS, named("b", status={"size": 1}), subresource="status"),
    ],
    "owners": with_each(MAPS, "ownerReferences", *OWNERS),
    "custom owners": with_each(WIDGETS, "ownerReferences", *OWNERS),
    "a repeated owner": [create(MAPS, meta(ownerReferences=[owner("1"), owner("1")]))],
    "a second controller": [
        apply(MAPS, meta(ownerReferences=[owner("1")])),
        apply(MAPS, meta(ownerReferences=[owner("2")]), "n", force=True),
        apply(MAPS, meta(ownerReferences=[owner("2")])),
    ],
    "finalizers": with_each(MAPS, "finalizers", *FINALIZERS),
    "custom finalizers": with_each(WIDGETS, "finalizers", *FINALIZERS),
    "finalizers of rarer kinds": [
        finalizer_taken(
            Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
            definition("Rare", ANYTHING),
        ),
        lambda client: finalizer_taken(
            Resource("events.k8s.io/v1", "Event"),
            EVENT | {"regarding": {"namespace": client.namespace}},
        )(client),
    ],
    "resource lists": [
        apply(PODS, LIMITED),
        apply(PODS, LIMITED),
        create(Resource("v1", "ResourceQuota"), named("a", spec={"hard": FINE})),
        stored(
            Resource("node.k8s.io/v1", "RuntimeClass"),
            named("a", handler="a", overhead={"podFixed": FINE}),
            "overhead",
            "podFixed",
        ),
    ],
    "keyless item": [apply(WIDGETS, named("a", spec={"parts": [{"weight": 1}]}))],
    "microseconds": [
        create(LEASES, named("a", spec={"renewTime": TIME})),
        create(LEASES, named("a", spec={"renewTime": "2030-01-01T01:00:00.500000+01:00"})),
    ],
    "empty lists": [create(ROLES, named("a")), apply(ROLES, named("a", rules=[]))],
    "replaced in a strategic patch": [
        create(BUDGETS, named("a", spec={"selector": {"matchLabels": {"a": "1"}}})),
        patch(BUDGETS, {"spec": {"selector": {"matchLabels": {"b": "1"}}}}, type="strategic"),
    ],
    "no merge key": [
        create(PODS, pod("a")),
        patch(PODS, {"spec": {"containers": [{"image": "b"}]}}, type="strategic"),
    ],
    "status without a phase": [
        create(PODS, pod("a")),
        patch(PODS, {"status": {"phase": None}}, subresource="status"),
    ],
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_fake_does_what_the_server_does(scenario, control_plane, kube_namespace):
    fake = FakeCluster(crds=CRDS).client(namespace=kube_namespace)
    with Client.from_kubeconfig(control_plane.kubeconfig_for(namespace=kube_namespace)) as real:
        twins = Twins(real, fake)
        for number, step in enumerate(SCENARIOS[scenario]):
            twins.both(f"step {number}", lambda side, step=step: step(side.client))
