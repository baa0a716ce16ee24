import contextlib
import os
import signal
import subprocess
import sys
import tempfile

import psutil
import pytest

from pyclientgo.testing import ControlPlane, ControlPlaneError, eventually

pytestmark = pytest.mark.usefixtures("control_plane")  # makes sure the programs are installed


@pytest.fixture
def temp(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextlib.contextmanager
def script(source):
    command = [sys.executable, "-c", source]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, process_group=0, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_run_killed_with_its_whole_group_leaves_no_process_and_no_file(temp):
    source = (
        "from pyclientgo.testing import ControlPlane\n"
        "plane = ControlPlane(); plane.start(); print('ready', flush=True); input()"
    )
    with script(source) as run:
        assert run.stdout.readline() == "ready\n"
        children = psutil.Process(run.pid).children()
        assert {"etcd", "kube-apiserver"} < {child.name() for child in children}
        assert list(temp.iterdir())
        os.killpg(run.pid, signal.SIGKILL)
    eventually(lambda: not any(map(running, children)) and not list(temp.iterdir()))


def test_a_fork_that_outlives_the_run_does_not_hold_up_the_cleaning(temp):
    source = (
        "import os, sys; from pyclientgo.testing._sandbox import Sandbox\n"
        "sandbox = Sandbox()\n"
        "if os.fork(): print('ready', flush=True)\n"
        "sys.stdin.read(); os._exit(0)"
    )
    with script(source) as run:
        assert run.stdout.readline() == "ready\n"
        assert list(temp.iterdir())
        run.kill()
        eventually(lambda: not list(temp.iterdir()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"apiserver_args": ["--no-such-flag"]}, r"(?s)kube-apiserver exited.*--no-such-flag"),
        ({"etcd": "/no/such/etcd"}, "cannot run /no/such/etcd"),
        ({"timeout": 0.001}, "was not ready after 0.001 s"),
    ],
)
def test_a_failed_start_names_the_cause_and_leaves_nothing(temp, options, message):
    before = psutil.Process().children()
    with pytest.raises(ControlPlaneError, match=message):
        ControlPlane(**options).start()
    assert psutil.Process().children() == before
    assert list(temp.iterdir()) == []
