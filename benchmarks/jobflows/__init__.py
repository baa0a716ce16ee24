"""The Volcano example's JobFlows at scale: `python -m benchmarks.jobflows`."""
