"""The benchmarks whose figures the manual shows, in the order in which they are run."""

from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]


class Benchmark(NamedTuple):
    page: str
    block: str = "results"  # the marked place in that page
    from_samples: bool = False  # its tables are made from its --json, and not from what it prints
    local: bool = False  # it needs no cluster
    quick: tuple[str, ...] = ("--quick",)


BENCHMARKS = {
    "operators": Benchmark("docs/performance.md", "operators", from_samples=True),
    "jobflows": Benchmark("docs/volcano.md", quick=("--flows", "2", "5")),
    "shards": Benchmark("docs/shards.md", quick=("--rounds=1", "--seconds=2", "--simulated=120")),
    "cronjobs": Benchmark("docs/cronjob.md"),
    # Last on the cluster, since its Pods take the longest to delete.
    "informers": Benchmark("docs/performance.md", "informers", from_samples=True),
    "cliffs": Benchmark("docs/performance.md", "cliffs", local=True),
}
