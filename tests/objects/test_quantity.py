import copy
import decimal
import math
import pickle
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.client import V1PodTemplate, V1ResourceQuota
from pydantic import ValidationError

from pyclientgo import Model, Quantity


class Volume(Model):
    size: Quantity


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
        if text != "1.5e3":  # the server keeps this spelling, although it is not canonical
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


def test_the_server_stores_extreme_amounts_as_we_read_and_write_them(kube_client, kube_namespace):
    texts = ["8Ei", "9Ei", "8192Pi", "7.99999999999999999999Ei", "1e1000", "1e-5000", "1e0003"]
    texts += ["1" * 4400, "0." + "1" * 5000, "0" * 5000 + "1", " 1Gi ", "\N{NO-BREAK SPACE}1"]
    computed = [Quantity("1000E"), Quantity("4Ei") * 4, Quantity("1Gi") * 0.1, Quantity(1) / 3]
    volumes = [
        {"name": f"v{number}", "emptyDir": {"sizeLimit": str(size)}}
        for number, size in enumerate(texts + computed)
    ]
    spec = {"containers": [{"name": "a", "image": "a"}], "volumes": volumes}
    body = {"metadata": {"name": "sizes"}, "template": {"spec": spec}}
    stored = kube_client.create(V1PodTemplate, body, namespace=kube_namespace)
    sizes = [v["emptyDir"]["sizeLimit"] for v in stored.field("template", "spec", "volumes")]
    assert list(map(Quantity, sizes)) == [Volume(size=text).size for text in texts] + computed


def test_only_binary_text_is_capped():
    assert Quantity("8Ei").value == Quantity("9" * 100_000 + "Ki").value == 2**63 - 1
    assert Quantity("-9Ei").value == -(2**63 - 1)
    assert Quantity("10E").value == 10**19
    assert (Quantity("4Ei") + Quantity("4Ei")).value == 2**63


def test_spaces_are_allowed_only_in_a_field():
    assert Volume.model_validate_json('{"size": " 1Gi "}').size == Quantity("1Gi")
    with pytest.raises(ValueError, match="is not a quantity"):
        Quantity(" 1Gi ")


@pytest.mark.parametrize("value", [math.nan, math.inf, Decimal("NaN"), True, None, {}, [1]])
def test_other_values_are_refused(value):
    with pytest.raises(ValueError, match=r"(nan|inf|NaN|bool|NoneType|dict|list)'? is not a quan"):
        Quantity(value)
    with pytest.raises(ValidationError, match="is not a quantity"):
        Volume(size=value)


@pytest.mark.parametrize(
    ("start", "repeated", "end"),
    [("", "1", "!"), ("", "1", ""), ("1.", "1", "!"), ("1e", "9", ""), ("1", "k", "")],
)
def test_a_huge_text_is_refused_in_a_short_message(start, repeated, end):
    """A parser that needed quadratic time would take hours on these texts."""
    with pytest.raises(ValueError, match="is not a quantity") as caught:
        Quantity(start + repeated * 3_000_000 + end)
    assert len(str(caught.value)) < 200


def test_a_huge_text_may_hold_a_small_amount():
    many = 3_000_000
    assert Quantity("0" * many + "5") == Quantity("5." + "0" * many) == Quantity(5)
    assert Quantity("1." + "0" * many + "1") == Quantity("1000000001n")
    assert Quantity("1" + "0" * many + f"e-{many}") == Quantity(1)
    assert Quantity("-1e-" + "9" * many) == Quantity("-1n")
    assert not Quantity("0e" + "9" * many)


def test_no_number_grows_beyond_the_limit():
    largest = Quantity("9" * 5000)
    assert str(largest) == "9" * 5000  # more digits than Python's `str(int)` allows
    assert Quantity(10**5000 - 1) == largest
    for grow in (lambda: largest + Quantity(1), lambda: largest * 2, lambda: Quantity(1 << 10**7)):
        with pytest.raises(ValueError, match="must be below 1e5000"):
            grow()


def test_the_decimal_context_of_the_program_has_no_effect():
    with decimal.localcontext(prec=2, traps=list(decimal.getcontext().traps)):
        assert str(Quantity("1234.5Mi") * 0.5 + Quantity("1.2345e4")) == "647245881"


@pytest.mark.parametrize("tenth", [0.1, Fraction(1, 10), Decimal("0.1")])
def test_a_fraction_means_what_is_written(tenth):
    assert str(Quantity("3") * tenth) == str(tenth * Quantity("3")) == "300m"
    assert str(Quantity("10Gi") * tenth) == "1Gi"
    assert str(Quantity("1Gi") / tenth) == "10Gi"


def test_division():
    assert str(Quantity(1) / 3) == "333333334n"
    assert str(Quantity(-1) / 3) == "-333333334n"
    assert Quantity("256Mi") / Quantity("1Gi") == 0.25
    for zero in (0, 0.0, Quantity()):
        with pytest.raises(ZeroDivisionError):
            Quantity(1) / zero


@pytest.mark.parametrize("factor", [math.nan, -math.inf, Decimal("1e999999999")])
def test_a_factor_must_be_usable(factor):
    with pytest.raises(ValueError, match=r"must be finite|more than 5000 digits"):
        Quantity(1) * factor


def test_copies_keep_the_notation():
    half = Quantity("0.5Ki")
    pickled = [pickle.loads(pickle.dumps(half, protocol)) for protocol in range(6)]
    for twin in (copy.copy(half), copy.deepcopy(half), Volume(size=half).size, *pickled):
        assert str(twin * 2) == "1Ki"


@given(st.integers(-(10**40), 10**40), st.sampled_from(["1n", "1", "1Ki", "1e3", "1E"]))
def test_the_spelling_reads_back_as_the_same_amount(factor, unit):
    amount = Quantity(unit) * factor
    assert Quantity(str(amount)) == amount
