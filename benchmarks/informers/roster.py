"""The subjects of the informer benchmark, the measures that each takes, and how to start each."""

import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from benchmarks.harness import go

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
# Streaming affects only the list, so other measures would repeat the default's.
_LISTING = frozenset({"sync", "relist", "diverse"})


@dataclass(frozen=True)
class Subject:
    name: str
    title: str
    measures: frozenset[str]
    module: str | None = None  # in benchmarks.informers.subjects; None for the Go program
    arguments: tuple[str, ...] = ()
    environment: tuple[tuple[str, str], ...] = ()
    streams: bool = False  # fails if it makes a list, and is skipped if the server cannot stream
    package: str | None = None  # skipped unless this can be imported
    # These measures get fewer repeats; no target depends on them.
    slow_in: frozenset[str] = frozenset()
    linger: float = 0  # for how many seconds after an event it may still work on that event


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
            slow_in=frozenset({"relist", "diverse"}),
        ),
        # kopf keeps a task for each object until it has been idle for five seconds.
        Subject(
            "kopf", "kopf", _INFORMER, "with_kopf", package="kopf", slow_in=_INFORMER, linger=5.5
        ),
        Subject("lightkube", "lightkube", _INFORMER, "with_lightkube", package="lightkube"),
        Subject(STDLIB, "`queue.Queue`", frozenset({"queue"}), "with_stdlib"),
    )
}


def why_missing(subject: Subject) -> str | None:
    """Say why the subject cannot run here, or return None if it can."""
    if subject.module is None:
        return go.why_missing()
    if subject.package and find_spec(subject.package) is None:
        return f"{subject.package} is not installed: install the `bench` extra"
    return None


def command(subject: Subject, folder: Path) -> list[str]:
    """Return the command that starts a subject. The Go program is built in `folder` if needed."""
    if subject.module is None:
        return [str(go_program(folder)), *subject.arguments]
    return [
        sys.executable,
        "-m",
        f"benchmarks.informers.subjects.{subject.module}",
        *subject.arguments,
    ]


def go_program(folder: Path) -> Path:
    return go.build(Path(__file__).parent / "subjects" / "clientgo", folder / "clientgo")
