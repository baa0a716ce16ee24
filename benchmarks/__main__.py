"""`python -m benchmarks` is short for `python -m benchmarks.informers`."""

from benchmarks.harness.command import run_command
from benchmarks.informers.__main__ import main

run_command(main)
