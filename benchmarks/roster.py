"""Who is measured, in what, and how each is started."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from benchmarks.errors import BenchmarkError

OURS = "pyclientgo"
STREAMING = "pyclientgo-streaming"
CACHE_FIELDS = "pyclientgo-cache-fields"
GO_PROTOBUF = "client-go-protobuf"
GO_STREAMING = "client-go-streaming"
GO_JSON = "client-go-json"
OFFICIAL = "kubernetes"
STDLIB = "stdlib-queue"

MEASURES = ("sync", "updates", "delay", "relist", "reads", "diverse", "rate", "scale", "queue")
_INFORMER = frozenset(MEASURES) - {"scale", "queue"}
_LISTING = frozenset({"sync", "relist", "diverse"})  # once it watches, streaming changes nothing


@dataclass(frozen=True)
class Subject:
    name: str
    title: str
    measures: frozenset[str]
    module: str | None = None  # in benchmarks.subjects; None for the Go program
    arguments: tuple[str, ...] = ()
    environment: tuple[tuple[str, str], ...] = ()
    streams: bool = False  # fails if it makes a list, and is skipped if the server cannot stream
    package: str | None = None  # skipped unless this can be imported
    slow: bool = False  # gets fewer repeats where no target depends on them
    linger: float = 0  # seconds after an event at which it still has work to do for it


SUBJECTS = {
    subject.name: subject
    for subject in (
        Subject(OURS, "pyclientgo", frozenset(MEASURES), "with_pyclientgo"),
        Subject(
            STREAMING,
            "pyclientgo `streaming`",
            _LISTING,
            "with_pyclientgo",
            ("streaming=true",),
            streams=True,
        ),
        Subject(
            CACHE_FIELDS,
            "pyclientgo `cache_fields`",
            frozenset({"sync", "reads"}),
            "with_pyclientgo",
            ("cache_fields=true",),
        ),
        Subject(GO_PROTOBUF, "client-go protobuf", _INFORMER | {"queue"}, arguments=("protobuf",)),
        Subject(
            GO_STREAMING,
            "client-go protobuf, streaming",
            _LISTING,
            arguments=("protobuf",),
            environment=(("KUBE_FEATURE_WatchListClient", "true"),),
            streams=True,
        ),
        Subject(GO_JSON, "client-go JSON", _INFORMER, arguments=("json",)),
        Subject(
            OFFICIAL,
            "`kubernetes.informer`",
            _INFORMER,
            "with_kubernetes",
            package="kubernetes.informer",
            slow=True,
        ),
        # kopf keeps a task for each object until it has been idle for five seconds.
        Subject("kopf", "kopf", _INFORMER, "with_kopf", package="kopf", slow=True, linger=5.5),
        Subject("lightkube", "lightkube", _INFORMER, "with_lightkube", package="lightkube"),
        Subject(STDLIB, "`queue.Queue`", frozenset({"queue"}), "with_stdlib"),
    )
}


def why_missing(subject: Subject) -> str | None:
    """Say why the subject cannot run here, or return None if it can."""
    if subject.module is None and _find_go() is None:
        return "Go is not installed: put `go` on PATH, or name it in GO"
    if subject.package and find_spec(subject.package) is None:
        return f"{subject.package} is not installed: install the `bench` extra"
    return None


def command(subject: Subject, folder: Path) -> list[str]:
    """Give the command that starts a subject. Builds the Go program in `folder` at first use."""
    if subject.module is None:
        return [str(go_program(folder)), *subject.arguments]
    return [sys.executable, "-m", f"benchmarks.subjects.{subject.module}", *subject.arguments]


def go_program_path(folder: Path) -> Path:
    return folder / "clientgo" / "clientgo"


def go_program(folder: Path) -> Path:
    """Build the client-go subject under Go's own environment variables, such as GOPATH."""
    program = go_program_path(folder)
    if not program.exists():
        # In a copy, because resolving the modules rewrites go.mod and adds go.sum.
        source = Path(__file__).parent / "subjects" / "clientgo"
        shutil.copytree(source, program.parent, dirs_exist_ok=True)
        modules = [] if os.environ.get("GO111MODULE") == "off" else ["-mod=mod"]
        build = subprocess.run(
            [_find_go() or "go", "build", *modules, "-o", program],
            cwd=program.parent,
            env={"CGO_ENABLED": "0", **os.environ},
            capture_output=True,
            text=True,
        )
        if build.returncode:
            raise BenchmarkError(f"go build failed: {build.stderr.strip()[-600:]}")
    return program


def _find_go() -> str | None:
    found = shutil.which(os.environ.get("GO", "go"))
    return str(Path(found).absolute()) if found else None
