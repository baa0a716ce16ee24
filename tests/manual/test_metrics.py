import http.client
import re
from types import SimpleNamespace

from kubernetes.client import V1ConfigMap

from pyclientgo import Manager
from pyclientgo.errors import Forbidden
from pyclientgo.testing import FakeCluster, eventually
from tests.manual.in_process import run_fragment, running
from tests.manual.pages import block_of, code_of, prose_of

PAGE = "docs/metrics.md"
SHOW_ADDRESS = """
def show_address(stop):
    print(f"<{manager.metrics_address}>", flush=True)  # one piece, as a reconcile prints too
manager.add(show_address)
manager.run()
"""


def get(address, path):
    connection = http.client.HTTPConnection(address, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def test_the_program_serves_its_probes_and_metrics(operator, kube_client, kube_namespace, capfd):
    kube_client.create(V1ConfigMap, {"metadata": {"name": "a"}}, namespace=kube_namespace)
    code = code_of(PAGE).replace("< 1000", "< 2").replace("manager.run()\n", SHOW_ADDRESS)
    printed = []

    def address():
        printed.append(capfd.readouterr().out)
        return re.search(r"<(\S+)>", "".join(printed))

    with operator(code):  # its second block runs after the SIGTERM, and asserts on its own
        at = eventually(address, 60)[1]
        assert get(at, "/readyz") == (200, "ok\n")
        reconciled = 'reconcile_total{controller="configmap",result="success"} 1.0'
        eventually(lambda: reconciled in get(at, "/metrics")[1])

        kube_client.create(V1ConfigMap, {"metadata": {"name": "b"}}, namespace=kube_namespace)
        eventually(lambda: "[-]few settings failed: the check returned" in get(at, "/readyz")[1])
        assert (get(at, "/readyz")[0], get(at, "/healthz")[0]) == (503, 200)

        kube_client.delete(V1ConfigMap, f"{kube_namespace}/b")
        eventually(lambda: get(at, "/readyz")[0] == 200)


def test_a_stale_informer_fails_only_readiness_until_the_liveness_check_is_added():
    cluster = FakeCluster()
    manager = Manager(cluster.client(), probes="127.0.0.1:0")
    settings = manager.informers.informer(V1ConfigMap, namespaces=["team-a"])
    shown = block_of(PAGE, "[+]manager").partition("readyz\n")[2]
    health = SimpleNamespace(staleness=599)

    def probe(path):
        status, text = get(manager.probes_address, path)
        return status, re.sub(r"\d+ s ago", "95 s ago", text)

    with running(manager):
        cluster.fail("list", Forbidden, times=None)
        settings.relist()
        eventually(lambda: probe("/readyz") == (503, shown))

        run_fragment(
            PAGE, '"fresh"', manager=manager, settings=SimpleNamespace(health=lambda: health)
        )
        assert probe("/healthz")[0] == 200
        health.staleness = 600
        assert probe("/healthz")[0] == 503


def test_the_alerts_use_metrics_that_the_page_lists():
    alerts, _, reference = prose_of(PAGE).partition("## What to alert on")[2].partition("\n## ")
    expressions = re.findall(r"^\| `(.+?)` \|", alerts, re.MULTILINE)
    used = {name for each in expressions for name in re.findall(r"\w+_\w+", each)}

    assert len(used) == len(expressions) > 0
    assert [name for name in used if f"| `{name}`" not in reference] == []
