"""Every program under examples/ answers --help from any directory, with no extra installed."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXTRAS = ("aiohttp", "cryptography", "prometheus_client", "psutil", "pytest", "rattler")

# Loaded by the program's interpreter as it starts.
SITE = f"""
import os, sys

sys.modules.update(dict.fromkeys({EXTRAS}))  # importing one of these now fails

def refuse(event, arguments):
    if event in ("socket.connect", "subprocess.Popen", "_thread.start_new_thread"):
        print("--help led to", event, file=sys.stderr, flush=True)
        os._exit(3)

sys.addaudithook(refuse)
"""


def entry_points():
    """Yield each folder with a `__main__.py`, and each other file that tests `__name__`."""
    for path in sorted((ROOT / "examples").rglob("*.py")):
        tests = [
            ast.unparse(n.test) for n in ast.parse(path.read_bytes()).body if type(n) is ast.If
        ]
        if path.name == "__main__.py":
            yield path.parent.relative_to(ROOT)
        elif "__name__ == '__main__'" in tests:
            yield path.relative_to(ROOT)


def test_the_search_finds_both_kinds():
    assert {"examples/cronjob", "examples/demo.py"} <= {path.as_posix() for path in entry_points()}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """An environment in which the library can be imported, but the `examples` package cannot."""
    site = tmp_path_factory.mktemp("site")
    (site / "sitecustomize.py").write_text(SITE)
    (site / "pyclientgo").symlink_to(ROOT / "pyclientgo")
    return os.environ | {"PYTHONPATH": str(site)}


@pytest.mark.parametrize("path", list(entry_points()), ids=str)
def test_help_is_all_that_happens(path, environment, tmp_path):
    forms = [([ROOT / path], tmp_path)]
    if not path.suffix:
        forms.append((["-m", ".".join(path.parts)], ROOT))
    for words, folder in forms:
        command = [sys.executable, *words, "--help"]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert (done.stderr, done.returncode, done.stdout[:6]) == ("", 0, "usage:")
    assert list(tmp_path.iterdir()) == []
