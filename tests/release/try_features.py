"""Tries the library and the feature of each extra. check_install.py runs it in each environment.

    python try_features.py KUBECONFIG NAMESPACE

It prints a JSON object that maps each extra to "works", or to the error that the user would see.
Any other failure ends the program with a traceback.
"""

import importlib
import importlib.metadata
import json
import pkgutil
import socket
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from kubernetes.client import V1ConfigMap, V1Namespace, V1ObjectMeta

import pyclientgo
from pyclientgo import Client, Manager, Model, Resource, load_manifests, run_operator
from pyclientgo.errors import ApiError
from pyclientgo.manifests import crd
from pyclientgo.testing import ControlPlaneError, FakeCluster, eventually
from pyclientgo.webhooks import Denied, WebhookSettings

KUBECONFIG, NAMESPACE = sys.argv[1:]
BODY = {"metadata": {"namespace": NAMESPACE, "generateName": "probe-", "labels": {"a": "b"}}}


class CommandFailed(Exception):
    pass


class Widget(Model):
    metadata: V1ObjectMeta
    size: int


@contextmanager
def running(manager):
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(manager.run)
        try:
            eventually(lambda: outcome.done() or manager.ready, 60)
            if outcome.done():
                outcome.result()
            yield
        finally:
            manager.stop()
            outcome.result()


def reconcile_once(client, **options):
    """Run a controller until it has seen an object. Returns the metrics, if they are served."""
    manager, seen = Manager(client, namespaces=[NAMESPACE], **options), threading.Event()
    manager.controller(V1ConfigMap)(lambda key: seen.set())
    with running(manager):
        client.create(V1ConfigMap, BODY)
        assert seen.wait(60)
        if manager.metrics_address:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"http://{manager.metrics_address}/metrics") as answer:
                return answer.read().decode()
    return None


def without_extras(client):
    assert Path(pyclientgo.__file__).is_relative_to(sys.prefix), pyclientgo.__file__
    distribution = importlib.metadata.distribution("pyclientgo")
    assert distribution.version == pyclientgo.__version__
    assert [entry.group for entry in distribution.entry_points] == ["pytest11"]
    for module in pkgutil.iter_modules(pyclientgo.__path__, "pyclientgo."):
        importlib.import_module(module.name)
    reconcile_once(client)
    with FakeCluster().client() as fake:
        key = fake.create(V1ConfigMap, {"metadata": {"name": "a"}}, namespace="default").key
        patch = [{"op": "add", "path": "/data", "value": {"a": "b"}}]
        assert fake.patch(V1ConfigMap, key, patch, type="json").field("data") == {"a": "b"}


def metrics(client):
    assert "workqueue_adds_total" in reconcile_once(client, metrics="127.0.0.1:0")


def testing(client):
    from pyclientgo.testing import ControlPlane

    with ControlPlane() as plane, plane.client() as admin:
        assert admin.list(V1Namespace)
    importlib.import_module("rattler")  # it is used only while the programs are not cached


def webhooks(client):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"https://127.0.0.1:{port}"
    settings = WebhookSettings(host="127.0.0.1", port=port, namespace=NAMESPACE, url=url)

    def setup(manager):
        @manager.validator(V1ConfigMap)
        def refuse(request):
            raise Denied("the webhook was called")

    def is_refused():
        try:
            client.create(V1ConfigMap, BODY, dry_run=True)
        except ApiError as error:
            return "the webhook was called" in str(error)
        return False

    def is_admitted():
        try:
            return client.create(V1ConfigMap, BODY, dry_run=True)
        except ApiError:  # the server takes a moment to forget a webhook
            return None

    with Path("local.yaml").open("w") as file, redirect_stdout(file):
        flags = ["--local", f"--webhook-url={url}", f"--install-namespace={NAMESPACE}"]
        run_operator(setup, name="trial", args=["manifests", *flags])
    (configuration,) = load_manifests("local.yaml")
    key = client.create(configuration.resource, configuration).key
    try:
        manager = Manager(client, name="trial", webhooks=settings)
        setup(manager)
        with running(manager):
            eventually(is_refused)
    finally:
        client.delete(configuration.resource, key)
        eventually(is_admitted)


def codegen(client):
    definition = crd(Resource("example.com/v1", "Widget", plural="widgets", model=Widget))
    Path("crd.json").write_text(json.dumps(definition))
    command = [sys.executable, "-m", "pyclientgo", "models", "crd.json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise CommandFailed(done.stderr)
    Path("widgets.py").write_text(done.stdout)
    importlib.invalidate_caches()
    assert importlib.import_module("widgets").WIDGETS.kind == "Widget"


outcomes = {}
with Client.from_kubeconfig(KUBECONFIG) as client:
    without_extras(client)
    for feature in (codegen, metrics, testing, webhooks):
        try:
            feature(client)
        except (CommandFailed, ControlPlaneError, ImportError) as error:
            outcomes[feature.__name__] = str(error)
        else:
            outcomes[feature.__name__] = "works"
print(json.dumps(outcomes))
