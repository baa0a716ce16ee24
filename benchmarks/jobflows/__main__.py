"""Time batches of five-step JobFlows, to see whether the time grows in proportion to their size."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from benchmarks.harness import machine
from benchmarks.harness.arguments import positive
from benchmarks.harness.cluster import add_cluster_arguments, open_cluster
from benchmarks.harness.command import run_command
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.pages import BEGIN, END, spliced, table
from benchmarks.harness.progress import Progress
from benchmarks.jobflows.batches import Batch, measure
from pyclientgo.errors import Error


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.jobflows", description=__doc__)
    add = parser.add_argument
    add("--flows", type=positive, nargs="+", default=[20, 50, 100, 200], metavar="N")
    add("--json", type=Path, metavar="FILE", help="also save the results, after each batch")
    add("--page", type=Path, metavar="FILE", help=f"also write between its {BEGIN} and {END}")
    add_cluster_arguments(parser)
    options = parser.parse_args(argv)
    try:
        _run(options)
    except (Error, OSError) as error:
        raise BenchmarkError(str(error)) from error
    return 0


def _run(options: argparse.Namespace) -> None:
    def save(**more: object) -> None:
        if options.json:
            run = {"server": server, "machine": machine.describe(), **more}
            run["batches"] = [asdict(batch) for batch in batches]
            options.json.write_text(json.dumps(run, indent=1) + "\n", encoding="utf-8")

    if options.page:
        spliced(options.page, "")  # fail before the run if the page has no markers
    batches, load, progress = list[Batch](), machine.LoadMeter(), Progress()
    with open_cluster(options) as cluster:
        server = cluster.describe()
        for batch in measure(cluster, options.flows):
            progress(f"a batch of {batch.flows} took {batch.seconds:.1f} s")
            batches.append(batch)
            save()
    other_load = load.other_cores()
    text = _render(batches, server, other_load, is_local=cluster.plane is not None)
    print(text, end="")
    save(other_load=other_load)
    if options.page:
        options.page.write_text(spliced(options.page, text), encoding="utf-8")


def _render(batches: Sequence[Batch], server: str, other_load: float, *, is_local: bool) -> str:
    head = ["Flows", "vcjobs", "Time", "Time per flow", "Manager's CPU per flow"]
    rows = [
        [
            str(batch.flows),
            str(batch.jobs),
            f"{batch.seconds:.1f} s",
            f"{1000 * batch.seconds / batch.flows:.0f} ms",
            f"{1000 * batch.cpu_seconds / batch.flows:.0f} ms",
        ]
        for batch in batches
    ]
    others = "Other programs" if is_local else "The cluster and other programs"
    return (
        f"{table(head, rows)}\n\nOne run against {server}: {machine.describe()}.\n"
        f"{others} kept {other_load:.1f} cores busy.\n"
    )


if __name__ == "__main__":
    run_command(main)
