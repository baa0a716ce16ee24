import subprocess
import sys
from pathlib import Path

PROGRAM = """
from typing import Any, assert_type

from kubernetes.client import V1Pod, V1Secret

from pyclientgo import Manager, Object, Resource, Watch
from pyclientgo.controller import Controller, any_of, generation_changed


def users(secret: Object[V1Secret]) -> list[str]:
    return [secret.key]


def is_running(old: Object[V1Pod] | None, new: Object[V1Pod] | None) -> bool:
    return new is not None


def wire(manager: Manager, controller: Controller, untyped: Watch) -> None:
    pods = manager.informers.informer(V1Pod)
    Watch(V1Pod, keys=lambda pod: [assert_type(pod, Object[V1Pod]).key])
    Watch(pods, when=lambda old, new: bool(assert_type(new, Object[V1Pod] | None)))
    Watch(Resource("a.io/v1", "A"), keys=lambda a: [assert_type(a, Object[dict[str, Any]]).key])
    controller.watch(pods, keys=lambda pod: [assert_type(pod, Object[V1Pod]).key])
    manager.controller(
        pods,
        when=any_of(generation_changed, is_running),
        owns=[V1Secret, pods, Watch(V1Pod, when=is_running)],
        watches=[Watch(V1Secret, keys=users), Watch(pods, when=generation_changed), untyped],
    )
    # Strict mypy objects to an ignore that is not needed, so each of these must be an error.
    Watch(pods, keys=users)  # type: ignore
    controller.watch(pods, keys=users)  # type: ignore
    manager.controller(manager.informers.informer(V1Secret), when=is_running)  # type: ignore
"""


def test_callbacks_are_checked_against_the_watched_kind(tmp_path):
    (program := tmp_path / "wiring.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", program]
    root = Path(__file__).parents[2]  # for the project's strict settings, and its cache
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stdout + result.stderr
