"""What the library's other packages may use of `controller`, besides its public names."""

from pyclientgo.controller._manager import parts_of

__all__ = ["parts_of"]
