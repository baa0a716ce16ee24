"""Create a kind cluster, run the benchmarks on it, save their results and delete the cluster."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.catalog import BENCHMARKS, ROOT
from benchmarks.harness import kind
from benchmarks.harness.arguments import some_of
from benchmarks.harness.command import run_command
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.progress import Progress


def main(argv: Sequence[str]) -> int:
    """Return 1 if any benchmark failed. A failure does not stop the remaining benchmarks."""
    options = _parse(argv)
    _prepare(options.results, options.benchmarks)
    progress, succeeded = Progress(), {}
    if on_cluster := [name for name in options.benchmarks if not BENCHMARKS[name].local]:
        note = _note(options)
        with kind.cluster(options.image) as kubeconfig:
            for name in on_cluster:
                flags = [f"--kubeconfig={kubeconfig}", f"--cluster-note={note}"]
                flags.append(f"--json={options.results.absolute() / name}.json")
                if name == on_cluster[-1]:
                    flags.append("--leave-objects")
                succeeded[name] = _run(name, flags, options, progress)
    for name in options.benchmarks:
        if BENCHMARKS[name].local:
            succeeded[name] = _run(name, [], options, progress)
    for name, success in succeeded.items():
        progress(f"{name}: {'done' if success else 'FAILED'}")
    print(f"The results are in {options.results}. To put them into the manual:")
    print(shlex.join(["python", "-m", "benchmarks.report", "--publish", str(options.results)]))
    return 0 if all(succeeded.values()) else 1


def _prepare(folder: Path, names: Sequence[str]) -> None:
    for name in names:
        if earlier := sorted(folder.glob(f"{name}.*")):
            raise BenchmarkError(f"{earlier[0]} exists: remove it, or name another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BenchmarkError(f"cannot make {folder}: {error.strerror}") from error


def _note(options: argparse.Namespace) -> str:
    image = f"`{options.image}`" if options.image else "kind's default"
    remark = f" ({options.image_note})" if options.image_note else ""
    return f"on {kind.version()} with one node on the same cores; node image: {image}{remark}"


def _run(name: str, flags: list[str], options: argparse.Namespace, progress: Progress) -> bool:
    """Run one benchmark, and save its report as NAME.md, or as NAME.failed.md if it fails."""
    benchmark, folder = BENCHMARKS[name], options.results.absolute()
    command = [sys.executable, "-m", f"benchmarks.{name}", *flags]
    if options.quick:
        command += benchmark.quick
    command += [word for which, words in options.flags if which == name for word in words]
    progress(f"running {name}")
    output = folder / f"{name}.failed.md"
    with output.open("w", encoding="utf-8") as stdout:
        status = kind.run_program(command, stdout, ROOT)
    if status == 0:
        output.rename(folder / f"{name}.md")
    return status == 0


def _flags_for(text: str) -> tuple[str, list[str]]:
    name, _, flags = text.partition("=")
    if name not in BENCHMARKS:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(BENCHMARKS)}")
    return name, shlex.split(flags)


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.on_kind", description=__doc__)
    add = parser.add_argument
    add(
        "--benchmarks",
        type=some_of(BENCHMARKS),
        default=tuple(BENCHMARKS),
        help=f"some of: {', '.join(BENCHMARKS)}",
    )
    add("--quick", action="store_true", help="small runs, whose figures mean little")
    add(
        "--results",
        type=Path,
        default=Path("bench-results", f"{datetime.now(UTC):%Y%m%d-%H%M%S}"),
        metavar="FOLDER",
        help="default: a new folder in bench-results/",
    )
    add("--image", help="the node image (default: kind's own)")
    add("--image-note", metavar="TEXT", help="how that image differs from the published one")
    add(
        "--flags",
        type=_flags_for,
        action="append",
        default=[],
        metavar="NAME=FLAGS",
        help="more flags for one benchmark, such as 'operators=--repeats 5'",
    )
    return parser.parse_args(argv)


if __name__ == "__main__":
    run_command(main)
