"""The faults in the page's tables are tested in tests/faults."""

from kubernetes.client import V1ConfigMap, V1Pod

from pyclientgo import Manager
from pyclientgo.testing import FakeCluster, eventually
from tests.manual.in_process import run_fragment, running
from tests.manual.pages import code_of

PAGE = "docs/faults.md"


def test_the_remedy_for_a_restore_makes_every_informer_list_again():
    assert not code_of(PAGE), "a python block has been added, and needs a test"
    cluster = FakeCluster()
    manager = Manager(cluster.client())
    for kind in (V1ConfigMap, V1Pod):
        manager.informers.informer(kind)

    def listed():
        return sorted(each.resource.kind for each in cluster.requests if each.verb == "list")

    with running(manager):
        cluster.clear_requests()
        run_fragment(PAGE, "relist()", manager=manager)
        eventually(lambda: listed() == ["ConfigMap", "Pod"])
