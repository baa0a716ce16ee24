"""Runs the manager, as `python examples/volcano` or as `python -m examples.volcano`."""

import sys
from pathlib import Path

if not __package__:  # started as a script, so the `examples` package is not on sys.path
    sys.path[0] = str(Path(__file__).resolve().parents[2])

from examples.volcano.manager import builtin_controllers, main

if __name__ == "__main__":
    sys.exit(main(builtin_controllers()))
