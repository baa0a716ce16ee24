"""Benchmarks of pyclientgo beside client-go and its Python peers: `python -m benchmarks`."""
