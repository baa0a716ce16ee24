"""Builds the subjects that are written in Go."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.harness.errors import BenchmarkError


def why_missing() -> str | None:
    return None if _find() else "Go is not installed: put `go` on PATH, or name it in GO"


def build(source: Path, folder: Path) -> Path:
    """Build `source` and common.go in `folder`, unless already built. Returns the program's path.

    Go's own environment variables, such as GOPATH, apply.
    """
    program = folder / source.name
    if not program.exists():
        print("building the Go program; the first build takes minutes", file=sys.stderr)
        # Build in a copy, because resolving the modules rewrites go.mod and adds go.sum.
        shutil.copytree(source, folder, dirs_exist_ok=True)
        shutil.copy(Path(__file__).with_name("common.go"), folder)
        modules = [] if os.environ.get("GO111MODULE") == "off" else ["-mod=mod"]
        done = subprocess.run(
            [_find() or "go", "build", *modules, "-o", program],
            cwd=folder,
            env={"CGO_ENABLED": "0", **os.environ},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise BenchmarkError(f"go build failed: {done.stderr.strip()[-600:]}")
    return program


def _find() -> str | None:
    found = shutil.which(os.environ.get("GO", "go"))
    return str(Path(found).absolute()) if found else None
