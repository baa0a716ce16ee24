from kubernetes.client import V1Lease, V1Namespace

from pyclientgo.testing import eventually
from tests.manual.pages import code_of


def test_the_classic_controller_leads_syncs_and_releases_its_lease(
    operator, environment, capfd, kube_client, kube_namespace
):
    environment["PYTHONUNBUFFERED"] = "1"
    printed = []

    def has_synced(name):
        printed.append(capfd.readouterr().out)
        return f"syncing {name}\n" in "".join(printed)

    def holder():
        return kube_client.get(V1Lease, f"{kube_namespace}/classic").spec.holder_identity

    with operator(code_of("docs/client-go.md")):
        eventually(lambda: has_synced(kube_namespace), 60)
        assert holder()
        later = kube_client.create(V1Namespace, {"metadata": {"generateName": "later-"}})
        eventually(lambda: has_synced(later.name))
    assert not holder()
