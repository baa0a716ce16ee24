"""Runs the manager, as `python examples/volcano` or as `python -m examples.volcano`."""

import sys
from pathlib import Path

if not __package__:  # run by its path, so Python does not know where `examples` is
    sys.path[0] = str(Path(__file__).resolve().parents[2])

from examples.volcano.manager import builtin_controllers, main

if __name__ == "__main__":
    sys.exit(main(builtin_controllers()))
