"""Creates a kind cluster for the duration of a `with` block."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from benchmarks.harness.errors import BenchmarkError

_CONFIG = Path(__file__).parents[1] / "kind.yaml"
_GRACE = 15  # seconds for an interrupted program to end


def version() -> str:
    """Return kind's version, such as `kind v0.27.0`."""
    if not shutil.which("kind"):
        raise BenchmarkError("kind is not on PATH: see https://kind.sigs.k8s.io")
    done = subprocess.run(["kind", "version"], capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(f"`kind version` failed: {done.stderr.strip()}")
    return " ".join(done.stdout.split()[:2])


@contextmanager
def cluster(image: str | None) -> Iterator[Path]:
    """Create a cluster, yield its kubeconfig, and delete the cluster however the block ends.

    The cluster gets a random name and its own kubeconfig, so the user's clusters and files are
    safe.
    """
    name = f"pyclientgo-bench-{secrets.token_hex(3)}"
    with tempfile.TemporaryDirectory(prefix="pyclientgo-bench-") as folder:
        kubeconfig = Path(folder) / "kubeconfig"
        which = ["cluster", f"--name={name}", f"--kubeconfig={kubeconfig}"]
        create = ["kind", "create", *which, f"--config={_CONFIG}", "--wait=5m"]
        try:
            if run_program(create + ([f"--image={image}"] if image else [])):
                raise BenchmarkError("kind could not create a cluster")
            yield kubeconfig
        finally:
            with _uninterrupted():
                if run_program(["kind", "delete", *which]):
                    remedy = f"kind delete cluster --name={name}"
                    print(f"warning: the cluster is still there. Try: {remedy}", file=sys.stderr)


def run_program(
    command: Sequence[str], stdout: IO[str] | None = None, cwd: Path | None = None
) -> int:
    """Run `command` without `KUBECONFIG` and return its status. Ctrl-C ends it and its children."""
    environment = {name: value for name, value in os.environ.items() if name != "KUBECONFIG"}
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        cwd=cwd,
        env=environment,
        start_new_session=True,  # so that Ctrl-C in the terminal reaches only this process
    ) as child:
        try:
            return child.wait()
        except KeyboardInterrupt:
            with _uninterrupted():
                child.terminate()
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_GRACE)
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
            raise


@contextmanager
def _uninterrupted() -> Iterator[None]:
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = [signal.signal(ending, signal.SIG_IGN) for ending in endings]
    try:
        yield
    finally:
        for ending, handler in zip(endings, handlers, strict=True):
            signal.signal(ending, handler)
