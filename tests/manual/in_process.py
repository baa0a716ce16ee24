"""Runs a page's code inside the test's process, which is quicker than starting another."""

import ast
import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import ModuleType

from tests.manual.pages import block_of


def load(code, monkeypatch, name="page"):
    """Import `code` as a module, which is forgotten when the test ends."""
    module = ModuleType(name)
    monkeypatch.setitem(sys.modules, name, module)
    exec(code, vars(module))
    return module


def run_fragment(page, containing, /, **names):
    """Run the block with this text in it, given the `names` that it takes for granted.

    The block may use `await`. The result has those names and the ones that the block defines.
    """
    code = compile(block_of(page, containing), page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if (coroutine := eval(code, names)) is not None:
        asyncio.run(coroutine)
    return names


@contextmanager
def running(manager):
    """Run a manager during the block. Unlike in `control_plane.running`, it may use a proxy."""
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(manager.run)
        try:
            manager.wait_until_ready(60)
            yield
        finally:
            manager.stop()
            run.result(60)
