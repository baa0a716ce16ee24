"""Installs webhooks for a test whose API server runs on this machine."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from pyclientgo.client import Client
from pyclientgo.clock import Clock
from pyclientgo.errors import ApiError, WaitTimeout
from pyclientgo.objects import Resource
from pyclientgo.webhooks import _pki
from pyclientgo.webhooks._certificates import Certificates
from pyclientgo.webhooks._installation import Installation
from pyclientgo.webhooks._registry import Json
from pyclientgo.webhooks._replica import Replica, listen
from pyclientgo.webhooks._settings import WebhookSettings

_HOST = "127.0.0.1"
_PROBES = Resource("v1", "PodTemplate")
_LABEL = "pyclientgo/probe"
_TIMEOUT = 30


@contextmanager
def on_loopback(
    admin: Client, installation: Installation, install_crds: Callable[..., object]
) -> Iterator[Replica]:
    """Install the CRDs and the webhooks with a loopback URL, and yield the replica to run.

    The certificate is kept in memory, so the operator needs no rights to a Secret. The webhook
    configurations are deleted at the end of the block. The CRDs stay.
    """
    clock = Clock()
    serving, authority = _pki.issue([_HOST], clock.now())
    with listen(_HOST, 0) as listener:
        url = f"https://{_HOST}:{listener.getsockname()[1]}"
        local = replace(installation, url=url, ca_bundle=authority)
        if crds := local.crds():
            install_crds(*crds)
        with registered(admin, local):
            certificates = Certificates(clock, serving)
            yield Replica(admin, local, WebhookSettings(), clock, listener, certificates)


@contextmanager
def registered(admin: Client, installation: Installation) -> Iterator[None]:
    """Make the API server call the validators and mutators during the block, and not after it."""
    registry = installation.registry
    unknown = {h.resource for h in registry.hooks() if not registry.plural(h.resource)}
    plurals = {resource: admin.resolve(resource).plural for resource in unknown}
    with ExitStack() as stack:
        for configuration in installation.configurations(plurals):
            resource = Resource(configuration["apiVersion"], configuration["kind"])
            token = uuid.uuid4().hex
            configuration["metadata"]["name"] += f".{token}"  # many tests may share one server
            configuration["webhooks"].append(_probe(configuration["webhooks"][0], token))
            created = admin.create(resource, configuration)
            stack.callback(_wait, admin, token, refused=False)
            stack.callback(admin.delete, resource, created.key, missing_ok=True)
            _wait(admin, token, refused=True)
        yield


def _probe(model: Json, token: str) -> Json:
    """Return an extra webhook that shows whether the API server has loaded a configuration.

    The server loads a configuration as a whole, a moment after it is written. From then on, this
    webhook refuses any PodTemplate that is labelled with `token`. Nothing is called for that: the
    match condition fails to evaluate, which is enough to refuse the write.
    """
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": [_PROBES.plural]}
    return {
        "name": f"{token}.probe.pyclientgo",
        "rules": [rule | {"operations": ["CREATE"]}],
        "objectSelector": {"matchLabels": {_LABEL: token}},
        "matchConditions": [{"name": "probe", "expression": f"object['{token}'] == 1"}],
    } | {name: model[name] for name in ("admissionReviewVersions", "clientConfig", "sideEffects")}


def _wait(admin: Client, token: str, *, refused: bool) -> None:
    """Wait until the probe is refused, or until it no longer is.

    This polls, because the API server does not announce that it has loaded a configuration.
    """
    body = {
        "metadata": {"name": "probe", "labels": {_LABEL: token}},
        "template": {"spec": {"containers": [{"name": "probe", "image": "probe"}]}},
    }
    deadline = time.monotonic() + _TIMEOUT
    while time.monotonic() < deadline:
        try:
            admin.create(_PROBES, body, namespace="default", dry_run=True)
            answer = "allowed"
        except ApiError as error:
            answer = error.message
        if (token in answer) == refused:
            return
        time.sleep(0.01)
    raise WaitTimeout(f"the API server has not taken in a change of webhooks: {answer}")
