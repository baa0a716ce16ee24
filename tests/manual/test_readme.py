from kubernetes.client import V1Deployment, V1Service

from pyclientgo.testing import eventually
from tests.manual.pages import code_of


def test_the_operator_does_what_it_says(operator, kube_client, kube_namespace):
    pod = {
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [{"name": "c", "image": "c"}]},
    }
    body = {
        "metadata": {"name": "web", "labels": {"expose": "yes"}},
        "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": pod},
    }
    key = kube_client.create(V1Deployment, body, namespace=kube_namespace).key

    def exposed():
        return kube_client.get(V1Service, key).spec.selector == {"a": "b"}

    with operator(code_of("README.md")):
        eventually(exposed, 60)
        kube_client.patch(V1Service, key, {"spec": {"selector": {"a": "c"}}})
        eventually(exposed)
        kube_client.delete(V1Service, key)
        eventually(exposed)
