"""Runs version 0.1's own tests of its examples and its manual against the current library.

    python -m tests.release.v0_1.run_tests [PYTEST_ARGUMENT...]

Paths among the arguments choose other tests of that version. Those that use the library's private
names are expected to fail.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.release.v0_1.export import export_with_current_library

TESTS = "tests/volcano tests/cronjob tests/production tests/release/test_docs.py"


def main(arguments):
    with tempfile.TemporaryDirectory(prefix="pyclientgo-0.1-") as folder:
        export_with_current_library(Path(folder))
        return subprocess.call(
            [sys.executable, "-m", "pytest", f"--override-ini=testpaths={TESTS}", *arguments],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": folder},
        )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
