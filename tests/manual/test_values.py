import pytest
from pydantic import ValidationError

from pyclientgo import Object, Quantity, Resource
from pyclientgo.objects import FieldSelector
from tests.manual.pages import code_of


@pytest.fixture
def page():
    """The names that the page defines. Its code needs no cluster, and asserts its own results."""
    names = {"__name__": __name__}
    exec(code_of("docs/values.md"), names)
    return names


@pytest.mark.parametrize("stored", [{"keepFor": 30}, {"keepFor": "721h"}, {"size": "99Mi"}])
def test_the_model_rejects_a_bare_number_and_checks_its_bounds(page, stored):
    with pytest.raises(ValidationError, match=next(iter(stored))):
        page["BackupSpec"].model_validate(stored)


def test_unusual_quantities(page):
    assert str(Quantity("0.1n")) == "1n"
    assert Quantity("8Ei").value == 2**63 - 1 < (Quantity("4Ei") * 2).value
    assert page["BackupSpec"].model_validate({"size": " 1Gi"}).size == Quantity("1Gi")
    for refused in (" 1", "1e5000", float("nan"), float("inf"), True, "Gi"):
        with pytest.raises(ValueError, match="quantity"):
            Quantity(refused)


def test_a_comma_in_a_field_selector_is_escaped():
    obj = Object.of(Resource("example.com/v1", "Thing"), {"spec": {"note": "a,b"}})
    assert FieldSelector(r"spec.note=a\,b").matches(obj)
