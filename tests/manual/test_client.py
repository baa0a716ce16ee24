import pytest
from kubernetes.client import V1ConfigMap, V1Deployment, V1Secret, V1Service

from pyclientgo import errors
from tests.manual.pages import block_of, code_of

PAGE = "docs/client.md"


def test_the_examples_store_what_they_say(run, kube_client, kube_namespace):
    last = block_of(PAGE, "client.deadline")  # it deletes the parent, so look just before
    look = 'print(client.get(V1ConfigMap, "parent").labels, parent.uid)\n'
    labels, uid = run(code_of(PAGE).replace(last, look + last)).strip().rsplit(" ", 1)

    assert labels == "{'checked': 'yes'}"
    assert kube_client.get(V1ConfigMap, f"{kube_namespace}/parent", missing_ok=True) is None
    # This control plane has no garbage collector, so the child outlives its owner.
    assert kube_client.get(V1Secret, f"{kube_namespace}/child").controller.uid == uid
    service = kube_client.get(V1Service, f"{kube_namespace}/web")
    assert service.labels == {"tier": "web"} and service.condition("Ready").is_true


def test_a_second_parent_replaces_the_first_only_under_the_same_field_manager(
    kube_client, kube_namespace
):
    first, second = (
        kube_client.create(V1ConfigMap, {"metadata": {"name": name}}, namespace=kube_namespace)
        for name in ("first", "second")
    )
    body = {"metadata": {"name": "child"}}
    kube_client.apply(V1Secret, body, field_manager="example", owner=first)
    with pytest.raises(errors.Invalid, match="ownerReferences"):
        kube_client.apply(V1Secret, body, field_manager="another", owner=second)
    child = kube_client.apply(V1Secret, body, field_manager="example", owner=second)
    assert [owner.uid for owner in child.owners] == [second.uid]


def test_a_scale_of_zero_reads_as_none_and_can_be_updated(kube_client, kube_namespace):
    labels = {"app": "web"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "c"}]}}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}
    body = {"metadata": {"name": "web"}, "spec": spec}
    key = kube_client.create(V1Deployment, body, namespace=kube_namespace).key

    scale = kube_client.subresource(V1Deployment, key, "scale").get()
    assert scale.spec.replicas is None
    scale.spec.replicas = 3
    kube_client.update(scale)
    assert kube_client.get(V1Deployment, key).spec.replicas == 3
