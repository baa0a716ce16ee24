"""Compares the examples with those of version 0.1. `make test-released` runs this file."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.release.compatibility import breaks
from tests.release.v0_1.export import ROOT, export, export_with_current_library

HERE = Path(__file__).parent
FLAG = re.compile(r"(?<![\w-])(?<!python )--?[A-Za-z][\w-]*")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    export_with_current_library(folder)
    return folder


def python(checkout, *arguments):
    # A wide terminal keeps --help from breaking a flag at a hyphen.
    environment = os.environ | {"PYTHONPATH": str(checkout), "COLUMNS": "1000"}
    return subprocess.check_output(
        [sys.executable, *arguments], cwd=checkout, env=environment, text=True
    )


def test_the_copy_of_the_released_surface_is_exact(tmp_path):
    export(tmp_path, "tests/release/surface.txt")
    original = tmp_path / "tests/release/surface.txt"
    assert (HERE / "surface.txt").read_text() == original.read_text()


def test_the_released_demo_runs_on_the_current_library(released):
    assert "Done." in python(released, "-m", "examples.demo")


@pytest.mark.parametrize(
    "command",
    [
        "cronjob",
        "cronjob explain",
        "pod_watcher",
        "sample_controller",
        "volcano",
        "website_operator",
    ],
)
def test_every_released_flag_is_still_offered(released, command):
    words = ["-m", *f"examples.{command} --help".split()]
    old, new = (set(FLAG.findall(python(checkout, *words))) for checkout in (released, ROOT))
    assert "--kubeconfig" in old
    assert old - new == set()


def test_no_function_or_class_has_changed_but_those_on_record(released):
    old = python(released, HERE / "list_examples.py").splitlines()
    new = python(ROOT, HERE / "list_examples.py", "--imported").splitlines()
    found = breaks(old, new)
    # If a class is gone, there is no need to list its members too.
    changes = [
        f"{name}: {why}" for name, why in found.items() if name.rpartition(".")[0] not in found
    ]
    recorded = (HERE / "changed_examples.txt").read_text().splitlines()
    assert [change for change in changes if change not in recorded] == []
