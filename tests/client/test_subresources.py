"""The subresources that only a real server has, and evictions."""

import base64
import json

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from kubernetes.client import (
    AuthenticationV1TokenRequest,
    V1Binding,
    V1CertificateSigningRequest,
    V1CertificateSigningRequestCondition,
    V1ConfigMap,
    V1EphemeralContainer,
    V1ObjectReference,
    V1Pod,
    V1PodDisruptionBudget,
    V1ServiceAccount,
    V1Status,
)

from pyclientgo import errors
from tests.fake.samples import named, pod
from tests.support.faultproxy import faults


def test_a_token_is_issued_and_never_shown(client, caplog):
    caplog.set_level("DEBUG")
    client.create(V1ServiceAccount, named("a"))
    answer = client.subresource(V1ServiceAccount, "a", "token").create(
        {"spec": {"audiences": ["x"]}}
    )
    assert isinstance(answer.model, AuthenticationV1TokenRequest)
    token = answer.status.token
    claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    assert (claims["sub"], claims["aud"]) == (f"system:serviceaccount:{client.namespace}:a", ["x"])
    assert token not in repr(answer) + caplog.text
    with pytest.raises(errors.NotFound):
        client.subresource(V1ServiceAccount, "b", "token").create({"spec": {}})


def test_a_binding_gives_a_pod_its_node_once(client):
    client.create(V1Pod, pod("a"))
    binding, body = (
        client.subresource(V1Pod, "a", "binding"),
        V1Binding(target=V1ObjectReference(name="n")),
    )
    binding.create(body, dry_run=True)
    assert client.get(V1Pod, "a").spec.node_name is None
    answer = binding.create(body)
    assert isinstance(answer.model, V1Status) and answer.model.status == "Success"
    assert client.get(V1Pod, "a").spec.node_name == "n"
    with pytest.raises(errors.Conflict, match="already assigned"):
        binding.create(body)
    with pytest.raises(ValueError, match="name is 'b'"):
        binding.create(named("b", target={"name": "n"}))


def test_a_pod_is_resized(client, control_plane):
    if control_plane.version < (1, 33):
        pytest.skip("resize is off by default before Kubernetes 1.33")

    def having(cpu):
        main = {"name": "main", "image": "a", "resources": {"requests": {"cpu": cpu}}}
        return named("a", spec={"containers": [main]})

    client.create(V1Pod, having("1"))
    with pytest.raises(errors.Invalid):
        client.patch(V1Pod, "a", having("2"), type="strategic")
    resize = client.subresource(V1Pod, "a", "resize")
    obj = resize.patch(having("2"), type="strategic")
    assert obj.spec.containers[0].resources.requests == {"cpu": "2"}
    obj.spec.containers[0].resources.requests["cpu"] = "3"
    resize.update(obj)
    assert client.get(V1Pod, "a").spec.containers[0].resources.requests == {"cpu": "3"}


def test_ephemeral_containers_are_added(client):
    obj, debug = (
        client.create(V1Pod, pod("a")),
        client.subresource(V1Pod, "a", "ephemeralcontainers"),
    )
    obj.spec.ephemeral_containers = [V1EphemeralContainer(name="one", image="a")]
    debug.update(obj)
    debug.apply(
        {"spec": {"ephemeralContainers": [{"name": "two", "image": "a"}]}}, field_manager="m"
    )
    assert [c.name for c in debug.get().spec.ephemeral_containers] == ["one", "two"]


def test_a_certificate_request_is_approved(client):
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "a")])
    builder = x509.CertificateSigningRequestBuilder().subject_name(subject)
    signed = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    pem = base64.b64encode(signed.public_bytes(serialization.Encoding.PEM)).decode()
    spec = {"request": pem, "signerName": "example.com/a", "usages": ["client auth"]}
    obj = client.create(V1CertificateSigningRequest, named(client.namespace, spec=spec))
    obj.status.conditions = [V1CertificateSigningRequestCondition(type="Approved", status="True")]
    client.subresource(V1CertificateSigningRequest, obj.key, "approval").update(obj)
    (condition,) = client.get(V1CertificateSigningRequest, obj.key).status.conditions
    assert condition.type == "Approved"


@pytest.mark.parametrize("processed", [False, True])
def test_a_budgets_refusal_is_named_and_not_retried(client, proxy, processed):
    """While a budget's status is out of date, the server's refusal says to retry in ten seconds."""
    client.create(V1Pod, pod("a"))
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    client.patch(V1Pod, "a", {"status": ready}, subresource="status")
    client.create(V1PodDisruptionBudget, named("guard", spec={"selector": {}, "minAvailable": 1}))

    def allow(count):
        status = {"observedGeneration": 1, "disruptionsAllowed": count}
        client.patch(V1PodDisruptionBudget, "guard", {"status": status}, subresource="status")

    if processed:
        allow(0)
    proxy.clear()
    with pytest.raises(errors.EvictionBlocked) as caught:
        client.evict("a", missing_ok=True)
    assert not isinstance(caught.value, errors.TooManyRequests)
    assert "guard" in caught.value.causes[0].message and len(proxy.writes()) == 1
    allow(1)
    assert client.evict("a") and client.get(V1Pod, "a", missing_ok=True) is None


def test_a_throttled_eviction_is_retried_with_its_precondition(client, proxy):
    uid = client.create(V1Pod, pod("a")).uid
    proxy.clear()
    with proxy.inject(faults.status(429, "TooManyRequests", retry_after=0), times=2):
        assert client.evict("a", uid=uid)
    sent = [request.json()["deleteOptions"] for request in proxy.writes()]
    assert sent == [{"preconditions": {"uid": uid}}] * 3


def test_strict_validation_can_be_the_clients_default(proxy, caplog):
    with proxy.client(field_validation="Strict") as client, client.clone() as clone:
        client.create(V1ServiceAccount, named("a"))
        with pytest.raises(errors.BadRequest, match='unknown field "dtaa"'):
            clone.create(V1ConfigMap, named("a", dtaa={}))
        with pytest.raises(errors.BadRequest, match="audience"):
            client.subresource(V1ServiceAccount, "a", "token").create({"spec": {"audience": "x"}})
        client.create(V1ConfigMap, named("a", dtaa={}), field_validation="Warn")
        assert "dtaa" in caplog.text
        with pytest.raises(ValueError, match="'Strict', 'Warn' or 'Ignore'"):
            client.create(V1ConfigMap, named("b"), field_validation="strict")
        with pytest.raises(TypeError, match="dryrun"):
            client.create(V1ConfigMap, named("b"), dryrun=True)
