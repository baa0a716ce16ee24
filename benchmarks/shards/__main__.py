"""`python -m benchmarks.shards` prints its report on stdout, and its progress on stderr."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import machine
from benchmarks.harness.arguments import positive
from benchmarks.harness.cluster import add_cluster_arguments, open_cluster
from benchmarks.harness.command import run_command
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.figures import number
from benchmarks.harness.pages import BEGIN, END, met_or_missed, spliced, table
from benchmarks.harness.progress import Progress
from benchmarks.harness.results import Summary
from benchmarks.shards import scaling, simulated
from benchmarks.shards.replica import SHARDS

_SPEEDUP = 1.6
_LONGEST_WAIT = 25


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.shards",
        description="Measures one replica against two with a CPU-bound reconcile, which needs two "
        "idle cores, and simulates fifty. Takes about a minute.",
    )
    add_cluster_arguments(parser)
    add = parser.add_argument
    add("--rounds", type=positive, default=3, help="of one replica and then two (default: 3)")
    add("--seconds", type=positive, default=6, help="for which each is measured (default: 6)")
    add("--simulated", type=positive, default=1800, help="seconds of faults (default: 1800)")
    add("--seed", type=int, default=0, help="of those faults (default: 0)")
    add("--json", type=Path, metavar="FILE", help="also write the figures here")
    add("--page", type=Path, help=f"also write the report between its {BEGIN} and {END}")
    options = parser.parse_args(arguments)
    try:
        _run(options)
    except OSError as error:
        raise BenchmarkError(str(error)) from error
    return 0


def _run(options: argparse.Namespace) -> None:
    # A wrong path should fail now, and not after the run.
    if options.page:
        spliced(options.page, "")
    if options.json:
        options.json.touch()
    progress, load = Progress(), machine.LoadMeter()
    with open_cluster(options) as cluster:
        conditions = f"{cluster.describe()}; {machine.describe()}."
        samples = scaling.measure(cluster, options.rounds, options.seconds, progress)
    conditions += f" Other programs kept {load.other_cores():.1f} cores busy."
    progress(f"simulating {simulated.REPLICAS} replicas")
    faults = simulated.under_faults(SHARDS, options.simulated, options.seed)
    traffic = [*map(simulated.calm, (None, SHARDS, 64)), faults.traffic]

    text = "\n\n".join([conditions, _scaling(samples), _traffic(traffic), _faults(faults)])
    print(text)
    if options.page:
        options.page.write_text(spliced(options.page, f"{text}\n"), encoding="utf-8")
    if options.json:
        figures = {
            "conditions": conditions,
            "replicas": {count: [s._asdict() for s in each] for count, each in samples.items()},
            "speedup": _speedup(samples).median,
            "traffic": [each._asdict() for each in traffic],
            "faults": {k: v for k, v in faults._asdict().items() if k != "traffic"},
        }
        options.json.write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")


def _speedup(samples: dict[int, list[scaling.Sample]]) -> Summary:
    rounds = zip(samples[1], samples[2], strict=True)
    return Summary.of(
        [two.reconciles_per_second / one.reconciles_per_second for one, two in rounds]
    )


def _scaling(samples: dict[int, list[scaling.Sample]]) -> str:
    rows = (
        [str(count), *(number(Summary.of(column).median) for column in zip(*each, strict=True))]
        for count, each in samples.items()
    )
    speedup = _speedup(samples)
    return (
        f"{table(['Replicas', 'Reconciles a second', 'Cores used'], rows)}\n\n"
        f"Two replicas do **{speedup.median:.2f} times** the work of one (the median of "
        f"{speedup.runs} rounds, from {speedup.low:.2f} to {speedup.high:.2f}). "
        f"The target is {met_or_missed(speedup.median >= _SPEEDUP)}."
    )


def _traffic(traffic: list[simulated.Traffic]) -> str:
    head = [f"{simulated.REPLICAS} simulated replicas", "Reads a second", "Writes a second"]
    rows = (
        [case, number(reads), number(writes), f"{size:,}"] for case, reads, writes, size in traffic
    )
    return table([*head, "Bytes in the Lease, without managedFields"], rows)


def _faults(run: simulated.Faults) -> str:
    is_met = not run.overlaps and run.longest_wait <= _LONGEST_WAIT
    return (
        f"In {run.seconds:,.0f} simulated seconds with {run.faults} faults, {run.overlaps} of "
        f"{run.reconciles:,} reconciles overlapped, apart from {run.frozen_overlaps:,} that began "
        f"while a frozen process had the key in hand. The longest wait of a key was "
        f"{run.longest_wait:.1f} s. The target is {met_or_missed(is_met)}."
    )


if __name__ == "__main__":
    run_command(main)
