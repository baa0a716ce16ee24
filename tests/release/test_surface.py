"""The public API is a promise: see Compatibility in CONTRIBUTING.md."""

import ast
from pathlib import Path

import pytest

import pyclientgo
from tests.release import reference, surface

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_no_public_name_or_signature_has_changed():
    recorded, present = set(surface.RECORD.read_text().splitlines()), set(surface.lines())
    assert sorted(recorded - present) == [], "gone or changed, which may break users' programs"
    assert sorted(present - recorded) == [], "new: hide it, or run python -m tests.release.surface"


def test_the_reference_is_up_to_date():
    page = reference.PAGE.read_text(encoding="utf-8")
    assert page == reference.render(), "run python -m tests.release.reference"


@pytest.mark.parametrize("name", [name for name in pyclientgo.__all__ if name != "__version__"])
def test_each_name_at_the_front_is_a_subpackages_own(name):
    homes = [module for module in surface.public_modules()[1:] if name in module.__all__]
    assert homes and all(getattr(home, name) is getattr(pyclientgo, name) for home in homes)


def test_examples_use_only_the_public_api():
    public = {module.__name__: module.__all__ for module in surface.public_modules()}
    private = []
    for path in EXAMPLES.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pyclientgo"):
                names = {a.name for a in node.names if f"{node.module}.{a.name}" not in public}
                private += names - set(public.get(node.module, ()))
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "cls"):
                private += [node.attr] * (node.attr.startswith("_") and "__" not in node.attr)
    assert set(private) - {"_replace", "_asdict"} == set()
