import http.client
import threading

from prometheus_client.parser import text_string_to_metric_families

from pyclientgo.objects import Resource
from pyclientgo.testing import eventually

LEASES = Resource("coordination.k8s.io/v1", "Lease")
MAPS = Resource("v1", "ConfigMap")
SECRETS = Resource("v1", "Secret")


def body(name, namespace="ns", **metadata):
    return {"metadata": {"name": name, "namespace": namespace, **metadata}}


def owned_by(name, kind="ConfigMap", api_version="v1", controller=True):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "name": name,
        "uid": name,
        "controller": controller,
    }


def holder(client, lease):
    return client.get(LEASES, lease).field("spec", "holderIdentity")


def fetch(address, path, method="GET"):
    connection = http.client.HTTPConnection(address, timeout=30)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


class Scrape:
    def __init__(self, text):
        self.families = list(text_string_to_metric_families(text))
        self.samples = [sample for family in self.families for sample in family.samples]

    def find(self, metric, /, **labels):
        return [s for s in self.samples if s.name == metric and labels.items() <= s.labels.items()]

    def value(self, metric, /, **labels):
        (sample,) = self.find(metric, **labels)
        return sample.value

    def buckets(self, metric, /, **labels):
        return [float(s.labels["le"]) for s in self.find(f"{metric}_bucket", **labels)]


def await_no_library_threads():
    """Wait for the threads that a manager left running, once the test has unblocked them."""
    prefixes = ("pyclientgo-controller", "pyclientgo-asyncio", "pyclientgo-worker")
    eventually(lambda: not any(t.name.startswith(prefixes) for t in threading.enumerate()))
