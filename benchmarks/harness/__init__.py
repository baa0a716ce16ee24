"""What the benchmarks share: a cluster, measured processes, results and their Markdown."""
