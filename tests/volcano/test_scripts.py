"""The programs as a user starts them: outside the checkout, with the library but no extras."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from kubernetes.client import V1Lease

from examples.volcano import stand_in
from examples.volcano.models import JOBS
from pyclientgo.testing import eventually
from tests.manual.pages import FENCED, code_of
from tests.volcano import build
from tests.volcano.harness import ROOT

VOLCANO = ROOT / "examples/volcano"
OTHER_EXTRAS = "prometheus_client aiohttp psutil"
EXTRAS = f"cryptography rattler {OTHER_EXTRAS}"  # the first two are those of `testing`


@pytest.fixture
def python(tmp_path):
    """Starts Python in an empty folder. Any search for a cluster finds a file that is absent."""
    library, empty = tmp_path / "library", tmp_path / "empty"
    library.mkdir()
    empty.mkdir()
    (library / "pyclientgo").symlink_to(ROOT / "pyclientgo")
    (library / "sitecustomize.py").write_text(
        "import os, sys\nsys.modules.update(dict.fromkeys(os.environ['HIDDEN'].split()))\n"
    )
    own = {"PYTHONPATH": str(library), "KUBECONFIG": str(empty / "absent"), "HIDDEN": EXTRAS}
    environment = os.environ | own

    @contextmanager
    def python(*args, cwd=empty, **variables):
        with subprocess.Popen(
            [sys.executable, *args],
            cwd=cwd,
            env=environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    return python


def test_every_entry_point_answers_help_and_does_nothing_else(python):
    with ExitStack() as stack:
        forms = [
            (name, stack.enter_context(form))
            for name in ("", "demo", "stand_in")
            for form in (
                python(VOLCANO / f"{name}.py" if name else VOLCANO, "--help"),
                python("-m", f"examples.volcano.{name}".rstrip("."), "--help", cwd=ROOT),
            )
        ]
        for name, process in forms:
            output = process.communicate(timeout=120)[0]
            assert (process.returncode, output[:7]) == (0, "usage: "), output
            assert ("--worker-threads-for-gc" in output) == (name == "")
            assert not re.search("Traceback|INFO|ERROR", output)


@pytest.mark.e2e
def test_the_manager_and_the_stand_in_run_a_flow_and_a_lost_lease_is_a_failure(
    python, plane, proxy, user
):
    lease = "volcano-system/vc-controller-manager"
    user.client.delete(V1Lease, lease, missing_ok=True)
    user.templates("a", "b")
    user.flow("a", "b:a")
    flags = [
        *("--kubeconfig", proxy.kubeconfig, "--kube-api-qps=20.5", "--kube-api-burst=40", "-v=4"),
        *(
            "--leader-elect",
            "--leader-elect-lease-duration=1m",
            "--leader-elect-renew-deadline=50s",
        ),
        *("--leader-elect-retry-period=100ms", "--enable-healthz", "--healthz-address=127.0.0.1:0"),
    ]
    here = [f"--kubeconfig={plane.kubeconfig}", f"--namespace={user.namespace}", "--pause=0"]
    with python(VOLCANO, *flags) as manager, python(VOLCANO / "stand_in.py", *here):
        eventually(lambda: user.flow_phase() == "Succeed" or manager.poll() is not None, 120)
        assert user.flow_phase() == "Succeed", manager.stdout.read()
        taken = user.client.patch(V1Lease, lease, {"spec": {"holderIdentity": "another"}})
        assert taken.spec.lease_duration_seconds == 60
        output = manager.communicate(timeout=60)[0]
    assert manager.returncode == 1
    assert re.search(r"DEBUG .* JobFlow \S+ is ", output)
    assert "vc-controller-manager" in output.splitlines()[-1] and "Traceback" not in output


def test_the_stand_in_refuses_to_complete_the_vcjobs_of_every_namespace(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["stand_in.py", "manifests", "--local"])
    with pytest.raises(SystemExit, match="2"):
        stand_in.main()
    assert "--namespace is needed" in capsys.readouterr().err


@pytest.mark.e2e
def test_the_tutorials_commands_work_in_a_folder_of_ones_own(python, plane, user, tmp_path):
    page, folder = ROOT / "docs/volcano-tutorial.md", tmp_path / "own"
    shown = "".join(text for kind, text in FENCED.findall(page.read_text()) if kind == "console")
    commands = [line[2:].split() for line in shown.splitlines() if line.startswith("$ ")]
    (copy,) = (command for command in commands if command[0] == "cp")
    run, test = (command[1:] for command in commands if command[0] == "python")

    assert copy == ["cp", "-r", "/path/to/pyclientgo/examples", "."]
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "cpu_watcher.py").write_text(code_of(page))
    task = {"name": "a", "replicas": 2, "template": build.pod(requests={"cpu": "1"})}
    del task["template"]["status"], task["template"]["metadata"]
    key = user.create(JOBS, build.job(tasks=[task])).key
    modest = user.create(JOBS, build.job("modest", tasks=[task | {"replicas": 0}]))
    with (
        python(*test, cwd=folder, HIDDEN=OTHER_EXTRAS) as tests,
        python(*run, cwd=folder, KUBECONFIG=str(plane.kubeconfig)) as script,
    ):
        log = []

        def logs(text):
            return any(log.append(line) or text in line for line in script.stdout)

        assert logs(f"vcjob {key} requests 2000m")
        user.client.delete(JOBS, key)
        user.patch(JOBS, modest.name, spec={"tasks": [task | {"replicas": 3}]})
        assert logs(f"vcjob {modest.key} requests 3000m")
        script.terminate()
        log += script.stdout
        assert script.wait(60) == 0
        # Neither the vcjob within its budget nor the deleted one was reported.
        reported = {
            line.split("vcjob ")[-1].strip() for line in log if re.search("WARNING|ERROR", line)
        }
        assert reported == {
            f"{key} requests 2000m of CPU, over the budget",
            f"{modest.key} requests 3000m of CPU, over the budget",
        }
        output = tests.communicate(timeout=200)[0]
    assert tests.returncode == 0 and "2 passed" in output, output
