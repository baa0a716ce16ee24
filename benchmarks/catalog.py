"""The benchmarks whose figures the manual shows, in the order in which they are run."""

from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


class Benchmark(NamedTuple):
    page: str
    block: str = "results"  # the name in the page's `<!-- NAME: begin -->` comment
    # If true, the tables are built from its --json file, not from its output.
    from_samples: bool = False
    local: bool = False  # it needs no cluster
    quick: tuple[str, ...] = ("--quick",)


BENCHMARKS = {
    "operators": Benchmark("docs/performance.md", "operators", from_samples=True),
    "jobflows": Benchmark("docs/volcano.md", quick=("--flows", "2", "5")),
    "shards": Benchmark("docs/shards.md", quick=("--rounds=1", "--seconds=2", "--simulated=120")),
    "cronjobs": Benchmark("docs/cronjob.md"),
    # This is the last to use the cluster, because its Pods take the longest to delete.
    "informers": Benchmark("docs/performance.md", "informers", from_samples=True),
    "cliffs": Benchmark("docs/performance.md", "cliffs", local=True),
}
