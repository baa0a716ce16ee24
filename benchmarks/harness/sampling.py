"""Profiles a Python subject with py-spy."""

import argparse
import shutil
import signal
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.process import Process


def profile_folder(text: str) -> Path:
    """Parse the value of `--py-spy`, and check that py-spy is installed."""
    if not shutil.which("py-spy"):
        raise argparse.ArgumentTypeError("it needs py-spy on PATH: pip install py-spy")
    return Path(text)


@contextmanager
def sampled(process: Process, output: Path | None) -> Iterator[None]:
    """Profile the block into `output` as folded stacks, and print the hottest lines.

    If `output` is None, the block runs without profiling.
    """
    if output is None:
        yield
        return
    output.parent.mkdir(parents=True, exist_ok=True)
    flags = ["--nonblocking", "--rate=400", "--format=raw", f"--pid={process.pid}"]
    command = ["py-spy", "record", *flags, f"--output={output}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as spy:
        try:
            # py-spy prints a line once it has attached.
            if not (spy.stdout and spy.stdout.readline()):
                raise BenchmarkError("py-spy could not attach to the subject")
            yield
        finally:
            spy.send_signal(signal.SIGINT)
            spy.communicate()
    leaves = Counter[str]()
    for line in output.read_text(encoding="utf-8").splitlines():
        stack, _, samples = line.rpartition(" ")
        leaves[stack.rpartition(";")[2]] += int(samples)
    for leaf, count in leaves.most_common(15):
        print(f"  {count / leaves.total():4.0%} {leaf}")
