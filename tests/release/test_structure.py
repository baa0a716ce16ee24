"""The rules of the library's structure that import-linter cannot check."""

import ast
from pathlib import Path

import pytest

LIBRARY = Path(__file__).parents[2] / "pyclientgo"
PACKAGES = sorted(path.parent for path in LIBRARY.glob("*/__init__.py"))
PUBLIC_IN_PYTHON = {"_asdict", "_exit", "_fields", "_make", "_replace"}  # named tuples, and `os`


def private_names_of_others(sources):
    """The private attributes that this code uses on other objects, but defines nowhere."""
    defined, used = set(), set()
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            defined.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defined.add(node.id)
        elif isinstance(node, ast.Attribute):
            is_own = isinstance(node.value, ast.Name) and node.value.id == "self"
            (defined if is_own and isinstance(node.ctx, ast.Store) else used).add(node.attr)
    private = {name for name in used if name.startswith("_") and not name.startswith("__")}
    return private - defined - PUBLIC_IN_PYTHON


@pytest.mark.parametrize("package", PACKAGES, ids=lambda path: path.name)
def test_a_package_uses_no_private_attribute_of_another(package):
    sources = [path.read_text(encoding="utf-8") for path in package.rglob("*.py")]
    assert private_names_of_others(sources) == set(), "go through the other package's _internal.py"


def test_the_check_finds_such_a_use():
    source = "def start(self, informer):\n    self._name = informer._settings.name + self._name"
    assert private_names_of_others([source]) == {"_settings"}
