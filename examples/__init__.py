"""Example controllers. They use only the public API of pyclientgo."""
