"""The wheel, built from the sdist, works and type-checks outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def python(folder, *args, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, args)],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder / "site"), **environment},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    """A folder with the user's program, and the package installed in `site`."""
    source, folder = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("outside")
    shutil.copytree(ROOT / "pyclientgo", source / "pyclientgo")
    for name in ("LICENSE", "README.md", "pyproject.toml", "setup.cfg"):
        shutil.copy(ROOT / name, source)
    python(folder, "-m", "build", "--no-isolation", "--outdir=dist", source)
    (wheel,) = folder.glob("dist/*-py3-none-any.whl")
    python(folder, "-m", "pip", "install", "--no-deps", "--no-index", "--target=site", wheel)
    shutil.copy(Path(__file__).with_name("user_program.py"), folder)
    return folder


def test_a_users_program_runs(outside, control_plane, kube_namespace):
    kubeconfig = str(control_plane.kubeconfig)
    printed = python(outside, "user_program.py", kube_namespace, KUBECONFIG=kubeconfig)
    assert Path(printed.strip()) == outside / "site" / "pyclientgo" / "__init__.py"


def test_a_users_program_passes_strict_mypy(outside):
    # mypy spends most of its time on the dependencies, and `make lint` has cached those results.
    if (cache := ROOT / ".mypy_cache").exists():
        shutil.copytree(cache, outside / cache.name)
    assert "Success" in python(
        outside, "-m", "mypy", "--strict", "--untyped-calls-exclude=kubernetes", "user_program.py"
    )
