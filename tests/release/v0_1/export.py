"""Takes the files of version 0.1 from the git history."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[3]
COMMIT = "002e3ccf0197e60aaed7f34d45ca7dad12c294cc"


def export(folder, *paths):
    """Write the released files into `folder`: those that match the pathspecs, or else all."""
    found = subprocess.run(["git", "-C", ROOT, "cat-file", "-e", COMMIT], capture_output=True)
    if found.returncode != 0:
        raise SystemExit(
            f"Version 0.1 is commit {COMMIT[:7]}, which {ROOT} does not have. This needs a git "
            "clone with the whole history. In a shallow clone, run `git fetch --unshallow`."
        )
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", COMMIT, *paths])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def export_with_current_library(folder):
    """Write the released examples, manual and tests into `folder`, beside the current library."""
    export(folder, ":(exclude)pyclientgo")
    (folder / "pyclientgo").symlink_to(ROOT / "pyclientgo")
