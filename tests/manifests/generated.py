"""Running `python -m pyclientgo models`, and using what it prints."""

import importlib.util
import subprocess
import sys
from pathlib import Path

from pyclientgo import Resource

ROOT = Path(__file__).parents[2]


def run(*arguments, **options):
    command = [sys.executable, "-W", "error", "-m", "pyclientgo", "models", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", **options)


def generate(path, *arguments):
    """Generate a module, write it to `path`, and import it."""
    done = run(*arguments)
    assert (done.returncode, done.stderr) == (0, "")
    path.write_text(done.stdout, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def resources_of(module):
    found = (each for each in vars(module).values() if isinstance(each, Resource))
    return {(each.api_version, each.kind): each for each in found}


def assert_typed(*paths):
    command = [sys.executable, "-m", "mypy", "--strict", *map(str, paths)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
