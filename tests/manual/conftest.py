"""Fixtures that run code from the manual as its reader would: in a process of its own."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.manual.pages import ROOT


@pytest.fixture
def environment(control_plane, kube_namespace):
    """The reader's kubeconfig has all rights, and `kube_namespace` as its default namespace."""
    path = control_plane.kubeconfig_for(
        user="reader", groups=["system:masters"], namespace=kube_namespace
    )
    return os.environ | {"KUBECONFIG": str(path), "PYTHONPATH": str(ROOT)}


@pytest.fixture
def run(tmp_path, environment):
    """`run(code)` runs it to its end and returns what it printed. Managers stop when idle."""

    def run(code):
        script = tmp_path / "test_page.py"
        script.write_text(code, encoding="utf-8")
        done = subprocess.run(
            [sys.executable, "-m", "tests.manual.run_page", script],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0 and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def operator(tmp_path, environment):
    """`with operator(code, *flags):` keeps it running. It must then end cleanly on SIGTERM."""

    @contextmanager
    def operator(code, *flags):
        script = tmp_path / "page_operator.py"
        script.write_text(code, encoding="utf-8")
        command = [sys.executable, script, *flags]
        with subprocess.Popen(command, cwd=tmp_path, env=environment) as process:
            try:
                yield process
                process.send_signal(signal.SIGTERM)
                assert process.wait(30) == 0
            finally:
                process.kill()

    return operator
