"""A client works in a forked child, and the child cannot harm its parent."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.credentials.machine import Accounts, UserMachine

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")


def run(program, kubeconfig, namespace):
    command = [sys.executable, "-m", "tests.fork.programs", program, kubeconfig, namespace]
    root = Path(__file__).parents[2]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr


@pytest.mark.parametrize(
    "program",
    [
        "each_process_gets_its_own_answers",
        "a_fork_that_python_is_not_told_of",
        "locks_that_were_held",
        "a_child_that_ends_everything_leaves_the_parent_alone",
        "an_inherited_informer_says_that_it_is_frozen",
    ],
)
def test_a_fork(control_plane, kube_namespace, program):
    run(program, control_plane.kubeconfig, kube_namespace)


def test_a_child_neither_waits_for_its_parents_plugin_nor_ends_it(control_plane, tmp_path):
    machine = UserMachine(control_plane, Accounts(control_plane), tmp_path)
    machine.set_plugin_output(token=machine.accounts.bob)
    wait = 'until [ -e "$here/go" ]; do sleep 0.05; done'
    user = machine.plugin(f'mkdir "$here/once" 2> /dev/null && {wait}; cat "$here/answer"')
    run("a_plugin_that_is_running", machine.kubeconfig(user), "default")
    assert len(machine.plugin_runs) == 2
