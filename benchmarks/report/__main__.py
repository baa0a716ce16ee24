"""Turn saved results into tables and a chart. Figures of other benchmarks are left as they are."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from benchmarks.catalog import BENCHMARKS, ROOT
from benchmarks.harness.errors import BenchmarkError
from benchmarks.harness.pages import marks, replace_block
from benchmarks.harness.results import Run
from benchmarks.report import chart, tables
from benchmarks.report.layouts import LAYOUTS
from benchmarks.report.tables import Tables


class Drafts:
    """Holds edited files in memory, so that none is written unless all the edits succeed."""

    def __init__(self) -> None:
        self.texts: dict[Path, str] = {}

    def read(self, page: Path) -> str:
        return self.texts.get(page) or page.read_text(encoding="utf-8")

    def has(self, page: Path, block: str) -> bool:
        return marks(block)[0] in self.read(page)

    def fill(self, page: Path, block: str, text: str) -> None:
        self.texts[page] = replace_block(self.read(page), block, text, page)

    def write(self) -> None:
        for path, text in self.texts.items():
            path.write_text(text, encoding="utf-8")
            print(f"wrote {path}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    options = _parse(argv)
    try:
        runs, printed = _load(options.results)
        drafts = Drafts()
        if options.page or options.readme or options.chart:
            _draft_tables(drafts, runs, options)
        else:
            print(*map(tables.render, runs.values()), *printed.values(), sep="\n", end="")
        if options.publish:
            for name, text in printed.items():
                drafts.fill(ROOT / BENCHMARKS[name].page, BENCHMARKS[name].block, text)
        drafts.write()
    except (BenchmarkError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _load(paths: Sequence[Path]) -> tuple[dict[str, list[Run]], dict[str, str]]:
    """Return two dicts by benchmark: the saved runs, and the reports that are already Markdown."""
    files: list[Path] = []
    for path in paths:
        names = (f"{name}.{'json' if b.from_samples else 'md'}" for name, b in BENCHMARKS.items())
        found = [path / n for n in names if (path / n).exists()] if path.is_dir() else [path]
        if not found:
            raise BenchmarkError(f"{path} holds no results")
        files += found
    runs: dict[str, list[Run]] = {}
    printed = {}
    for file in files:
        benchmark = BENCHMARKS.get(file.stem)
        if file.suffix == ".md" and benchmark and not benchmark.from_samples:
            printed[file.stem] = file.read_text(encoding="utf-8")
            continue
        run = Run.load(file)
        if run.benchmark not in LAYOUTS or LAYOUTS[run.benchmark].size_key not in run.plan:
            raise BenchmarkError(f"{file} is not a result of {' or '.join(LAYOUTS)}")
        runs.setdefault(run.benchmark, []).append(run)
    return runs, printed


def _draft_tables(drafts: Drafts, runs: dict[str, list[Run]], options: argparse.Namespace) -> None:
    if options.chart and "informers" in runs:
        drafts.texts[options.chart] = chart.render(runs["informers"])
    for name, its_runs in runs.items():
        found = Tables(its_runs)
        svg = options.chart if name == "informers" else None
        if page := options.page:
            if _has_one_block(drafts, page, runs):
                drafts.fill(page, "results", _picture(svg, page) + tables.render(its_runs))
            else:
                drafts.fill(page, f"{name} headlines", found.headlines())
                drafts.fill(page, f"{name} targets", found.targets())
                drafts.fill(page, name, _picture(svg, page) + found.details())
        if readme := options.readme:
            block = "results" if _has_one_block(drafts, readme, runs) else f"{name} headlines"
            drafts.fill(readme, block, found.headlines())


def _has_one_block(drafts: Drafts, page: Path, runs: dict[str, list[Run]]) -> bool:
    """Whether the page has just one `results` block, which is enough for a single benchmark."""
    return len(runs) == 1 and not any(drafts.has(page, f"{name} headlines") for name in LAYOUTS)


def _picture(svg: Path | None, page: Path) -> str:
    if svg is None:
        return ""
    link = quote(os.path.relpath(svg, page.parent))
    return f"![Memory and CPU of each informer, as bars]({link})\n\n"


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    add = parser.add_argument
    add(
        "results",
        type=Path,
        nargs="+",
        help="files, or folders of `make bench-kind`; later ones override earlier ones",
    )
    add("--publish", action="store_true", help="fill the README, the chart and the manual's pages")
    add("--page", type=Path, help="replace the tables in this page")
    add("--readme", type=Path, help="replace the headline figures in this page")
    add("--chart", type=Path, help="write the informer's SVG chart here; --page then shows it")
    options = parser.parse_args(argv)
    if options.publish:
        options.page = options.page or ROOT / "docs/performance.md"
        options.readme = options.readme or ROOT / "README.md"
        options.chart = options.chart or ROOT / "docs/performance.svg"
    return options


if __name__ == "__main__":
    sys.exit(main())
