"""How a benchmark's process starts and ends."""

import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from benchmarks.harness.errors import BenchmarkError
from pyclientgo.testing import ControlPlaneError


def run_command(main: Callable[[Sequence[str]], int]) -> NoReturn:
    """Run `main` and exit with its status. SIGTERM and SIGHUP act like Ctrl-C, so clean-up runs."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        sys.exit(main(sys.argv[1:]))
    except (BenchmarkError, ControlPlaneError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
