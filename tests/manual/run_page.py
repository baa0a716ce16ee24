"""Runs a page's code as a script, and stops each Manager once it has had its first work."""

import runpy
import sys
import threading
from pathlib import Path

from pyclientgo import Manager
from pyclientgo.testing import eventually

run_until_signalled = Manager.run


def run_briefly(manager):
    def stop_when_idle():
        try:
            manager.wait_until_ready(60)
            eventually(lambda: manager.is_leader)
            eventually(lambda: not any(len(c.queue) for c in manager.controllers.values()))
        finally:
            manager.stop()

    if threading.current_thread() is threading.main_thread():  # elsewhere, the page stops it
        threading.Thread(target=stop_when_idle).start()
    run_until_signalled(manager)


if __name__ == "__main__":
    Manager.run = run_briefly
    sys.argv = sys.argv[1:]
    if "\ndef test_" in Path(sys.argv[0]).read_text(encoding="utf-8"):
        import pytest

        sys.exit(pytest.main(sys.argv))
    runpy.run_path(sys.argv[0], run_name="__main__")
