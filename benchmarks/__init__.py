"""One folder for each benchmark, beside the `harness` that they share. See docs/performance.md."""
