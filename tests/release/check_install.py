"""Installs the wheel and a git URL into new virtual environments, with each extra and with none.

`make test-install` runs this file. It needs a package index, so `make test` does not. The wheel is
built from the files that git tracks, and the git URL installs the last commit.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

from tests.release.lowest import users_extras

ROOT = Path(__file__).resolve().parents[2]
EXTRAS = users_extras()
# `testing` brings cryptography, and the kubernetes package brings aiohttp. Webhooks need no more.
ALSO_WORKS = {"testing": ["webhooks"]}


def run(*command, cwd, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def tracked():
    return set(run("git", "ls-files", cwd=ROOT).splitlines())


@pytest.fixture(scope="module")
def dist(tracked, tmp_path_factory):
    """A folder with the sdist, and with the wheel that was built from the sdist."""
    source, folder = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("dist")
    for name in tracked:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    run(sys.executable, "-m", "build", "--no-isolation", f"--outdir={folder}", cwd=source)
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    (path,) = dist.glob("*-py3-none-any.whl")
    return path


@pytest.fixture(scope="module")
def dependencies(wheel, tmp_path_factory):
    """A folder of wheels, so that the index is asked once rather than for each environment."""
    folder = tmp_path_factory.mktemp("dependencies")
    wanted = [f"{wheel}[{','.join(EXTRAS)}]", "setuptools"]
    run(sys.executable, "-m", "pip", "wheel", *wanted, cwd=folder)
    (folder / wheel.name).unlink()
    return folder


def test_the_sdist_has_every_tracked_file_but_those_of_git_and_ci(dist, tracked):
    (path,) = dist.glob("*.tar.gz")
    with tarfile.open(path) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert tracked - names == {".ci/run", ".gitignore"}


def test_the_wheel_has_the_whole_library_and_nothing_else(wheel, tracked):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert names == {name for name in tracked if name.startswith("pyclientgo/")}


@pytest.mark.parametrize("extra", [None, *EXTRAS])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_extra_works_and_a_missing_one_is_named(
    source, extra, wheel, dependencies, control_plane, kube_namespace, tmp_path
):
    if source == "git":
        # pip 23 rejects a `name @ URL` requirement whose URL has no host.
        repository = ROOT.as_uri().replace("file://", "git+file://localhost")
        url = f"{repository}@{run('git', 'rev-parse', 'HEAD', cwd=ROOT).strip()}"
    else:
        url = wheel.as_uri()
    venv.create(tmp_path / "venv", symlinks=True)
    python = tmp_path / "venv/bin/python"
    requirement = f"pyclientgo[{extra}] @ {url}" if extra else f"pyclientgo @ {url}"
    options = ["--no-compile", "--no-cache-dir", "--no-index", f"--find-links={dependencies}"]
    run(
        sys.executable,
        "-m",
        "pip",
        f"--python={python}",
        "install",
        *options,
        requirement,
        cwd=tmp_path,
    )

    # A user without `testing` has never downloaded the API server.
    cache = {} if extra == "testing" else {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    program = shutil.copy(Path(__file__).with_name("try_features.py"), tmp_path)
    printed = run(python, program, control_plane.kubeconfig, kube_namespace, cwd=tmp_path, **cache)
    outcomes = json.loads(printed)
    assert sorted(outcomes) == sorted(EXTRAS)
    for name, outcome in outcomes.items():
        if name in (extra, *ALSO_WORKS.get(extra, ())):
            assert outcome == "works"
        else:
            assert f"pip install 'pyclientgo[{name}]'" in outcome and "Traceback" not in outcome
    shutil.rmtree(tmp_path / "venv")  # pytest would keep it for three runs
