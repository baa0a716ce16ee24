"""The subjects of the operator benchmark, and how to start each."""

import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from benchmarks.harness import go
from benchmarks.harness.errors import BenchmarkError

OURS = "pyclientgo"
OWN_MODELS = "pyclientgo-own-models"
GO_PROTOBUF = "client-go-protobuf"
GO_JSON = "client-go-json"
KOPF = "kopf"
CLOUDCOIL = "cloudcoil"


@dataclass(frozen=True)
class Subject:
    name: str
    title: str
    module: str | None  # in `subjects`; None for the Go program
    arguments: tuple[str, ...] = ()
    slow: bool = False  # gets fewer repeats
    linger: float = 0  # for how many seconds after an event it may still work on that event

    @property
    def ours(self) -> bool:
        return self.name.startswith(OURS)


SUBJECTS = {
    subject.name: subject
    for subject in (
        Subject(OURS, "pyclientgo", "with_pyclientgo", ("official",)),
        Subject(OWN_MODELS, "pyclientgo, own models", "with_pyclientgo", ("own",)),
        Subject(GO_PROTOBUF, "client-go protobuf", None, ("protobuf",)),
        Subject(GO_JSON, "client-go JSON", None, ("json",)),
        # kopf keeps a task for each object until it has been idle for five seconds.
        Subject(KOPF, "kopf", "with_kopf", slow=True, linger=5.5),
        Subject(CLOUDCOIL, "cloudcoil", "with_cloudcoil", slow=True),
    )
}


def command(subject: Subject, folder: Path, cloudcoil_python: str | None) -> list[str]:
    """Return the command that starts a subject. Raises `BenchmarkError` if it cannot run here."""
    if subject.module is None:
        if reason := go.why_missing():
            raise BenchmarkError(reason)
        program = go.build(Path(__file__).parent / "subjects" / "clientgo", folder / "clientgo")
        return [str(program), *subject.arguments]
    if subject.name == KOPF and find_spec("kopf") is None:
        raise BenchmarkError("kopf is not installed: install the `bench` extra")
    python = _with_cloudcoil(cloudcoil_python) if subject.name == CLOUDCOIL else sys.executable
    return [python, "-m", f"benchmarks.operators.subjects.{subject.module}", *subject.arguments]


def _with_cloudcoil(given: str | None) -> str:
    # Subjects start in the checkout, so a relative path would name another file.
    python = str(Path(given).absolute()) if given and "/" in given else given or sys.executable
    try:
        check = [python, "-c", "import cloudcoil.models.kubernetes"]
        subprocess.run(check, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        raise BenchmarkError(
            "it needs Python 3.14 with `cloudcoil[kubernetes]` installed: name that interpreter "
            "in --cloudcoil-python or CLOUDCOIL_PYTHON"
        ) from None
    return python
