import pytest
from kubernetes.client import V1ResourceQuota

from pyclientgo import Quantity

SPELLINGS = {
    "0.5": "500m",
    "1000m": "1",
    "1.5Gi": "1536Mi",
    "1024Ki": "1Mi",
    "0.5Ki": "512",
    "12000": "12k",
    "1e3": "1e3",
    "1.5e3": "1500",
    "0.0000000001": "1n",
    "0Gi": "0",
    "2E": "2E",
}


def test_the_canonical_spelling():
    assert {text: str(Quantity(text)) for text in SPELLINGS} == SPELLINGS


def test_the_server_spells_them_the_same(kube_client, kube_namespace):
    texts = [text for text in SPELLINGS if Quantity(text) >= Quantity("1m") or not Quantity(text)]
    for number, text in enumerate(texts):
        body = {"metadata": {"name": f"q{number}"}, "spec": {"hard": {"memory": text}}}
        quota = kube_client.create(V1ResourceQuota, body, namespace=kube_namespace)
        assert Quantity(quota.field("spec", "hard", "memory")) == Quantity(text)
        if text != "1.5e3":  # the server keeps some spellings that it would not choose
            assert quota.field("spec", "hard", "memory") == SPELLINGS[text]


def test_arithmetic_is_exact():
    assert str(sum([Quantity("100m")] * 3)) == "300m"
    assert str(Quantity("1Gi") - Quantity("512Mi")) == "512Mi"
    assert str(3 * Quantity("1Gi")) == "3Gi"
    assert (Quantity("1500m").value, Quantity("1500u").milli_value) == (2, 2)
    assert Quantity("1k") < Quantity("1Ki")
    assert len({Quantity(1), Quantity("1000m")}) == 1


@pytest.mark.parametrize("text", ["", "1K", "1 Gi", "Gi", "1gi", "1e", "nan", "1e99999", "٣"])
def test_what_is_no_quantity_is_refused(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        Quantity(text)
