import shlex

from kubernetes.client import V1Deployment, V1Service

from pyclientgo.testing import eventually
from tests.manual.pages import block_of, code_of


def test_the_operator_does_what_it_says(operator, control_plane, kube_client, kube_namespace):
    key = f"{kube_namespace}/web"
    lines = block_of("README.md", "python exposer.py").splitlines()[1:]
    create, label, get, delete = (shlex.split(line, comments=True)[2:] for line in lines)

    def kubectl(words):
        return control_plane.kubectl("--namespace", kube_namespace, *words)

    def exposed():
        service = kube_client.get(V1Service, key)
        return service.spec.selector == {"app": "web"} and service

    with operator(code_of("README.md")):
        kubectl(create)
        kubectl(label)
        first = eventually(exposed, 60)
        assert first.controller.uid == kube_client.get(V1Deployment, key).uid
        assert "80/TCP" in kubectl(get)

        kube_client.patch(V1Service, key, {"spec": {"selector": {"app": "other"}}})
        eventually(exposed)
        kubectl(delete)
        assert eventually(exposed).uid != first.uid
