"""The soak test, `python -m benchmarks.soak`: minutes of constant writes and random faults."""
