"""What the benchmarks may use of `testing`, besides its public names. Needs the `testing` extra."""

from pyclientgo.testing._pki import Authority

__all__ = ["Authority"]
