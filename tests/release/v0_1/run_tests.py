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

# These tests hold back the watch after a write, and expect another reconcile meanwhile. A key now
# waits until the cache shows its writes: see "Write from a reconcile" in docs/upgrading.md.
OUTDATED = [
    "tests/cronjob/test_controller.py::test_a_cache_that_lacks_our_status_write_costs_no_request",
    "tests/volcano/test_flows.py::test_a_create_whose_answer_was_lost_is_no_error_and_no_event",
]


def main(arguments):
    with tempfile.TemporaryDirectory(prefix="pyclientgo-0.1-") as folder:
        export_with_current_library(Path(folder))
        options = [f"--override-ini=testpaths={TESTS}", *(f"--deselect={t}" for t in OUTDATED)]
        return subprocess.call(
            [sys.executable, "-m", "pytest", *options, *arguments],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": folder},
        )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
