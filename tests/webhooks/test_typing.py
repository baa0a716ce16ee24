"""mypy checks that each handler's argument matches the kind that it is registered for."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
from typing import Any, assert_type

from kubernetes.client import V1Pod, V1Secret

from pyclientgo import Manager, Object, Resource
from pyclientgo.webhooks import AdmissionRequest


async def setup(manager: Manager, old: Resource[V1Secret], new: Resource[V1Pod]) -> None:
    @manager.validator(V1Pod, operations=["DELETE"], timeout=3)
    async def check(request: AdmissionRequest[V1Pod]) -> None:
        assert_type(request.object.model, V1Pod)

    await check(AdmissionRequest(Object.of(V1Pod, {})))

    @manager.mutator(V1Secret)  # type: ignore[arg-type]
    def wrong(request: AdmissionRequest[V1Pod]) -> None: ...

    @manager.converter(old, new)
    async def up(obj: Object[V1Secret]) -> dict[str, Any]:
        return {}

    @manager.converter(new, old)  # type: ignore[arg-type]
    def down(obj: Object[V1Pod]) -> V1Pod:
        return V1Pod()
"""


def test_handlers_are_typed(tmp_path):
    (program := tmp_path / "handlers.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", program]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
