"""How a float or a huge number in an integer field is treated, for each kind and verb."""

from functools import reduce

import pytest

from pyclientgo import Client, Resource
from pyclientgo.testing import FakeCluster
from tests.fake.samples import (
    COUNTERS,
    CRDS,
    WIDGETS,
    deployment,
    named,
)
from tests.fake.twins import Twins

pytestmark = pytest.mark.usefixtures("custom_kinds")

DEPLOYMENTS, BUDGETS = (
    Resource("apps/v1", "Deployment"),
    Resource("policy/v1", "PodDisruptionBudget"),
)
VALUES = (0.0, 2.0, 2.5, 2**31 - 1, 2**31, 2**33, 1e17, 1e22, False)

# Each row has the kind, the field, the subresource, and the field's size in bits if the server can
# overflow it.
FIELDS = [
    (DEPLOYMENTS, "spec.replicas", None, 32),
    (DEPLOYMENTS, "spec.replicas", "scale", 32),
    (DEPLOYMENTS, "status.observedGeneration", "status", 64),
    (BUDGETS, "spec.minAvailable", None, None),
    (WIDGETS, "spec.size", None, None),
    (WIDGETS, "spec.replicas", "scale", None),
    (WIDGETS, "status.size", "status", None),
    (COUNTERS, "spec.count", None, None),
    (COUNTERS, "spec.port", None, None),
]


@pytest.fixture
def twins(control_plane, kube_namespace):
    with Client.from_kubeconfig(control_plane.kubeconfig_for(namespace=kube_namespace)) as real:
        yield Twins(real, FakeCluster(crds=CRDS).client(namespace=kube_namespace))


def body_of(kind, name):
    if kind == DEPLOYMENTS:
        return deployment(name)
    return named(name, spec={"size": 1} if kind == WIDGETS else {})


def send(client, verb, kind, path, subresource, value):
    """Write `value` with a dry run, and return the value that the field would get."""
    part = reduce(lambda inner, name: {name: inner}, reversed(path), value)
    options = {"dry_run": True}
    if verb == "create":
        body = body_of(kind, "b")
        result = client.create(kind, body | {"spec": body["spec"] | part["spec"]}, **options)
    elif verb == "apply":
        options |= {"field_manager": "m", "force": True}
        if subresource == "scale":
            result = client.subresource(kind, "a", "scale").apply(part, **options)
        else:
            result = client.apply(kind, named("a") | part, subresource=subresource, **options)
    else:
        if verb == "json":
            part = [{"op": "add", "path": f"/{path[0]}", "value": part[path[0]]}]
            if kind == DEPLOYMENTS and not subresource:  # the rest of its spec is required
                part = [{"op": "add", "path": "/" + "/".join(path), "value": value}]
        if subresource:
            result = client.subresource(kind, "a", subresource).patch(part, type=verb, **options)
        else:
            result = client.patch(kind, "a", part, type=verb, **options)
    return result.field(*path)


@pytest.mark.parametrize(("kind", "field", "subresource", "bits"), FIELDS)
def test_numbers_in_an_integer_field(kind, field, subresource, bits, twins):
    twins.both("create", lambda side: side.client.create(kind, body_of(kind, "a")).name)
    verbs = ["merge", "json", "strategic"] + ([] if subresource else ["create"])
    verbs += [] if (kind, subresource) == (WIDGETS, "scale") else ["apply"]
    for verb in verbs:
        for value in VALUES:

            def action(side, verb=verb, value=value):
                return repr(send(side.client, verb, kind, field.split("."), subresource, value))

            if bits and verb in ("apply", "strategic") and value >= 2 ** (bits - 1):
                assert twins.real.outcome(action) != repr(int(value))
                with pytest.raises(NotImplementedError, match=f"overflow {field}"):
                    action(twins.fake)
            else:
                twins.both(f"{verb} {value}", action)
