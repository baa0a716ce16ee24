"""`python -m benchmarks.report` turns saved results into the tables of docs/performance.md."""
