"""From saved results to the tables of docs/performance.md: `python -m benchmarks.report`."""
