"""Code that the benchmarks share: clusters, measured processes, results and Markdown output."""
