"""Rewrites cluster.jsonl, by running version 0.1's library and examples on a local API server.

python -m tests.release.v0_1.record
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.release.v0_1.export import export

HERE = Path(__file__).resolve().parent

if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="pyclientgo-0.1-") as folder:
        export(folder)
        subprocess.run(
            [sys.executable, HERE / "scenario.py", HERE / "cluster.jsonl"],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": folder},
            check=True,
        )
