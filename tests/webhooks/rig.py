"""Helpers that serve a registry's handlers without a Manager, and a kind with three versions."""

import asyncio
import http.client
import inspect
import json
import ssl
import uuid
from contextlib import contextmanager
from types import SimpleNamespace

from kubernetes.client import V1ObjectMeta
from pydantic import Field

from pyclientgo import Model, Resource
from pyclientgo.clock import Clock
from pyclientgo.webhooks import WebhookSettings, _pki
from pyclientgo.webhooks._calling import Environment
from pyclientgo.webhooks._certificates import Certificates
from pyclientgo.webhooks._installation import Installation
from pyclientgo.webhooks._loopback import on_loopback
from pyclientgo.webhooks._replica import Replica

NO_MANAGER = Environment(lambda r: asyncio.run(r) if inspect.iscoroutine(r) else r, lambda: None)


class Route(Model):
    host: str


class Spec(Model):
    size: int = Field(le=100)
    engine: str = "postgres"
    tier: str | None = None
    routes: list[Route] | None = None


class Db(Model):
    metadata: V1ObjectMeta
    spec: Spec


class OldSpec(Model):
    count: int = Field(le=100)
    legacy: str | None = None
    hosts: list[str] | None = None


class OldDb(Model):
    metadata: V1ObjectMeta
    spec: OldSpec


def record(required=(), **properties):
    schemas = {k: {"type": v} if isinstance(v, str) else v for k, v in properties.items()}
    return {"type": "object", "properties": schemas, "required": list(required)}


def many(items):
    return {"type": "array", "items": items}


def databases():
    """Return a new CRD and its three versions, of which v2 is stored.

    The schemas allow more than the models do, so a stored object can be invalid for its model.
    """
    group = f"g{uuid.uuid4().hex[:8]}.example.com"
    routes, free = many(record(host="string", tls="string")), {"type": "object"}
    free["x-kubernetes-preserve-unknown-fields"] = True
    specs = {
        "v2": record(
            ["size"], size="integer", engine="string", tier="string", routes=routes, x=free
        ),
        "v1": record(["count"], count="integer", legacy="string", hosts=many({"type": "string"})),
        "v1beta1": record(["amount"], amount="integer"),
    }
    status = {"v2": record(phase="string", ready="integer")}
    versions = [
        {
            "name": name,
            "served": True,
            "storage": name == "v2",
            "subresources": {"status": {}},
            "schema": {
                "openAPIV3Schema": record(
                    spec=spec, status=status.get(name, record(phase="string"))
                )
            },
        }
        for name, spec in specs.items()
    ]
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"dbs.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Db", "plural": "dbs"},
            "versions": versions,
        },
    }
    return SimpleNamespace(
        crd=crd,
        only_v2=crd | {"spec": crd["spec"] | {"versions": versions[:1]}},
        v2=Resource(f"{group}/v2", "Db", model=Db),
        v1=Resource(f"{group}/v1", "Db", model=OldDb),
        beta=Resource(f"{group}/v1beta1", "Db"),
    )


def add_converters(converter, dbs):
    @converter(dbs.v1, dbs.v2)
    def up(old):
        routes = old.spec.hosts and [Route(host=host) for host in old.spec.hosts]
        return {"spec": {"size": old.spec.count, "routes": routes}}

    @converter(dbs.v2, dbs.v1)
    async def down(new):
        hosts = new.spec.routes and [route.host for route in new.spec.routes]
        return OldDb(metadata=V1ObjectMeta(), spec=OldSpec(count=new.spec.size, hosts=hosts))

    converter(dbs.beta, dbs.v2)(lambda old: {"spec": {"size": old.spec["amount"]}})
    converter(dbs.v2, dbs.beta)(lambda new: {"spec": {"amount": new.spec.size}})


@contextmanager
def installed(control_plane, registry):
    """Serve the handlers, and register them so that the real API server calls them."""
    installation = Installation(registry, "operator", "default")
    with (
        control_plane.client() as admin,
        on_loopback(admin, installation, control_plane.install_crds) as replica,
        replica.serving(NO_MANAGER),
    ):
        yield replica


@contextmanager
def listening(registry, **settings):
    """Serve the handlers, and yield a `Caller` with which the test sends reviews itself."""
    serving, authority = _pki.issue(["127.0.0.1"], Clock().now())
    installation = Installation(registry, "operator", "default")
    settings = WebhookSettings(host="127.0.0.1", port=0, **settings)
    replica = Replica(None, installation, settings, Clock(), None, Certificates(Clock(), serving))
    with replica.serving(NO_MANAGER):
        yield Caller(replica, authority)


class Caller:
    def __init__(self, replica, authority):
        self.replica = replica
        self.tls = ssl.create_default_context(cadata=authority.decode())

    def connect(self):
        return http.client.HTTPSConnection(
            "127.0.0.1", self.replica.port, context=self.tls, timeout=60
        )

    def post(self, path, body):
        connection = self.connect()
        try:
            return post(connection, path, body)
        finally:
            connection.close()


def post(connection, path, body):
    connection.request("POST", path, body if isinstance(body, bytes) else json.dumps(body))
    response = connection.getresponse()
    text = response.read().decode()
    answer = json.loads(text)["response"] if response.status == 200 else text
    return SimpleNamespace(status=response.status, body=answer, closes=response.will_close)


def review(kind="ConfigMap", **body):
    request = {
        "uid": "1",
        "kind": {"group": "", "version": "v1", "kind": kind},
        "operation": "CREATE",
        "object": {"metadata": {"name": "a", "namespace": "b"}, **body},
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
