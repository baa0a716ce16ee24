"""Churn with random faults, for minutes on end: `python -m benchmarks.soak`."""
