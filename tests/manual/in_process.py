"""Runs a page's code inside the test's process, which is quicker than starting another."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import ModuleType


def load(code, monkeypatch, name="page"):
    """Import `code` as a module, which is forgotten when the test ends."""
    module = ModuleType(name)
    monkeypatch.setitem(sys.modules, name, module)
    exec(code, vars(module))
    return module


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
